"""`Study`, the object through which a study samples images, gets their features and fits probes."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from analysis.backbones.choice import Backbone
from analysis.errors import InsufficientData
from analysis.features.cache import Features
from analysis.features.images import Image
from analysis.features.sources import FeatureSource
from analysis.probes import FOLDS, Gram, Indices, Labels, Probe, Score, cross_validate, deal, gram, score_of
from analysis.progress import Progress, Say, ignore
from analysis.selecting import traps
from analysis.selecting.pool import Pool, labels
from analysis.studies.result import Scale
from ingest.model.rows import Row

Folds = Literal["object", "random"]
FOLD_KINDS: dict[Folds, str] = {"object": "Folds by object", "random": "Random folds, as in the paper"}


@dataclass(frozen=True)
class StudySettings:
    """What is the same for every study of a run."""

    pool: Pool
    out: Path
    backbone: Backbone
    extractor: FeatureSource
    seed: int = 0
    scale: Scale = "paper"
    natural: Path | None = None
    shuffled: bool = False
    progress: Progress = ignore
    say: Say = ignore


class Study:
    """One run of one study. It also collects what the report says about the run: departures, traps, skipped parts."""

    def __init__(self, settings: StudySettings) -> None:
        self.pool, self.store, self.out = settings.pool, settings.pool.store, settings.out
        self.seed, self.scale, self.shuffled = settings.seed, settings.scale, settings.shuffled
        self.natural, self.progress, self.say = settings.natural, settings.progress, settings.say
        self.backbone, self.device = settings.backbone, settings.extractor.device
        self.spatial, self.pooled = self.backbone.spatial, self.backbone.pooled
        self._extractor = settings.extractor
        self.departures: list[str] = []
        self.traps: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        self.drawn: dict[tuple[str, int | None], Row] = {}

    def depart(self, text: str) -> None:
        """Records a way in which this run differs from the paper."""
        if text not in self.departures:
            self.departures.append(text)

    def trap(self, text: str | None, kind: str | None = None) -> None:
        """Records something in the data that could bias the result. Only the first of each kind is kept."""
        if text:
            self.traps.setdefault(kind or text, text)

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        """A named part of the study. If it raises InsufficientData, it is recorded as skipped and the study goes on."""
        try:
            yield
        except InsufficientData as lacking:
            self.skipped[name] = lacking.message

    def rng(self, *words: object) -> np.random.Generator:
        """A random generator that depends only on the seed and these words."""
        return np.random.default_rng(_number(self.seed, *words))

    def size(self, what: str, *, paper: int, small: int) -> int:
        """The size for this run's scale. A smaller one than the paper's is recorded."""
        if self.scale == "paper" or small == paper:
            return paper
        self.depart(f"Scaled down: at most {small:,} {what} instead of {paper:,}.")
        return small

    def categories(self, wanted: Sequence[str], least: int = 2, among: Pool | None = None) -> Pool:
        """The images of the paper's `wanted` categories.

        If some are missing, or the user named categories, it gives those of all that have enough objects.
        """
        pool = self.pool if among is None else among
        held = list(pool.levels("category"))
        if len(held) < least:
            raise InsufficientData(f"at least {least} categories, and the selection has {', '.join(held) or 'none'}")
        objects = Counter(name.rpartition("/")[0] for name in self.pool.levels("instance"))
        if (alone := [name for name in held if objects[name] == 1]) and len(held) - len(alone) >= max(least, 2):
            self.depart(
                f"Categories with one object cannot be tested on another, and are left out: {', '.join(alone)}."
            )
            held = [name for name in held if name not in alone]
        chosen = wanted if set(wanted) <= set(held) and not pool.filters.category else held
        if set(chosen) != set(wanted):
            self.depart(f"The categories are {', '.join(chosen)}; the paper's are {', '.join(wanted)}.")
        return pool.where(category=chosen)

    def sample(self, pool: Pool, size: int, by: str | Sequence[str] = (), draw: int = 0) -> list[Row]:
        """Equal numbers for each label of `by`, in the order of their labels. Each `draw` is another sample."""
        if not (count := pool.count()):
            raise InsufficientData("images that the selection does not have")
        if count < size:
            self.depart(f"A sample of {size:,} images was wanted, and all {count:,} that fit were taken.")
        rows = list(pool.sample(min(size, count), _number(self.seed, "sample", draw), by))
        self.drawn.update(((row.path, row.tile), row) for row in rows)
        self.trap(traps.twin_views(rows), "twins")
        if "print" not in self.traps:
            self.trap(traps.turning_print(pool), "print")
        for factor in ("background", "collection"):
            if factor not in self.traps:
                self.trap(traps.shortcut(pool, factor), factor)
        return rows

    def split(self, pool: Pool) -> tuple[Pool, Pool]:
        """The objects to fine-tune on, and those to evaluate on, whatever the study.

        They are a named split's training and test parts, or else half of each category's objects.
        """
        if pool.filters.whole_split:
            named = pool.selection.without_split().split(pool.selection.rule)
            parts = Pool(named["train"]), Pool(named["test"])
        else:
            tuning: list[str] = []
            for category in pool.levels("category"):
                objects = self.pool.where(category=category).levels("instance")
                tuning += sorted(objects, key=lambda name: _number(self.seed, "split", name))[: len(objects) // 2]
            parts = pool.where(instance=tuning), pool.without("instance", tuning)
        for category in pool.levels("category"):
            if any(category not in part.levels("category") for part in parts):
                raise InsufficientData(
                    f"objects of each category both to train on and to test on, and {category} has too few"
                )
        return parts

    def layers(self) -> tuple[str, ...]:
        self.depart(f"The maps before {self.spatial} are averaged down to at most 6 x 6.")
        return self._extractor.facts(self.backbone).layers

    def features(
        self,
        images: Sequence[Image],
        layers: Sequence[str] | None = None,
        backbone: Backbone | None = None,
        side: int | None = None,
    ) -> dict[str, Features]:
        """For each layer, a row for each image: by default the spatial and pooled layers of the study's backbone."""
        return self._extractor.features(backbone or self.backbone, images, layers or (self.spatial, self.pooled), side)

    def pooled_features(self, images: Sequence[Image], backbone: Backbone, side: int | None = None) -> Features:
        return self.features(images, [self.pooled], backbone, side)[self.pooled]

    def labels(self, values: Sequence[Any] | Labels, role: str = "train") -> Labels:
        """The labels to train or test with: the values themselves, or shuffled ones in a control run."""
        return self.rng("shuffle", role).permutation(np.asarray(values)) if self.shuffled else np.asarray(values)

    def cross_validate(self, products: Gram, rows: Sequence[Row], target: str, folds: Folds = "object") -> Score:
        truth = self.labels(labels(rows, target), "folds")
        if len(np.unique(truth)) < 2:
            raise InsufficientData(f"images with at least 2 values of {target}")
        return cross_validate(products, truth, self.folds(rows, target, folds))

    def folds(self, rows: Sequence[Row], target: str, kind: Folds = "object") -> list[Indices]:
        """The places in `rows` that each fold tests."""
        # A fold without one of the categories would train the probe against those that it tests.
        count = min(FOLDS, _fewest_objects(rows, target)) if kind == "object" else FOLDS
        parts = folds_of(rows, self.labels(labels(rows, target), "folds"), kind, self.seed, count)
        if len(parts) < FOLDS:
            self.depart(f"Some probes have {len(parts)} folds instead of {FOLDS}, for want of objects or images.")
        return parts

    def train_tests(self, train: Features, taught: Labels, tests: Iterable[tuple[Features, Labels]]) -> list[Score]:
        """Fits one probe, and scores it on each of the test sets."""
        probe = Probe(gram(train), self.labels(taught))
        return [score_of(self.labels(truth, "test"), probe.predict(gram(test, train))) for test, truth in tests]


def folds_of(rows: Sequence[Row], truth: Labels, folds: Folds, seed: int, count: int = FOLDS) -> list[Indices]:
    """The images that each fold tests. Each has its share of every category's objects, or of every label."""
    rng = np.random.default_rng(_number(seed, "folds"))
    if folds == "random":
        return deal(np.arange(len(rows)), truth, rng, count)
    return deal(labels(rows, "instance"), labels(rows, "category"), rng, count)


def _number(*words: object) -> int:
    return int.from_bytes(hashlib.sha256("/".join(map(str, words)).encode()).digest()[:8])


def _fewest_objects(rows: Sequence[Row], target: str) -> int:
    """Of a category, if that is the target. A label that only one object has is never trained on when it is tested."""
    objects: dict[str, set[str]] = {}
    for row in rows:
        objects.setdefault(row.category if target == "category" else "the selection", set()).add(row.object_id)
    if alone := [name for name, held in objects.items() if len(held) < 2]:
        each = " of each category" if target == "category" else ""
        raise InsufficientData(f"at least 2 objects{each} for folds by object, and {alone[0]} has one")
    return min(map(len, objects.values()))
