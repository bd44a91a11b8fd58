"""Accuracy on combinations of category and viewpoint that were never trained on, as more of the others are.

It follows Madan et al., "When and how convolutional neural networks generalize to out-of-distribution
category-viewpoint combinations" (arXiv 2007.08032), and compares one network for both labels with one for each.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from analysis.errors import InsufficientData
from analysis.intervals import percentiles, resampled_means
from analysis.selecting.pool import Pool, labels
from analysis.selecting.traps import near_side
from analysis.studies.context import Study
from analysis.studies.figures import Figure, Lines, Series
from analysis.studies.result import Result
from analysis.studies.shared.tables import Table, by_label, pick
from analysis.studies.shared.tuning import Tuned, splittable, tune, untuned
from ingest.model.rows import Row

MADAN_SIX = ("bus", "car", "heli", "monster", "plane", "tank")
FEWEST, MOST = 3, 6  # categories, and as many viewpoints
SHARED, SEPARATE = "one network", "two networks"
UNSEEN, SEEN = "unseen", "seen"
BOTH = "geometric mean"
Combination = tuple[str, Any]  # a category and a viewpoint


def run(study: Study) -> Result:
    pool, factor = _viewpoints(study)
    tuning, evaluation = study.split(study.categories(MADAN_SIX, FEWEST, among=splittable(pool)))
    held_out, *others = groups = _groups(study, tuning, factor)
    side = len(groups)
    size = study.size("test images", paper=2000, small=600)
    tests = {
        name: study.sample(evaluation.where(category=name[0], **{factor: name[1]}), size // side**2)
        for group in groups
        for name in group
    }
    available = min(tuning.where(category=name, **{factor: view}).count() for group in others for name, view in group)
    # Every training set has the same size, so that only its variety differs.
    images = side * min(available, study.size("images for each fine-tuning", paper=20_000, small=1_600) // side)
    counts = np.linspace(1, side - 1, min(side - 1, study.size("training sets", paper=MOST - 1, small=3))).round()
    study.depart(
        "Madan et al. train from random weights, three times each. Here each network is fine-tuned once, and the "
        "intervals resample the tested objects."
    )

    start, results, networks = untuned(study), [], {}
    for count in counts.astype(int).tolist():
        seen = [name for group in others[:count] for name in group]
        rows = _training_set(study, tuning, factor, seen, images)
        shared = tune(study, start, rows, ["category", factor])
        separate = {target: tune(study, start, rows, [target]) for target in ("category", factor)}
        for design, heads in {SHARED: dict.fromkeys(separate, shared), SEPARATE: separate}.items():
            networks[f"{design}, {len(seen)} combinations"] = [tuned.facts()["folder"] for tuned in heads.values()]
            for test, names in {UNSEEN: held_out, SEEN: seen}.items():
                setting = {"combinations": len(seen), "images": len(rows), "networks": design, "test": test}
                tested = [row for name in names for row in tests[name]]
                results += [setting | score for score in _scores(study, heads, tested)]
    return Result(
        results=results,
        figures=[_figure(results, side)],
        findings=[*_findings(pick(results, target=BOTH), side), *_shortcut(results, factor)],
        details={"viewpoint": factor, "held_out": held_out, "networks": networks},
    )


def _viewpoints(study: Study) -> tuple[Pool, str]:
    """The rotation where it has enough values, and otherwise the camera."""
    for factor in ("rotation", "camera"):
        pool = study.pool.known(factor)
        if len(pool.levels(factor)) >= FEWEST:
            if (near := near_side(pool)).count() < pool.count():
                study.depart("Only one side of the arch is used, as the other would show held-out views again.")
            if len(near.levels(factor)) >= FEWEST:
                return near, factor
    raise InsufficientData(f"images at {FEWEST} rotations or more, or from {FEWEST} cameras on one side of the arch")


def _groups(study: Study, pool: Pool, factor: str) -> list[list[Combination]]:
    """A square of categories and viewpoints, cut into groups that each have every category and viewpoint once."""
    categories = list(pool.levels("category"))
    having = Counter(view for name in categories for view in pool.where(category=name).levels(factor))
    views = sorted(view for view, count in having.items() if count == len(categories))
    if (side := min(len(categories), len(views), MOST)) < FEWEST:
        raise InsufficientData(f"{FEWEST} categories that were all shot at the same {FEWEST} values of {factor}")
    rng = study.rng("combinations")
    names = rng.permutation(categories)[:side].tolist()
    spread = [views[place * len(views) // side] for place in rng.permutation(side).tolist()]
    if side < max(len(categories), len(views)):
        study.depart(f"The grid is square, so it has {side} of the categories and {side} values of {factor}.")
    return [[(names[n], spread[(n + shift) % side]) for n in range(side)] for shift in range(side)]


def _training_set(study: Study, tuning: Pool, factor: str, seen: Sequence[Combination], images: int) -> list[Row]:
    each, more = divmod(images, len(seen))
    sizes = {name: each + (place < more) for place, name in enumerate(seen)}
    parts = (
        study.sample(tuning.where(category=name, **{factor: view}), size)
        for (name, view), size in sizes.items()
        if size
    )
    return [row for part in parts for row in part]


def _scores(study: Study, heads: Mapping[str, Tuned], rows: Sequence[Row]) -> Table:
    """Each head's accuracy and their geometric mean, with intervals over the objects."""
    scores = {
        target: tuned.score(study, study.pooled_features(rows, tuned.backbone), rows, target)
        for target, tuned in heads.items()
    }
    objects = np.unique(labels(rows, "instance"), return_inverse=True)[1]
    right = np.column_stack([np.bincount(objects, score.truth == score.predicted) for score in scores.values()])
    resampled = dict(zip(scores, resampled_means(right, np.bincount(objects), study.seed).T, strict=True))
    facts = {target: np.array([score.accuracy, score.chance]) for target, score in scores.items()}
    for values in (resampled, facts):
        values[BOTH] = np.sqrt(np.prod([*values.values()], axis=0))
    table = []
    for target, (accuracy, chance) in facts.items():
        low, high = percentiles(resampled[target])
        shares = {"accuracy": float(accuracy), "low": low, "high": high, "chance": float(chance)}
        table.append({"target": target, **shares, "tested": len(rows)})
    return table


def _figure(results: Table, side: int) -> Figure:
    panels = []
    for target in (BOTH, *(name for name in by_label(results, "target") if name != BOTH)):
        series = [
            Series(
                name=f"{design}, {test}",
                values=[row["accuracy"] for row in rows],
                intervals=[(row["low"], row["high"]) for row in rows],
            )
            for test in (UNSEEN, SEEN)
            for design in (SHARED, SEPARATE)
            for rows in [pick(results, target=target, networks=design, test=test)]
        ]
        x, chance = list(by_label(results, "combinations")), pick(results, target=target)[0]["chance"]
        panels.append(
            Lines(title=target, x=x, series=series, x_label=f"combinations trained on, of {side**2}", chance=chance)
        )
    caption = (
        f"Accuracy on new objects, in the {side} combinations of category and viewpoint that no network saw, and in "
        "those that it was trained on. All training sets have the same size. Bands are 95% intervals over objects."
    )
    return Figure(name="accuracy", caption=caption, panels=panels)


def _findings(results: Table, side: int) -> list[str]:
    findings = [
        "Madan et al. find that more combinations help on the unseen ones, and that two networks beat one there."
    ]
    for design in (SHARED, SEPARATE):
        first, *_, last = pick(results, networks=design, test=UNSEEN)
        seen = pick(results, networks=design, test=SEEN)[-1]
        findings.append(
            f"With {design}, the geometric mean on unseen combinations goes from {first['accuracy']:.1%} to "
            f"{last['accuracy']:.1%} ({last['low']:.1%} to {last['high']:.1%}) as those trained on go from "
            f"{first['combinations']} to {last['combinations']} of {side**2}. "
            f"On the seen ones it ends at {seen['accuracy']:.1%}."
        )
    return findings


def _shortcut(results: Table, factor: str) -> list[str]:
    last = [pick(results, target=factor, networks=design, test=UNSEEN)[-1] for design in (SHARED, SEPARATE)]
    if any(row["high"] >= row["chance"] for row in last):
        return []
    return [
        f"On unseen combinations the {factor} is named less often than by chance: the networks guess it from the "
        "category. They must for objects that look alike from all sides, so choose categories that have a front."
    ]
