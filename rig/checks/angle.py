"""The check `angle`: how far has the table turned between two pictures?

A patterned print tells that firmly, in the plate's plane. On a plain print only the object can, from above. Its shading
and parallax can mislead that fit by degrees, so it may raise a suspicion but never fails a picture.
"""

import math

import cv2
import numpy as np

from rig.checks.baseline import USUAL_LIMITS, CameraBaseline
from rig.checks.result import CheckResult, against_limit, judged
from rig.imaging.difference import difference
from rig.imaging.plate import MeasuredTurn, wrapped
from rig.imaging.summary import Grey, Plane, blurred, halved

TOLERANCE_DEG = USUAL_LIMITS["angle"]
FEWEST_LAMPS = 4  # to fill the shadows, which do not turn with the table and would mislead a fit to the object
_SIZE = 160  # the pictures are brought to this height; the search works at half of it
_STEP_DEG = 5
_TIE = 0.05  # angles that correlate within this of the best fit as well
_WIDEST_DEG = 25  # a fit that holds over more than this tells nothing
_LEAST_FIT = 0.45
_FIRM_FIT = 0.85
_ROUND = 0.12
_UNTURNED_DEG = 1.0


def turn_between(before: Grey, after: Grey, known: CameraBaseline, near_deg: float, *, by_object: bool) -> MeasuredTurn:
    """By the print if that tells. Otherwise, with `by_object`, by whatever shows about the table's centre."""
    turn = known.ring.turn(before, after, near_deg) if known.ring else MeasuredTurn(None)
    # On a plain print a sensor's own pattern fits best, and that never turns. Then the object tells otherwise.
    unturned = turn.angle_deg is not None and abs(wrapped(turn.angle_deg)) < _UNTURNED_DEG
    if unturned and _changed(before, after, known):
        turn = MeasuredTurn(None)
    return measure_turn(before, after, known.centre, near_deg) if by_object and not turn.firm else turn


def _changed(before: Grey, after: Grey, known: CameraBaseline) -> bool:
    found = difference(halved(before), halved(after), known.scatter, turn_deg=_UNTURNED_DEG, centre=known.centre)
    return found.area > known.limits["unmoved"]


def measure_turn(
    before: Grey, after: Grey, centre: tuple[float, float] = (0.5, 0.5), near_deg: float = 0
) -> MeasuredTurn:
    """For a camera above the table. `centre` is roughly its axis, and `near_deg` only chooses between equal fits."""
    first, second = _detail(before), _detail(after)
    middle = (centre[0] * first.shape[1], centre[1] * first.shape[0])
    angles = np.arange(0, 360, _STEP_DEG)
    coarse = [np.asarray(cv2.pyrDown(picture), np.float32) for picture in (first, second)]
    fits = [_fit(coarse[0], coarse[1], (middle[0] / 2, middle[1] / 2), float(angle)) for angle in angles]
    scores = np.array([score for score, _ in fits])
    if scores.max() < _LEAST_FIT:
        return MeasuredTurn(None)
    # Four lamps shade a round object alike at every quarter turn, and that pattern stays where it is.
    quarters = scores[:: 90 // _STEP_DEG]
    if quarters.max() >= scores.max() - _TIE and np.ptp(quarters) < _ROUND:
        return MeasuredTurn(None)
    ties = scores >= scores.max() - _TIE
    peaks = np.flatnonzero(ties & (scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1)))
    best = min(peaks, key=lambda index: abs(wrapped(float(angles[index]) - near_deg)))
    close = np.abs((angles - angles[best] + 180) % 360 - 180) <= 2 * _WIDEST_DEG
    if np.count_nonzero(ties & close) * _STEP_DEG > _WIDEST_DEG:
        return MeasuredTurn(None)
    unique = not (ties & ~close).any()
    if not unique and scores.max() < _FIRM_FIT and abs(wrapped(float(angles[best]) - near_deg)) > _STEP_DEG:
        return MeasuredTurn(None)  # several poor fits are the lamps' doing, on a nearly round object
    seen_at = (2 * fits[best][1][0], 2 * fits[best][1][1])
    refined = _refine(first, second, middle, seen_at, float(angles[best]))
    if refined is None:
        return MeasuredTurn(None)
    return MeasuredTurn(round(refined, 2) % 360, unique=unique)


def check_turn(turn: MeasuredTurn, planned_deg: float, limit_deg: float = TOLERANCE_DEG) -> CheckResult:
    """Its figure is how much further the table is than planned. A fit that is off and not firm is `unverified`."""
    if turn.angle_deg is None:
        return CheckResult("angle", "unverified")
    fault = (
        f"{{camera}} sees the table at {turn.angle_deg:.1f} degrees, not {planned_deg:g}, so it slips. "
        "Check its belt and motor current, and `steps_per_turn` and `reverse` in the rig file."
    )
    result = against_limit("angle", wrapped(turn.angle_deg - planned_deg), limit_deg, fault)
    return CheckResult("angle", "unverified", result.figure) if result.failed and not turn.firm else result


def not_turned(since_deg: float, planned_deg: float) -> CheckResult:
    """For pictures that are the same at two angles."""
    fault = (
        f"{{camera}} sees the same at {planned_deg:g} degrees as at {since_deg:g}, so the table seems not to turn. "
        "Check its motor's power supply and its belt. For a round object without markings, waive `angle`."
    )
    return judged("angle", since_deg - planned_deg, fault)


def _detail(grey: Grey) -> Plane:
    """What is printed or painted, without the lamps' fall-off."""
    scale = _SIZE / grey.shape[0]
    logs = np.log(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR) + np.float32(16))
    return blurred(logs, 0.9) - blurred(logs, 6)


def _placing(side: int, at: tuple[float, float], angle_deg: float) -> Plane:
    """Takes a square's pixels to a picture in which its centre is `at` and it is turned clockwise."""
    half = (side - 1) / 2
    matrix = cv2.getRotationMatrix2D((half, half), -angle_deg, 1)
    matrix[:, 2] += np.array(at) - half
    return np.asarray(matrix, np.float32)


def _square(picture: Plane, side: int, placing: Plane) -> Plane:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, placing, (side, side), flags=flags), np.float32)


def _fit(
    first: Plane, second: Plane, middle: tuple[float, float], angle_deg: float
) -> tuple[float, tuple[float, float]]:
    """The best correlation at one angle, and where in `second` the middle of `first` then lies."""
    side, reach = _SIZE * 9 // 32, _SIZE * 7 // 16
    template = _square(first, side, _placing(side, middle, -angle_deg))
    area = _square(second, reach, _placing(reach, middle, 0))
    _, score, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(area, template, cv2.TM_CCORR_NORMED))
    margin = (reach - side) / 2
    return score, (middle[0] + x - margin, middle[1] + y - margin)


def _refine(
    first: Plane, second: Plane, middle: tuple[float, float], seen_at: tuple[float, float], angle_deg: float
) -> float | None:
    side, margin = _SIZE * 5 // 8, 8
    template = _square(first, side, _placing(side, middle, 0))
    # OpenCV reads the angle back from its sine, so ECC must start from a picture that is already turned.
    area = _square(second, side + 2 * margin, _placing(side + 2 * margin, seen_at, angle_deg))
    start = np.array([[1, 0, margin], [0, 1, margin]], np.float32)
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)
    try:
        placing = np.asarray(cv2.findTransformECC(template, area, start, cv2.MOTION_EUCLIDEAN, criteria)[1], np.float32)
    except cv2.error:
        return None
    rest_deg = math.degrees(math.atan2(placing[1, 0], placing[0, 0]))
    return angle_deg + rest_deg if abs(rest_deg) <= 2 * _STEP_DEG else None
