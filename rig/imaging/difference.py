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
from numpy.typing import NDArray

from ingest.calibration import FrameScatter
from rig.imaging.summary import VIEW_WIDTH, Grey, Plane

_TOE = 16  # levels added before the logarithm, so that noise in the dark does not count as contrast
_LOG = np.log(np.arange(256) + _TOE).astype(np.float32)
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_ROUNDS, _CONVERGED_PX = 12, 0.015
_COARSE_WIDTH = 60
_MOST_ZOOM, _MOST_SHIFT = 0.2, 0.1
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
    second, (x, y, zoom), zoom_error = _aligned(first, second)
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


def _aligned(first: Plane, second: Plane) -> tuple[Plane, list[float], float]:
    """`second` moved onto `first`, by a least-squares shift and zoom; those three; and the zoom's standard error.

    OpenCV's ECC has no motion model of shift and zoom alone, and would take flicker's bands for a vertical shift.
    """
    height, width = first.shape
    columns, rows = _from_middle(first.shape)
    dx, dy = (cv2.Sobel(first, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    # The last two terms take up a change of blur and of contrast, which would otherwise pass for a zoom.
    terms = np.stack([dx, dy, dx * columns + dy * rows, cv2.Laplacian(first, cv2.CV_32F), first])[:, 3:-3, 3:-3]
    terms = (terms - terms.mean(axis=2, keepdims=True)).reshape(len(terms), -1)
    normal = (terms @ terms.T).astype(np.float64) + 0.02 * np.eye(len(terms))  # a blank picture is taken as unmoved
    inverse, motion, moved = np.linalg.inv(normal), np.zeros(3), second
    bounds = np.array([_MOST_SHIFT * width, _MOST_SHIFT * height, _MOST_ZOOM * width / 2])
    # The steps below find only a shift of a few pixels, so a larger one is first found in smaller pictures.
    if width > _COARSE_WIDTH:
        x, y, _ = _aligned(*(np.asarray(cv2.pyrDown(picture), np.float32) for picture in (first, second)))[1]
        if math.hypot(x, y) > 1:
            motion[:2] = 2 * x, 2 * y
            moved = _moved(second, motion)
    for _ in range(_ROUNDS):
        residual = (moved - first)[3:-3, 3:-3]
        step = (inverse @ (terms @ residual.ravel()))[:3]
        if np.abs(step).max() < _CONVERGED_PX:
            motion -= step
            break
        motion = np.clip(motion - step, -bounds, bounds)
        moved = _moved(second, motion)
    # Neighbouring pixels of a smoothed picture share their noise, so there are about 12 times fewer samples.
    error = math.sqrt(12 * inverse[2, 2]) * float(cv2.meanStdDev(residual)[1][0, 0])
    return moved, (motion / (1, 1, width / 2)).tolist(), error / (width / 2)


def _moved(picture: Plane, motion: NDArray[np.float64]) -> Plane:
    """`motion` is the shift, and how far the zoom moves the picture's side, all in pixels."""
    height, width = picture.shape
    scale = 1 + motion[2] / (width / 2)
    origin = motion[:2] + (1 - scale) * (np.array([width, height]) - 1) / 2
    warp, flags = np.column_stack([scale * np.eye(2), origin]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, warp, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE))


def _levelled(residual: Plane, scatter: FrameScatter) -> tuple[Plane, Plane, float]:
    """Without each row's change of light; that change; and how much it varies from row to row."""
    sample = residual[:, ::3]
    rows = np.partition(sample, sample.shape[1] // 2, axis=1)[:, sample.shape[1] // 2]
    overall = np.partition(rows, len(rows) // 2)[len(rows) // 2]
    most = 3 * scatter.bands + 0.01  # more is no flicker, but something wide in view
    relit = (overall + np.clip(rows - overall, -most, most))[:, None]
    return residual - relit, relit, float(rows.std())


@cache
def _from_middle(shape: tuple[int, ...]) -> tuple[Plane, Plane]:
    """Each pixel's column and row, in half widths from the middle."""
    rows, columns = np.indices(shape, np.float32)
    return (columns - (shape[1] - 1) / 2) / (shape[1] / 2), (rows - (shape[0] - 1) / 2) / (shape[1] / 2)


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
