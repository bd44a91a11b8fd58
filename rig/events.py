"""What a capture tells whoever listens, and the one decision that it can ask of its user."""

from collections.abc import Callable
from dataclasses import dataclass

from ingest.names import GridKey


@dataclass(frozen=True)
class Progress:
    key: GridKey
    shot: int  # cells that have a picture, committed or still to be checked
    planned: int


@dataclass(frozen=True)
class Retrying:
    cause: str
    message: str


@dataclass(frozen=True)
class RigFree:
    """The grid is shot and checked, and hands may go in. Its last images are still being written."""

    key: GridKey


Event = Progress | Retrying | RigFree
Listener = Callable[[Event], None]


@dataclass(frozen=True)
class Restart:
    """The table no longer shows the scene of an unfinished grid. Should the grid be shot from its start?"""

    key: GridKey
    why: str


Decider = Callable[[Restart], bool]
