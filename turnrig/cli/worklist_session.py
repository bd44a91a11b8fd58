"""`worklist` and `session`."""

import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from turnrig.cli.options import (
    CollectionOption,
    JsonOption,
    OperatorOption,
    PlanOption,
    RigOption,
    StoreOption,
    WaiveOption,
    report,
)
from turnrig.cli.store_options import group, lab_store
from turnrig.terminal.wording import worded

if TYPE_CHECKING:
    from rig.sessions.session import SessionResult
    from turnrig.sessions import Outlook

NameArgument = Annotated[str, Argument(metavar="[NAME]", help="The worklist's name.")]
TimedRigOption = Annotated[
    str, Option("--rig", envvar="TURNRIG_RIG", metavar="FILE", help="Whose times to take. No device is opened.")
]
SwapOption = Annotated[float, Option(metavar="SECONDS", min=0, max=3600, help="What one swap by hand takes.")]


class Keep(StrEnum):
    """What a worklist leaves on the table from one grid to the next."""

    background = "background"
    object = "object"


def plan(
    store: StoreOption,
    name: NameArgument = "default",
    category: Annotated[str | None, Option(metavar="LIST", help="Only these, such as boat,bus.")] = None,
    instance: Annotated[str | None, Option(metavar="LIST", help="Only these, such as 1-20.")] = None,
    background: Annotated[str | None, Option(metavar="LIST", help="Use only these prints.")] = None,
    per_instance: Annotated[int, Option(metavar="N", min=0, help="Backgrounds that suit it, shot ones too.")] = 20,
    plain: Annotated[bool, Option(help="Also every plain background on hand.")] = True,
    keep: Annotated[
        Keep, Option(case_sensitive=False, help="What stays while the other is swapped.")
    ] = Keep.background,
    plan: PlanOption = None,
    collection: CollectionOption = "main",
    rig: TimedRigOption = "sim",
    swap_seconds: SwapOption = 15,
    as_json: JsonOption = False,
) -> None:
    """Plan which instance meets which backgrounds, in the order of fewest swaps. It replaces a list of that name.

    Example: turnrig worklist plan --store data --category boat,car
    """
    from rig.sessions.worklist import WorklistSpec
    from turnrig.sessions import plan_worklist

    spec = WorklistSpec(name, collection, category, instance, background, per_instance, plain, keep.value)
    ahead, shortfalls = plan_worklist(lab_store(store), spec, plan, rig, swap_seconds)
    report(as_json, vars(ahead) | {"shortfalls": shortfalls}, "\n".join([_totals(ahead), *shortfalls]))


def show(
    store: StoreOption,
    name: NameArgument = "default",
    rig: TimedRigOption = "sim",
    swap_seconds: SwapOption = 15,
    as_json: JsonOption = False,
) -> None:
    """List the grids that are left of a worklist, with their time and disk.

    Example: turnrig worklist show --store data
    """
    from ingest.registry.worklists import read_worklist
    from turnrig.sessions import outlook
    from turnrig.terminal.text_table import text_table

    target = lab_store(store)
    ahead = outlook(target, read_worklist(target, name), rig, swap_seconds)
    table = text_table(("category", "instance", "background"), (list(grid.values()) for grid in ahead.grids), (0,))
    report(as_json, vars(ahead), f"{table}\n\n" * bool(ahead.grids) + _totals(ahead))


def _totals(ahead: "Outlook") -> str:
    if not ahead.remaining:
        return f"Worklist {ahead.worklist}: nothing is left to shoot."
    hours, minutes = divmod(max(round(ahead.seconds / 60), 1), 60)
    return (
        f"Worklist {ahead.worklist}: {ahead.remaining:,} of {ahead.planned:,} grids to shoot, with "
        f"{ahead.object_swaps:,} changes of object and {ahead.background_swaps:,} of background.\n"
        f"{ahead.images:,} images take about {f'{hours} h ' * bool(hours)}{minutes} min, swaps included, "
        f"and up to {ahead.bytes / 1e9:,.1f} GB."
    )


def session(
    rig: RigOption,
    store: StoreOption,
    name: NameArgument = "default",
    limit: Annotated[int | None, Option(metavar="N", min=1, help="Stop after this many grids.")] = None,
    waive: WaiveOption = None,
    simulate: Annotated[
        bool, Option("--simulate", help="Rehearse on emulators of the rig file's devices. The store is only read.")
    ] = False,
    scratch: Annotated[Path | None, Option(metavar="DIR", help="Keep the rehearsal's store here.")] = None,
    masks: Annotated[bool, Option("--masks", help="Make each grid's masks in the background.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask before each grid.")] = False,
    operator: OperatorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Shoot a worklist, grid after grid. The same command picks up where it stopped.

    Example: turnrig session --rig sim --store data
    """
    from turnrig.sessions import open_session
    from turnrig.terminal.capture import Terminal
    from turnrig.terminal.session import SessionTerminal

    terminal = Terminal(yes=True)  # the session asks for each placement itself
    person = SessionTerminal(terminal, yes=yes, rehearsal=simulate)
    status, opened = 0, None
    try:
        with open_session(
            rig,
            lab_store(store, operator=operator),
            name,
            person,
            waive=waive or (),
            simulate=simulate,
            scratch=scratch,
            masks=masks,
            terminal=terminal,
        ) as opened:
            try:
                opened.run(limit)
            finally:
                terminal.end_progress()
    except KeyboardInterrupt:
        if opened is None:
            raise
        status = 130
    result = opened.result
    if status:
        print("\nInterrupted. What was committed is safe.", file=sys.stderr)
    shot = [asdict(done.result) | {"looks_like": done.looks_like} for done in result.shot]
    facts = {"shot": shot, "stored": sum(done.result.stored for done in result.shot), "simulated": simulate}
    facts["problem"] = result.problem and worded(result.problem)
    report(as_json, asdict(result) | facts, _summary(result))
    raise Exit(status or int(result.problem is not None))


def _summary(result: "SessionResult") -> str:
    text = f"Grids shot: {len(result.shot)}." + f" Skipped: {len(result.skipped)}." * bool(result.skipped)
    text += f" Without masks: {result.without_masks}; run `turnrig masks`." * bool(result.without_masks)
    if result.complete:
        return f"{text} Worklist {result.worklist} is finished."
    return f"{text} {result.remaining} of {result.planned} are left; the same command continues."


def register(app: Typer) -> None:
    group(app, "worklist", "Plan the grids to shoot.", "plan --store data", plan=plan, show=show)
    app.command()(session)
