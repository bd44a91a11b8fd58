"""The `turnrig` command. Each command imports what it needs when it runs, which keeps `--help` quick."""

import atexit
import functools
import gc
import io
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from ingest.errors import InputError, TurnrigError, describe_os_error
from ingest.mounts import local_path
from ingest.version import VERSION
from turnrig.cli import (
    accept,
    arm,
    background,
    calibrate,
    capture,
    console,
    evaluate,
    export,
    import_merge,
    instance_category,
    masks_mesh,
    move_lamps_snap,
    relabel_discard,
    scene,
    setup_doctor,
    sim,
    split_release,
    status_query,
    study,
    train,
    verify_repair,
    volume,
    worklist_session,
)
from turnrig.terminal.wording import worded

app = typer.Typer(
    help="Capture, check, catalog and study turntable photo datasets.\n\nExample: turnrig demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for module in (
    capture,
    setup_doctor,
    calibrate,
    instance_category,
    background,
    worklist_session,
    move_lamps_snap,
    arm,
    scene,
    console,
    status_query,
    accept,
    relabel_discard,
    volume,
    verify_repair,
    import_merge,
    masks_mesh,
    split_release,
    export,
    evaluate,
    study,
    train,
    sim,
):
    module.register(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"turnrig {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _local(given: object) -> object:
    if isinstance(given, list):
        return list(map(_local, given))
    return local_path(given) if isinstance(given, Path) else given


def _with_local_paths(command: Callable[..., None]) -> Callable[..., None]:
    """Expands `~` in each path that a command is given, and refuses a URL, which would make a folder named `s3:`."""

    @functools.wraps(command)
    def checked(**arguments: object) -> None:
        command(**{name: _local(given) for name, given in arguments.items()})

    return checked


for commands in (app, *(group.typer_instance for group in app.registered_groups)):
    for info in commands.registered_commands if commands else ():
        info.callback = info.callback and _with_local_paths(info.callback)


def main() -> None:
    # These would otherwise end the program with its lamps on.
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a note can hold letters that this terminal lacks
        sys.stdout.reconfigure(
            errors="backslashreplace" if sys.stdout.errors == "strict" or sys.stdout.encoding == "ascii" else None
        )
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and nothing here needs them
    # Loading modules makes many objects and no garbage, and at the end there is no point in looking for any.
    gc.set_threshold(100_000)
    sys.setswitchinterval(0.0005)  # a thread back from OpenCV or the disk would idle its core for up to 5 ms
    atexit.register(gc.freeze)
    try:
        app(prog_name="turnrig")
    except SystemExit as ending:
        if ending.code == 2 and "--json" in sys.argv:  # Typer has said on stderr what is wrong
            print(json.dumps({"error": "Bad usage."}))
        raise
    except (TurnrigError, OSError) as error:
        told = describe_os_error(error) if isinstance(error, OSError) else worded(error.message)
        if "--json" in sys.argv:
            print(json.dumps({"error": told}))
        print(told, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | PermissionError | NotADirectoryError) else 1)
