"""`console`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from ingest.errors import TurnrigError
from turnrig.cli.options import JsonOption, OperatorOption, PlanOption, StoreOption, WaiveOption, report
from turnrig.cli.store_options import lab_store


def console(
    store: StoreOption,
    rig: Annotated[
        str | None,
        Option(envvar="TURNRIG_RIG", metavar="FILE", help="A rig file, or `sim`. Without one it only reads."),
    ] = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 8420,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="TURNRIG_TOKEN", metavar="TEXT", help="Default: one is made, and kept.")
    ] = None,
    reports: Annotated[Path | None, Option(metavar="DIR", help="Show the reports in this folder.")] = None,
    worklist: Annotated[str, Option(metavar="NAME", help="The worklist to shoot.")] = "default",
    plan: PlanOption = None,
    waive: WaiveOption = None,
    operator: OperatorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the rig and look at the dataset in a browser, until Ctrl-C. --plan is for the worklists made there.

    Example: turnrig console --store data --rig sim
    """
    from turnrig.console.serving import open_console

    opened = None
    try:
        with open_console(
            lab_store(store, make=bool(rig), operator=operator),
            rig or None,
            host=host,
            port=port,
            token=token,
            reports=reports,
            worklist=worklist,
            plan=plan,
            waive=waive or (),
        ) as opened:
            facts = {"url": opened.url, "port": opened.port, "token": opened.token, "read_only": not rig}
            report(as_json, facts, f"The console is at {opened.url}{' (read-only)' * (not rig)}\nCtrl-C ends it.")
            sys.stdout.flush()
            while opened.serving.is_alive():
                opened.serving.join(0.5)  # on Windows a wait without a limit hears no Ctrl-C
            raise TurnrigError("The console's server has stopped.")
    except KeyboardInterrupt:
        lamps = " The lamps are off." if opened and opened.switches_lamps else ""
        print(f"\nThe console is closed.{lamps}", file=sys.stderr)
        raise Exit(130) from None


def register(app: Typer) -> None:
    app.command()(console)
