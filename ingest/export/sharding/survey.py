"""One pass over a selection, which cuts it into shards and counts what the data card tells."""

import hashlib
import pickle
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import IO, Generic

from ingest.export.describing.labels import COLUMNS, label_columns
from ingest.export.reading.sources import ExportSource
from ingest.export.sharding.shards import S, Shard
from ingest.model.names import object_name
from ingest.model.rows import Row
from ingest.model.splits import ALL_PARTS, Part
from ingest.model.verdicts import Check, Doubt
from ingest.query.views import ViewRow


class ShardCutter(ABC, Generic[S]):
    """Cuts a stream of images into shards, and counts them.

    The shards wait in `spool`: memory stays flat, and a capture meanwhile changes nothing of the export.
    """

    classes: tuple[str, ...]  # in the order of their numbers

    @property
    @abstractmethod
    def categories(self) -> set[str]:
        """Those that its images show."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.collections: Counter[str] = Counter()
        self.doubts: Counter[tuple[Doubt, Check]] = Counter()
        self.doubted: Counter[Doubt] = Counter()
        self.digests: list[str] = []
        self._parts: Counter[Part] = Counter()
        self._numbers: Counter[Part | None] = Counter()
        self._spool = spool

    @abstractmethod
    def _note(self, part: Part | None, sources: list[S]) -> Iterable[object]:
        """Count a shard's images. Gives all that the export says of each, for the digest."""

    def _count(self, part: Part | None, rows: Sequence[Row | ViewRow]) -> None:
        self._parts[part or "train"] += len(rows)
        self.collections.update(row.collection for row in rows)
        for doubts in (row.doubts for row in rows if row.doubts):
            self.doubts.update((doubt, check) for check, doubt in doubts.items())
            self.doubted.update(set(doubts.values()))

    def _cut(self, series: Iterable[Iterable[tuple[Part | None, S]]], shard_size: int | None) -> None:
        """Without a size, each series is a shard."""
        filling: dict[Part | None, list[S]] = defaultdict(list)
        for sources in series:
            for part, source in sources:
                filling[part].append(source)
                if len(filling[part]) == shard_size:
                    self._add(part, filling.pop(part))
            while shard_size is None and filling:
                self._add(*filling.popitem())
        for part, rest in filling.items():
            self._add(part, rest)

    def _add(self, part: Part | None, sources: list[S]) -> None:
        number = self._numbers[part]
        self._numbers[part] += 1
        digest = hashlib.sha256(f"{part} {number}{''.join(map(repr, self._note(part, sources)))}".encode()).hexdigest()
        self.digests.append(digest)
        pickle.dump(Shard(part, number, digest, sources), self._spool)

    def shards(self) -> Iterator[Shard[S]]:
        self._spool.seek(0)
        for _ in self.digests:
            yield pickle.load(self._spool)

    @property
    def digest(self) -> str:
        return hashlib.sha256("".join(self.digests).encode()).hexdigest()

    @property
    def images(self) -> int:
        return self.collections.total()

    @property
    def parts(self) -> dict[Part, int]:
        """The images in each part that has any."""
        return {part: self._parts[part] for part in ALL_PARTS if self._parts[part]}


class GridSurvey(ShardCutter[ExportSource]):
    """The shards of an export of grids and photographs, and what its data card counts."""

    def __init__(
        self, series: Iterable[Iterable[ExportSource]], classes: Iterable[str], shard_size: int | None, spool: IO[bytes]
    ) -> None:
        super().__init__(spool)
        self.counts: Counter[tuple[str, Part]] = Counter()  # by category and part
        self.objects: set[str] = set()
        self.imported = 0
        self.only_crops = 0
        self.masked = 0
        self._known: Counter[str] = Counter()
        self._angles: dict[int, set[float | None]] = defaultdict(set)
        self._cut((((source.part, source) for source in sources) for sources in series), shard_size)
        self.classes = tuple(sorted({*classes, *self.categories}))

    def _note(self, part: Part | None, sources: list[ExportSource]) -> Iterable[object]:
        rows = [source.row for source in sources]
        labels = label_columns(rows, part)
        self._count(part, rows)
        self._known.update({name: len(values) - values.count(None) for name, values in labels.items()})
        self.counts.update(zip(labels["category"], repeat(part or "train")))
        self.masked += sum(1 for source in sources if source.mask_sha256)
        self.imported += sum(source.imported for source in sources)
        self.only_crops += sum(not row.has_frame for row in rows)
        objects = set(zip(labels["category"], labels["instance"], strict=True))
        self.objects.update(object_name(category, instance) for category, instance in objects if instance is not None)
        for rotation, angle_deg in zip(labels["rotation"], labels["angle_deg"], strict=True):
            if rotation is not None:
                self._angles[rotation].add(angle_deg)
        return (
            (source.name, source.sha256, source.view, *own, *([source.mask_sha256] if source.mask_sha256 else ()))
            for source, own in zip(sources, zip(*labels.values(), strict=True), strict=True)
        )

    @property
    def categories(self) -> set[str]:
        return {category for category, _ in self.counts}

    @property
    def columns(self) -> tuple[str, ...]:
        """The labels that at least one image has."""
        return tuple(name for name in COLUMNS if name == "label" or self._known[name])

    @property
    def patchy(self) -> list[str]:
        """The labels that some images have and others lack."""
        return [name for name in COLUMNS if 0 < self._known[name] < self.images]

    @property
    def angles_deg(self) -> dict[int, float | None] | None:
        """What each rotation means, unless the collections disagree."""
        if any(len(angles) > 1 for angles in self._angles.values()):
            return None
        return {rotation: angle for rotation in sorted(self._angles) for angle in self._angles[rotation]}
