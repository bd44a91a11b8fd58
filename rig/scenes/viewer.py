"""Works the arms and their camera: goes to a stop, and takes its shots."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ingest.errors import InputError
from ingest.model.axes import LIGHTS
from ingest.model.names import Cell
from ingest.model.verdicts import Check
from ingest.writing.writer import SceneWriter
from rig.checks.scenes.view import MOST_SHAKE, shake_limit
from rig.config.settings import arm_camera
from rig.control.arm_mover import Mover
from rig.control.connections import Rig
from rig.control.failures import CaptureFailure
from rig.control.shooter import Shooter
from rig.devices import ArmStrained, DeviceError, Shot
from rig.engine.sweep import Examine, Sweep, Sweeper
from rig.geometry.ground import Picture, shrunk
from rig.geometry.markers import Markers, find_markers
from rig.scenes.route import Stance, Stop, legs
from rig.scenes.scene_file import Scene
from rig.scenes.views import camera_arm

_LONGEST_RING_S = 5.0
_FRAMES_AT_REST = 16


@dataclass
class ViewShots:
    """The shots of one view. `markers` and `small` come from the pool, unless its frame was damaged."""

    stop: Stop
    direct: bool  # whether the camera came without a run-up, so that its joints' play may lie on either side
    most_shake: float  # between its two frames
    sweep: Sweep = field(default_factory=lambda: Sweep(0))
    stance: Stance = ()  # as measured between its two frames
    markers: Markers | None = None
    small: Picture | None = None


def lamps_for(scene: Scene, rig: Rig) -> frozenset[int]:
    """A rig without a lamp board shoots in the light that there is, which counts as light 0."""
    return frozenset(scene.pictures.lamps or rig.all_lamps or LIGHTS[0])


class Viewer:
    """Whatever fails raises CaptureFailure, with the arms stopped and holding."""

    def __init__(
        self, rig: Rig, scene: Scene, mover: Mover, pool: Executor, writer: SceneWriter, waived: frozenset[Check]
    ) -> None:
        self.camera = arm_camera(camera_arm(rig.settings))
        self.shooter = Shooter(rig, refuse_frozen="fresh" not in waived, works_lamps=bool(rig.all_lamps))
        self._ring_s = rig.settings.timing.arm_s
        self._most_shake: float | None = MOST_SHAKE  # None while it is to be measured
        self._rig = rig
        self._mover = mover
        self._arms = range(len(rig.settings.arms))
        self._background = scene.background
        self.lamps = lamps_for(scene, rig)
        self._sweeper = Sweeper(self.shooter, pool, writer, lenient="whole" in waived)

    def take(self, stop: Stop, cell: Cell | None, *, direct: bool = False) -> ViewShots:
        """Two frames in a row, which differ if anything moves. The second is staged as `cell`."""
        self.go(stop.stance, direct=direct)
        self._most_shake = self._most_shake or self._shake_at_rest()
        taken = ViewShots(stop, direct, self._most_shake or MOST_SHAKE)

        def examine(rgb: NDArray[np.uint8]) -> None:
            taken.markers, taken.small = find_markers(rgb, self._background), shrunk(rgb)

        # Both wait for the ringing to end. Two frames can agree in the last of it, so the second needs that margin.
        self._shoot(taken.sweep, [Shot(self.lamps, 0, lead_in=True)])
        with self._arm_failure():
            taken.stance = tuple(self._mover.measure(arm) for arm in self._arms)
        self._shoot(taken.sweep, [Shot(self.lamps, 0)], cell, examine)
        return taken

    def look(self, lights: list[frozenset[int]]) -> Sweep:
        """From where the arms stand, under each of these lights. Nothing is staged."""
        sweep = Sweep(0)
        self._shoot(sweep, [Shot(lamps, 0) for lamps in lights])
        return sweep

    def go(self, stance: Stance, *, direct: bool = False) -> None:
        """The camera's stream is started first, so that it wakes while the arms move."""
        list(self.shooter.groups([self.camera]))
        self._camera_failure()
        with self._arm_failure():
            here = tuple(self._mover.where(arm) for arm in self._arms)
            for arm, path in legs(self._mover.workspace, here, stance, direct=direct):
                self._mover.start(arm, path.waypoints[-1], direct=direct)
            self._mover.finish()
        self.shooter.shakes_for(self._ring_s)

    def allow_for_shake(self) -> None:
        """Perhaps the arm rings for longer than the rig file says, or the camera vibrates all the time."""
        self._ring_s = max(self._ring_s, min(2 * self._ring_s + 0.1, _LONGEST_RING_S))
        self._most_shake = None

    def park(self) -> None:
        with self._arm_failure():
            self._mover.park()

    def _shake_at_rest(self) -> float | None:
        """The limit that this camera's vibration calls for. None if a frame came damaged."""
        self.shooter.shakes_for(_LONGEST_RING_S)
        sweep = self.look([self.lamps] * _FRAMES_AT_REST)
        sweep.collect()
        return None if sweep.damaged else shake_limit(sweep.frames[self.camera])

    def _shoot(self, sweep: Sweep, shots: list[Shot], cell: Cell | None = None, examine: Examine | None = None) -> None:
        self._sweeper.shoot(sweep, [self.camera], shots, lambda camera, shot: cell, examine)
        self._camera_failure()

    def _camera_failure(self) -> None:
        if error := self.shooter.failed.get(self.camera):
            raise CaptureFailure("camera", error.message, [self.camera])

    @contextmanager
    def _arm_failure(self) -> Iterator[None]:
        try:
            yield
        except (DeviceError, InputError) as error:
            self._mover.stop()
            passing = isinstance(error, DeviceError) and not isinstance(error, ArmStrained)
            raise CaptureFailure("arm" if passing else "arm_strain", error.message) from error
