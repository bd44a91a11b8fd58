"""Reads a settings file into a model, with messages for the person who typed it."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ingest.errors import InputError

LARGEST_BYTES = 1 << 20
UNION_TAGS = ("(plain)", "(table)")  # for a setting that has two forms. Messages leave them out
_Model = TypeVar("_Model", bound=BaseModel)


def read_toml(path: Path, kind: str) -> dict[str, Any]:
    """Keys come back in lower case."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_BYTES + 1)
        if len(data) > LARGEST_BYTES:
            raise InputError(f"The {kind} {path} is over 1 MB, so it cannot be one.")
        lowered: dict[str, Any] = _lowered(tomllib.loads(data.decode("utf-8-sig")), path)
    except OSError as error:
        raise InputError(f"The {kind} {path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"The {kind} {path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"The {kind} {path} is not valid TOML: {error}.") from error
    return lowered


def _lowered(value: Any, path: Path) -> Any:  # noqa: ANN401
    if isinstance(value, list):
        return [_lowered(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    table = {}
    for key, item in value.items():
        if key.lower() in table:
            raise InputError(f"{path}: `{key.lower()}` is given twice, in different letter case.")
        table[key.lower()] = _lowered(item, path)
    return table


def validated(model: type[_Model], table: object, source: object, within: str = "") -> _Model:
    """Raises InputError with every fault. `source` names the file, and `within` the table if it is only a part."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        faults = error.errors()
        # A word in another letter case has only one meaning.
        if sum(_mend_case(table, fault) for fault in faults):
            return validated(model, table, source, within)
        # pydantic also calls a list too short when one of its items is bad.
        inner = {fault["loc"][:n] for fault in faults for n in range(len(fault["loc"]))}
        real = [fault for fault in faults if fault["type"] != "too_short" or fault["loc"] not in inner]
        raise InputError.of(f"{source}: {_describe(model, fault, within)}" for fault in real) from None


def _mend_case(table: Any, fault: ErrorDetails) -> bool:  # noqa: ANN401
    """Puts a fixed word of the table into its right letter case. Returns whether that was the fault."""
    typed = fault["input"]
    if fault["type"] != "literal_error" or not isinstance(typed, str) or fault["loc"][-1] == "[key]":
        return False
    for word in {typed.strip().lower(), typed.strip().upper()} - {typed}:
        if repr(word) in fault["ctx"]["expected"]:
            for step in fault["loc"][:-1]:
                table = table[step]
            table[fault["loc"][-1]] = word
            return True
    return False


def _describe(model: type[BaseModel], fault: ErrorDetails, within: str) -> str:
    steps = [step for step in fault["loc"] if step not in (*UNION_TAGS, "[key]")]
    place = (within + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)).lstrip(".")
    if fault["type"] == "extra_forbidden":
        keys = _keys(model, steps[:-1])
        near = difflib.get_close_matches(str(fault["loc"][-1]), keys, 1)
        return f"`{place}` is not a setting. " + (
            f"Did you mean `{near[0]}`?" if near else f"There are: {', '.join(keys)}."
        )
    if fault["type"] == "missing":
        return f"`{place}` is missing."
    if fault["type"] == "value_error":
        return f"{f'`{place}`' if place else 'it'} {fault['ctx']['error']}."
    said = fault["msg"].replace("Input should", "should").replace("valid tuple", "list in [ ]").replace("Tuple", "it")
    said = "should be a whole number" if fault["type"].startswith("int_") else said
    return f"`{place}` is {str(fault['input'])[:60]!r}, but {said[0].lower()}{said[1:]}."


def _keys(model: type[BaseModel], place: list[int | str]) -> list[str]:
    for step in place:
        if isinstance(step, str):
            model = next(_models_in(model.model_fields[step].annotation))
    return list(model.model_fields)


def _models_in(hint: object) -> Iterator[type[BaseModel]]:
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        yield hint
    for part in get_args(hint):
        yield from _models_in(part)
