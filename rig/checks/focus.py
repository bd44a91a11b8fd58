"""The check `focus`: did the lens really move? A stuck one still reads back what it was told.

Most lenses zoom the picture a little as they move, and calibration has measured by how much. Such a lens must show that
zoom, or blur where its pictures cannot show a zoom. For any other, each change of sharpness or zoom counts that the
camera's scatter cannot explain. The figure is in multiples of the least change that passes.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise

import cv2
import numpy as np

from rig.checks.baseline import CameraBaseline
from rig.checks.result import CheckResult, against_limit
from rig.imaging.alignment import zoom_between
from rig.imaging.summary import FrameSummary, Plane

_Pair = tuple[FrameSummary, FrameSummary]
_LEAST_SHARPNESS, _SHARPNESS_SIGMAS = 0.04, 4
_LEAST_ZOOM, _ZOOM_SIGMAS = 0.001, 4
_AMPLE = 3  # with so many times the least change of sharpness, the zoom is not measured
_ENOUGH_ZOOM = 0.35  # of the calibrated one
_ENOUGH_BLUR = 0.36  # of a logarithm, in one pair of pictures that cannot show their zoom
_BLIND_ERROR = 0.25  # of the calibrated zoom; a picture that shows only a glint or two has so much


def check_focus(frames: Sequence[FrameSummary], known_steps: int | None, known: CameraBaseline) -> CheckResult:
    """A lens that moved when told is where it was told to go. `known_steps` is where it was last shown to be."""
    blocks = [list(block) for _, block in groupby(frames, lambda frame: frame.focus_steps)]
    moves = [
        (_evidence(pairs, known), first[0].focus_steps, second[0].focus_steps)
        for first, second in pairwise(blocks)
        if (pairs := _under_one_light(first, second))
    ]
    if not moves:
        return CheckResult(
            "focus", "passed" if {frame.focus_steps for frame in frames} == {known_steps} else "unverified"
        )
    least, before, after = min(moves)
    fault = (
        f"{{camera}} is as sharp at focus step {after} as at {before}, so its lens seems stuck. "
        "Replug it, and check its `focus` in the rig file."
    )
    return against_limit("focus", least, known.limits["focus"], fault)


def _under_one_light(before: Sequence[FrameSummary], after: Sequence[FrameSummary]) -> list[_Pair]:
    earlier = {frame.light: frame for frame in before}
    return [(earlier[frame.light], frame) for frame in after if frame.light in earlier]


def _evidence(pairs: Sequence[_Pair], known: CameraBaseline) -> float:
    before, after = (frame.focus_steps for frame in pairs[0])
    due = (known.breathing or 0) * (after - before)
    tiles = np.median([np.log((new.detail + 0.05) / (old.detail + 0.05)) for old, new in pairs], axis=0)
    if abs(due) > 2 * _LEAST_ZOOM:
        return _as_calibrated(pairs, due, tiles * np.sign(abs(before) - abs(after)))
    scatter = max(known.scatter.sharpness, pairs[0][0].detail_error)
    sharpness = float(np.abs(tiles).max()) / max(_LEAST_SHARPNESS, _SHARPNESS_SIGMAS * scatter / len(pairs) ** 0.5)
    if sharpness > _AMPLE:
        return sharpness
    zoom, error = _zoom(pairs)
    return max(sharpness, abs(zoom) / max(_LEAST_ZOOM, _ZOOM_SIGMAS * error))


def _as_calibrated(pairs: Sequence[_Pair], due: float, softening: Plane) -> float:
    """`softening` is by tile, and positive where the picture is the softer one away from the base focus.

    Vibration can soften a sharp edge as much as the lens does. So blur counts only as far as the zoom cannot be told.
    """
    zoom, error = _zoom(pairs)
    blind = float(np.clip(error / abs(due) / _BLIND_ERROR, 0.15, 1))
    blur = float(softening.max()) * len(pairs) ** 0.5
    return max(zoom / due, 0) / _ENOUGH_ZOOM + blind * max(blur, 0) / _ENOUGH_BLUR


def _zoom(pairs: Sequence[_Pair]) -> tuple[float, float]:
    """Noise makes a zoom seem smaller, so the lights' pictures are averaged first."""
    sides = zip(*pairs, strict=True)
    return zoom_between(*(np.mean([cv2.LUT(one.view, one.response) for one in side], axis=0) for side in sides))
