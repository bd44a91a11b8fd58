"""Accuracy by each factor and by view, with intervals that resample objects."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.evaluation.record import Confusion, ModelGap, ValueAccuracy, ViewAccuracy
from analysis.evaluation.table import Codes, Column, Mask, ScoredImages, combined, compacted
from analysis.intervals import interval

MOST_OBJECTS = 2000  # that are listed one by one
_MOST_CONFUSIONS = 10


def estimate(
    values: NDArray[Any], objects: Codes, seed: int, limits: tuple[float, float] = (0, 1)
) -> tuple[float, dict[str, Any]]:
    """The mean of some images' values, and the fields of a `MeanEstimate`. One object gets `limits` as interval."""
    own = compacted(objects)[1]
    counts = np.bincount(own)
    low, high = interval(np.bincount(own, values), counts, seed) or limits
    mean = float(values.mean(dtype=np.float64))
    return mean, {"low": min(low, mean), "high": max(high, mean), "images": len(values), "objects": len(counts)}


def groups_of(codes: Codes, chosen: Mask) -> Iterator[tuple[int, Codes]]:
    """Each code that a chosen image has, with those images."""
    places = np.flatnonzero(chosen & (codes >= 0))
    places = places[np.argsort(codes[places], kind="stable")]
    for own in np.split(places, np.flatnonzero(np.diff(codes[places])) + 1) if len(places) else ():
        yield int(codes[own[0]]), own


def by_factor(table: ScoredImages, right: Mask, scored: Mask, seed: int) -> dict[str, list[ValueAccuracy]]:
    columns = [table.categories, *table.conditions.values(), table.fields["collection"]]
    if table.fields["instance"].complete and len(names := table.object_names) <= MOST_OBJECTS:
        columns.append(Column("instance", names, [name.replace("/", " ") for name in names], table.objects))
    return {
        column.name: [
            ValueAccuracy(value=column.values[code], label=column.labels[code], accuracy=mean, **facts)
            for code, places in groups_of(column.codes, scored)
            for mean, facts in [estimate(right[places], table.objects[places], seed)]
        ]
        for column in columns
    }


def view_columns(table: ScoredImages) -> dict[str, Column]:
    return {name: column for name, column in table.conditions.items() if name in ("camera", "rotation")}


def by_view(table: ScoredImages, right: Mask, scored: Mask) -> list[tuple[ViewAccuracy, Codes]]:
    """Each camera at each rotation, with its images."""
    if not (columns := view_columns(table)):
        return []
    known = scored & np.all([column.codes >= 0 for column in columns.values()], axis=0)
    views = []
    for _, places in groups_of(combined([*columns.values()]), known):
        values, label = describe(columns, places[0])
        camera, rotation = (values[columns[name].name] if name in columns else None for name in ("camera", "rotation"))
        accuracy = float(right[places].mean())
        view = ViewAccuracy(camera=camera, rotation=rotation, label=label, accuracy=accuracy, images=len(places))
        views.append((view, places))
    return views


def describe(columns: Mapping[str, Column], image: int) -> tuple[dict[str, Any], str]:
    """One image's values in these columns, and the same in words."""
    values = {column.name: column.values[column.codes[image]] for column in columns.values()}
    words = ((name, column.labels[column.codes[image]]) for name, column in columns.items())
    return values, ", ".join(text if name == "category" else f"{name} {text}" for name, text in words)


def confusions(table: ScoredImages, predictions: Column, wrong: Mask) -> list[Confusion]:
    """The commonest mistakes."""
    groups = sorted(groups_of(combined([table.categories, predictions]), wrong), key=lambda group: -len(group[1]))
    return [
        Confusion(
            category=table.categories.values[table.categories.codes[places[0]]],
            prediction=predictions.values[predictions.codes[places[0]]],
            images=len(places),
        )
        for _, places in groups[:_MOST_CONFUSIONS]
    ]


def compare(table: ScoredImages, marks: Mapping[str, Sequence[Mask]], seed: int) -> list[ModelGap]:
    """Each model against the best. `marks` has, for each, the images that it got right and those that were scored."""
    marks = {name: own for name, own in marks.items() if own[1].any()}
    best = max(marks, key=lambda name: marks[name][0].sum() / marks[name][1].sum(), default="")
    found = []
    for name, (right, scored) in marks.items():
        if name != best and (both := scored & marks[best][1]).any():
            behind, facts = estimate(marks[best][0][both] - right[both].astype(int), table.objects[both], seed, (-1, 1))
            found.append(ModelGap(name=name, best=best, behind=behind, **facts))
    return found
