"""What the engine needs of a turntable and of lamps."""

from typing import Protocol

from ingest.errors import TurnrigError


class DeviceError(TurnrigError):
    """A device failed. The text says what was wanted and what was seen. Only a fresh connection can be trusted."""


class Turntable(Protocol):
    """Angles grow clockwise seen from above. A fresh connection calls the place where the table stands 0."""

    @property
    def angle_deg(self) -> float:
        """Where the table last came to rest, in [0, 360), by its own count."""

    @property
    def index_deg(self) -> float | None:
        """The angle at which the index switch closes, once `start_index_search` has settled."""

    def declare(self, angle_deg: float) -> None:
        """Call the place where the table rests `angle_deg` from now on. `index_deg` follows."""

    def start_turn(self, angle_deg: float) -> None:
        """The table must be at rest. It always arrives turning clockwise, so that its play cancels."""

    def start_index_search(self) -> None: ...

    def settled(self) -> bool:
        """Whether the motor is at rest at the angle last asked for. Returns at once; raises when a move is overdue."""

    def close(self) -> None:
        """Stop any motion, and let go of the port. Never raises."""


class Lamps(Protocol):
    """A fresh connection has all lamps off."""

    def switch(self, lit: frozenset[int]) -> None:
        """Light these lamps, counted from 1, and no others. Returns when the board has the last command."""

    def close(self) -> None:
        """Switch all lamps off, and let go of the port. Raises, after that, if they could not be switched."""
