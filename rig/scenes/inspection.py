"""Gives each view of a batch its pose and boxes, and puts the batch before the checks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ingest.calibration import Matrix
from ingest.model.names import Cell
from ingest.model.records import FrameRecord
from ingest.model.scene_records import Box, Intrinsics, Layout, Pose, View, ViewRecord
from ingest.model.verdicts import SCENE_CHECKS, Check
from ingest.printing.map_sheet import MapSheet
from rig.arm.paths import Workspace
from rig.checks.baseline import Baseline
from rig.checks.change import check_steady_light
from rig.checks.result import CheckResult
from rig.checks.scenes.layout import LayoutWatch
from rig.checks.scenes.view import MOST_RELIT, LevelWatch, check_drift, check_map_place, check_pose, check_still
from rig.config.settings import RigSettings, arm_camera
from rig.engine.judge import Results, judge_camera
from rig.geometry.boxes import boxes_of
from rig.geometry.ground import Ground, flattened
from rig.geometry.hand_eye import HandEye, Sample, calibrate
from rig.geometry.pose import Located, locate
from rig.scenes.viewer import ViewShots
from rig.scenes.views import camera_arm

_FEW_BY_JOINTS = 0.25  # of the calibration's views, some of which are aimed at the map's edge
_WITNESSES = 2  # views with markers, which tell whether the map has stayed put


@dataclass
class Inspected:
    """One view with its checks' results, and its pose and boxes once they are known."""

    taken: ViewShots
    results: Results
    number: int  # in the order taken
    view: View | None = None
    boxes: list[Box] = field(default_factory=list)
    ground: Ground | None = None  # of a view whose pose is from the markers
    gain: float | None = None  # how much brighter it shows the map than an earlier view did
    pose_check: CheckResult | None = None  # it counts only if the lamps pass
    again: bool = False  # it must be shot again with a run-up

    @property
    def by_joints(self) -> bool:
        return self.view is not None and self.view.source == "joints"

    @property
    def lit_as_before(self) -> bool:
        return self.gain is not None and abs(self.gain) <= MOST_RELIT

    @property
    def shown(self) -> bool:
        """Whether it has a picture that has failed no check."""
        return self.taken.markers is not None and not any(result.failed for result in self.results.values())

    @property
    def good(self) -> bool:
        return self.shown and self.view is not None

    @property
    def images(self) -> list[FrameRecord]:
        staged = [image for image in self.taken.sweep.images if isinstance(image, ViewRecord)]
        return [image.labelled(self.view, self.boxes) if self.view else image for image in staged]


class Inspection:
    """It holds from one calibration until the map or its objects are in doubt."""

    def __init__(
        self,
        rig: RigSettings,
        workspace: Workspace,
        layout: Layout,
        sheet: MapSheet,
        size: tuple[int, int],
        waived: frozenset[Check],
    ) -> None:
        self.hand_eye: HandEye | None = None
        self.suspect: set[Cell] = set()  # good views of earlier batches, on which the last batch casts doubt
        self.needs_joints = False  # whether views show too few markers, so that all need a run-up from now on
        self._rig = rig
        self._arm = camera_arm(rig)
        self._kinematics = workspace.kinematics
        self._layout = layout
        self._sheet = sheet
        self._size = size
        self._waived = waived
        self._baseline = Baseline(rig, None, size)
        self._watch = LayoutWatch(layout)
        self._count = 0
        self._gaps_mm: list[float] = []  # between markers and joints, after a run-up
        self._levels = LevelWatch()
        self._passed: list[tuple[int, Cell, View]] = []

    def calibrate(self, survey: Sequence[ViewShots]) -> list[Inspected]:
        """Fit the lens, the camera's mount and the map's place. Raises CalibrationRefused."""
        found = [self._pictures(taken) for taken in survey]
        if all(one.shown for one in found):
            samples = [Sample(taken.markers, self._nominal(taken)) for taken in survey if taken.markers]
            self.hand_eye = calibrate(samples, self._size)
            for one in found:
                self._locate(one)
            self._poses(found)
            self.needs_joints = sum(one.by_joints for one in found) > _FEW_BY_JOINTS * len(found)
            if (place := check_map_place(samples, self.hand_eye)).failed:
                self.share(found, place)
        return found

    def examine(self, batch: Sequence[ViewShots]) -> list[Inspected]:
        """What each view shows by itself. `judge` comes next."""
        found = [self._pictures(taken) for taken in batch]
        for one in found:
            if one.shown:
                self._locate(one)
        return found

    def judge(self, batch: Sequence[Inspected], lamps: CheckResult) -> None:
        self.share(batch, lamps)  # first, or a dead lamp's missing shadows would pass for a moved object
        self._poses([one for one in batch if one.shown])

    def passed(self, one: Inspected) -> None:
        """It is stored."""
        self._passed += [(one.number, image.cell, one.view) for image in one.taken.sweep.images if one.view]

    def share(self, batch: Sequence[Inspected], result: CheckResult) -> None:
        for one in batch if result.check not in self._waived else ():
            if not one.results[result.check].failed:
                one.results[result.check] = result

    def _pictures(self, taken: ViewShots) -> Inspected:
        """The checks that grids have too."""
        camera, sweep = arm_camera(self._arm), taken.sweep
        sweep.collect()
        judged = judge_camera(sweep, camera, self._baseline, self._waived, lens=False)
        if "light" not in self._waived and not judged["whole"].failed:
            steady = check_steady_light({camera: sweep.frames[camera]}, self._baseline)
            judged |= {"light": steady} if steady and steady.failed else {}
        results = {check: judged.get(check, CheckResult(check, "unverified")) for check in SCENE_CHECKS}
        if results["clear"].verdict in ("passed", "failed"):
            still = check_still(sweep.frames[camera], taken.most_shake)
            results |= {"clear": still} if still.failed else {}
        self._count += 1
        waived = {check: CheckResult(check, "waived") for check in SCENE_CHECKS if check in self._waived}
        results |= waived
        if taken.markers is None and not results["whole"].failed:  # no waiver makes a picture of it
            results["whole"] = CheckResult("whole", "failed", None, "{camera} sends frames that cannot be decoded.")
        return Inspected(taken, results, self._count)

    def _nominal(self, taken: ViewShots) -> Matrix:
        return self._kinematics[self._arm].pose(taken.stance[self._arm])

    def _locate(self, one: Inspected) -> None:
        taken, nominal = one.taken, self._nominal(one.taken)
        assert self.hand_eye and taken.markers and taken.small is not None
        located = locate(taken.markers, nominal, self.hand_eye)
        play_mm, play_deg = self._kinematics[self._arm].error(taken.stance[self._arm])
        if taken.direct:  # the calibration found the play all on one side, and now it may be all on the other
            play_mm, play_deg = 2 * play_mm, 2 * play_deg
        if not located.markers:  # 16 views seldom show the worst that play can do
            worst_mm, worst_deg = max(play_mm, located.error_mm), max(play_deg, located.error_deg)
            located = located._replace(error_mm=worst_mm, error_deg=worst_deg)
        self._label(one, located, self.hand_eye)
        one.pose_check = check_pose(located, nominal, self.hand_eye, self._sheet, (play_mm, play_deg))
        if located.source == "markers":
            lamp = self._lamp_pose(taken) if taken.stop.lamp else None
            lamp_mm = None if lamp is None else lamp[:3, 3]
            one.ground = flattened(taken.small, located.camera_to_map, self.hand_eye.lens, self._layout, lamp_mm)
            one.gain = self._watch.gain(one.ground)

    def _poses(self, batch: Sequence[Inspected]) -> None:
        assert self.hand_eye
        grounds = {}
        for one in batch:
            assert one.pose_check
            self.share([one], one.pose_check)
            if one.ground and not one.taken.direct:
                self._gaps_mm.append(one.pose_check.figure or 0)
            if one.ground and self._evenly_lit(one):
                grounds[one.number] = one.ground
        # Without markers a view's light cannot be measured, so it shares the fate of its neighbours.
        if relit := next((one.results["light"] for one in batch if one.results["light"].failed), None):
            self.share([one for one in batch if one.number not in grounds], relit)
        self._ask_for_run_ups(batch)
        # A pose from the markers is right wherever the map lies.
        by_joints = any(one.by_joints and not one.again for one in batch) or self._unconfirmed()
        if by_joints and (drift := check_drift(self._gaps_mm, self.hand_eye)).failed:
            self.share(batch, drift)
        if failed := next((one.results["pose"] for one in batch if one.results["pose"].failed), None):
            self.share(batch, failed)
            self.suspect = self._unconfirmed()
        else:
            self._objects(batch, grounds)

    def _ask_for_run_ups(self, batch: Sequence[Inspected]) -> None:
        """A pose from the joints is good only after a run-up, and beside views with markers that had one too."""
        if by_joints := [one for one in batch if one.by_joints]:
            self.needs_joints = True
            if any(one.taken.direct for one in batch):
                for one in [*by_joints, *[one for one in batch if one.ground][-_WITNESSES:]]:
                    one.again = True

    def _unconfirmed(self) -> set[Cell]:
        """Stored poses from the joints, after which too few markers have been seen to tell that the map stayed put."""
        confirming = [number for number, _, view in self._passed if view.source == "markers"][-_WITNESSES:]
        since = confirming[0] if len(confirming) == _WITNESSES else 0
        return {cell for number, cell, view in self._passed if number > since and view.source == "joints"}

    def _evenly_lit(self, one: Inspected) -> bool:
        """The lamps are tried only after a batch, which would miss one that fails for a moment."""
        brightness = one.taken.sweep.frames[arm_camera(self._arm)][-1].brightness
        if (level := self._levels.check(one.taken.stop, one.gain or 0, brightness)).failed:
            self.share([one], level)
        return not one.results["light"].failed

    def _objects(self, batch: Sequence[Inspected], grounds: dict[int, Ground]) -> None:
        compared, misplaced = self._watch.check(grounds)
        if misplaced and "layout" not in self._waived:
            self.share(batch, CheckResult("layout", "failed", None, misplaced.message))
            later = (one for one in self._passed if one[0] > misplaced.right_until)
            self.suspect = {cell for _, cell, view in later if self._near_frame(view, misplaced.at_mm)}
        confirmed = self._watch.confirmed()
        for one in batch:
            if one.number in compared and {(box.category, box.instance) for box in one.boxes} <= confirmed:
                self.share([one], CheckResult("layout", "passed"))

    def _near_frame(self, view: View, at_mm: tuple[float, float]) -> bool:
        x, y, ahead, _ = np.linalg.solve(view.pose.matrix(), (*at_mm, 0, 1))
        longest_mm = max((max(one.size_mm) for one in self._layout.objects), default=0)
        width, height = np.array(self._size) / 2 / view.intrinsics.fx * ahead + longest_mm
        return bool(abs(x) < width and abs(y) < height)

    def _lamp_pose(self, taken: ViewShots) -> Matrix | None:
        lamp = self._rig.lamp_arm
        return None if lamp is None else self._kinematics[lamp].pose(taken.stance[lamp])

    def _label(self, one: Inspected, located: Located, hand_eye: HandEye) -> None:
        lens, lamp = hand_eye.lens, self._lamp_pose(one.taken)
        (fx, _, cx), (_, fy, cy), _ = lens.matrix.tolist()
        one.view = View(
            pose=Pose.from_matrix(located.camera_to_map),
            source=located.source,
            error_mm=located.error_mm,
            error_deg=located.error_deg,
            intrinsics=Intrinsics(fx=fx, fy=fy, cx=cx, cy=cy, distortion=lens.distortion),
            joints_deg={f"arm {n}": tuple(round(j, 3) for j in joints) for n, joints in enumerate(one.taken.stance)},
            markers=located.markers,
            reprojection_px=located.error_px,
            lamp=None if lamp is None else Pose.from_matrix(lamp),
        )
        one.boxes = boxes_of(self._layout.objects, located.camera_to_map, lens)
