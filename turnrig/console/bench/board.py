"""The progress of a capture, gathered from its events for any tab that opens. Only the rig's thread writes it."""

import re
import threading
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from time import monotonic, time_ns

from ingest.model.axes import Axes
from ingest.model.names import Cell, GridKey
from rig.control.events import Event, Progress, Standing
from rig.session_prompts import GridDone
from turnrig.console.wording import cell_name

_CELL = re.compile(r"-c(\d+)-r(\d+)-l(\d+)-f(\d+)\.\w+$")
_MOST_PICTURES = 6
_ENOUGH_SHOT = 0.05  # of what is to be shot, before its pace says anything


@dataclass(frozen=True)
class Failure:
    """What went wrong in a capture, with some of the pictures that showed it."""

    number: int
    key: GridKey
    cause: str
    message: str
    pictures: tuple[tuple[Path, str], ...]  # each with its caption
    times: int = 1


@dataclass
class Filling:
    """The state of each cell during one capture of a grid."""

    key: GridKey
    planned: list[Cell]  # in order
    stored: frozenset[Cell]
    before: frozenset[Cell]  # what was stored when it began
    began_ns: int = field(default_factory=time_ns)
    shot: set[Cell] = field(default_factory=set)  # and not yet judged
    rejected: set[Cell] = field(default_factory=set)
    working_s: float = 0.0

    @cached_property
    def axes(self) -> list[list[int]]:
        """The cameras, rotations, lights and focus values, of which `planned` is every combination."""
        return [sorted(set(axis)) for axis in zip(*self.planned, strict=True)]

    def marks(self) -> str:
        """A letter for each planned cell: kept, shot, rejected or still to come."""
        stored, shot, rejected = self.stored, self.shot, self.rejected
        return "".join(
            ["k" if c in stored else "s" if c in shot else "r" if c in rejected else "-" for c in self.planned]
        )

    @property
    def done(self) -> int:
        return len(self.stored) + len(self.shot)

    @property
    def seconds_left(self) -> float | None:
        gained, left = self.done - len(self.before), len(self.planned) - self.done
        return self.working_s * left / gained if gained > _ENOUGH_SHOT * (gained + left) else None


class Board:
    """The grid in hand, its failures, and the grids that were stored last."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # held by whoever reads more than one thing
        self.filling: Filling | None = None
        self.failures: deque[Failure] = deque(maxlen=8)  # the newest first
        self.done: deque[GridDone] = deque(maxlen=5)
        self._numbers = count()
        self._heard_s = monotonic()

    def begin(self) -> None:
        with self.lock:
            self.filling = None
            self.failures.clear()
            self.resume()

    def resume(self) -> None:
        """Leaves the time since the last event out of the pace, since it was a pause."""
        self._heard_s = monotonic()

    def tell(self, event: Event | GridDone) -> None:
        with self.lock:
            filling, now = self.filling, monotonic()
            if filling:
                filling.working_s += now - self._heard_s
            self._heard_s = now
            match event:
                case Standing(key, planned, stored) if filling is None:
                    self.filling = Filling(key, sorted(planned), stored, stored)
                case Standing(stored=stored) if filling:
                    filling.rejected = (filling.rejected | filling.shot | filling.stored) - stored
                    filling.stored, filling.shot = stored, set()
                case Progress(cell=cell) if filling:
                    filling.shot.add(cell)
                case GridDone():
                    self.done.appendleft(event)

    def fail(self, cause: str, message: str, pictures: tuple[Path, ...], axes: Axes) -> None:
        with self.lock:
            if self.filling:
                times = 1 + (self.failures.popleft().times if self.failures and self.failures[0].cause == cause else 0)
                shown = tuple((path, cell_name(cell, axes)) for cell, path in _telling(pictures))
                self.failures.appendleft(Failure(next(self._numbers), self.filling.key, cause, message, shown, times))


def _telling(pictures: tuple[Path, ...]) -> list[tuple[Cell, Path]]:
    """A few from the first camera, which the message names, spread over its lights and focus values."""
    named = sorted((Cell(*map(int, found.groups())), path) for path in pictures if (found := _CELL.search(path.name)))
    own = [(cell, path) for cell, path in named if cell.camera == named[0][0].camera]
    places = (round(n * (len(own) - 1) / (_MOST_PICTURES - 1)) for n in range(_MOST_PICTURES) if own)
    return list(dict.fromkeys(own[place] for place in places))
