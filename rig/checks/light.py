"""The checks `exposure` and `dark`, and the part of `light` that one camera can make alone."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

import cv2
import numpy as np

from rig.checks.baseline import CameraBaseline
from rig.checks.result import CheckResult, against_limit, judged, worst
from rig.imaging.levels import BLOWN_LEVEL, LightMap, log_ratios, middle
from rig.imaging.summary import FrameSummary, Grey, Plane, halved

BLACK_LEVEL = 24  # on the sRGB curve: a picture whose brightest part is below this shows nothing
DEAD_SHARE = 0.2  # of a lamp's usual light
_BLACK_LIGHT = 0.009  # what that level is, as a share of white
_CALIBRATED_BLACK_LIGHT = 0.003  # with an exposure that is known to be right, the rest is a dark object on black
_MUCH_NEARER = 0.65
_NOISE_LEVELS = 1.5
# Lamps on one supply do not quite add up, so this test is that much looser than `light`'s limit. Without a measured
# response curve and real exposures it catches only gross faults.
_SUM_SLACK, _UNMEASURED_SUM_SLACK = 1.5, 3.7

_Key = TypeVar("_Key", bound=Hashable)


def name_of(lamps: frozenset[int]) -> str:
    return ("lamp " if len(lamps) == 1 else "lamps ") + ", ".join(map(str, sorted(lamps)))


def single_lamps(frames: Sequence[FrameSummary]) -> dict[int, FrameSummary]:
    """The first frame under each lamp alone, at its calibrated exposure."""
    found = {min(frame.lamps): frame for frame in reversed(frames) if len(frame.lamps) == 1 and not frame.stops}
    return dict(sorted(found.items()))


def share_off(log_ratio: float) -> float:
    """By what share the lesser of two amounts of light falls short of the greater."""
    return 1 - math.exp(-abs(log_ratio))


def identify(picture: Grey, references: Mapping[_Key, Grey]) -> _Key:
    """The reference that is lit as this picture is, whatever the gain."""
    pattern = _pattern(picture)
    resized = {key: np.asarray(cv2.resize(known, picture.shape[::-1]), np.uint8) for key, known in references.items()}
    return min(resized, key=lambda key: cv2.norm(pattern, _pattern(resized[key])))


def _pattern(picture: Grey) -> Plane:
    """Shadows and fall-off. A gain only shifts the logarithm."""
    logs = np.log(halved(picture) + np.float32(8))
    return np.asarray(logs - logs.mean(), np.float32)


def is_black(frame: FrameSummary, known: CameraBaseline) -> bool:
    peak, least = int(cv2.minMaxLoc(frame.thumb)[1]), _CALIBRATED_BLACK_LIGHT if known.lit else _BLACK_LIGHT
    return peak < BLACK_LEVEL and (peak < 3 or frame.response[peak] < least)


def check_exposure(frames: Sequence[FrameSummary], known: CameraBaseline) -> CheckResult:
    """A black picture under one lamp is that lamp's fault, and is left to `light`."""
    frames = [frame for frame in frames if not frame.stops] or frames
    widest = max(len(frame.lamps) for frame in frames)
    blown = max(np.count_nonzero(frame.thumb >= BLOWN_LEVEL) / frame.thumb.size for frame in frames)
    if any(is_black(frame, known) for frame in frames if len(frame.lamps) == widest):
        fault = "{camera} sees only black with the lamps on. Check the lamps' power, its lens and its `exposure`."
        return judged("exposure", blown, fault)
    fault = f"{{camera}} is {blown:.0%} blown out. Lower its `exposure`, or look for a lamp that should be off."
    return against_limit("exposure", blown, known.limits["exposure"], fault)


def room_light(dark: FrameSummary, frames: Sequence[FrameSummary], centre: tuple[float, float]) -> float:
    """The light on the table with the lamps off, as a share of one lamp's.

    It is taken about the table's axis. Beyond the plate the lamps give little, and the share would depend on the print.
    """
    height, width = dark.thumb.shape
    row, column, reach = round(centre[1] * height), round(centre[0] * width), height // 4
    near = (slice(max(row - reach, 0), row + reach), slice(max(column - 2 * reach, 0), column + 2 * reach))
    lit = list(single_lamps(frames).values()) or frames[:1]
    one_lamp = np.median([frame.radiance[near].mean() / len(frame.lamps) for frame in lit])
    # The lowest levels can be noise, and a camera that crushes its blacks gives level 0 for some light too.
    levels = dark.thumb[near] - _NOISE_LEVELS
    light = np.where(levels > 0, np.interp(levels, np.arange(256), dark.response), 0)
    return float(light.mean() / (dark.exposure_s or 1) / max(one_lamp, 1e-9))


def check_dark(dark: FrameSummary, frames: Sequence[FrameSummary], known: CameraBaseline) -> CheckResult:
    if dark.exposure_s is None:  # a camera on automatic brightens whatever there is
        return CheckResult("dark", "unverified")
    share, singles = room_light(dark, frames, known.centre), single_lamps(frames)
    cause = "Darken the room, and check whether a lamp's relay is stuck on."
    if singles and share > known.limits["dark"]:
        # Under its own light a stuck lamp adds nothing, so that picture looks like the dark one.
        lamp = identify(dark.thumb, {lamp: frame.thumb for lamp, frame in singles.items()})
        if 0.8 < dark.radiance.mean() / singles[lamp].radiance.mean() < 1.25:
            cause = f"It looks like the light of lamp {lamp}: check whether its relay is stuck on."
    fault = f"With the lamps off, {{camera}} sees {share:.0%} of one lamp's light. {cause}"
    return against_limit("dark", share, known.limits["dark"], fault)


def check_sums(frames: Sequence[FrameSummary], known: CameraBaseline) -> CheckResult | None:
    """Each light must be the sum of its lamps, as at calibration. This also shows an exposure that did not act."""
    singles, results = single_lamps(frames), []
    for frame in {frame.light: frame for frame in reversed(frames)}.values():
        if not (frame.exposure_s and frame.lamps <= singles.keys()) or frame is singles[min(frame.lamps)]:
            continue
        parts = [(singles[lamp].thumb, singles[lamp].radiance) for lamp in frame.lamps]
        if (ratio := _over_sum((frame.thumb, frame.radiance), parts)) is None:
            continue
        then = [known.lit.get(frozenset({lamp})) for lamp in frame.lamps]
        if frame.lamps in known.lit and all(then):
            ratio -= _over_sum(known.lit[frame.lamps], [part for part in then if part]) or 0
        exposure = f" at {frame.stops:+g} stops" * bool(frame.stops)
        fault = (
            f"{{camera}} sees {math.exp(ratio):.0%} as much light from {name_of(frame.lamps)}{exposure} as it should "
            "from each lamp alone. Check for a relay that is stuck on, and that the camera keeps its `exposure`."
        )
        figure = share_off(ratio) / (_SUM_SLACK if known.lit else _UNMEASURED_SUM_SLACK)
        results.append(against_limit("light", figure, known.limits["light"], fault))
    return worst(*results) if results else None


def check_same_lamp(frames: Sequence[FrameSummary]) -> CheckResult | None:
    """A failure if a picture under one lamp looks much more like the next round's under another than under its own."""
    rounds: list[dict[int, Grey]] = [{}]
    for frame in frames:
        if len(frame.lamps) == 1 and not frame.stops:
            rounds += [{}] * (min(frame.lamps) in rounds[-1])
            rounds[-1][min(frame.lamps)] = frame.thumb
    return check_rounds(rounds)


def check_rounds(rounds: Sequence[Mapping[int, Grey]]) -> CheckResult | None:
    """The same for one camera's thumbs, by lamp."""
    for first, second in pairwise({lamp: _pattern(thumb) for lamp, thumb in one.items()} for one in rounds):
        for ours, theirs in ((first, second), (second, first)):
            for lamp in sorted(ours.keys() & theirs.keys()):
                apart = {other: cv2.norm(ours[lamp], pattern) for other, pattern in theirs.items()}
                if apart[other := min(apart, key=apart.__getitem__)] < _MUCH_NEARER * apart[lamp]:
                    fault = f"{{camera}} saw lamp {other} shine in place of lamp {lamp}. Check their plugs and relays."
                    return judged("light", 1, fault)
    return None


def _over_sum(whole: tuple[Grey, Plane], parts: Sequence[tuple[Grey, Plane]]) -> float | None:
    thumbs, radiances = zip(*parts, strict=True)
    summed, together = LightMap.of(np.maximum.reduce(thumbs), np.add.reduce(radiances)), LightMap.of(*whole)
    return middle(np.where(summed.bright & together.bright, log_ratios(summed, together), np.float32(np.nan)))
