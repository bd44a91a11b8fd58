"""Every layer against every factor: what can be read from it, and how far the category holds as the factor changes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InsufficientData
from analysis.probes import Gram, gram, predictions
from analysis.selecting.pool import PAPER_FOUR, PARAMETERS, Pool, labels
from analysis.studies.context import Folds, Study
from analysis.studies.figures import Figure, Lines, Matrix
from analysis.studies.result import Result
from analysis.studies.shared.tables import Table, by_label, pick, series_of
from analysis.studies.shared.trials import Trial, on_plain, over_trials
from ingest.model.rows import Row
from ingest.query.factors import value_of

FACTORS = (*PARAMETERS, "focus", "background")
MOST_LEVELS = 12  # of a factor, that a probe is trained at
SAME, OTHER = "same value", "other values"
_ON_PLAIN = "category, plain backgrounds"
Grams = Mapping[str, Gram]


def run(study: Study) -> Result:
    pool = study.categories(PAPER_FOUR, least=1)
    rows = study.sample(pool, study.size("images", paper=6_000, small=1_600), by="category")
    layers = study.layers()
    features = study.features(rows, layers)
    grams = {layer: gram(features.pop(layer)) for layer in layers}
    plain = on_plain(study, rows)

    results: Table = []
    everything = np.ones(len(rows), bool)
    with study.part("reading category"):
        results += _read(study, rows, grams, everything, "category", "category")
    if bare := not plain.all() and len(set(labels(rows, "category")[plain])) == len(pool.levels("category")) > 1:
        with study.part(f"reading {_ON_PLAIN}"):
            results += _read(study, rows, grams, plain, "category", _ON_PLAIN)
    if bare := bare and f"reading {_ON_PLAIN}" not in study.skipped:
        study.depart(
            "So that no print gives the category away, only plain backgrounds are used as another factor changes."
        )
    with study.part("reading instance"):
        results += _read(study, rows, grams, _labelled(pool, rows, "instance"), "instance", "instance")
    for done, factor in enumerate(FACTORS):
        study.progress("Fitting probes", done, len(FACTORS))
        with study.part(factor):
            labelled = _labelled(pool, rows, factor)
            results += _read(study, rows, grams, labelled, factor, factor)
            with study.part(f"the category as {factor} changes"):
                used = labelled & plain if bare and factor != "background" else labelled
                results += _tolerance(study, *_part(rows, grams, used), factor)
    study.progress("Fitting probes", len(FACTORS), len(FACTORS))
    if not any(row["target"] in FACTORS for row in results):
        raise InsufficientData(
            f"at least 2 objects, in images that differ in {', '.join(FACTORS[:-1])} or {FACTORS[-1]}"
        )
    units = {"rotation": "degrees" if any(row.angle_deg is not None for row in rows) else "steps"}
    units["camera"] = "degrees" if any(row.stated_elevation_deg is not None for row in rows) else "places on the arch"
    return Result(results=results, figures=list(_figures(results, layers, units)), findings=_findings(results, layers))


def _labelled(pool: Pool, rows: Sequence[Row], factor: str) -> NDArray[np.bool_]:
    collections = pool.varying(factor).levels("collection")
    known = (row.instance if factor == "instance" else value_of(row, factor) for row in rows)
    return np.array(
        [value is not None and row.collection in collections for row, value in zip(rows, known, strict=True)]
    )


def _part(rows: Sequence[Row], grams: Grams, used: NDArray[np.bool_]) -> tuple[Sequence[Row], Grams]:
    if used.all():
        return rows, grams
    kept = np.flatnonzero(used)
    return [rows[n] for n in kept.tolist()], {layer: products[np.ix_(kept, kept)] for layer, products in grams.items()}


def _read(study: Study, rows: Sequence[Row], grams: Grams, used: NDArray[np.bool_], factor: str, name: str) -> Table:
    """Probes each layer for a factor. `instance` has random folds, as no probe can name an object it never saw."""
    rows, grams = _part(rows, grams, used)
    folds: Folds = "random" if factor == "instance" else "object"
    scores = {layer: study.cross_validate(products, rows, factor, folds) for layer, products in grams.items()}
    return [
        {"kind": "read", "layer": n, "target": name, "folds": folds, **score.facts()} for n, score in scores.items()
    ]


def _tolerance(study: Study, rows: Sequence[Row], grams: Grams, factor: str) -> Table:
    """The category probe sees one value of the factor, and is tested on other objects at every value."""
    values, categories = labels(rows, factor), labels(rows, "category")
    truth, wanted = study.labels(categories), len(set(categories))
    lacking = InsufficientData(
        f"at least 2 categories, each with at least 2 objects at one {factor}, and images at another"
    )
    if wanted < 2:
        raise lacking
    shared = [v for v, _ in Counter(values.tolist()).most_common() if len(set(categories[values == v])) == wanted]
    if len(shared) > MOST_LEVELS:
        study.depart(f"Probes are trained at only the {MOST_LEVELS} commonest values of {factor}.")
    plans = []  # for each fold: the images that it tests, and each training value with its images
    for fold in study.folds(rows, "category"):
        trains = ((value, np.setdiff1d(np.flatnonzero(values == value), fold)) for value in shared[:MOST_LEVELS])
        if whole := [(value, train) for value, train in trains if len(set(categories[train])) == wanted]:
            plans.append((fold, whole))
    circular = factor == "rotation" and rows[0].angle_deg is not None
    slack = 1 if factor == "camera" and rows[0].stated_elevation_deg is not None else 0
    steps = _steps(values, slack, circular=circular) if factor in ("camera", "rotation") else []
    table: Table = []
    for layer, products in grams.items():
        trials: dict[str | float, list[Trial]] = {}
        for fold, whole in plans:
            said = np.concatenate([predictions(products, truth, train, fold) for _, train in whole])
            apart = np.concatenate([distance(values[fold], value, circular=circular) for value, _ in whole])
            parts: dict[str | float, NDArray[np.bool_]] = {SAME: apart == 0, OTHER: apart != 0}
            parts |= {sum(step) / len(step): np.isin(apart, step) for step in steps}
            for key, part in parts.items():
                trials.setdefault(key, []).append((np.tile(truth[fold], len(whole))[part], said[part]))
        for key, own in trials.items():
            if score := over_trials(own):
                where = (
                    {"kind": "change", "test": key} if isinstance(key, str) else {"kind": "distance", "distance": key}
                )
                table.append(
                    where | {"layer": layer, "target": "category", "factor": factor, "folds": "object"} | score.facts()
                )
    if not (pick(table, test=SAME) and pick(table, test=OTHER)):
        raise lacking
    return table


def distance(values: NDArray[np.number], start: float, *, circular: bool) -> NDArray[np.float64]:
    apart = np.abs(values.astype(float) - start)
    return np.asarray(np.round(np.minimum(apart % 360, -apart % 360) if circular else apart, 3), np.float64)


def _steps(values: NDArray[np.number], slack: float, *, circular: bool) -> list[list[float]]:
    """The distances that occur, grouped where only rounding parts them, as with cameras at 22, 45 and 68 degrees."""
    levels = np.unique(values)
    groups: list[list[float]] = []
    for far in np.unique([distance(levels, start, circular=circular) for start in levels]).tolist():
        if groups and groups[-1][0] and far - groups[-1][0] <= slack:
            groups[-1].append(far)
        else:
            groups.append([far])
    return groups


def _grid(table: Table, key: str, layers: Sequence[str], title: str) -> Matrix:
    """The last row is chance."""
    chance = by_label(table, key, "chance")
    values = [[by_label(pick(table, layer=layer), key).get(column) for column in chance] for layer in layers]
    return Matrix(
        title=title, rows=[*layers, "(chance)"], columns=list(chance), values=[*values, list(chance.values())]
    )


def _figures(results: Table, layers: Sequence[str], units: Mapping[str, str]) -> Iterator[Figure]:
    caption = "How well each factor can be read from each layer, in percent. Only the instance has random folds."
    yield Figure(name="reading", caption=caption, panels=[_grid(pick(results, kind="read"), "target", layers, "")])
    if pick(results, kind="change"):
        titles = {SAME: "Tested at the training value", OTHER: "Tested at the other values"}
        yield Figure(
            name="change",
            caption="Category accuracy on new objects, in percent, of probes that saw only one value of a factor. A "
            "layer is invariant to a factor where the two agree. Factors with more values leave fewer training images.",
            panels=[_grid(pick(results, test=test), "factor", layers, title) for test, title in titles.items()],
        )
    panels = []
    for factor, unit in units.items():
        if table := pick(results, kind="distance", factor=factor):
            x = sorted(by_label(table, "distance"))
            series = series_of(table, "layer", "distance", x)
            chance = pick(results, factor=factor, test=OTHER)[0]["chance"]
            panels.append(
                Lines(title=factor, x=x, series=series, x_label=f"from the training view, {unit}", chance=chance)
            )
    if panels:
        yield Figure(
            name="distance",
            caption=(
                "Category accuracy on new objects, against distance from the training view, with the deviation "
                "over folds. It can rise again at half a turn, where many objects have the same outline, and on the "
                "arch's far side, whose elevations repeat."
            ),
            panels=panels,
        )


def _findings(results: Table, layers: Sequence[str]) -> list[str]:
    findings, last = [], layers[-1]
    for factor in FACTORS:
        if read := by_label(pick(results, kind="read", target=factor), "layer"):
            best = max(read, key=read.__getitem__)
            text = f"{factor.capitalize()} reads best from {best}, at {read[best]:.1%}"
            text += "." if best == last else f", and at {read[last]:.1%} from {last}."
            if held := by_label(pick(results, kind="change", factor=factor, layer=last), "test"):
                text += f" As it changes, the category from {last} goes from {held[SAME]:.1%} to {held[OTHER]:.1%}."
            findings.append(text)
    return findings
