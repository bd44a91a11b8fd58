"""`export` and `sheet`."""

import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from ingest.errors import InputError, TurnrigError
from turnrig.cli.integrity import SchedulerOption
from turnrig.cli.options import JsonOption, StoreOption, report, with_filters

if TYPE_CHECKING:
    from ingest.export.run import ExportResult
    from ingest.splits import Split

SeedOption = Annotated[int, Option(metavar="K", help="The same seed draws the same sample.")]
_AGAIN = "Finished shards are kept; run the same command to continue."


class Format(StrEnum):
    folders = "folders"
    webdataset = "webdataset"
    parquet = "parquet"
    mosaic = "mosaic"
    nerf = "nerf"


@with_filters
def export(
    out: Annotated[Path, Argument(metavar="OUT", help="A new or empty folder.")],
    store: StoreOption,
    shape: Annotated[Format, Option("--format", case_sensitive=False, help="What will read it.")],
    crops: Annotated[bool, Option("--crops", help="256x256 crops instead of full frames.")] = False,
    parts: Annotated[
        str | None, Option(metavar="A,B,C", help="Split by object into train, validation and test: 0.8,0.1,0.1.")
    ] = None,
    split_seed: Annotated[int, Option(metavar="K", help="Another seed deals the objects anew.")] = 0,
    sample: Annotated[int | None, Option(metavar="N", help="Draw this many at random.")] = None,
    seed: SeedOption = 0,
    by: Annotated[
        str | None, Option(metavar="FACTORS", help="Sample equally from each combination, as in category,camera.")
    ] = None,
    shard_size: Annotated[int, Option(metavar="N", help="Images in a tar or parquet file.")] = 1000,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
    **filters: list[str] | None,
) -> None:
    """Write the images that match for another tool, with labels, checksums and a data card. It resumes.

    Example: turnrig export cars --store data --format parquet --crops --category car --parts 0.8,0.1,0.1
    """
    from ingest.export import run
    from turnrig.dataset import open_store

    progress = _Progress()
    split = _split(parts, split_seed)
    selection = open_store(store).query(**filters)
    try:
        result = run.export(
            selection,
            out,
            shape.value,
            crops=crops,
            split=split,
            sample=sample,
            seed=seed,
            by=() if by is None else by,
            shard_size=shard_size,
            scheduler=scheduler,
            on_progress=progress.show,
        )
    except KeyboardInterrupt:
        if as_json:
            report(as_json, {"complete": False, "error": "Interrupted."}, "")
        print(f"Interrupted. {_AGAIN}", file=sys.stderr)
        raise Exit(130) from None
    except (TurnrigError, OSError) as error:
        if not progress.began:
            raise
        raise TurnrigError(f"{error}\nThe export in {out} is unfinished. {_AGAIN}") from error
    report(as_json, {"complete": True, **asdict(result)}, _summary(result, out, split))


def _split(parts: str | None, seed: int) -> "Split | None":
    from ingest.splits import Split

    if parts is None:
        if seed:
            raise InputError("--split-seed needs --parts, as in --parts 0.8,0.1,0.1.")
        return None
    try:
        train, validation, test = map(float, parts.split(","))
    except ValueError:
        raise InputError(f"--parts takes three shares, such as 0.8,0.1,0.1, not {parts[:40]!r}.") from None
    return Split((train, validation, test), seed)


class _Progress:
    """A line for each hundredth of a large export, and at most one for each thousand images."""

    def __init__(self) -> None:
        self.began = False
        self._shown = 0

    def show(self, done: int, total: int) -> None:
        self.began = True
        if done - self._shown >= max(total // 100, 1000):
            self._shown = done
            print(f"{done:,} of {total:,} images", file=sys.stderr)


def _summary(result: "ExportResult", out: Path, split: "Split | None") -> str:
    from ingest.export.card import READING
    from ingest.splits import PARTS

    lines = [
        f"{out} holds {result.images:,} {result.origin} images: "
        f"{result.written:,} written, {result.already_there:,} already there."
    ]
    if split:
        counts = ", ".join(f"{part} {result.parts.get(part, 0):,}" for part in PARTS)
        lines.append(f"Parts: {counts}. Each object falls whole into one, so few objects make them uneven.")
    if result.doubts:
        doubts = ", ".join(f"{count:,} {doubt}" for doubt, count in result.doubts.items())
        lines.append(f"Not all passed every check: {doubts}. `--verdict passed` leaves those out.")
    reading = READING[result.format].format(out=out.as_posix(), part=next(iter(result.parts)))
    return "\n".join(
        [*lines, f"Its data card is {out / 'README.md'}. To read it:", *(f"  {line}" for line in reading.splitlines())]
    )


@with_filters
def sheet(
    out: Annotated[Path, Argument(metavar="OUT", help="A .png or .jpg is a contact sheet; a .gif or .webp turns.")],
    store: StoreOption,
    most: Annotated[
        int | None, Option(metavar="N", help="Show at most this many, drawn at random. Default: 120, or 12 that turn.")
    ] = None,
    seed: SeedOption = 0,
    frames: Annotated[bool, Option("--frames", help="Full frames instead of crops.")] = False,
    force: Annotated[bool, Option("--force", help="Replace OUT if it exists.")] = False,
    as_json: JsonOption = False,
    **filters: list[str] | None,
) -> None:
    """Draw a contact sheet, or a turning animation, of the images that match.

    Example: turnrig sheet car.gif --store data --category car --instance 1 --light 0 --focus 1
    """
    from ingest.sheet import draw
    from turnrig.dataset import open_store

    drawn = draw(open_store(store).query(**filters), out, most=most, seed=seed, crops=not frames, replace=force)
    rest = " Narrow the filters, or raise --most, to see the rest." if drawn.shown < drawn.matching else ""
    report(as_json, asdict(drawn), f"{out} shows {drawn.shown:,} of the {drawn.matching:,} images that match.{rest}")


def register(app: Typer) -> None:
    for command in (export, sheet):
        app.command()(command)
