"""An evaluation from start to end: choose the images, get each model's answers, measure them, write the report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.evaluation.measures import accuracy, invariance
from analysis.evaluation.measures.weaknesses import find_weaknesses
from analysis.evaluation.models.answers import Answers, NetworkRunner, labelled
from analysis.evaluation.models.choosing import FileModel, NetworkModel
from analysis.evaluation.models.csv_files import PredictionsFile
from analysis.evaluation.models.labels import GivenLabels, LabelMap, read_labels
from analysis.evaluation.models.probing import MOST_TAUGHT
from analysis.evaluation.output.folder import earlier_models, write_folder
from analysis.evaluation.record import EvaluatedImages, EvaluationRecord, ModelEvaluation
from analysis.evaluation.result import Evaluation
from analysis.evaluation.table import ScoredImages
from analysis.features.callables import Transform
from analysis.features.sources import FeatureSources
from analysis.progress import Say
from analysis.report.folders import PAGE
from analysis.selecting import traps
from analysis.selecting.eligible import eligible, need_images, of_one_kind
from analysis.selecting.pool import Pool
from ingest.errors import Argument, InputError, Message
from ingest.model.filters import Filters
from ingest.model.rows import Row
from ingest.query.images import Selection

MOST_IMAGES = 200_000  # for a network: their features can take 1.6 GB
FEW_OBJECTS = 10


@dataclass(frozen=True)
class EvaluationOptions:
    """The options of `turnrig evaluate`, once they are checked."""

    out: Path | None
    labels: GivenLabels | None
    probe: bool
    probe_on: Selection | None
    sample: int | None
    seed: int
    transform: Transform | None


def run_evaluation(
    models: Sequence[FileModel | NetworkModel],
    selection: Selection,
    options: EvaluationOptions,
    sources: FeatureSources,
) -> Evaluation:
    notes: list[str] = []

    def note(text: str) -> None:
        notes.append(text)
        sources.say(text)

    store, seed = selection.store, options.seed
    networks = [model for model in models if isinstance(model, NetworkModel)]
    labels = _label_map(selection, options.labels)
    files = {model.name: PredictionsFile(model.path, store.root) for model in models if isinstance(model, FileModel)}
    selection, probe_on = _tested_and_taught(selection, options.probe_on)
    need_images(selection)
    trained_on = {name for model in networks for name in model.backbone.trained_on}
    pool = eligible(selection, trained_on, note) if networks else Pool(selection)
    rows: Iterable[Row] = _predicted(_drawn(pool, options, MOST_IMAGES if networks else None), [*files.values()], note)
    kept = list(rows) if networks else []
    table = ScoredImages(kept or rows)
    images = EvaluatedImages(
        store=str(store.root),
        origin=store.origin(),
        selection=str(selection),
        images=len(table),
        objects=len(table.object_names),
        categories=table.categories.values,
        sha256=table.sha256,
    )
    if options.out:  # before any network runs
        earlier_models(options.out, images, [model.name for model in models])
    notes += _traps(pool, table)
    probe_rows = _probe_rows(probe_on, table, selection, seed, note) if networks and probe_on is not None else None
    runner = NetworkRunner(table, kept, probe_rows, labels, sources, options.transform, options.probe, seed)
    answers = {
        model.name: runner.answers(model)
        if isinstance(model, NetworkModel)
        else labelled(table, files.pop(model.name).predictions, labels, model.name, f"the file {model.path.name}")
        for model in models
    }
    record = EvaluationRecord(
        selection=images,
        seed=seed,
        notes=notes,
        models=[_measured(name, own, table, seed, sources.say) for name, own in answers.items()],
        comparisons=accuracy.compare(table, {n: (own.right(table), own.scored) for n, own in answers.items()}, seed),
    )
    if options.out is None:
        return Evaluation(record, table, answers, None)
    saved = write_folder(options.out, record, table, answers, store.root, sources.say)
    return Evaluation(saved, table, answers, options.out / PAGE)


def _label_map(selection: Selection, given: GivenLabels | None) -> LabelMap:
    filters = selection.filters
    every, named = (
        sorted(Selection(selection.store, own).values("category"))
        for own in (Filters(), Filters(filters.collection, filters.category))
    )
    return LabelMap(read_labels(given, every), every, renumbered=every[: len(named)] != named)


def _tested_and_taught(selection: Selection, probe_on: Selection | None) -> tuple[Selection, Selection | None]:
    """A part of a split is scored with a probe from its training part. A split's name alone scores its test part."""
    filters = selection.filters
    if probe_on is not None and probe_on.store.root.resolve() != selection.store.root.resolve():
        raise InputError(Argument("probe_on"), "takes images of the store that is evaluated on.")
    if not filters.whole_split and (not filters.split or "train" in filters.parts):
        return selection, probe_on
    parts = selection.without_split().split(selection.rule)
    return parts["test"] if filters.whole_split else selection, parts["train"] if probe_on is None else probe_on


def _drawn(pool: Pool, options: EvaluationOptions, most: int | None) -> Iterable[Row]:
    count = pool.count()
    size = min(options.sample or count, count)
    if most and size > most:
        raise InputError(
            f"A network is evaluated on at most {most:,} images, and these are {size:,}.",
            "Narrow the filters, or draw some at random with",
            Argument("sample"),
            ".",
        )
    return pool if size == count else pool.sample(size, options.seed)


def _predicted(rows: Iterable[Row], files: Sequence[PredictionsFile], note: Say) -> Iterator[Row]:
    """The images that every file has a prediction for, so that all models are scored on the same."""
    taken, passed, example = 0, 0, ""
    for row in rows:
        keys = [file.key_of(row) for file in files]
        if None in keys:
            passed, example = passed + 1, row.path
            continue
        for file, key in zip(files, keys, strict=True):
            file.take(key)  # type: ignore[arg-type]
        taken += 1
        yield row
    if not taken:
        raise InputError(
            f"No image of the selection has a prediction in {' and in '.join(str(file.path) for file in files)}. "
            f"A path there is {files[0].first_left()[:200]!r}, and one in the store is {example!r}."
        )
    if passed:
        note(f"{passed:,} images of the selection, such as {example}, have no prediction and are left out.")
    for file in filter(len, files):
        note(f"{len(file):,} predictions in {file.path.name}, such as {file.first_left()[:200]}, are for other images.")


def _probe_rows(taught: Selection, table: ScoredImages, tested: Selection, seed: int, note: Say) -> list[Row]:
    if "held_out" in tested.filters.parts:
        note("The part held_out shows training objects in views that training lacks. A probe has seen these objects.")
    else:
        taught -= taught.of_objects(table.object_names)
    if len(taught.values("category")) < 2:
        raise InputError("A probe needs images of 2 categories to learn from, with objects that are not evaluated on.")
    pool = of_one_kind(taught, note)
    return list(pool.sample(min(pool.count(), MOST_TAUGHT), seed, "category"))


def _traps(pool: Pool, table: ScoredImages) -> Iterator[str]:
    yield from traps.of_objects(pool)
    yield from filter(None, (traps.shortcut(pool, factor) for factor in ("background", "collection")))
    if (objects := len(table.object_names)) < FEW_OBJECTS:
        yield f"Intervals from only {objects} objects are too narrow, as resampling cannot show what others would do."
    if (
        table.fields["angle_deg"].complete
        and not table.fields["elevation_deg"].complete
        and "camera" in table.conditions
    ):
        yield "The cameras' elevations are unknown, so the distance between two views is that of their rotations."


def _measured(name: str, answers: Answers, table: ScoredImages, seed: int, say: Say) -> ModelEvaluation:
    right, scored = answers.right(table), answers.scored
    found: dict[str, Any] = {"by": accuracy.by_factor(table, right, scored, seed)}
    if scored.any():
        mean, facts = accuracy.estimate(right[scored], table.objects[scored], seed)
        found |= {"accuracy": mean, "low": facts["low"], "high": facts["high"], "images": facts["images"]}
        found["views"] = [view for view, _ in accuracy.by_view(table, right, scored)]
        found["weaknesses"] = find_weaknesses(table, right, scored, seed)
        found["confusions"] = accuracy.confusions(table, answers.predictions, scored & ~right)
    if answers.features is not None:
        units = invariance.unit_vectors(answers.features)
        found["drift"] = list(invariance.drift(table, units, seed))
        found["neighbours"] = list(invariance.neighbours(table, units, seed))
    for text in answers.notes:
        say(Message(f"{name}:", text))
    found |= {"input_px": answers.input_px, "weights_sha256": answers.weights_sha256, "outputs_sha256": answers.sha256}
    return ModelEvaluation(name=name, method=answers.method, notes=answers.notes, **found)
