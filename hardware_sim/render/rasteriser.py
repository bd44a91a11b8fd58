"""A depth buffer that fills all triangles at once, span by span, with no loop in Python."""

import numpy as np

from hardware_sim.render.arrays import Array, Size

# A sample is one integer, nearness above and triangle below, so a single maximum finds both.
_FACE_BITS = 16
_NEARNESS_UNIT = 2.0**-36


def rasterise(corners: Array, size: Size) -> tuple[Array, Array]:
    """For triangles of (column, row, 1 / depth): the nearest at each pixel, counted from 1, and its 1 / depth.

    Both are 0 where there is none. A triangle that reaches behind the camera is left out.
    """
    width, height = size
    rows, faces, starts, lengths, nearness, slopes = _spans(corners, size)
    before = np.cumsum(lengths) - lengths
    count = np.arange(lengths.sum())
    steps = (np.clip(slopes, -1, 1) / _NEARNESS_UNIT).astype(np.int64) << _FACE_BITS
    firsts = (nearness / _NEARNESS_UNIT).astype(np.int64) << _FACE_BITS | (faces + 1)
    samples = np.repeat(steps, lengths)
    samples *= count
    samples += np.repeat(firsts - steps * before, lengths)  # any overflow cancels
    count += np.repeat(rows * width + starts - before, lengths)
    nearest = np.zeros((height, width), np.int64)
    np.maximum.at(nearest.ravel(), count, samples)
    return nearest.astype(np.uint16), nearest.astype(np.float32) * np.float32(_NEARNESS_UNIT / 2**_FACE_BITS)


def _spans(corners: Array, size: Size) -> tuple[Array, ...]:
    """Each row of each triangle: row, triangle, first column, length, nearness there, and its change per column."""
    width, height = size
    order = np.argsort(corners[..., 1], axis=1)
    top_first = corners[np.arange(len(corners))[:, None], order].transpose(1, 2, 0).astype(np.float64, order="C")
    (x0, y0, n0), (x1, y1, n1), (x2, y2, n2) = top_first
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    drawn = (np.abs(area) > 1e-6) & (n0 > 0) & (n1 > 0) & (n2 > 0)
    area[~drawn] = 1
    per_column = ((n1 - n0) * (y2 - y0) - (n2 - n0) * (y1 - y0)) / area
    per_row = ((n2 - n0) * (x1 - x0) - (n1 - n0) * (x2 - x0)) / area

    first_row = np.ceil(y0).clip(0, height).astype(np.int64)
    heights = (np.ceil(y2).clip(0, height).astype(np.int64) - first_row) * drawn
    faces = np.repeat(np.arange(len(corners)), heights)
    rows = np.arange(len(faces)) + (first_row - np.cumsum(heights) + heights)[faces]

    def edge(xa: Array, ya: Array, xb: Array, yb: Array) -> Array:
        # Always from the upper end, so that two triangles agree on the edge that they share.
        return np.asarray(xa[faces] + (rows - ya[faces]) * ((xb - xa) / np.maximum(yb - ya, 1e-9))[faces])

    long = edge(x0, y0, x2, y2)
    short = np.where(rows < y1[faces], edge(x0, y0, x1, y1), edge(x1, y1, x2, y2))
    starts = np.ceil(np.minimum(long, short)).clip(0, width).astype(np.int64)
    ends = np.ceil(np.maximum(long, short)).clip(0, width).astype(np.int64)
    slopes = per_column[faces]
    nearness = (n0 - per_column * x0 - per_row * y0)[faces] + slopes * starts + per_row[faces] * rows
    return rows, faces, starts, ends - starts, nearness.clip(0, 1), slopes
