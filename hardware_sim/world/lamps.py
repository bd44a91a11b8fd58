"""The lamps: how far each is truly on, whatever the relay board believes."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from hardware_sim.world.history import MEMORY_S, History

LAMPS = (1, 2, 3, 4)  # the paper's, and the fewest that a bench has places for
RAMP_S = 0.1
_WARMING_S = 10.0  # the time constant
_LEVELS = 8
_SAMPLES = 32


class _Switch(NamedTuple):
    at_s: float
    from_level: float
    to_level: float
    from_warmth: float

    def level_at(self, t: float, ramp_s: float) -> float:
        return self.from_level + (self.to_level - self.from_level) * min(max((t - self.at_s) / ramp_s, 0), 1)

    def warmth_at(self, t: float) -> float:
        return self.to_level + (self.from_warmth - self.to_level) * math.exp(min(self.at_s - t, 0) / _WARMING_S)


class _Stage(IntEnum):
    """Where a failure lies on the way from relay to light, which is the order in which failures act."""

    STUCK_RELAY = 0
    SWAPPED_CABLES = 1
    WEAK_BULB = 2


class _Failure(NamedTuple):
    stage: _Stage
    lamp: int
    from_s: float
    to_s: float
    value: float  # the other lamp of a swap, or the share of light that a bulb still gives


class LampBank:
    """The lamps and their relays, as a function of time.

    Relays go by the number of their lamp here; a board knows which of its own that is.
    """

    def __init__(self, lit: frozenset[int] = frozenset(), count: int = len(LAMPS)) -> None:
        self.numbers = range(1, count + 1)
        self.relays = frozenset(lit)
        self.ramp_s = RAMP_S
        self.on_change: Callable[[], None] | None = None
        self._switches = {lamp: History(_Switch(-math.inf, 0.0, float(lamp in lit), 0.0)) for lamp in self.numbers}
        self._failures: list[_Failure] = []

    def set_relay(self, t: float, relay: int, on: bool) -> None:
        if relay not in self.numbers or on == (relay in self.relays):
            return
        last = self._switches[relay].at(t)
        self._switches[relay].add(t, _Switch(t, last.level_at(t, self.ramp_s), float(on), last.warmth_at(t)))
        self.relays ^= {relay}
        self._failures = [failure for failure in self._failures if failure.to_s >= t - MEMORY_S]
        if self.on_change is not None:
            self.on_change()

    def fail(self, lamp: int, t0: float, t1: float, stuck_on: bool) -> None:
        """A dead lamp or a relay stuck on. Like the next two, for the whole of every exposure that overlaps t0..t1."""
        self._add(_Failure(_Stage.STUCK_RELAY if stuck_on else _Stage.WEAK_BULB, lamp, t0, t1, 0.0))

    def dim(self, lamp: int, t0: float, t1: float, share: float) -> None:
        self._add(_Failure(_Stage.WEAK_BULB, lamp, t0, t1, share))

    def swap(self, lamp: int, other: int, t0: float, t1: float) -> None:
        """Each is switched by the other's relay."""
        self._add(_Failure(_Stage.SWAPPED_CABLES, lamp, t0, t1, other))

    def _add(self, failure: _Failure) -> None:
        if failure.lamp not in self.numbers:
            raise ValueError(f"There is no lamp {failure.lamp}; they are 1 to {len(self.numbers)}.")
        self._failures = sorted([*self._failures, failure], key=lambda each: each.stage)

    def warmth(self, t: float) -> list[float]:
        """Of each lamp: 0 when cold, and 1 after a long time on."""
        return [switches.at(t).warmth_at(t) for switches in self._switches.values()]

    def shining(self, t0: float, t1: float) -> tuple[tuple[float, ...], bool]:
        """Each lamp's mean level over an exposure, from 0 to 1, and whether no switch or ramp overlapped it."""
        levels, steady = [], True
        for switches in self._switches.values():
            last = switches.at(t1)
            if last.at_s + self.ramp_s <= t0:
                levels.append(last.to_level)
            else:
                steady = False
                times = [t0 + (t1 - t0) * (sample + 0.5) / _SAMPLES for sample in range(_SAMPLES)]
                mean = sum((last if t >= last.at_s else switches.at(t)).level_at(t, self.ramp_s) for t in times)
                levels.append(round(mean / _SAMPLES * _LEVELS) / _LEVELS)
        for stage, lamp, from_s, to_s, value in self._failures:
            if from_s <= t1 and t0 < to_s:
                if stage == _Stage.SWAPPED_CABLES:
                    levels[lamp - 1], levels[int(value) - 1] = levels[int(value) - 1], levels[lamp - 1]
                else:
                    levels[lamp - 1] = levels[lamp - 1] * value if stage == _Stage.WEAK_BULB else 1.0
        return tuple(levels), steady
