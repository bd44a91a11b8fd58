"""The options that several commands share, and how commands print."""

import functools
import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ingest.errors import InputError
from turnrig.api.filter_help import FILTERS

RigOption = Annotated[str, Option("--rig", envvar="TURNRIG_RIG", metavar="FILE", help="A rig file, or `sim`.")]
StoreOption = Annotated[Path, Option("--store", envvar="TURNRIG_STORE", metavar="DIR", help="The store's folder.")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]
YesOption = Annotated[bool, Option("--yes", help="The object is in place; do not ask.")]
WaiveOption = Annotated[list[str] | None, Option(metavar="CHECK", help="Skip a picture check, on the record.")]
OperatorOption = Annotated[
    str | None, Option(metavar="NAME", help="Who is at work. Default: TURNRIG_OPERATOR, or else the login name.")
]
CategoryOption = Annotated[str, Option(metavar="NAME", help="Such as car.")]
InstanceOption = Annotated[int, Option(metavar="N", help="The object's number in its category.")]
BackgroundOption = Annotated[int, Option(metavar="N", help="The number of the print that it stands on.")]
CollectionOption = Annotated[str, Option(metavar="NAME", help="Grids with other angles need their own collection.")]
PlanOption = Annotated[
    str | None,
    Option(metavar="FILE", help="A plan file, or paper, ilab-release or quick. Default: the collection's, else paper."),
]


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the FILTERS as options, in its `**filters`. One that is given twice has both values."""
    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[list[str] | None, Option(f"--{name.replace('_', '-')}", metavar="LIST", help=text)],
        )
        for name, text in FILTERS.items()
        if name not in inspect.signature(command).parameters
    ]

    @functools.wraps(command)
    def filtered(**arguments: object) -> None:
        command(**arguments)

    filtered.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    filtered.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return filtered


def require_output(out: Path, *suffixes: str) -> None:
    """Refuses a file that could not be written, before the work that would fill it."""
    if out.suffix.lower() not in suffixes:
        raise InputError(f"{out} must end in {' or '.join(suffixes)}.")
    if not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent} for {out.name}.")


def report(as_json: bool, facts: Mapping[str, Any], text: str) -> None:
    """Prints a command's result: the facts with --json, and otherwise the text."""
    print(json.dumps(facts) if as_json else text)
