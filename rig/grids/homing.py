"""Finds the table's home again, after it has slipped or its controller has lost count.

A measured angle only says where to look. The count is changed when the pictures there match those of home.
"""

from collections.abc import Collection

from rig.checks.angle import FEWEST_LAMPS, turn_between
from rig.checks.baseline import Baseline
from rig.checks.references import at_reference_focus, unshadowed
from rig.engine.judge import failure_of
from rig.engine.sweep import Sweep
from rig.grids.placement import HOME_DEG, POOR_FIT, Comparison, PlacementAudit
from rig.imaging.plate import MeasuredTurn, wrapped
from rig.seams import TurnByHand

_FINE_DEG = 0.25
_MEASUREMENTS = 3
_SCAN_STEP_DEG, _SCAN_DEG = 6, 48
_PROBE_DEG = 4
# A place fits better only if its difference is this much smaller. Noise alone can do the first now and then.
_BETTER, _MUCH_BETTER = 0.88, 0.7


def choose_watcher(baseline: Baseline, cameras: Collection[int]) -> int | None:
    """The one of these cameras that measures the table's angle: the overhead one, or else the highest calibrated."""
    if baseline.settings.overhead in cameras:
        return baseline.settings.overhead
    able = (camera for camera in cameras if baseline[camera].ring)
    return max(able, key=lambda camera: baseline[camera].steepness, default=None)


class Homing:
    """Measures the table's angle against the reference pictures, and corrects its count."""

    def __init__(self, audit: PlacementAudit) -> None:
        self._audit = audit
        self._shooter = audit.shooter
        self._rig = audit.shooter.rig
        self._scanned_in_vain = False

    def turn_in(self, sweep: Sweep, near_deg: float) -> MeasuredTurn:
        """How far from home the watching camera saw the table."""
        home = self._audit.references.home
        camera = self._rig.settings.overhead if home.watcher is None else home.watcher
        if camera is None or home.overhead is None or camera not in sweep.whole:
            return MeasuredTurn(None)
        now = unshadowed(at_reference_focus(sweep.frames[camera], home.focus_steps))
        by_object = camera == self._rig.settings.overhead and len(home.lights[0]) >= FEWEST_LAMPS
        return turn_between(home.overhead, now, self._audit.baseline[camera], near_deg, by_object=by_object)

    def locate(self, index_deg: float | None) -> None:
        """With the count lost: by the index switch, else by the pictures, else by asking the operator."""
        shooter = self._shooter
        if index_deg is not None and self._rig.has_index:
            shooter.correct(index_deg - shooter.find_index())
            return
        if not self._rig.manual_table and self._locate_by_pictures():
            return
        shooter.switch(self._rig.all_lamps)
        self._rig.bench.operator.ask(TurnByHand(HOME_DEG))
        shooter.declare(HOME_DEG)
        if not self._rig.manual_table and self._audit.references.home.thumbs:
            camera = self._camera(())
            if not self._fit(camera, 0)[0]:  # on a round object, a search would follow the noise
                self._settle_at(self._search(camera, scan=False))

    def _locate_by_pictures(self) -> bool:
        home = self._audit.references.home
        if home.overhead is None:
            return False
        camera = self._camera(())
        turn = self.turn_in(self._glance(None, camera), HOME_DEG)
        if turn.angle_deg is None or not turn.unique:
            return False
        self._shooter.declare(turn.angle_deg)
        return self._settle_at(self._search(camera, scan=False)) or turn.firm

    def may_have_slipped(self, comparison: Comparison) -> bool:
        """After a comparison at home that passed. A small, dark object can turn by degrees and change too little to
        fail one, and yet its pictures fit best at the true home."""
        camera = self._camera(comparison.same)
        *nearby, here = (self._fit(camera, offset)[1] for offset in (_PROBE_DEG, -_PROBE_DEG, 0))
        return min(nearby) < _MUCH_BETTER * here or here > POOR_FIT

    def correct_slip(self, comparison: Comparison) -> float | None:
        """After a doubtful comparison at home: if home lies elsewhere, how far the table was from its count."""
        camera = self._camera(comparison.changed or comparison.same)
        scan = not self._scanned_in_vain  # also if a camera sees no change, as on black it can miss a wide slip
        offset = self._search(camera, scan=scan) if comparison.changed else self._best_fit(camera, 0, scan=scan)
        if offset is not None and abs(offset) <= _FINE_DEG:
            offset = None
        self._scanned_in_vain = offset is None and (scan or self._scanned_in_vain)
        return -offset if offset is not None and self._settle_at(offset) else None

    def _camera(self, among: Collection[int]) -> int:
        """The one to search with: the highest of these, or of all."""
        home, baseline = self._audit.references.home, self._audit.baseline
        cameras = sorted(among or home.thumbs)
        middle = len(self._rig.settings.cameras) / 2
        return max(cameras, key=lambda n: (n == home.watcher, baseline[n].steepness, -abs(n - middle)))

    def _search(self, camera: int, *, scan: bool) -> float | None:
        """The count at which this camera sees home, if there is one."""
        offset, turn = 0.0, MeasuredTurn(None)
        for _ in range(_MEASUREMENTS if camera == self._audit.references.home.watcher else 0):
            turn = self.turn_in(self._glance(offset, camera), HOME_DEG)
            if turn.angle_deg is None or abs(wrapped(turn.angle_deg)) <= _FINE_DEG:
                break
            offset -= wrapped(turn.angle_deg)
        if turn.firm and turn.unique:
            return offset if self._fit(camera, offset)[0] else None
        offset = self._best_fit(camera, offset if abs(offset) <= 2 * _SCAN_DEG else 0.0, scan=scan)
        # Some turn may bring a nudged object roughly back to its place, so passing is not enough.
        return offset if self._fits_well(camera, offset) else None

    def _best_fit(self, camera: int, start: float, *, scan: bool) -> float:
        """The count at which the pictures differ least from home's. It is 0 unless another is clearly better."""
        offset = self._descend(camera, start)
        if scan and not self._fits_well(camera, offset):
            coarse = range(-_SCAN_DEG, _SCAN_DEG + 1, _SCAN_STEP_DEG)
            offset = self._descend(camera, min(coarse, key=lambda at: self._fit(camera, at)[1]))
        # Both are seen again, because a fault that passes during the search makes every later place look better.
        better = _MUCH_BETTER if abs(offset) > _SCAN_STEP_DEG else _BETTER
        return offset if offset and self._fit(camera, offset)[1] < better * self._fit(camera, 0)[1] else 0.0

    def _descend(self, camera: int, offset: float) -> float:
        """Steps to the side that fits better, ever more finely. This needs no print, shadows or camera above."""
        step, least = _SCAN_STEP_DEG / 2, self._fit(camera, offset)[1]
        came_from = None
        while step > _FINE_DEG:
            sides = (at for at in (offset - step, offset + step) if at != came_from)
            misfit, nearby = min((self._fit(camera, at)[1], at) for at in sides)
            if misfit < _BETTER * least:
                came_from, offset, least = offset, nearby, misfit
            else:
                step /= 2
        return offset

    def _fits_well(self, camera: int, offset: float) -> bool:
        same, misfit = self._fit(camera, offset)
        return same and misfit <= POOR_FIT

    def _fit(self, camera: int, offset: float) -> tuple[bool, float]:
        """Whether the camera sees home at this count, and how much its picture differs."""
        home = self._audit.references.home
        comparison = self._audit.judge(self._glance(offset, camera, lights=1), home)
        if comparison.relit and camera not in comparison.results:
            raise failure_of(comparison.relit, [camera], self._rig.settings)
        return camera in comparison.same, comparison.differences[camera].rms

    def _glance(self, offset: float | None, camera: int, lights: int | None = None) -> Sweep:
        angle_deg = None if offset is None else round(offset, 2) % 360
        sweep = self._audit.glance(angle_deg, [camera], self._audit.references.home.lights[:lights])
        self._audit.raise_device_failures(sweep)
        return sweep

    def _settle_at(self, offset: float | None) -> bool:
        """Call this count home from now on."""
        if offset is not None:
            self._shooter.start_turn(round(offset, 2) % 360)
            self._shooter.declare(HOME_DEG)
        return offset is not None
