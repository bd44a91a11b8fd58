"""Compares two pictures that should show the same: one camera, one table angle, one light.

On a real bench no two such pictures are equal. The camera vibrates, refocusing zooms and blurs, lamps droop and
flicker, and the sensor adds noise. So the pictures are first aligned and levelled, and a pixel counts as changed only
by more than those can explain.
"""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from ingest.calibration import FrameScatter
from rig.imaging.alignment import aligned
from rig.imaging.summary import VIEW_WIDTH, Grey, Plane

_TOE = 16  # levels added before the logarithm, so that noise in the dark does not count as contrast
_LOG = np.log(np.arange(256) + _TOE).astype(np.float32)
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_NOISE_SIGMAS = 4.5
_EDGE_SLACK, _REFOCUS_SLACK = 0.12, 0.45  # shares of the local contrast
_LEVEL_SLACK = 0.025
_OBJECT_REACH = 0.25  # of the width


class Difference(NamedTuple):
    """How the second picture differs from the first."""

    shift: float  # of the whole picture, as a share of its width
    zoom: float  # 0 is none
    zoom_error: float  # one standard error
    area: float  # the share of the picture that changed beyond shift, zoom and light
    rms: float  # of what is left at the edges about `centre` after aligning, as a share of the brightness
    bands: float  # the amplitude of flicker's horizontal bands, likewise


def difference(
    before: Grey,
    after: Grey,
    scatter: FrameScatter,
    *,
    refocused: bool = False,
    turn_deg: float = 0.0,
    centre: tuple[float, float] = (0.5, 0.5),
) -> Difference:
    """With `turn_deg`, the table may stand that much differently. `centre` is its axis, in shares of the picture."""
    first, second = (np.asarray(cv2.LUT(grey, _LOG), np.float32) for grey in (before, after))
    second, (x, y, zoom), zoom_error = aligned(first, second)
    height, width = first.shape
    rim_y, rim_x = (2 + math.ceil(abs(by) + abs(zoom) * side / 2) for by, side in ((y, height), (x, width)))
    inside = (slice(rim_y, -rim_y), slice(rim_x, -rim_x))
    contrast = cv2.max(*(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _NEIGHBOURS) for picture in (first, second)))
    residual, relit, bands = _levelled((second - first)[inside], scatter)
    slack = _slack(first.shape, _REFOCUS_SLACK if refocused else _EDGE_SLACK, turn_deg, centre)
    noise = _NOISE_SIGMAS * scatter.noise * max(2 * width / VIEW_WIDTH, 1) ** 0.5 + 1
    allowed = (contrast * slack + np.float32(noise) / (cv2.min(before, after) + np.float32(_TOE)))[inside]
    # A tone curve bends a change of light, so that it is not quite the same in the shadows as in the highlights.
    allowed += _LEVEL_SLACK + 0.8 * np.abs(relit)
    area = np.count_nonzero(np.abs(residual) > allowed) / residual.size
    weights = np.square(contrast * _about(first.shape, centre))[inside] + np.float32(1e-12)
    rms = math.sqrt(float(np.vdot(weights, np.square(residual))) / float(weights.sum()))
    return Difference(math.hypot(x, y) / width, zoom, zoom_error, area, rms, bands)


def _levelled(residual: Plane, scatter: FrameScatter) -> tuple[Plane, Plane, float]:
    """Without each row's change of light; that change; and how much it varies from row to row."""
    sample = residual[:, ::3]
    rows = np.partition(sample, sample.shape[1] // 2, axis=1)[:, sample.shape[1] // 2]
    overall = np.partition(rows, len(rows) // 2)[len(rows) // 2]
    most = 3 * scatter.bands + 0.01  # more is no flicker, but something wide in view
    relit = (overall + np.clip(rows - overall, -most, most))[:, None]
    return residual - relit, relit, float(rows.std())


@cache
def _about(shape: tuple[int, ...], centre: tuple[float, float]) -> Plane:
    """1 at the centre, and fading beyond where an object stands."""
    return np.asarray(np.exp(-np.square(_radius(shape, centre) / (_OBJECT_REACH * shape[1]))), np.float32)


@cache
def _slack(shape: tuple[int, ...], least: float, turn_deg: float, centre: tuple[float, float]) -> Plane:
    """The share of its local contrast that a pixel may change by. That contrast spans two pixels."""
    return np.asarray(least + math.radians(turn_deg) * _radius(shape, centre) / 2, np.float32)


def _radius(shape: tuple[int, ...], centre: tuple[float, float]) -> Plane:
    rows, columns = np.indices(shape, np.float32)
    return np.asarray(np.hypot(rows - centre[1] * shape[0], columns - centre[0] * shape[1]), np.float32)
