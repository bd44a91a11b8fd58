"""`turnrig study`, and the options that it shares with `train` and `evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from analysis.studies import STUDIES
from turnrig.cli.options import JsonOption, StoreOption, report, with_filters
from turnrig.cli.resuming import resumable
from turnrig.cli.verify_repair import SchedulerOption
from turnrig.terminal.progress_bars import say, terminal_progress
from turnrig.terminal.text_table import text_table
from turnrig.terminal.wording import worded

if TYPE_CHECKING:
    from analysis.studies.result import StudyRecord

BackboneOption = Annotated[
    str | None,
    Option(
        "--backbone",
        "--model",
        metavar="NAME",
        help="alexnet, timm/NAME, a Hugging Face name, or a model's folder. "
        "Default: what --weights is for, or else alexnet.",
    ),
]
SizeOption = Annotated[int | None, Option(metavar="PIXELS", help="Of the network's input. Default: its own.")]
CacheOption = Annotated[
    Path | None,
    Option(metavar="DIR", envvar="TURNRIG_CACHE", help="Where features are kept. Default: STORE/cache/features."),
]
WeightsOption = Annotated[
    str | None,
    Option(metavar="FILE", help="A file, a folder of `turnrig train`, or `random`. Default: the pretrained ones."),
]
DeviceOption = Annotated[str, Option(metavar="NAME", help="cpu, cuda, cuda:N or mps; auto takes the best.")]
SeedOption = Annotated[int, Option(metavar="K", min=0, max=2**32 - 1, help="The same seed gives the same result.")]


class ScaleChoice(StrEnum):
    """The values of --scale."""

    paper = "paper"
    small = "small"


@with_filters
def study(
    name: Annotated[str, Argument(metavar="NAME", help=f"all, or some of: {', '.join(STUDIES)}.")],
    store: StoreOption,
    out: Annotated[Path, Option(metavar="DIR", help="Gets NAME.json, the figures and index.html.")],
    backbone: BackboneOption = None,
    weights: WeightsOption = None,
    size: SizeOption = None,
    device: DeviceOption = "auto",
    scale: Annotated[ScaleChoice, Option(help="The paper's sizes, or sizes that suit a CPU.")] = ScaleChoice.paper,
    seed: SeedOption = 0,
    natural: Annotated[
        Path | None, Option(metavar="FOLDER", help="Natural images, in a folder for each category.")
    ] = None,
    shuffle_labels: Annotated[
        bool, Option("--shuffle-labels", help="A control, under which every probe should fall to chance.")
    ] = False,
    cache: CacheOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
    **filters: list[str] | None,
) -> None:
    """Run the paper's CNN studies on a store, and write a report. `all` says what data the others lack.

    Example: turnrig study all --store data --out report --scale small
    """
    from turnrig.api import studying

    with resumable(as_json), terminal_progress() as progress:
        records = studying.study(
            name,
            store,
            out,
            backbone=backbone,
            weights=weights,
            size=size,
            device=device,
            scale=scale.value,
            seed=seed,
            natural=natural,
            shuffle_labels=shuffle_labels,
            cache=cache,
            scheduler=scheduler,
            progress=progress,
            say=say,
            transform=None,
            **filters,
        )
    page = out / "index.html"
    by_status = {
        status: [record.study for record in records if record.status == status]
        for status in ("done", "lacking", "failed")
    }
    studies = {record.study: record.model_dump(mode="json", exclude={"figures"}) for record in records}
    text = "\n\n".join([*(_summary(record, table=len(records) == 1) for record in records), f"The report is {page}."])
    report(as_json, {"report": str(page), **by_status, "studies": studies}, text)
    raise Exit(1 if by_status["failed"] or not by_status["done"] else 0)


def _summary(record: "StudyRecord", *, table: bool) -> str:
    if record.status != "done":
        return (
            f"{record.study} {'failed' if record.status == 'failed' else 'cannot run'}. {worded(record.reason or '')}"
        )
    marks = [
        mark for mark, on in (("RANDOM weights", record.backbone.random), ("SHUFFLED labels", record.shuffled)) if on
    ]
    lines = [f"{record.study}: {record.title}" + (f" ({', '.join(marks)})" if marks else "")]
    if table and record.results:
        columns = list(dict.fromkeys(column for row in record.results for column in row))
        cells = [[_cell(row.get(column)) for column in columns] for row in record.results]
        words = [
            n for n, column in enumerate(columns) if any(isinstance(row.get(column), str) for row in record.results)
        ]
        lines.append(text_table(columns, cells, words))
    lines += record.findings
    return "\n".join([*lines, *(f"Left out: {part}. It needs {needs}." for part, needs in record.skipped.items())])


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def register(app: Typer) -> None:
    app.command()(study)
