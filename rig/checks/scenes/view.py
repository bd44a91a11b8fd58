"""The checks that only a scene needs: of a view's pose, its stillness and its lamps."""

from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

from ingest.calibration import FrameScatter, Matrix
from ingest.printing.map_sheet import MARKER_MM, MapSheet
from rig.checks.baseline import USUAL_LIMITS
from rig.checks.lamps import idle_lamps
from rig.checks.result import CheckResult, judged
from rig.geometry.hand_eye import HandEye, Sample
from rig.geometry.pose import Located, gap
from rig.imaging.difference import difference
from rig.imaging.summary import VIEW_WIDTH, FrameSummary

MOST_SHAKE = 0.2  # pixels of a summary's view, between two frames in a row
_MOST_VIBRATION = 0.75  # likewise, for a camera that never stands still
LEAST_GAIN = 0.015
MOST_RELIT = 0.006  # the farthest of four lamps can add as little as 0.009 to the map's level
MOST_MAP_OFF_MM = 40
_LEAST_LAMP = (
    0.1  # of the nearest lamp's light. At a large map's edge the farthest gives 0.14; a dead one's trace, 0.07
)
_SURE = 1.5  # times an error
_CLEAR_MARKERS = 6  # so many cannot all be hidden
_CLEAR_MARKER_PX = 22


def _shift(before: FrameSummary, after: FrameSummary) -> float:
    return difference(before.view, after.view, FrameScatter()).shift * VIEW_WIDTH


def shake_limit(at_rest: Sequence[FrameSummary]) -> float:
    """The limit for `check_still`, from frames in a row that show how the camera vibrates while its arm rests."""
    usual = np.median([_shift(*pair) for pair in pairwise(at_rest)])
    return float(np.clip(3 * usual, MOST_SHAKE, _MOST_VIBRATION))


def check_still(frames: Sequence[FrameSummary], limit: float) -> CheckResult:
    moved = _shift(frames[0], frames[-1])
    fault = "{camera} still shook after the arm had stopped. Raise `timing.arm_s`, and check the arm's clamps."
    return judged("clear", moved, fault if moved > limit else None)


def check_map_place(samples: Sequence[Sample], hand_eye: HandEye) -> CheckResult:
    """Clearances are worked out from the rig file, so the map must lie about where that says."""
    off_mm = float(np.median([gap(hand_eye.camera_to_map(one.nominal), one.nominal)[0] for one in samples]))
    fault = (
        f"by the map's markers, {{camera}} is {off_mm:.0f} mm from where the rig file puts it. Check where the map "
        "lies, that it is printed at full size, and the arm's `base_mm`, `heading_deg` and `tool_mm`."
    )
    return judged("pose", off_mm, fault if off_mm > MOST_MAP_OFF_MM else None)


def check_pose(
    located: Located, nominal: Matrix, hand_eye: HandEye, sheet: MapSheet, play: tuple[float, float]
) -> CheckResult:
    """Markers and joints must agree, but for the millimetres and degrees of `play`. Nothing confirms joints alone."""
    by_joints = hand_eye.camera_to_map(nominal)
    if located.source == "joints":
        in_sight = _in_sight(by_joints, hand_eye, sheet)
        if located.markers or in_sight < _CLEAR_MARKERS:
            return CheckResult("pose", "unverified")
        fault = f"{{camera}} finds none of the {in_sight} markers in its view. Check the map, and the camera's `focus`."
        return judged("pose", in_sight, fault)
    off_mm, off_deg = gap(located.camera_to_map, by_joints)
    most_mm, most_deg = _SURE * np.array([hand_eye.error_mm, hand_eye.error_deg]) + play
    fault = (
        f"the markers and the joints disagree by {off_mm:.0f} mm and {off_deg:.1f} degrees about where {{camera}} is. "
        "The map has moved, or the arm's base or camera is loose."
    )
    return judged("pose", off_mm, fault if off_mm > most_mm or off_deg > most_deg else None)


def check_drift(gaps_mm: Sequence[float], hand_eye: HandEye) -> CheckResult:
    """Of the latest views with markers. Play spoils a pose from the joints now and then; a moved map spoils each."""
    off_mm = float(np.median(gaps_mm[-3:])) if gaps_mm else 0.0
    fault = f"the map has moved by {off_mm:.0f} mm since {{camera}} was calibrated. Tape it down."
    return judged("pose", off_mm, fault if off_mm > _SURE * hand_eye.error_mm else None)


def _in_sight(pose: Matrix, hand_eye: HandEye, sheet: MapSheet) -> int:
    """How many markers lie well within the frame, and are large enough to be read."""
    lens = hand_eye.lens
    points = (np.array([(x, y, 0) for x, y in sheet.markers.values()]) - pose[:3, 3]) @ pose[:3, :3]
    points = points[points[:, 2] > 1]
    shares = (points @ lens.matrix.T)[:, :2] / points[:, 2:] / lens.size
    sides_px = MARKER_MM * lens.matrix[0, 0] * pose[2, 3] / points[:, 2] / np.linalg.norm(points, axis=1)
    return int(np.count_nonzero((np.abs(shares - 0.5) < 0.4).all(axis=1) & (sides_px > _CLEAR_MARKER_PX)))


def check_lamps(dark: FrameSummary, singles: Sequence[FrameSummary]) -> CheckResult:
    idle = idle_lamps(dark, {min(look.lamps): look for look in singles}, _LEAST_LAMP)
    fault = f"{{camera}} sees no change when lamp {', '.join(map(str, idle))} is switched. Check its bulb and relay."
    return judged("light", len(idle), fault if idle else None)


class LevelWatch:
    """A view that shows the map brighter or darker than another did is shot again. If it then looks the same, that
    was the viewpoint's doing, and so much is allowed from then on."""

    def __init__(self) -> None:
        self._allowed = MOST_RELIT
        self._doubted: dict[Hashable, float] = {}

    def check(self, stop: Hashable, gain: float, brightness: float) -> CheckResult:
        if stop in self._doubted and abs(brightness / self._doubted[stop] - 1) < LEAST_GAIN / 2:
            self._allowed = max(self._allowed, 1.5 * abs(gain))
        if relit := abs(gain) > self._allowed:
            self._doubted[stop] = brightness
        fault = f"{{camera}} saw the map's light change by {gain:+.1%}. Check for a loose lamp or light from outside."
        return judged("light", gain, fault if relit else None)


def check_carried_lamp(aimed: FrameSummary, parked: FrameSummary) -> CheckResult:
    gain = (aimed.brightness + 8) / (parked.brightness + 8) - 1
    unchanged = (
        abs(gain) < LEAST_GAIN and difference(aimed.thumb, parked.thumb, FrameScatter()).area <= USUAL_LIMITS["clear"]
    )
    fault = "{camera} sees the same light with the second arm's lamp aimed and parked. Check that the lamp is on."
    return judged("light", gain, fault if unchanged else None)
