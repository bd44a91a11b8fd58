"""Fig. 4: whether a probe for light, camera or rotation carries over to new objects, and to a new category."""

from collections.abc import Iterator

import numpy as np

from analysis.errors import InsufficientData
from analysis.probes import gram, predictions
from analysis.selecting.pool import PAPER_FOUR, PARAMETERS, Pool, labels
from analysis.studies.context import Study
from analysis.studies.figures import Bars, Figure
from analysis.studies.result import Result
from analysis.studies.shared.tables import Table, by_label, pick, series_of
from analysis.studies.shared.trials import Trial, on_plain, over_trials

PAPER_UNSEEN = "f1car"
SEEN, UNSEEN = "new objects", "new category"
_PLAIN = ", plain backgrounds"


def run(study: Study) -> Result:
    unseen = _unseen(study)
    seen = list(study.categories(PAPER_FOUR, 1, study.pool.without("category", [unseen])).levels("category"))
    results: Table = []
    for target in PARAMETERS:
        with study.part(target):
            results += _scores(study, study.pool.where(category=[*seen, unseen]).only_varying(target), target, unseen)
    if not results:
        raise InsufficientData(_needs(study))
    return Result(
        results=results,
        figures=[_figure(results, seen, unseen)],
        findings=_findings(pick(results, layer=study.spatial), unseen),
        details={"seen": seen, "unseen": unseen},
    )


def _needs(study: Study) -> str:
    return "one of these. " + " ".join(f"For {part}: {needs}." for part, needs in study.skipped.items()).rstrip(".")


def _unseen(study: Study) -> str:
    held = list(study.pool.levels("category"))
    if len(held) < 2:
        raise InsufficientData(
            f"at least 2 categories, to keep one unseen, and the selection has {', '.join(held) or 'none'}"
        )
    if PAPER_UNSEEN in held:
        return PAPER_UNSEEN
    if len(alike := list(study.pool.known("camera").levels("category"))) > 1:  # where collections differ in their axes
        held = alike
    others = [name for name in held if name not in PAPER_FOUR] or held
    unseen = str(study.rng("unseen").choice(others))
    study.depart(f"The unseen category is {unseen}, drawn by the seed; the paper's is {PAPER_UNSEEN}.")
    return unseen


def _scores(study: Study, pool: Pool, target: str, unseen: str) -> Iterator[dict[str, object]]:
    """Each fold's probe is tested on that fold's objects, and on all of the unseen category."""
    size = study.size("images of the seen categories for each parameter", paper=2_000, small=400)
    sides = pool.without("category", [unseen]), pool.where(category=unseen)
    if len(sides[0].levels(target)) < 2 or not sides[1].count():
        raise InsufficientData(f"images in which only {target} varies, both of {unseen} and of other categories")
    known, novel = (study.sample(side, count, by=target) for side, count in zip(sides, (size, size // 4), strict=True))
    rows, folds = [*known, *novel], study.folds(known, target)
    truth, plain = study.labels(labels(rows, target)), on_plain(study, rows)
    new = np.arange(len(rows)) >= len(known)
    tests = {SEEN: ~new, UNSEEN: new}
    if not plain.all():
        tests |= {name + _PLAIN: part & plain for name, part in tests.items()}
    for layer, features in study.features(rows).items():
        products = gram(features)
        trials: dict[str, list[Trial]] = {name: [] for name in tests}
        for fold in folds:
            test = np.concatenate([fold, np.flatnonzero(new)])
            said = predictions(products, truth, np.setdiff1d(np.arange(len(known)), fold), test)
            for name, part in tests.items():
                trials[name].append((truth[test][part[test]], said[part[test]]))
        for name in tests:
            if score := over_trials(trials[name], repeated=name.startswith(UNSEEN)):
                yield {"layer": layer, "target": target, "test": name, "folds": "object", **score.facts()}


def _figure(results: Table, seen: list[str], unseen: str) -> Figure:
    chance = by_label(pick(results, test=SEEN), "target", "chance")
    panels = [
        Bars(
            title=layer,
            groups=list(chance),
            series=series_of(pick(results, layer=layer), "test", "target", chance),
            chance=list(chance.values()),
        )
        for layer in by_label(results, "layer")
    ]
    caption = (
        f"Probes trained on {', '.join(seen)}, with one parameter varying and the others fixed. They are tested on "
        f"other objects of those categories, and on {unseen}. The paper has pool5 only, and its text gives no numbers."
    )
    return Figure(name="parameters", caption=caption, panels=panels)


def _findings(results: Table, unseen: str) -> list[str]:
    near, far = (by_label(pick(results, test=test), "target") for test in (SEEN, UNSEEN))
    findings = [
        f"From {results[0]['layer']}, {target} reads at {near[target]:.1%} on new objects and at {far[target]:.1%} on "
        f"{unseen}."
        for target in near
    ]
    if "light" in near and len(near) > 1:
        losses = {target: 100 * (near[target] - far[target]) for target in near}
        ranked = ", ".join(f"{target} {-losses[target]:+.1f}" for target in sorted(losses, key=losses.__getitem__))
        findings.append(
            f"The paper finds that light loses least on a new category, and camera and rotation more. Here the "
            f"change in points is: {ranked}."
        )
    return findings
