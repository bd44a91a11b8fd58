"""The check `focus`: did the lens really move? A stuck one still reads back what it was told.

Most lenses zoom the picture a little as they move, and calibration has measured by how much. Where the pictures can
show that, it decides. Otherwise any change of sharpness or zoom counts that this camera's scatter cannot explain. The
figure is in multiples of the least change that passes.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from rig.checks.baseline import CameraBaseline
from rig.checks.result import CheckResult, against_limit
from rig.imaging.difference import difference
from rig.imaging.summary import FrameSummary

_Pair = tuple[FrameSummary, FrameSummary]
_LEAST_SHARPNESS, _SHARPNESS_SIGMAS = 0.04, 4
_LEAST_ZOOM, _ZOOM_SIGMAS = 0.001, 4
# With so many times the least change of sharpness, the zoom is not measured. Vibration alone can give a sharp edge
# several times as much, so a lens that has a zoom to show is asked for more.
_AMPLE, _AMPLE_IF_BREATHING = 3, 12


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
    tiles = np.median([np.log((new.detail + 0.05) / (old.detail + 0.05)) for old, new in pairs], axis=0)
    scatter = max(known.scatter.sharpness, pairs[0][0].detail_error)
    change = float(tiles.flat[np.abs(tiles).argmax()])
    sharpness = abs(change) / max(_LEAST_SHARPNESS, _SHARPNESS_SIGMAS * scatter / len(pairs) ** 0.5)
    before, after = (frame.focus_steps for frame in pairs[0])
    due = (known.breathing or 0) * (after - before)
    if sharpness > (_AMPLE_IF_BREATHING if abs(due) > 2 * _LEAST_ZOOM else _AMPLE):
        return sharpness
    # Noise makes a zoom seem smaller, so the lights' pictures are averaged first.
    old, new = (
        np.mean([frame.thumb for frame in side], axis=0).round().astype(np.uint8) for side in zip(*pairs, strict=True)
    )
    found = difference(old, new, known.scatter, refocused=True)
    zoom, error = found.zoom, found.zoom_error
    least_zoom = max(_LEAST_ZOOM, _ZOOM_SIGMAS * error)
    if abs(due) > least_zoom:
        # A small object on black hardly shows its zoom. So the less sure the zoom, the more sharpness counts, provided
        # that the picture is the softer one away from the base focus: vibration changes it either way.
        as_due = change * (abs(after) - abs(before)) < 0
        weight = as_due * (3 * error / abs(due) - 0.1)
        return max(1.6 * zoom / due, 0.0) + max(weight, 1 / _AMPLE_IF_BREATHING) * sharpness
    return max(sharpness, abs(zoom) / least_zoom)
