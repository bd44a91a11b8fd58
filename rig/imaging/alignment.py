"""Finds the shift and zoom between two pictures of one view."""

import math
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from rig.imaging.summary import Plane, blurred

_INSIDE = (slice(3, -3), slice(3, -3))
_ROUNDS, _CONVERGED_PX, _CLOSE_PX = 12, 0.015, 0.1
_COARSE_WIDTH = 60
_MOST_ZOOM, _MOST_SHIFT = 0.2, 0.1
_SHARED_NOISE = 12  # so many neighbouring pixels of a smoothed picture count as one sample
_EDGE = 8  # an edge has so many times the squared slope of a picture's usual place


def aligned(first: Plane, second: Plane) -> tuple[Plane, list[float], float]:
    """`second` moved onto `first`, by a least-squares shift and zoom; those three; and the zoom's standard error.

    OpenCV's ECC has no motion model of shift and zoom alone, and would take flicker's bands for a vertical shift.
    """
    width = first.shape[1]
    terms = _terms(first)
    terms = (terms - terms.mean(axis=2, keepdims=True)).reshape(len(terms), -1)
    normal = (terms @ terms.T).astype(np.float64) + 0.02 * np.eye(len(terms))  # a blank picture is taken as unmoved
    inverse, motion, moved = np.linalg.inv(normal), np.zeros(3), second
    # The steps below find only a shift of a few pixels, so a larger one is first found in smaller pictures.
    if width > _COARSE_WIDTH:
        x, y, _ = aligned(*(np.asarray(cv2.pyrDown(picture), np.float32) for picture in (first, second)))[1]
        if math.hypot(x, y) > 1:
            motion[:2] = 2 * x, 2 * y
            moved = _moved(second, motion)
    for _ in range(_ROUNDS):
        residual = (moved - first)[_INSIDE]
        step = (inverse @ (terms @ residual.ravel()))[:3]
        if np.abs(step).max() < _CONVERGED_PX:
            motion -= step
            break
        motion = _bounded(motion - step, first.shape)
        moved = _moved(second, motion)
    error = math.sqrt(_SHARED_NOISE * inverse[2, 2]) * float(cv2.meanStdDev(residual)[1][0, 0])
    return moved, (motion / (1, 1, width / 2)).tolist(), error / (width / 2)


def zoom_between(before: Plane, after: Plane) -> tuple[float, float]:
    """The share by which the second of two pictures of light is enlarged, and its standard error.

    This is for a small object on a plain print, where `aligned` errs. Among logarithms a bright object on black grows
    as it blurs, so square roots are compared. And the print's noise would drown the object, so only edges count.
    """
    first, second = (np.sqrt(np.maximum(blurred(light, 1.5), 0)) for light in (before, after))
    terms = _terms((first + second) / 2)
    edges = np.square(cv2.blur(np.square(terms[0]) + np.square(terms[1]), (5, 5)))
    weights = edges / (edges + _EDGE**2 * np.median(edges[::3, ::3]) + np.float32(1e-24)) + np.float32(1e-4)
    by_row = weights / weights.sum(axis=1, keepdims=True)
    terms -= np.einsum("tyx,yx->ty", terms, by_row)[..., None]  # flicker's bands
    weighted, terms = (each.reshape(len(terms), -1) for each in (terms * weights, terms))
    inverse = np.linalg.inv((weighted @ terms.T).astype(np.float64) + 1e-7 * np.eye(len(terms)))
    motion, residual = np.zeros(3), (second - first)[_INSIDE]
    for _ in range(_ROUNDS):
        step = inverse @ (weighted @ residual.ravel())
        motion = _bounded(motion - step[:3], first.shape)
        if np.abs(step[:3]).max() < _CLOSE_PX:
            break
        residual = (_moved(second, motion / 2) - _moved(first, -motion / 2))[_INSIDE]
    left = (residual - (residual * by_row).sum(axis=1, keepdims=True)).ravel() - step.astype(np.float32) @ terms
    error = math.sqrt(_SHARED_NOISE * inverse[2, 2] * np.average(np.square(left), weights=weights.ravel()))
    half_width = first.shape[1] / 2
    return float(motion[2]) / half_width, error / half_width


def _terms(picture: Plane) -> Plane:
    """How a picture changes as it shifts each way and zooms. And as it blurs or gains contrast, which would otherwise
    pass for a zoom."""
    columns, rows = _from_middle(picture.shape)
    dx, dy = (cv2.Sobel(picture, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    terms = (dx, dy, dx * columns + dy * rows, cv2.Laplacian(picture, cv2.CV_32F), picture)
    return np.stack([term[_INSIDE] for term in terms])


def _bounded(motion: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.float64]:
    bounds = np.array([_MOST_SHIFT * shape[1], _MOST_SHIFT * shape[0], _MOST_ZOOM * shape[1] / 2])
    return np.clip(motion, -bounds, bounds)


def _moved(picture: Plane, motion: NDArray[np.float64]) -> Plane:
    """`motion` is the shift, and how far the zoom moves the picture's side, all in pixels."""
    height, width = picture.shape
    scale = 1 + motion[2] / (width / 2)
    origin = motion[:2] + (1 - scale) * (np.array([width, height]) - 1) / 2
    warp, flags = np.column_stack([scale * np.eye(2), origin]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, warp, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE))


@cache
def _from_middle(shape: tuple[int, ...]) -> tuple[Plane, Plane]:
    """Each pixel's column and row, in half widths from the middle."""
    rows, columns = np.indices(shape, np.float32)
    return (columns - (shape[1] - 1) / 2) / (shape[1] / 2), (rows - (shape[0] - 1) / 2) / (shape[1] / 2)
