"""One pass over a selection, which cuts it into shards and counts what the data card tells."""

import hashlib
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import IO

from ingest.export.labels import COLUMNS, labels_of
from ingest.export.options import Options
from ingest.export.shards import Shard
from ingest.export.sources import Source
from ingest.splits import PARTS, Part
from ingest.verdicts import Check, Doubt


class Survey:
    """The shards wait in `spool`: memory stays flat, and a capture meanwhile changes nothing of the export."""

    def __init__(self, series: Iterable[list[Source]], options: Options, by_grid: bool, spool: IO[bytes]) -> None:
        self.counts: Counter[tuple[str, Part]] = Counter()  # by category and part
        self.collections: Counter[str] = Counter()
        self.doubts: Counter[tuple[Doubt, Check]] = Counter()
        self.doubted: Counter[Doubt] = Counter()
        self.objects: set[str] = set()
        self.imported = 0
        self.only_crops = 0
        self.digests: list[str] = []
        self._known: Counter[str] = Counter()
        self._angles: dict[int, set[float | None]] = defaultdict(set)
        self._numbers: Counter[Part | None] = Counter()
        self._spool = spool
        filling: dict[Part | None, list[Source]] = defaultdict(list)
        for sources in series:
            for source in sources:
                row = source.row
                part = options.split.part(row.category, row.instance, row.sha256) if options.split else None
                filling[part].append(source)
                if not by_grid and len(filling[part]) == options.shard_size:
                    self._add(part, filling.pop(part))
            while by_grid and filling:
                self._add(*filling.popitem())
        for part, sources in filling.items():
            self._add(part, sources)

    def _add(self, part: Part | None, sources: list[Source]) -> None:
        number = self._numbers[part]
        self._numbers[part] += 1
        digest = hashlib.sha256(f"{part} {number}".encode())
        for source in sources:
            row, labels = source.row, labels_of(source.row, part)
            digest.update(repr((source.name, source.sha256, source.view, *labels.values())).encode())
            self._known.update(name for name, label in labels.items() if label is not None)
            self.counts[row.category, part or "train"] += 1
            self.collections[row.collection] += 1
            self.imported += source.imported
            self.only_crops += not row.has_frame
            if row.doubts:
                self.doubts.update((doubt, check) for check, doubt in row.doubts.items())
                self.doubted.update(set(row.doubts.values()))
            if row.instance is not None:
                self.objects.add(row.object_id)
            if row.rotation is not None:
                self._angles[row.rotation].add(row.angle_deg)
        self.digests.append(digest.hexdigest())
        pickle.dump(Shard(part, number, digest.hexdigest(), sources), self._spool)

    def shards(self) -> Iterator[Shard]:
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
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({category for category, _ in self.counts}))

    @property
    def parts(self) -> dict[Part, int]:
        """The images in each part that has any."""
        totals = {part: sum(self.counts[category, part] for category in self.classes) for part in PARTS}
        return {part: total for part, total in totals.items() if total}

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
