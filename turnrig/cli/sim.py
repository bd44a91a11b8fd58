"""The simulator as a source of data and of ports."""

import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from turnrig.cli.options import CollectionOption, JsonOption, StoreOption, report
from turnrig.cli.resuming import resumable
from turnrig.cli.store_options import group
from turnrig.terminal.wording import worded

if TYPE_CHECKING:
    from rig.sessions.batch import BatchResult


def populate(
    store: StoreOption,
    category: Annotated[
        list[str] | None,
        Option(metavar="LIST", help="Such as boat,bus, or `all` 15. Default: the 7 that the paper's studies use."),
    ] = None,
    instances: Annotated[int, Option(metavar="N", min=1, help="Instances of each category.")] = 10,
    backgrounds: Annotated[int, Option(metavar="N", min=0, help="Suitable prints for each instance.")] = 1,
    plain: Annotated[int, Option(metavar="N", min=0, help="Plain colours for each instance.")] = 1,
    plan: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="A plan file, or paper, ilab-release or quick. Default: the collection's, else 320 small images.",
        ),
    ] = None,
    collection: CollectionOption = "main",
    seed: Annotated[int, Option(metavar="K", help="Sets the cameras' aim, focus, colour and noise.")] = 0,
    jobs: Annotated[int | None, Option(metavar="N", min=1, max=64, help="Rigs at once. Default: one a core.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Fill a store with simulated objects, through the real capture path. The same command continues.

    With no options it makes a store that every study can use: 44,800 images, in about 4.5 GB.

    Example: turnrig sim populate --store toys --category boat,tank --instances 5
    """
    from turnrig.api import populating

    def show(result: "BatchResult") -> None:
        if sys.stderr.isatty():
            print(f"{result.complete_grids} of {result.grids} grids", end="\r", file=sys.stderr, flush=True)
        elif result.complete_grids % max(result.grids // 20, 1) == 0:
            print(f"{result.complete_grids} of {result.grids} grids", file=sys.stderr)

    with resumable(as_json, "What was committed is safe; run the same command to continue."):
        result = populating.populate(
            store,
            categories=category or populating.STUDIED,
            instances=instances,
            backgrounds=backgrounds,
            plain=plain,
            plan=plan,
            collection=collection,
            seed=seed,
            jobs=jobs,
            on_progress=show,
        )
    for problem in result.problems:
        print(worded(problem), file=sys.stderr)
    text = f"{result.complete_grids} of {result.grids} grids are complete; this run stored {result.stored:,} images."
    report(as_json, asdict(result) | {"complete": result.complete}, text)
    if not result.complete:
        raise Exit(1)


def serve(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the ports and rig.toml appear.")],
    rig: Annotated[
        str, Option("--rig", metavar="FILE", help="A simulated rig's file, for other boards or for faults.")
    ] = "sim",
    seconds: Annotated[
        float | None, Option(metavar="S", min=0, max=1e6, help="Stop after this long. Default: at Ctrl-C.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the emulated serial devices on ports that any program can open. Not on Windows.

    Example: turnrig sim serve ports --seconds 1
    """
    from turnrig.api import serving

    with serving.serve(folder, rig) as served, suppress(KeyboardInterrupt):
        ports = {name: str(path) for name, path in served.ports.items()}
        lines = [*(f"{name}: {path}" for name, path in ports.items()), f"The rig file is {served.rig}. Ctrl-C stops."]
        report(as_json, {"rig": str(served.rig), "ports": ports}, "\n".join(lines))
        sys.stdout.flush()
        threading.Event().wait(seconds)


def register(app: Typer) -> None:
    purpose = "Use the simulator as a source of data, or of serial ports."
    group(app, "sim", purpose, "populate --store toys", populate=populate, serve=serve)
