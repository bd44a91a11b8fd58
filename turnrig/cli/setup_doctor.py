"""`setup` and `doctor`."""

import shlex
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, Typer

from ingest.errors import InputError
from ingest.model.verdicts import CHECKS
from turnrig.cli.options import JsonOption, PlanOption, RigOption, report
from turnrig.cli.resuming import resumable
from turnrig.terminal.text_table import text_table
from turnrig.terminal.wording import worded

if TYPE_CHECKING:
    from rig.doctor.report import Diagnosis, Margin


def setup(
    rig: Annotated[Path, Option(envvar="TURNRIG_RIG", metavar="FILE", help="The file to write.")] = Path("rig.toml"),
    arms: Annotated[int, Option(min=0, max=2, metavar="N", help="Set up this many robot arms too.")] = 0,
    simulate: Annotated[bool, Option("--simulate", help="Practise on a simulated rig, wired at random.")] = False,
    seed: Annotated[int | None, Option(metavar="N", help="With --simulate: how it is wired. Default: 0.")] = None,
    cameras: Annotated[int | None, Option(metavar="N", help="With --simulate: how many. Default: 11.")] = None,
    lamps: Annotated[int | None, Option(metavar="N", help="With --simulate: how many. Default: 4.")] = None,
    stills: Annotated[int | None, Option(metavar="N", help="With --simulate: how many cameras are DSLRs.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the cameras, the lamps, the turntable and any arms by asking you, and write a rig file.

    Example: turnrig setup --rig rig.toml
    """
    from turnrig.api import installing

    counts = {"cameras": cameras, "lamps": lamps, "stills": stills}
    parts = {name: count for name, count in counts.items() if count is not None}
    if not simulate and (parts or seed is not None):
        raise InputError("--seed, --cameras, --lamps and --stills describe a simulated rig, and so need --simulate.")
    if str(rig).lower() == "sim":
        raise InputError("`sim` is the ready-made simulated rig. Name a file to write: --rig rig.toml.")
    sim = {"seed": seed or 0, "parts": parts | {"arms": arms}} if simulate else None
    with resumable(as_json, "No rig file was written."):
        done = installing.setup(rig, sim, arms=arms)
    facts = {"rig": str(rig), "pictures": str(done.pictures), "cameras": len(done.settings.cameras)}
    old = f" The one before is now {done.old_file}." if done.old_file else ""
    commands = ["calibrate"] * bool(done.settings.cameras) + ["arm where"] * bool(done.settings.arms) + ["doctor"]
    steps = (f"\n  turnrig {command} --rig {shlex.quote(str(rig))}" for command in commands)
    report(as_json, facts, f"\nWrote {rig}.{old} Next, with the object still in place:{''.join(steps)}")


def doctor(
    rig: RigOption,
    store: Annotated[Path | None, Option(envvar="TURNRIG_STORE", metavar="DIR", help="Test its disk too.")] = None,
    plan: PlanOption = None,
    as_json: JsonOption = False,
) -> None:
    """Test every device, and say how to fix each fault. It turns the table: put an object and a patterned print on it.

    Example: turnrig doctor --rig sim --store data
    """
    from turnrig.api import installing

    print(
        "Testing the rig. The lamps will flash, the table will turn once round, and parked arms will nod.",
        file=sys.stderr,
    )
    found = installing.doctor(
        rig, store, plan, lambda finding: print(_line(finding), file=sys.stderr if as_json else sys.stdout, flush=True)
    )
    faults = len(found.faults)
    names = ", ".join(dict.fromkeys(fault.subject for fault in found.faults))
    margins = [found.margins[check] for check in CHECKS if check in found.margins]
    text = _margin_table(margins) + f"\nA grid's {found.estimate}" * bool(found.estimate)
    text += f"\n{faults} fault{'s' * (faults > 1)}: {names}." if faults else "\nNo fault was found."
    findings = [asdict(finding) | {"message": worded(finding.message)} for finding in found.findings]
    facts = {"healthy": not faults, "faults": faults, "findings": findings, "margins": list(map(asdict, margins))}
    report(as_json, facts | {"grid": found.estimate and asdict(found.estimate)}, text)
    if faults:
        raise Exit(1)


def _margin_table(margins: list["Margin"]) -> str:
    rows = ((one.check, f"{one.figure:.4g}", f"{one.limit:.4g}", f"{one.used:.0%}", one.camera) for one in margins)
    table = text_table(("check", "measured", "limit", "room used", "camera"), rows, left=(0,))
    return f"\n{table}\n" if margins else ""


def _line(finding: "Diagnosis") -> str:
    head = f"{'FAULT' if finding.status == 'fault' else finding.status:<10}{finding.subject:<12}"
    lines = textwrap.wrap(worded(finding.message), 110 - len(head), break_long_words=False, break_on_hyphens=False)
    return head + f"\n{' ' * len(head)}".join(lines)


def register(app: Typer) -> None:
    for command in (setup, doctor):
        app.command()(command)
