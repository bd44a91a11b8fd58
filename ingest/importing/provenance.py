"""What a source that turnrig wrote says of itself. It has iLab's names, but its own degrees and origin."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from ingest.axes import Axes
from ingest.errors import InputError
from ingest.names import MAIN
from ingest.records import Origin, Record
from ingest.store import Store


class Provenance(NamedTuple):
    origin: Origin
    axes: Axes


class _Marker(Record):
    """An export's `turnrig.json`, or a grid's manifest."""

    origin: Origin
    axes: Axes | None = None
    angles_deg: dict[int, float] | None = None  # by rotation


def provenance(source: Path, markers: Iterable[Path]) -> Provenance | None:
    """`markers` are the files within the source that could be one. Those of the folders above it count too."""
    found = None
    for origin, axes in _claims(source, markers):
        joined = found.axes.joined(axes) if found else axes
        if joined is None or (found and found.origin != origin):
            raise InputError(f"The parts of {source} differ in their origin or their angles. Import them one by one.")
        found = Provenance(origin, joined)
    return found


def _claims(source: Path, markers: Iterable[Path]) -> Iterator[Provenance]:
    for folder in source.parents:
        if (store := Store(folder)).record_path.is_file() and (origin := store.origin()):
            top, *rest = source.relative_to(folder).parts
            record = store.collection(rest[0] if top == "collections" and rest else MAIN)
            yield Provenance(origin, record.axes if record else Axes())
        yield from _read(folder / "turnrig.json")
    for path in markers:
        yield from _read(path)


def _read(path: Path) -> Iterator[Provenance]:
    with suppress(OSError, ValidationError):  # someone else's file of that name
        marker = _Marker.model_validate_json(path.read_bytes())
        yield Provenance(marker.origin, marker.axes or Axes(angles_deg=_axis(marker.angles_deg or {})))


def _axis(angles: dict[int, float]) -> tuple[float, ...]:
    """An export of some rotations leaves gaps. Even steps fill them; otherwise the axis ends at the first."""
    last = min(max(angles, default=-1), 720)
    step = angles.get(last, 0) / max(last, 1)
    if all(math.isclose(degrees, step * rotation) for rotation, degrees in angles.items()):
        return tuple(angles.get(rotation, step * rotation) for rotation in range(last + 1))
    return tuple(angles[rotation] for rotation in range(min(set(range(len(angles) + 1)) - angles.keys())))
