"""`capture` and `demo`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from turnrig.cli.options import (
    BackgroundOption,
    CategoryOption,
    CollectionOption,
    JsonOption,
    OperatorOption,
    PlanOption,
    RigOption,
    StoreOption,
    WaiveOption,
    YesOption,
    report,
)
from turnrig.cli.resuming import resumable
from turnrig.terminal.wording import worded

if TYPE_CHECKING:
    from rig.grids.capture import CaptureResult
    from turnrig.terminal.capture import Terminal


def capture(
    rig: RigOption,
    store: StoreOption,
    category: CategoryOption,
    instance: Annotated[str, Option(metavar="N|new", help="The object's number, or `new` for the next free one.")],
    background: BackgroundOption,
    plan: PlanOption = None,
    collection: CollectionOption = "main",
    redo: Annotated[bool, Option("--redo", help="Shoot the grid anew. The old one stays until that is whole.")] = False,
    waive: WaiveOption = None,
    yes: YesOption = False,
    operator: OperatorOption = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only say how long it would take, and how much room. Nothing moves.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Shoot one object on one background. The same command continues an unfinished grid.

    Example: turnrig capture --rig sim --store data --category car --instance new --background 7
    """
    grid = {"category": category, "instance": instance, "background": background, "collection": collection}
    if dry_run:
        from turnrig.api.estimating import estimate_capture

        expected = estimate_capture(rig, store, plan=plan, redo=redo, waive=waive or (), **grid)
        turns = f" The cameras take turns in {len(expected.groups)} groups." * (len(expected.groups) > 1)
        text = f"{expected}{turns}" if expected.images else "The grid has all its images; --redo shoots it again."
        report(as_json, asdict(expected) | {"dry_run": True}, f"{text} Nothing was moved or written.")
        return
    result = _shoot(rig, store, as_json, yes, plan=plan, redo=redo, operator=operator, waive=waive or (), **grid)
    report(as_json, asdict(result), summary(result))


def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where the store and the sheet go.")] = Path("turnrig-demo"),
    as_json: JsonOption = False,
) -> None:
    """Shoot one full grid on the simulated rig, and draw a contact sheet of it.

    Example: turnrig demo
    """
    from ingest.export.sheet import draw_overview
    from turnrig.api.dataset import open_store

    store, sheet = folder / "store", folder / "contact-sheet.png"
    result = _shoot("sim", store, as_json, True, category="car", instance=1, background=7, plan="paper")
    dataset = open_store(store)
    draw_overview(dataset.path, dataset.query(collection="main", category="car", instance=1, background=7), sheet)
    text = f"{summary(result)}\nLook at {sheet}, or try: turnrig query --store {store} --camera 5 --light 0"
    report(as_json, asdict(result) | {"store": str(store), "sheet": str(sheet)}, text)


def _shoot(rig: str, store: Path, as_json: bool, yes: bool, **request: Any) -> "CaptureResult":  # noqa: ANN401
    from turnrig.api import capturing

    with attended(as_json, yes) as terminal:
        return capturing.capture(rig, store, on_event=terminal.show, terminal=terminal, **request)


@contextmanager
def attended(as_json: bool, yes: bool) -> Iterator["Terminal"]:
    """The terminal for one capture. One that stops short is reported, and ends the command."""
    from rig.engine.outcome import CaptureStopped
    from turnrig.terminal.capture import Terminal

    terminal = Terminal(yes=yes)
    try:
        with resumable(as_json, "What was committed is safe; run the same command to continue."):
            try:
                yield terminal
            finally:
                terminal.end_progress()
    except CaptureStopped as stopped:
        if as_json:
            report(as_json, asdict(stopped.result) | {"problem": worded(stopped.message)}, "")
        print(worded(stopped.message), file=sys.stderr)
        raise Exit(1) from None


def summary(result: "CaptureResult") -> str:
    grid = f"{result.category} {result.instance} on background {result.background}"
    if not result.stored:
        text = f"{grid} is complete, with {result.planned} images. Nothing new was stored; --redo shoots it again."
    else:
        reshot = f", {result.reshot} reshot" if result.reshot else ""
        shot = f"{result.stored} of {result.planned} images shot in {result.rig_seconds:.0f} s of rig time"
        text = f"{grid} is complete: {shot}{reshot}."
    return text + (f" The pictures could not verify: {', '.join(result.unverified)}." if result.unverified else "")


def register(app: Typer) -> None:
    for command in (demo, capture):
        app.command()(command)
