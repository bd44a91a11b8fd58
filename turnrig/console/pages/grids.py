"""The list of grids that pass the filters in the address, and the viewer of one."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from fastapi import FastAPI, Request
from starlette.responses import Response

from ingest.errors import InputError
from ingest.model.axes import Light
from ingest.model.filters import DISCARDED, Filters
from ingest.model.names import NO_SCENES, SeriesKey
from ingest.query.browsing import EVERY_IMAGE, Card, Slotted, cards, count_in, images_of, most_telling, totals
from ingest.query.images import Selection
from ingest.query.shot_grids import grids_shot
from ingest.query.views import Images
from ingest.registry.reshoots import queued_again
from turnrig.api.filter_help import FILTERS
from turnrig.console import addresses
from turnrig.console.site import NotFound, Site, page_number, terms_of
from turnrig.console.wording import focus_name, in_browser, light_name

GRIDS_A_PAGE = 24
_PHOTOS_A_PAGE = 2000
_MOST_CELLS = 100_000
_VIEWER_STATE = ("photo", "crop", "mask", *addresses.CELL)
_DISCARDED = Filters(verdict=frozenset({DISCARDED}))


def query_command(site: Site, terms: Mapping[str, object]) -> str:
    words = (
        word
        for name, value in terms.items()
        if value is not None
        for word in (f"--{name.replace('_', '-')}", str(value))
    )
    return shlex.join(["turnrig", "query", "--store", str(site.store.root.absolute()), *words])


def _viewed(key: SeriesKey, images: list[Slotted]) -> dict[str, object]:
    """The data for viewer.js. Images are tuples, since a grid has over a thousand."""
    rows = [image.row for image in images]
    meanings = {
        "camera": {row.camera: f"{row.elevation_deg:g}°" for row in rows if row.elevation_deg is not None},
        "rotation": {row.rotation: f"{row.angle_deg:g}°" for row in rows if row.angle_deg is not None},
        "light": {row.light: light_name(Light(frozenset(row.lamps), row.stops or 0)) for row in rows if row.lamps},
        "focus": {row.focus: focus_name(row.focus_steps) for row in rows if row.focus_steps is not None},
    }
    return {
        "base": f"/pictures/{addresses.series(key)}/",
        "start": dict(zip(addresses.CELL, most_telling(rows)[4:8], strict=True)),
        "images": [
            (slot, row.sha256[: addresses.HASH_DIGITS], *row[4:8], row.sharpness, row.doubts, int(bool(row.mask_path)))
            for slot, row in images
        ],
        "names": [Path(row.path).name for row in rows if row.instance is None],
        "meanings": meanings,
    }


def add_routes(app: FastAPI, site: Site) -> None:
    store = site.store

    @app.get("/grids")
    def listing(request: Request) -> Response:
        terms, page = terms_of(request), page_number(request)
        found: list[Card] = []
        counts, problem, asked = (0, 0), "", terms
        try:
            selection = Selection(store, Filters.parse(**terms))
        except InputError as error:
            problem = in_browser(error.message)
        if site.has_catalog and not problem:
            counts = totals(store, selection.filters)
            found = cards(store, selection.filters, (page - 1) * GRIDS_A_PAGE, GRIDS_A_PAGE + 1)
            if Images(store, selection.filters).has_views():  # the command would list them too
                asked = terms | {"scene": NO_SCENES}
        values = {
            "terms": terms,
            "asked": asked,
            "filters": FILTERS,
            "command": query_command(site, asked),
            "problem": problem,
        }
        return site.page(
            request,
            "grids.html",
            400 if problem else 200,
            cards=found[:GRIDS_A_PAGE],
            more=len(found) > GRIDS_A_PAGE,
            page=page,
            counts=counts,
            **values,
        )

    @app.get("/grids/{series}")
    def viewer(request: Request, series: str) -> Response:
        key, page = addresses.read_series(series), page_number(request)
        photographs, terms = key.instance is None, terms_of(request, ignoring=_VIEWER_STATE)
        most = _PHOTOS_A_PAGE if photographs else _MOST_CELLS
        filters = Filters.parse(**terms) if photographs else EVERY_IMAGE
        images = images_of(store, key, (page - 1) * most, most, filters) if site.has_catalog else []
        if not images:
            raise NotFound(f"The catalog has no such pictures of {addresses.title(key)}.")
        total, discarded = count_in(store, key, filters), images_of(store, key, 0, _MOST_CELLS, _DISCARDED)
        of_instance = {"collection": key.collection, "category": key.category, "instance": key.instance}
        alike = [row.key for row in grids_shot(store, **of_instance)] if key.instance else []
        variant = key.variant if any(other.variant for other in alike) else None  # or `query` would list them all
        record = store.instance(key.grid) if key.grid else None
        named = of_instance | {"background": key.background, "variant": variant}
        labels = (terms if photographs else {}) | {name: value for name, value in named.items() if value is not None}
        place = {"before": (page - 1) * most, "total": total}
        return site.page(
            request,
            "viewer.html",
            key=key,
            viewed=_viewed(key, images) | place | {"discarded": [image.slot for image in discarded]},
            shot=images[0].row,
            labels=labels,
            siblings=[other for other in alike if other.variant == key.variant],
            notes=record.notes if record else "",
            grid=store.manifest(key.grid) if key.grid and (store.root / key.grid.manifest_path).exists() else None,
            queued=key.grid in queued_again(store),
            command=query_command(site, labels),
            page=page,
            more=page * most < total,
        )
