"""Serves pictures. A file is found through the catalog or a manifest, never by a path in the request."""

import hashlib
from pathlib import Path
from typing import Literal

import numpy as np
from fastapi import FastAPI
from starlette.responses import Response

from ingest.errors import RunCommand
from ingest.masks.pixels import MaskReader
from ingest.model.filters import ANY_VERDICT, Filters, Term
from ingest.model.rows import Row
from ingest.pictures import Pixels, Unreadable, decode, load_pixels, remedy
from ingest.printing.print_pdf import print_preview
from ingest.query.browsing import cards, image_at
from ingest.registry.backgrounds import BackgroundRecord, background_path
from ingest.store import Store
from turnrig.console import addresses
from turnrig.console.jpeg import outlined, to_jpeg
from turnrig.console.site import NotFound, Site

KEPT = {"cache-control": "private, max-age=86400, immutable"}
THUMB_PX, LARGE_PX = 320, 2048
_SENT_AS_IS = {b"\x89PN": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_OVERHEAD = 5


def inside(store: Store, path: str) -> Path:
    """The file at a path in the store. A store can come from a stranger, so no path or link may lead out of it.

    Only its top folders may be links, as when `images` lies on another disk."""
    top, file = Path(path).parts[0], store.root / path
    if top == ".." or Path(path).is_absolute() or not file.resolve().is_relative_to((store.root / top).resolve()):
        raise NotFound(f"{path} lies outside the store.")
    if not file.is_file():
        raise NotFound(f"{path} is missing.", RunCommand("verify", to="list all such files"))
    return file


def jpeg_response(rgb: Pixels, longest_px: int | None, *, kept: bool = False) -> Response:
    return Response(to_jpeg(rgb, longest_px), media_type="image/jpeg", headers=KEPT if kept else None)


def file_pixels(store: Store, path: str) -> Pixels:
    try:
        return decode(inside(store, path))
    except Unreadable as error:
        raise NotFound(f"{path} cannot be read: {error}.") from error


def no_picture() -> Response:
    """An empty reply, for which the page shows words instead of an error."""
    return Response(status_code=204)


def catalogued(file: Path, sha256: str) -> bytes:
    """The file's bytes, if they have the hash that the catalog holds."""
    data = file.read_bytes()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise NotFound(f"{file} is not the file that was catalogued.", RunCommand("verify", to="list all such files"))
    return data


def _row_response(store: Store, row: Row, size: str, *, kept: bool, mask: bool = False) -> Response:
    crop = size != "frame"
    path = row.crop_path if crop and row.crop_path else row.path
    file = Path(path) if Path(path).is_absolute() else inside(store, path)  # absolute: catalogued in place
    if not file.is_file():
        raise NotFound(f"{path} is missing.", remedy(store.root, row, file))
    if path == row.path and (row.has_frame or row.tile is None):
        data = catalogued(file, row.sha256)
        if not (crop or mask) and (kind := _SENT_AS_IS.get(data[:3])):
            return Response(data, media_type=kind, headers=KEPT if kept else None)
    rgb = load_pixels(store.root, row, crop=crop)
    if mask and row.mask_path:
        inside(store, row.mask_path)
        rgb = outlined(rgb, MaskReader(store.root).load(row, crop=crop))
    return jpeg_response(rgb, LARGE_PX, kept=kept)


def cover(site: Site, size: str = "crop", **filters: Term) -> Response | None:
    found = cards(site.store, Filters.parse(**filters), 0, 1) if site.has_catalog else []
    return _row_response(site.store, found[0].cover.row, size, kept=False) if found else None


def add_routes(app: FastAPI, site: Site) -> None:
    store = site.store

    @app.get("/pictures/{series}/{slot}/{digest}")
    def picture(
        series: str, slot: int, digest: str, size: Literal["frame", "crop"] = "frame", mask: bool = False
    ) -> Response:
        row = image_at(store, addresses.read_series(series), slot) if site.has_catalog else None
        if row is None or row.sha256[: addresses.HASH_DIGITS] != digest:
            raise NotFound("The catalog has no such picture. If its grid has just changed, load the page again.")
        return _row_response(store, row, size, kept=not mask, mask=mask)  # masks can be made again

    @app.get("/fetch/{grid}/object")
    def object_to_fetch(grid: str) -> Response:
        key = addresses.read_grid(grid)
        of_instance: dict[str, Term] = {
            "collection": key.collection,
            "category": key.category,
            "instance": key.instance,
        }
        return cover(site, "crop", verdict=ANY_VERDICT, **of_instance) or no_picture()

    @app.get("/fetch/{grid}/background")
    def background_to_fetch(grid: str) -> Response:
        """Its artwork, or else how it looked under another object."""
        key = addresses.read_grid(grid)
        record = store.read(BackgroundRecord, background_path(store, key.background))
        if record and record.picture:
            inside(
                store, background_path(store, record.number, record.picture.suffix).relative_to(store.root).as_posix()
            )
        if record and (artwork := print_preview(store, record, 2 * THUMB_PX)):
            return jpeg_response(np.asarray(artwork.convert("RGB")), None)
        shot: dict[str, Term] = {"collection": key.collection, "background": key.background}
        return cover(site, "frame", camera=_OVERHEAD, **shot) or cover(site, "frame", **shot) or no_picture()
