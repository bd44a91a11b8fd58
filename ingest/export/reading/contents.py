"""The images of an export of grids and photographs: those of a selection now, or those that a release froze."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from ingest.catalog.subsets import repeated_hashes
from ingest.errors import TurnrigError
from ingest.model.arguments import Wanted, require_types
from ingest.model.filters import Filters
from ingest.model.names import NO_CELL, SeriesKey
from ingest.model.records import Manifest
from ingest.model.records.datasets import ExportedCollection, Publication, SplitRule
from ingest.model.rows import Row, series_key
from ingest.model.splits import Part, Split
from ingest.query.images import Selected, Selection
from ingest.splits.named import chosen_split, part_of_row, rule_of
from ingest.store import REPAIR, RecordDamaged, Store
from ingest.store.parts import manifests_of


class ListedImage(NamedTuple):
    """An image with all that an export needs besides its row."""

    row: Row
    part: Part | None
    crop_sha256: str | None  # of the file at `crop_path`, where crops are asked for
    twin: int  # counts the photographs of a series that have the same bytes, from 1

    def file(self, *, crops: bool) -> tuple[str, str]:
        """The path and the hash of the file that an export reads."""
        row = self.row
        return (
            (row.crop_path, self.crop_sha256)
            if crops and row.crop_path and self.crop_sha256
            else (row.path, row.sha256)
        )


class ListedSeries(NamedTuple):
    """The images of one grid or set of photographs. Read them before the next series."""

    key: SeriesKey
    grid: Manifest | None  # None if it was imported
    images: Iterable[ListedImage]


class Contents(ABC):
    """What an export holds."""

    store: Store
    split: SplitRule | None
    publication: Publication | None = None

    @abstractmethod
    def series(self, *, crops: bool) -> Iterator[ListedSeries]:
        """`crops` says which of each image's files will be read."""

    @abstractmethod
    def classes(self) -> tuple[str, ...]:
        """The categories in the order of their numbers."""

    @abstractmethod
    def collection(self, name: str) -> ExportedCollection: ...


class SelectedContents(Contents):
    """The images that a selection has now, or a sample of them."""

    def __init__(
        self,
        selection: Selection,
        split: SplitRule | None,
        sample: int | None = None,
        seed: int = 0,
        by: Sequence[str] = (),
    ) -> None:
        self.selection, self.store, self.split = copy(selection), selection.store, split
        self.selection.rule = split or selection.rule
        self._sample = sample, seed, by

    def classes(self) -> tuple[str, ...]:
        """Only the filters that name categories narrow them, so that parts which are exported one by one agree."""
        filters = self.selection.filters
        named = Filters(filters.collection, filters.category, verdict=filters.verdict)
        return tuple(sorted(Selection(self.store, named).values("category")))

    def collection(self, name: str) -> ExportedCollection:
        return exported_collection(self.store, name)

    def series(self, *, crops: bool) -> Iterator[ListedSeries]:
        size, seed, by = self._sample
        rows = self.selection if size is None else self.selection.sample(size, seed, by)
        for key, together in groupby(rows, series_key):
            grid = self.store.manifest(key.grid) if key.grid else None
            if grid is None and not (self.store.root / key.import_path).exists():
                raise TurnrigError(f"The manifest of {key.stem} in {self.store.root} is missing.", REPAIR)
            crop_hash = _FileHashes(self.store, key, grid).of_crop if crops else lambda row: None
            yield ListedSeries(key, grid, self._listed(together, crop_hash))

    def _listed(self, rows: Iterable[Row], crop_hash: Callable[[Row], str | None]) -> Iterator[ListedImage]:
        twins: Counter[str] = Counter()
        for row in rows:
            if (row.camera, row.rotation, row.light, row.focus) == NO_CELL and row.sha256 in self._repeated:
                twins[row.sha256] += 1
            part = part_of_row(self.split, row) if self.split else None
            if part or not self.split:  # an object that came in this moment has no part yet
                yield ListedImage(row, part, crop_hash(row), twins.get(row.sha256, 1))

    @cached_property
    def _repeated(self) -> set[str]:
        with self.store.catalog.transaction() as connection:
            return repeated_hashes(connection)


class _FileHashes:
    """An import's manifests can list a million photographs, so they are read only for a crop beside a frame."""

    def __init__(self, store: Store, key: SeriesKey, grid: Manifest | None) -> None:
        self._store, self._key, self._grid = store, key, grid

    @cached_property
    def _by_path(self) -> dict[str, str]:
        if self._grid:
            return dict(file for image in self._grid.images for file in self._grid.files(image))
        images = (image for part in manifests_of(self._store, self._key) for image in part.images)
        return {image.crop.path: image.crop.sha256 for image in images if image.crop}

    def of_crop(self, row: Row) -> str | None:
        if row.crop_path in (None, row.path):
            return row.crop_path and row.sha256
        if row.crop_path not in self._by_path:
            raise TurnrigError(f"{row.crop_path} is in the catalog but not in its manifest.", REPAIR)
        return self._by_path[row.crop_path]


def export_rule(selection: Selected[Any], split: Split | str | None) -> SplitRule | None:
    """The split that gives the images their parts. A part that the selection chose keeps its name."""
    if split is None:
        return selection.rule if selection.filters.split else None
    require_types(split=(split, Wanted(SplitRule | str, "a turnrig.Split, or a split's name")))
    return rule_of(selection.store, selection.filters, chosen_split(selection.store, split))


def exported_collection(store: Store, name: str) -> ExportedCollection:
    if (record := store.collection(name)) is None:
        raise RecordDamaged(f"{store.collection_path(name)} is missing.", REPAIR)
    return ExportedCollection(name=name, layout=record.layout, axes=record.axes)
