"""Reading the catalog: totals, counts, samples and streams of rows."""

import random
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, distinct, func, select
from sqlmodel import col

from ingest import verdicts
from ingest.axes import Axes
from ingest.errors import InputError
from ingest.filters import Filters
from ingest.indexing import cells_by_slot
from ingest.names import Cell, GridKey
from ingest.rows import Row
from ingest.store import Store
from ingest.tables import Collection, Image, Instance, Series

__all__ = ["Row", "Selection", "Status", "status"]


@dataclass(frozen=True)
class Status:
    images: int
    grids: int
    complete_grids: int
    instances: int
    origin: str | None


class _Collection(NamedTuple):
    name: str
    axes: Axes
    cells: list[Cell]
    wanted: int  # a bit for each slot


class _Match(NamedTuple):
    series: int
    key: GridKey
    suffix: str
    collection: _Collection
    slots: int  # a bit for each


_IMAGES = select(
    col(Image.slot), col(Image.sha256), col(Image.brightness), col(Image.sharpness), col(Image.doubts)
).where(col(Image.series) == bindparam("series"))


def status(store: Store) -> Status:
    totals = select(
        func.coalesce(func.sum(Series.stored), 0),
        func.count(),
        func.count().filter(col(Series.complete)),
        func.count(distinct(col(Series.instance))),
    )
    with store.catalog.transaction() as connection:
        images, grids, complete, instances = connection.execute(totals).one()
    return Status(images, grids, complete, instances, store.origin())


class Selection:
    """The committed images that pass some filters, in the order of their labels. Each use reads the store afresh."""

    def __init__(self, store: Store, filters: Filters) -> None:
        self._store = store
        self._filters = filters

    def count(self) -> int:
        with self._store.catalog.transaction() as connection:
            return sum(match.slots.bit_count() for match in self._matches(connection))

    def __iter__(self) -> Iterator[Row]:
        with self._store.catalog.transaction() as connection:
            for match in self._matches(connection):
                yield from _rows(connection, match, _in_order(match))

    def sample(self, size: int, seed: int = 0) -> Iterator[Row]:
        """A uniform sample without repeats. The same seed draws the same images from the same selection."""
        with self._store.catalog.transaction() as connection:
            matches = list(self._matches(connection))
            total = sum(match.slots.bit_count() for match in matches)
            if not 0 <= size <= total:
                raise InputError(f"A sample of {size} cannot be drawn from the {total} images that match.")
            ranks = sorted(random.Random(seed).sample(range(total), size))
            first = 0
            for match in matches:
                end = first + match.slots.bit_count()
                if mine := ranks[bisect_left(ranks, first) : bisect_left(ranks, end)]:
                    slots = _in_order(match)
                    yield from _rows(connection, match, [slots[rank - first] for rank in mine])
                first = end

    def _matches(self, connection: Connection) -> Iterator[_Match]:
        filters = self._filters
        allows = cache(filters.allows_doubts)
        names = select(col(Collection.id), col(Collection.name), col(Collection.axes)).order_by(Collection.name)
        for number, name, axes in connection.execute(names).all():
            if filters.collection and name not in filters.collection:
                continue
            collection = self._collection(name, Axes.model_validate_json(axes), cells_by_slot(connection, number))
            grids = (
                select(col(Series.id), col(Instance.category), col(Instance.number), col(Series.background))
                .add_columns(col(Series.suffix), col(Series.present), col(Series.doubts))
                .join(Instance, col(Instance.id) == Series.instance)
                .where(col(Instance.collection) == number)
                .order_by(Instance.category, col(Instance.number), col(Series.background))
            )
            if filters.category:
                grids = grids.where(col(Instance.category).in_(filters.category))
            for series, category, instance, background, suffix, present, doubts in connection.execute(grids):
                if instance not in filters.instance or background not in filters.background:
                    continue
                slots = int.from_bytes(present, "little") & collection.wanted
                if filters.verdict and doubts:
                    images = connection.execute(_IMAGES, {"series": series})
                    slots &= sum(1 << image.slot for image in images if allows(image.doubts))
                if slots and (doubts or allows(0)):
                    yield _Match(series, GridKey(name, category, instance, background), suffix, collection, slots)

    def _collection(self, name: str, axes: Axes, cells: list[Cell]) -> _Collection:
        filters = self._filters
        wanted = sum(
            1 << slot
            for slot, cell in enumerate(cells)
            if cell.camera in filters.camera
            and cell.rotation in filters.rotation
            and axes.angles_deg[cell.rotation] in filters.angle
            and cell.light in filters.light
            and cell.focus in filters.focus
        )
        return _Collection(name, axes, cells, wanted)


def _in_order(match: _Match) -> list[int]:
    slots = (slot for slot, bit in enumerate(reversed(f"{match.slots:b}")) if bit == "1")
    return sorted(slots, key=match.collection.cells.__getitem__)


def _rows(connection: Connection, match: _Match, slots: list[int]) -> Iterator[Row]:
    few = _IMAGES.where(col(Image.slot).in_(slots)) if len(slots) < 100 else _IMAGES
    images = {image.slot: image for image in connection.execute(few, {"series": match.series})}
    key, axes = match.key, match.collection.axes
    for slot in slots:
        cell = match.collection.cells[slot]
        _, sha256, brightness, sharpness, doubts = images[slot]
        yield Row(
            key.path(cell, match.suffix),
            key.category,
            key.instance,
            key.background,
            *cell,
            axes.angles_deg[cell.rotation],
            sha256.hex(),
            key.collection,
            axes.focus_steps[cell.focus],
            key.path(cell, match.suffix, crop=True),
            None if brightness is None else brightness / 100,
            None if sharpness is None else sharpness / 100,
            doubts=verdicts.unpack(doubts),
        )
