"""Compares the frames of one light at one angle. Whatever happens between two of them shows in `clear` or `light`."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

import numpy as np

from ingest.calibration import FrameScatter
from ingest.model.axes import Light
from rig.checks.baseline import Baseline, CameraBaseline
from rig.checks.light import name_of, share_off, single_lamps
from rig.checks.references import Lamps, Thumbs
from rig.checks.result import CheckResult, against_limit, worst
from rig.imaging.difference import difference
from rig.imaging.levels import LightMap, cells, log_gain
from rig.imaging.summary import FrameSummary

_Frames = Mapping[int, Sequence[FrameSummary]]  # by camera
_GAIN_SIGMAS = 5
_SURE_GAIN = 0.005  # less noise than this makes a camera no better a judge of light
_SAME_VIEW = 0.003  # the share of a picture that may differ
_UNUSUAL_AREA, _UNUSUAL_GAIN = 0.15, 0.27  # shares of the limits; a sound rig stays under them
_MUCH_MORE_ALIKE = 0.8
_SMALL_PATCH_GAIN = 0.12  # by how much refocusing can change the light of a small object on black
_ZOOM_OFF_CENTRE = 0.15  # refocusing zooms about a point that can lie this share of the width from the middle


def repeats(frames: Sequence[FrameSummary]) -> Iterator[tuple[FrameSummary, FrameSummary]]:
    """Each frame, after the one before it under the same light."""
    last: dict[Light, FrameSummary] = {}
    for frame in frames:
        if frame.light in last:
            yield last[frame.light], frame
        last[frame.light] = frame


def check_clear(frames: Sequence[FrameSummary], known: CameraBaseline) -> CheckResult:
    """Nothing may come into view or move. Refocusing blurs near and far unequally, so such pairs are shrunk."""
    results, limit = [], known.limits["clear"]
    for before, after in repeats(frames):
        refocused = before.focus_steps != after.focus_steps
        pictures = [frame.coarse if refocused else frame.thumb for frame in (before, after)]
        found = difference(pictures[0], pictures[1], known.scatter, refocused=refocused)
        jump = (found.shift - _ZOOM_OFF_CENTRE * abs(found.zoom)) / known.limits["aim"]
        area = 1.0 if jump > 2 else found.area
        # On black a hand is all that shows, so its tremor looks like the camera's.
        unusual = jump > 1 or area > _UNUSUAL_AREA * limit
        change = "its whole picture shift" if jump > 1 else f"{area:.1%} of its picture change"
        fault = (
            f"{{camera}} saw {change} while nothing should move. "
            "Keep hands and other things out of view, and the object and cameras still."
        )
        results.append(against_limit("clear", area, limit, fault, unusual=unusual))
    return worst(*results) if results else CheckResult("clear", "unverified")


def check_steady_light(frames: _Frames, baseline: Baseline) -> CheckResult | None:
    """`frames` are by camera, and were shot together. The figure is the share of one lamp's light that came or went."""
    gains: dict[tuple[Light, int], list[tuple[float, float]]] = {}  # each with its noise
    for camera, seen in frames.items():
        counts: Counter[Light] = Counter()
        for before, after in repeats(seen):
            counts[after.light] += 1
            old, new = LightMap.of_frame(before), LightMap.of_frame(after)
            if (gain := log_gain(old, new)) is not None:
                noise = gain_noise(old, baseline[camera].scatter)
                gains.setdefault((after.light, counts[after.light]), []).append((gain, noise))
    if not gains:
        return None
    limit = baseline[next(iter(frames))].limits["light"]
    results = []
    for (light, _), each in sorted(gains.items(), key=lambda item: len(item[0][0].lamps)):  # one lamp names the culprit
        surest = max(min(noise for _, noise in each), _SURE_GAIN)
        gain, noise = np.median([(gain, noise) for gain, noise in each if noise <= 2 * surest], axis=0).tolist()
        # Cameras expose at different moments, so one alone may see a lamp go out briefly.
        gain = max([gain, *(own for own, its_noise in each if share_off(own) > limit + its_noise)], key=abs)
        what = name_of(light.lamps) if len(light.lamps) == 1 else f"{len(light.lamps)} lamps together"
        one = " Perhaps one of them went out or came on." * (len(light.lamps) > 1)
        fault = (
            f"{{camera}} saw the light of {what} change by {math.expm1(gain):+.0%}.{one} "
            "Check for a loose lamp, a stuck relay or light from outside."
        )
        figure, unusual = share_off(gain) / _lamp_share(light.lamps, noise, limit), max(_UNUSUAL_GAIN * limit, noise)
        results.append(against_limit("light", figure, limit, fault, unusual=share_off(gain) > unusual))
    return worst(*results)


def check_not_dimmer(earlier: Thumbs, now: _Frames, baseline: Baseline) -> CheckResult | None:
    """Against an earlier try with the table as it is now: a light that has faded since must have come back.

    A picture counts only if its shadows fall as they did. Otherwise a relay was stuck then, or the table is another.
    """
    seen: dict[Lamps, list[tuple[float, float]]] = {}  # each camera's loss, with its noise
    for camera in earlier.keys() & now.keys():
        scatter = baseline[camera].scatter
        for lamps, frame in {frame.lamps: frame for frame in reversed(now[camera]) if not frame.stops}.items():
            thumb = earlier[camera].get(lamps)
            if thumb is None or thumb.shape != frame.thumb.shape or not frame.exposure_s:
                continue
            then = LightMap.as_then(thumb, frame)
            gain = log_gain(then, LightMap.of_frame(frame))
            if gain is None or _had_another_lamp(then, frame, now[camera]):
                continue
            if difference(thumb, frame.thumb, scatter, refocused=True).area < _SAME_VIEW:
                seen.setdefault(lamps, []).append((share_off(min(gain, 0)), gain_noise(then, scatter)))
    losses = {lamps: np.median(seen[lamps], axis=0).tolist() for lamps in sorted(seen, key=len)}
    # All lamps droop as they warm up, and together that would pass for a large part of one.
    droop = median([loss for lamps, (loss, _) in losses.items() if len(lamps) == 1] or [1.0])
    results = []
    for lamps, (loss, noise) in losses.items():
        limit = baseline[min(now)].limits["light"]
        figure = max(loss - droop * (len(lamps) > 1), 0) / _lamp_share(lamps, noise, limit)
        fault = f"{{camera}} saw the light of {name_of(lamps)} fade at an earlier try, and it is still dim."
        results.append(against_limit("light", figure, limit, f"{fault} Check the bulbs."))
    return worst(*results) if results else None


def _had_another_lamp(then: LightMap, frame: FrameSummary, frames: Sequence[FrameSummary]) -> bool:
    """Whether an earlier picture is lit more like another lamp, alone or with this frame's, than like this frame."""
    usable = then.bright & ~then.clipped
    others = (other for lamp, other in single_lamps(frames).items() if lamp not in frame.lamps)
    lights = (light for other in others for light in (other.radiance, other.radiance + frame.radiance))
    rivals = [then.logs - np.log(cells(light) + 1e-9) for light in lights]
    alone = (then.logs - LightMap.of_frame(frame).logs)[usable]
    return bool(usable.any()) and any(ratios[usable].std() < _MUCH_MORE_ALIKE * alone.std() for ratios in rivals)


def _lamp_share(lamps: Lamps, noise: float, limit: float) -> float:
    """One lamp's part of a light. Among many lamps that can be less than the flicker, which then stands for it."""
    return max(1 / len(lamps), noise / limit)


def gain_noise(picture: LightMap, scatter: FrameScatter) -> float:
    """The change of light that means nothing. Flicker's bands even out only over many rows."""
    unlit = float(np.mean(picture.bright.mean(axis=1) < 0.4))
    return _GAIN_SIGMAS * scatter.gain + unlit * (_SMALL_PATCH_GAIN + 3 * scatter.bands)
