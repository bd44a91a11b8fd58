"""A sweep: all the shots at one angle, or of one view. Each frame is decoded, summarised and staged on a pool."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest.model.names import Cell
from ingest.model.records import FrameRecord
from ingest.writing.writer import Writer
from rig.checks.baseline import Baseline
from rig.control.failures import CaptureFailure
from rig.control.shooter import Shooter
from rig.devices import DeviceError, Frame, Shot
from rig.engine.recipe import Recipe
from rig.imaging.response import Response
from rig.imaging.summary import FrameSummary, summarise
from rig.pixels import DamagedFrame, decode

CellOf = Callable[[int, Shot], Cell | None]
Examine = Callable[[NDArray[np.uint8]], None]
_RETAKES = 2
_DARK_WITNESSES = 3  # so that one is left if cameras fail during the sweep
_LARGE_PIXELS, _LARGE_AT_ONCE = 10_000_000, 2  # so that a computer with many cores needs no more memory


class _Slot(NamedTuple):
    """One frame that is wanted: from which camera, of which shot, and for which cell if it is to be stored."""

    camera: int
    shot: Shot
    cell: Cell | None


@dataclass(frozen=True)
class _Developed:
    summary: FrameSummary | None
    image: FrameRecord | None = None
    damage: tuple[str, bytes] | None = None


@dataclass
class Sweep:
    """What a sweep brought, by camera."""

    angle_deg: float
    groups: list[list[int]] = field(default_factory=list)  # the cameras that shot together
    frames: dict[int, list[FrameSummary]] = field(default_factory=dict)  # the lit ones, in the order taken
    dark: dict[int, FrameSummary] = field(default_factory=dict)
    images: list[FrameRecord] = field(default_factory=list)  # staged, not committed
    damaged: dict[int, list[tuple[str, bytes]]] = field(default_factory=dict)  # why, and the bytes
    gaps: list[_Slot] = field(default_factory=list)  # the damaged frames that no retake has replaced
    failed: dict[int, DeviceError] = field(default_factory=dict)
    focus_before: dict[int, int | None] = field(default_factory=dict)
    fixed_focus: set[int] = field(default_factory=set)  # cameras with no lens control
    failure: CaptureFailure | None = None  # what cut it short
    developing: list[tuple[_Slot, Future[_Developed]]] = field(default_factory=list)

    @property
    def incomplete(self) -> set[int]:
        """The cameras that lack a frame because it came damaged."""
        return {slot.camera for slot in self.gaps}

    @property
    def whole(self) -> dict[int, list[FrameSummary]]:
        """The frames of the cameras that gave all of theirs."""
        lacking = self.incomplete | self.failed.keys()
        return {} if self.failure else {camera: seen for camera, seen in self.frames.items() if camera not in lacking}

    def collect(self) -> None:
        """Wait for the pool, and take its results in the order shot."""
        for slot, job in self.developing:
            developed = job.result()
            if developed.damage:
                self.damaged.setdefault(slot.camera, []).append(developed.damage)
                self.gaps.append(slot)
            elif developed.summary and slot.shot.lit:
                self.frames.setdefault(slot.camera, []).append(developed.summary)
            elif developed.summary:
                self.dark[slot.camera] = developed.summary
            if developed.image:
                self.images.append(developed.image)
        self.developing = []


class Sweeper:
    """Takes sweeps. Without a writer it stores nothing. `lenient` takes frames with holes as whole."""

    def __init__(self, shooter: Shooter, pool: Executor, writer: Writer[Any, Any] | None, *, lenient: bool) -> None:
        self.shooter = shooter
        self.baseline = Baseline(shooter.rig.settings, shooter.rig.calibration, shooter.rig.plan.size)
        self.last: Sweep | None = None  # the newest, even if it was interrupted
        self._pool = pool
        self._writer = writer
        self._lenient = lenient
        self._large = threading.Semaphore(_LARGE_AT_ONCE)

    def sweep(
        self,
        angle_deg: float | None,
        cameras: Collection[int],
        recipe: Recipe,
        cell_of: CellOf = lambda camera, shot: None,
        then_deg: float | None = None,
    ) -> Sweep:
        """With no angle the table stays where it is. `cell_of` says which frames to stage. The turn to `then_deg`
        starts before the sweep is judged."""
        shooter = self.shooter
        self.last = sweep = Sweep(angle_deg or 0.0, focus_before={n: shooter.proven_focus(n) for n in cameras})
        try:
            if angle_deg is not None:
                shooter.start_turn(angle_deg)
            for group in shooter.groups(cameras):
                shots = list(recipe.shots(shooter, group))
                sweep.fixed_focus |= {number for number in group if not shooter.rig.cameras[number].can_focus(0)}
                # While the table turns, where it costs no time, and again if those cameras have failed.
                if recipe.dark and not sweep.dark.keys() - shooter.failed.keys() - sweep.incomplete:
                    shots.insert(0, Shot(frozenset(), shots[0].focus_steps))
                sweep.groups.append(group)
                for _, block in groupby(shots, lambda shot: (shot.lit, shot.focus_steps)):
                    self._shoot_whole(sweep, group, block, cell_of)
            if then_deg is not None and not (shooter.failed or sweep.gaps):
                shooter.start_turn(then_deg)
        except CaptureFailure as failure:
            sweep.failure = failure
        sweep.failed = dict(shooter.failed)
        sweep.collect()
        witnesses = self._from_above(sweep.dark.keys() & sweep.whole.keys())
        sweep.dark = {number: sweep.dark[number] for number in witnesses[:1]}
        return sweep

    def _from_above(self, cameras: Iterable[int]) -> list[int]:
        """The room's light is the same for all, and shows best to the first of these."""
        return sorted(cameras, key=lambda number: (-self.baseline[number].steepness, number))

    def _shoot_whole(self, sweep: Sweep, group: Sequence[int], shots: Iterable[Shot], cell_of: CellOf) -> None:
        """A frame that comes damaged is taken again before the lens moves on, where that costs least."""
        given_up, hopeless = len(sweep.gaps), sweep.incomplete
        self.shoot(sweep, group, shots, cell_of)
        for _ in range(_RETAKES):
            sweep.collect()
            again = [slot for slot in sweep.gaps[given_up:] if slot.camera not in hopeless]
            sweep.gaps = [slot for slot in sweep.gaps if slot not in again]
            for slot in reversed(again):  # the last light is still on
                self.shoot(sweep, [slot.camera], [slot.shot], lambda camera, shot, cell=slot.cell: cell)  # type: ignore[misc]
        sweep.collect()

    def shoot(
        self, sweep: Sweep, group: Sequence[int], shots: Iterable[Shot], cell_of: CellOf, examine: Examine | None = None
    ) -> None:
        """Hand the frames of these streaming cameras to the pool, where `examine` sees each that is no lead-in."""
        taken: list[tuple[_Slot, Callable[[], _Developed]]] = []
        has_stills = any(self.shooter.rig.settings.camera(number).is_still for number in group)

        def hand_over() -> None:
            if has_stills:  # each picture's files take tens of megabytes, so they must not queue up
                wait([job for _, job in sweep.developing])
            sweep.developing += [(slot, self._pool.submit(job)) for slot, job in taken]
            taken.clear()

        for shot in shots:
            # A busy pool would delay the commands that begin the next shot, so it gets its work after them.
            frames = self.shooter.take(shot, group, hand_over)
            for number in frames if shot.lit else self._from_above(frames)[:_DARK_WITNESSES]:
                slot, seer = _Slot(number, shot, cell_of(number, shot)), None if shot.lead_in else examine
                response = self.baseline[number].response
                taken.append((slot, partial(self._develop, frames[number], slot, response, time.time_ns(), seer)))
        hand_over()

    def _develop(self, frame: Frame, slot: _Slot, response: Response, time_ns: int, seer: Examine | None) -> _Developed:
        with self._large if frame.mode.width * frame.mode.height > _LARGE_PIXELS else nullcontext():
            return self._developed(frame, slot, response, time_ns, seer)

    def _developed(
        self, frame: Frame, slot: _Slot, response: Response, time_ns: int, seer: Examine | None
    ) -> _Developed:
        data, shot = frame.read(), slot.shot
        try:
            rgb = decode(data, frame.mode, lenient=self._lenient)
        except DamagedFrame as error:
            return _Developed(None, damage=(str(error), data))
        summary = summarise(rgb, shot.lamps, shot.focus_steps, frame.exposure_s, response, shot.stops)
        if seer:
            seer(rgb)
        if slot.cell is None or self._writer is None:
            return _Developed(summary)
        jpeg = data if self._writer.manifest.suffix == "jpg" else None
        quality = round(100 * summary.brightness), round(100 * summary.sharpness)
        image = self._writer.stage(slot.cell, rgb, jpeg, time_ns // 1_000_000, *quality, frame.originals)
        return _Developed(summary, image)
