"""Writes an evaluation's folder. Models that were evaluated into it before, on the same images, stay in the report."""

import base64
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from analysis.evaluation.measures.accuracy import compare
from analysis.evaluation.models.answers import Answers
from analysis.evaluation.models.choosing import unused_name
from analysis.evaluation.output.figures import figures_of
from analysis.evaluation.output.image_rows import csv_pieces, read_marks
from analysis.evaluation.output.worst_views import worst_sheet
from analysis.evaluation.record import EvaluatedImages, EvaluationRecord, ModelEvaluation
from analysis.evaluation.table import ScoredImages
from analysis.progress import Say
from analysis.report.folders import EVALUATION, check_folder, in_the_way
from analysis.report.pages import locked, slug, write_figure, write_page
from ingest.errors import Argument, InputError, TurnrigError
from ingest.store.files import Files

RECORD, ROWS, FEATURES, WORST = "evaluation.json", "images.csv", "features.npy", "worst.jpg"


def check_evaluation_folder(out: Path) -> EvaluationRecord | None:
    """The record that it holds, if any. It raises InputError if a report here would overwrite someone else's file."""
    check_folder(out, EVALUATION)
    try:
        return EvaluationRecord.model_validate_json((out / RECORD).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise in_the_way(out / RECORD, EVALUATION) from None


def earlier_models(out: Path, images: EvaluatedImages, names: Collection[str]) -> list[ModelEvaluation]:
    """Those in the folder that were scored on these images. It raises InputError if others' results would be lost."""
    earlier = check_evaluation_folder(out)
    if earlier is None or earlier.selection.sha256 == images.sha256:
        return list(earlier.models) if earlier else []
    if lost := [model.name for model in earlier.models if model.name not in names]:
        raise InputError(
            f"{out} holds the results of {', '.join(lost)} on other images ({earlier.selection.images:,}, against "
            f"{images.images:,} now), which cannot be compared. Give another",
            Argument("out"),
            ".",
        )
    return []


def write_folder(
    out: Path, record: EvaluationRecord, table: ScoredImages, answers: Mapping[str, Answers], root: Path, say: Say
) -> EvaluationRecord:
    """Gives `record` with each of its models as it was saved, which names the model's folder."""
    out.mkdir(parents=True, exist_ok=True)
    with locked(out):
        earlier = earlier_models(out, record.selection, answers)
        if (out / RECORD).exists() and not earlier:
            say(f"The results in {out} were on other images, and are replaced.")
        models, marks = _kept(earlier, record.models, say), {}
        for model in models:
            with suppress(OSError, ValueError):
                if len((own := read_marks(_folder_of(out, model) / ROWS))[0]) == len(table):
                    marks[model.name] = own
        for model in record.models:
            folder = unused_name(f"models/{slug(model.name).lower() or 'model'}", [one.folder for one in models], "-")
            notes = [*model.notes, *_write_model(out / folder, table, answers[model.name], root, record.seed)]
            models.append(model.model_copy(update={"folder": folder, "notes": notes}))
            marks[model.name] = answers[model.name].right(table), answers[model.name].scored
        whole = record.model_copy(update={"models": models, "comparisons": compare(table, marks, record.seed)})
        Files().replace(out / RECORD, whole.model_dump_json(indent=1).encode())
        _write_page(out, whole)
    return record.model_copy(update={"models": [model for model in models if model.name in answers]})


def _folder_of(out: Path, model: ModelEvaluation) -> Path:
    """Always inside the report, whatever an edited evaluation.json says."""
    return out / "models" / Path(model.folder).name


def _kept(earlier: Iterable[ModelEvaluation], new: Iterable[ModelEvaluation], say: Say) -> list[ModelEvaluation]:
    """The earlier models that stay. One with a new model's name but other outputs is renamed."""
    outputs = {model.name: model.outputs_sha256 for model in new}
    kept = [model for model in earlier if outputs.get(model.name) != model.outputs_sha256]
    for place, model in enumerate(kept):
        if model.name in outputs:
            name = unused_name(f"{model.name}, earlier", [*outputs, *(one.name for one in kept)])
            kept[place] = model.model_copy(update={"name": name})
    if kept:
        say(f"These results stay in the report: {'; '.join(model.name for model in kept)}.")
    return kept


def _write_model(folder: Path, table: ScoredImages, answers: Answers, root: Path, seed: int) -> list[str]:
    """Writes its rows, features and worst views. Gives a note if the last cannot be drawn."""
    folder.mkdir(parents=True, exist_ok=True)
    Files().remove_all([folder / FEATURES, folder / WORST])
    with (folder / ROWS).open("wb") as file:
        file.writelines(csv_pieces(table, answers))
    if answers.features is not None:
        np.save(folder / FEATURES, answers.features)
    try:
        if sheet := worst_sheet(table, answers, root, seed):
            (folder / WORST).write_bytes(sheet)
    except TurnrigError as error:  # predictions can be scored while the images' disk is elsewhere
        return [f"Its worst views cannot be shown. {error}"]
    return []


def _write_page(out: Path, record: EvaluationRecord) -> None:
    drawing = find_spec("matplotlib") is not None
    simulated = "simulated images" if record.selection.origin == "simulated" else "images"
    footer = f"{record.selection.images:,} {simulated} of {record.selection.objects:,} objects"
    figures = figures_of(record.models) if drawing else {}
    Files().remove_all(
        path for path in out.glob("figures/evaluation-*") if path.stem.removeprefix("evaluation-") not in figures
    )
    sheets = {model.name: _folder_of(out, model) / WORST for model in record.models}
    write_page(
        out,
        "evaluation_page.html",
        generator=EVALUATION,
        record=record,
        drawing=drawing,
        behind={comparison.name: comparison for comparison in record.comparisons},
        pictures={name: write_figure(out, "evaluation", figure, footer=footer) for name, figure in figures.items()},
        sheets={name: base64.b64encode(path.read_bytes()).decode() for name, path in sheets.items() if path.exists()},
    )
