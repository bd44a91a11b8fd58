"""The console's addresses. They name what the catalog knows, and never a file."""

import hashlib
from collections.abc import Mapping
from urllib.parse import urlencode

from ingest.errors import InputError
from ingest.model.names import LARGEST_NUMBER, GridKey, SeriesKey, clean_name
from ingest.model.rows import Row, series_key
from ingest.query.browsing import Slotted
from ingest.query.views import ViewRow

CELL = ("camera", "rotation", "light", "focus")
HASH_DIGITS = 12


def series(key: SeriesKey) -> str:
    return ".".join("unknown" if label is None else str(label) for label in key.labels)


def read_series(text: str) -> SeriesKey:
    try:
        collection, category, *words = text.split(".")
        instance, background, variant = (None if word == "unknown" else int(word) for word in words)
        if max(abs(number or 0) for number in (instance, background, variant)) > LARGEST_NUMBER**2:
            raise ValueError
    except ValueError:
        raise InputError(f"{text[:60]!r} names no grid.") from None
    names = clean_name("collection", collection), clean_name("category", category)
    return SeriesKey(*names, instance, background, variant or 0)


def read_grid(text: str) -> GridKey:
    if (key := read_series(text).grid) is None:
        raise InputError(f"{text[:60]!r} names no captured grid.")
    return GridKey.checked(key.collection, key.category, key.instance, key.background)


def viewer(key: SeriesKey, row: Row | None = None, terms: Mapping[str, str] | None = None) -> str:
    """The viewer's address. A grid opens at the row's cell, and photographs keep to the filters that found them."""
    cell = {factor: getattr(row, factor) for factor in CELL if row and getattr(row, factor) is not None}
    query = cell or (terms if key.instance is None else None)
    return f"/grids/{series(key)}" + (f"?{urlencode(query)}" if query else "")


def picture(image: Slotted) -> str:
    """A picture's address. Its hash lets a browser cache it, and a stale page never shows a later picture."""
    return f"/pictures/{series(series_key(image.row))}/{image.slot}/{image.row.sha256[:HASH_DIGITS]}"


def view(row: ViewRow) -> str:
    return f"/scenes/{row.collection}/{row.scene}/{row.view}/{view_digest(row)}"


def view_digest(row: ViewRow) -> str:
    """A hash of the frame and its boxes, since a relabel changes only the boxes' names."""
    return hashlib.sha256(repr((row.sha256, row.boxes)).encode()).hexdigest()[:HASH_DIGITS]


def title(key: SeriesKey) -> str:
    if key.instance is None:
        return f"{key.category}, photographs"
    variant = f", variant {key.variant}" if key.variant else ""
    return f"{key.category} {key.instance}{variant}"
