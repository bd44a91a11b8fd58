"""Takes all the shots at one angle, and has each frame developed."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

from ingest.names import Cell
from ingest.records import ImageRecord
from ingest.writer import GridWriter
from rig.checks.look import Look, look_at
from rig.devices import DeviceError, Frame
from rig.pixels import DamagedFrame, decode
from rig.recipe import Recipe
from rig.shooter import Shooter, Shot
from rig.trouble import Trouble


@dataclass
class Sweep:
    angle_deg: float
    looks: dict[int, list[Look]] = field(default_factory=dict)  # by camera, in the order taken
    shots: dict[int, list[Shot]] = field(default_factory=dict)  # the lit ones that each camera was to take
    dark: dict[int, Look] = field(default_factory=dict)
    images: list[ImageRecord] = field(default_factory=list)  # staged, not committed
    damaged: dict[int, list[tuple[str, bytes]]] = field(default_factory=dict)  # why, and the bytes
    failed: dict[int, DeviceError] = field(default_factory=dict)
    lens_before: dict[int, int] = field(default_factory=dict)
    fixed_focus: set[int] = field(default_factory=set)  # cameras with no lens control
    trouble: Trouble | None = None  # what cut it short


@dataclass(frozen=True)
class _Developed:
    look: Look | None
    image: ImageRecord | None = None
    damage: tuple[str, bytes] | None = None


class Sweeper:
    def __init__(self, shooter: Shooter, pool: Executor, writer: GridWriter | None, *, lenient: bool) -> None:
        self.shooter = shooter
        self._pool = pool
        self._writer = writer
        self._lenient = lenient

    def sweep(
        self,
        angle_deg: float | None,
        cameras: Collection[int],
        recipe: Recipe,
        cell_of: Callable[[int, Shot], Cell | None] = lambda camera, shot: None,
        then_deg: float | None = None,
    ) -> Sweep:
        """With no angle the table stays where it is. `cell_of` says which frames to stage. The turn to `then_deg`
        starts while the last frames are still being developed."""
        shooter = self.shooter
        sweep = Sweep(angle_deg or 0.0, lens_before=dict(shooter.rig.lens))
        jobs: list[tuple[int, Future[_Developed]]] = []
        try:
            if angle_deg is not None:
                shooter.start_turn(angle_deg)
            for group in shooter.groups(cameras):
                shots = list(recipe.shots(shooter, group))
                sweep.fixed_focus |= {number for number in group if not shooter.rig.cameras[number].can_focus(0)}
                sweep.shots |= {number: list(shots) for number in group}
                if recipe.dark and not jobs:  # while the table turns, where it costs no time
                    shots.insert(0, Shot(frozenset(), shots[0].focus_steps))
                for number in group:
                    if any(shot.focus_steps != shooter.rig.lens.get(number) for shot in shots):
                        shooter.rig.lens.pop(number, None)
                for shot in shots:
                    frames = shooter.take(shot, group)
                    for number in frames if shot.lit else list(frames)[:1]:
                        job = self._pool.submit(
                            self._develop, frames[number], shot, cell_of(number, shot), time.time_ns()
                        )
                        jobs.append((number, job))
            if then_deg is not None and not shooter.failed:
                shooter.start_turn(then_deg)
        except Trouble as trouble:
            sweep.trouble = trouble
        sweep.failed = dict(shooter.failed)
        for number, job in jobs:
            _collect(sweep, number, job.result())
        return sweep

    def _develop(self, frame: Frame, shot: Shot, cell: Cell | None, time_ns: int) -> _Developed:
        data = frame.read()
        try:
            rgb = decode(data, frame.mode, lenient=self._lenient)
        except DamagedFrame as error:
            return _Developed(None, damage=(str(error), data))
        look = look_at(rgb, shot.lamps, shot.focus_steps, frame.exposure_s)
        if cell is None or self._writer is None:
            return _Developed(look)
        jpeg = data if self._writer.manifest.suffix == "jpg" else None
        quality = round(100 * look.brightness), round(100 * look.sharpness)
        return _Developed(look, self._writer.stage(cell, rgb, jpeg, time_ns // 1_000_000, *quality))


def _collect(sweep: Sweep, camera: int, developed: _Developed) -> None:
    if developed.damage:
        sweep.damaged.setdefault(camera, []).append(developed.damage)
    elif developed.look and developed.look.lamps:
        sweep.looks.setdefault(camera, []).append(developed.look)
    elif developed.look:
        sweep.dark[camera] = developed.look
    if developed.image:
        sweep.images.append(developed.image)
