"""Tables 2 and 3: probes trained on natural, turntable or mixed images, and tested on both kinds."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from analysis.errors import InsufficientData
from analysis.features.cache import Features
from analysis.probes import FOLDS, Labels, Score, deal, gram
from analysis.selecting.pool import PAPER_VEHICLES, Pool, labels
from analysis.studies.context import Study
from analysis.studies.figures import Bars, Figure
from analysis.studies.result import PaperNumber, Result
from analysis.studies.shared.natural import PAPER_TWO, draw_natural, shared_categories
from analysis.studies.shared.tables import series_from, table_of
from analysis.studies.shared.trials import over_folds
from analysis.studies.shared.tuning import Tuned, plain_rows, splittable, tune, tuning_rows, untuned

_SOURCES = ("natural", "turntable", "mixed")
_TESTS = {"natural": "natural", "turntable": "turntable (ours: new objects)"}
_WHEN = ("without", "with")
# By classes, fine-tuning and training images: the accuracy on natural and on turntable images.
_PAPER = {
    (2, "without", "natural"): (0.95, 0.75),
    (2, "without", "turntable"): (0.78, 0.97),
    (2, "with", "natural"): (0.93, None),
    (2, "with", "turntable"): (0.70, 1.0),
    (4, "without", "natural"): (0.9648, 0.556),
    (4, "without", "turntable"): (0.6692, 0.969),
    (4, "without", "mixed"): (0.9442, 0.9394),
    (4, "with", "natural"): (0.9556, 0.6806),
    (4, "with", "turntable"): (0.6522, 0.9972),
    (4, "with", "mixed"): (0.9252, 0.987),
}
_Images = tuple[Features, Labels]
_Scores = dict[tuple[int, str, str, str], Score]  # by classes, fine-tuning, training images and test images


def run(study: Study) -> Result:
    shared_categories(study, study.pool, PAPER_TWO)  # so that a lack of natural images is reported first
    pool = splittable(study.pool)
    scores, two = _problem(study, pool, PAPER_TWO)
    networks = {"2 classes": two.facts()}
    with study.part("4 classes"):
        more, four = _problem(study, pool, PAPER_VEHICLES)
        scores |= more
        networks["4 classes"] = four.facts()
    sizes = sorted({key[0] for key in scores})
    columns = ("classes", "fine_tuning", "train", "test")
    return Result(
        results=table_of(columns, scores),
        figures=[
            Figure(
                name="accuracy",
                caption=f"Probes on {study.pooled}. Fine-tuning saw only turntable images, and no tested object.",
                panels=[_bars(scores, size, when) for size in sizes for when in _WHEN],
                columns=2,
            )
        ],
        paper=[
            PaperNumber(
                what=f"{size} classes, {source} to {_TESTS[test]}, {when} fine-tuning",
                paper=paper,
                ours=scores[size, when, source, test].accuracy if size in sizes else None,
                source="Table 2" if size == 2 else "Table 3",
            )
            for (size, when, source), pair in _PAPER.items()
            for test, paper in zip(_TESTS, pair, strict=True)
            if paper is not None
        ],
        findings=[_finding(scores, size) for size in sizes],
        details={"networks": networks},
    )


def _problem(study: Study, pool: Pool, wanted: Sequence[str]) -> tuple[_Scores, Tuned]:
    tuning, evaluation = study.split(shared_categories(study, pool, wanted))
    held, classes = tuning.levels("category"), len(wanted)
    if min(held.values()) < FOLDS:
        raise InsufficientData(f"at least {FOLDS} images of each category's objects to train on")
    most = study.size(f"training images for {classes} classes", paper=2000, small=160 * classes)
    natural = draw_natural(study, list(held), min(most * FOLDS // (FOLDS - 1) // classes, *held.values()))
    size = study.size(f"turntable test images for {classes} classes", paper=2000, small=100 * classes)
    rows = {
        "train": study.sample(tuning, len(natural.paths), "category"),
        "turntable": study.sample(evaluation, size, "category"),
    }
    if plain := plain_rows(study, evaluation, size // 2):
        rows["turntable, plain"] = plain
    start = untuned(study)
    tuned = tune(study, start, tuning_rows(study, tuning), ["category"], natural.side)

    scores: _Scores = {}
    for when, backbone in zip(_WHEN, (start, tuned.backbone), strict=True):
        wild = study.pooled_features(natural.paths, backbone, natural.side), natural.labels
        sets = {
            name: (study.pooled_features(part, backbone, natural.side), labels(part, "category"))
            for name, part in rows.items()
        }
        for (source, test), score in _crossed(study, wild, sets.pop("train"), sets).items():
            scores[classes, when, source, test] = score
        random = study.cross_validate(gram(sets["turntable"][0]), rows["turntable"], "category", "random")
        scores[classes, when, "turntable", "turntable, random folds"] = random
    return scores, tuned


def _crossed(study: Study, natural: _Images, turntable: _Images, tests: dict[str, _Images]) -> dict[Any, Score]:
    """Each fold leaves a fifth of both domains out of training, and is tested on that fifth of the natural images.

    The two domains have the same labels in the same order, so all three training sets are of one size.
    """
    order = np.argsort(turntable[1], kind="stable")
    wild, staged, truth = natural[0], turntable[0][order], natural[1]
    everyone = np.arange(len(truth))
    found: dict[tuple[str, str], list[Score]] = defaultdict(list)
    for fold in deal(everyone, truth, study.rng("folds")):
        # Shuffled within each category, so that every other image is a fair half.
        kept = study.rng("mixed").permutation(np.setdiff1d(everyone, fold))
        kept = kept[np.argsort(truth[kept], kind="stable")]
        mixed = wild[kept]
        mixed[::2] = staged[kept[::2]]
        tested = {"natural": (wild[fold], truth[fold]), **tests}
        for source, features in zip(_SOURCES, (wild[kept], staged[kept], mixed), strict=True):
            for test, score in zip(tested, study.train_tests(features, truth[kept], tested.values()), strict=True):
                found[source, test].append(score)
    return {(source, test): over_folds(each, repeated=test != "natural") for (source, test), each in found.items()}


def _bars(scores: _Scores, size: int, when: str) -> Bars:
    tests = [key[3] for key in scores if key[:3] == (size, when, "natural")]
    table = {source: [scores[size, when, source, test] for test in tests] for source in _SOURCES}
    return Bars(
        title=f"{size} classes, {when} fine-tuning",
        groups=[f"tested on {test}" for test in tests],
        series=[series_from(f"trained on {source}", row) for source, row in table.items()],
        chance=[score.chance for score in table["natural"]],
    )


def _finding(scores: _Scores, size: int) -> str:
    def both(source: str, test: str) -> str:
        return " and ".join(f"{scores[size, when, source, test].accuracy:.1%}" for when in _WHEN)

    return (
        f"{size} classes, without and with fine-tuning: a probe from turntable images scores "
        f"{both('turntable', 'turntable')} on turntable images and {both('turntable', 'natural')} on natural ones, "
        f"where one from natural images scores {both('natural', 'natural')}."
    )
