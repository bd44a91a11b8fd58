"""What each lamp does to one camera's picture: whether it adds light, and from which side."""

import math
from collections.abc import Mapping

import numpy as np

from rig.checks.light import DEAD_SHARE
from rig.imaging.levels import cells
from rig.imaging.summary import FrameSummary

_LEAST_RISE = 0.05  # of the light that is there with all lamps off


def idle_lamps(dark: FrameSummary, singles: Mapping[int, FrameSummary], share: float = DEAD_SHARE) -> list[int]:
    """Those that add at most this share of the strongest lamp's light: they are dead, or on all the time."""
    ambient = float(dark.radiance.mean())
    added = {lamp: float(frame.radiance.mean()) - ambient for lamp, frame in singles.items()}
    least = max(share * max(added.values()), _LEAST_RISE * ambient)
    return [lamp for lamp, light in added.items() if light <= least]


def shining_lamps(dark: FrameSummary, singles: Mapping[int, FrameSummary]) -> set[int]:
    """Those that plainly light some place. On a dark, glossy print one lamp's glare can outweigh all of that."""
    ambient = cells(dark.radiance)
    peaks = {lamp: float((cells(frame.radiance) - ambient).max()) for lamp, frame in singles.items()}
    return {lamp for lamp, peak in peaks.items() if peak > max(DEAD_SHARE * max(peaks.values()), ambient.max())}


def clockwise_order(singles: Mapping[int, FrameSummary]) -> list[int]:
    """By the side that each lights most, from the picture's bottom right round by its bottom left."""
    logs = {lamp: np.log(frame.thumb + np.float32(8)) for lamp, frame in singles.items()}
    usual = np.mean(list(logs.values()), axis=0)
    rows, columns = (axis - axis.mean() for axis in np.indices(usual.shape))
    # The count starts half a gap before the near right, so that no lamp of an even ring stands on the boundary.
    lead = math.pi / len(logs) - math.pi / 4

    def bearing(lamp: int) -> float:
        own = logs[lamp] - usual
        angle = math.atan2((own * rows).sum() / rows.var(), (own * columns).sum() / columns.var())
        return (angle + lead) % math.tau

    return sorted(logs, key=bearing)
