"""The newest picture of each camera, taken only while a tab is looking."""

import math
import time
from itertools import count
from typing import NamedTuple

from ingest.errors import InputError
from rig.control.connections import Rig
from rig.control.live import Blind, LiveViews
from turnrig.console.jpeg import to_jpeg

_WATCHED_S = 3.0  # since a tab last asked
_SHORTEST_GAP_S = 0.15
_SMALL_PX = 320


class Monitor(NamedTuple):
    """One camera's newest picture, or why it has none."""

    serial: int
    taken_s: float
    jpeg: bytes = b""
    sharpness: float = 0.0
    problem: str = ""


class Monitors:
    """The live views of the Rig page. Only the rig's thread calls `refresh` and `forget`."""

    def __init__(self, rig: Rig) -> None:
        self.latest: dict[int, Monitor] = {}
        self.lamps: frozenset[int] = frozenset()
        self.focus_steps = 0
        self.take_turns = False
        self._rig = rig
        self._views: LiveViews | None = None
        self._large: dict[int, float] = {}  # when a tab last asked for this camera in full size
        self._all_s = self._due_s = -math.inf
        self._serials = count(time.time_ns() // 1000)  # so that a tab which outlives the console asks anew

    def watch(self, large: int, alone: bool) -> None:
        if large < len(self._rig.settings.cameras):
            self._large = self._large | {large: time.monotonic()}
        if not alone:
            self._all_s = time.monotonic()

    def focus(self, steps: int) -> None:
        cameras = dict(self._rig.cameras)
        if steps and (short := [str(number) for number, camera in cameras.items() if not camera.can_focus(steps)]):
            raise InputError(f"The lens of camera {', '.join(short)} cannot go {steps:+} steps from its base focus.")
        self.focus_steps = steps

    def forget(self) -> None:
        self._views = None

    def refresh(self) -> None:
        began_s = time.monotonic()
        large = {number for number, asked_s in self._large.items() if began_s - asked_s < _WATCHED_S}
        if not large or began_s < self._due_s:
            return
        self._due_s = began_s + _WATCHED_S  # should this fail
        cameras = range(len(self._rig.settings.cameras)) if began_s - self._all_s < _WATCHED_S else large
        views = self._views = self._views or LiveViews(self._rig)
        for seen in views.look(cameras, self.lamps, self.focus_steps):
            monitor = Monitor(next(self._serials), time.monotonic())
            if isinstance(seen, Blind):
                monitor = monitor._replace(problem=seen.why)
            else:
                jpeg = to_jpeg(seen.rgb, None if seen.camera in large else _SMALL_PX)
                monitor = monitor._replace(jpeg=jpeg, sharpness=seen.sharpness)
            self.latest = self.latest | {seen.camera: monitor}
        self.take_turns = views.take_turns
        self._due_s = time.monotonic() + _SHORTEST_GAP_S  # virtual time would let it spin
