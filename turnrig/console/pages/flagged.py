"""The grids and scenes that wait for a decision, and their rejected pictures."""

import re
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Request
from starlette.responses import Response

from ingest.curation.accepting import Fitting, grid_in_progress, propose
from ingest.curation.flagged import flagged, last_reason, rejected_batches, stop_reason
from ingest.model.filters import ANY_VERDICT, Filters
from ingest.model.names import GridKey, SceneKey
from ingest.model.records import Manifest
from ingest.model.scene_records import SceneManifest
from ingest.query.views import Views
from ingest.registry.reshoots import queued_again
from ingest.store.redos import unfinished_redos
from ingest.writing.commit import SceneFolders
from turnrig.console import addresses
from turnrig.console.pages.pictures import THUMB_PX, cover, file_pixels, jpeg_response, no_picture
from turnrig.console.site import NotFound, Site, paged
from turnrig.console.wording import cell_name

_A_PAGE = 10
_BATCH = re.compile(r"[0-9]{4,9}-(rejected|withdrawn)")


def _captioned(fitting: Fitting) -> list[tuple[int, str]]:
    """Each picture that would be taken, by its place in the batch."""
    cells, batch = {image.cell for image in fitting.taken}, fitting.batch
    return [(n, cell_name(image.cell, batch.axes)) for n, image in enumerate(batch.images) if image.cell in cells]


def add_routes(app: FastAPI, site: Site) -> None:
    store = site.store

    @app.get("/flagged")
    def listing(request: Request) -> Response:
        grids = flagged(store)
        on_page, pager = paged(request, grids, _A_PAGE)
        shown = [(grid, last_reason(store, grid.key)) for grid in on_page]
        return site.page(request, "flagged.html", count=len(grids), shown=shown, scenes=unfinished_scenes(), **pager)

    def unfinished_scenes() -> list[tuple[SceneManifest, bool, str]]:
        """Each with whether it is a redo, and why it stopped."""
        if not site.has_catalog:
            return []
        scenes = Views(store, Filters.parse(verdict=ANY_VERDICT)).scenes()
        keys = [(SceneKey(scene.collection, scene.name), False) for scene in scenes if not scene.complete]
        keys += [(key, True) for key in unfinished_redos(store) if isinstance(key, SceneKey)]
        found = ((SceneFolders(store, key, redo=redo).manifest(), redo) for key, redo in keys)
        return [(scene, redo, stop_reason(scene)) for scene, redo in found if scene]

    @app.get("/flagged/{grid}")
    def one(request: Request, grid: str) -> Response:
        key = addresses.read_grid(grid)
        queued = key in queued_again(store)
        if queued and not (store.manifest(key) or rejected_batches(store, key)):
            return site.page(request, "decide.html", key=key, manifest=None, queued=True, stands=False, batches=[])
        folders, manifest, batches = grid_in_progress(store, key)
        proposal = propose(manifest, batches)
        return site.page(
            request,
            "decide.html",
            key=key,
            manifest=manifest,
            redo=folders.redo,
            queued=queued,
            stands=(store.root / key.manifest_path).exists() and bool(folders.redo or manifest.images),
            reason=last_reason(store, key),
            proposal=proposal,
            batches=[(one.folder.name, one.batch.reason or "", _captioned(one)) for one in proposal.batches],
        )

    def rejected(key: GridKey, manifest_path: Path, number: int, crop: bool) -> Response | None:
        batch = store.read(Manifest, manifest_path)
        if batch is None or not 0 <= number < len(batch.images):
            return None
        name = Path(batch.files(batch.images[number])[crop][0]).name
        path = f"aside/{key.label}/{manifest_path.parent.name}/{name}"
        if not (store.root / path).exists():  # it was accepted, or deleted to be left out
            return no_picture()
        return jpeg_response(file_pixels(store, path), THUMB_PX if crop else None)

    @app.get("/flagged/{grid}/cover")
    def grid_cover(grid: str) -> Response:
        key = addresses.read_grid(grid)
        newest = (rejected(key, path, 0, True) for path in rejected_batches(store, key)[-1:])
        return next(newest, None) or cover(site, verdict=ANY_VERDICT, **vars(key)) or no_picture()

    @app.get("/flagged/{grid}/{batch}/{number}")
    def picture(grid: str, batch: str, number: int, size: Literal["frame", "crop"] = "frame") -> Response:
        key = addresses.read_grid(grid)
        path = store.root / "aside" / key.label / batch / "manifest.json"
        if found := _BATCH.fullmatch(batch) and rejected(key, path, number, size == "crop"):
            return found
        raise NotFound("No such picture was set aside.")
