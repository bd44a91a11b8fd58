"""A view laid flat on the map, one pixel a millimetre. Two such agree on bare paper, and differ where things stand."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ingest.calibration import Matrix
from ingest.model.scene_records import Layout, Placed
from rig.geometry.pose_fit import Lens
from rig.geometry.solids import footprint
from rig.imaging.summary import BORDER_SHARE, Plane, blurred

Picture = NDArray[np.uint8]  # RGB: a brown object on grass can have its grey level
Mask = NDArray[np.bool_]
Area = tuple[int, int, int, int]  # left, bottom, right and top, in whole millimetres

_WIDTH = 320
_BURNT = 240
_COARSEST_MM = 2.2  # a pixel that covers more shows too little
_BLUR_A_SPAN, _MOST_BLUR_MM = 0.8, 1.7  # standard deviations: of a pixel's span, and at the coarsest
_FARTHEST_MM = 400
_SHADOW = 1.5  # of an object's height: the longest that the rig's own lamps are taken to cast


def shrunk(rgb: Picture) -> Picture:
    size = _WIDTH, round(rgb.shape[0] * _WIDTH / rgb.shape[1])
    return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)


@dataclass(frozen=True)
class Ground:
    """One view, warped on to the map's plane. Rows run up the map."""

    area: Area
    logs: Plane  # of each colour's level, so that a gain only shifts them
    seen: Mask
    eye_mm: Matrix
    lamp_mm: Matrix | None  # of a lamp that moves between views
    spans_mm: Plane  # how much paper one pixel of the picture covered, at each place

    def part(self, area: Area) -> tuple[slice, slice]:
        left, bottom = self.area[:2]
        return slice(area[1] - bottom, area[3] - bottom), slice(area[0] - left, area[2] - left)

    def overlap(self, other: "Ground") -> Area | None:
        left, bottom = np.maximum(self.area[:2], other.area[:2]).tolist()
        right, top = np.minimum(self.area[2:], other.area[2:]).tolist()
        return (left, bottom, right, top) if min(right - left, top - bottom) >= 32 else None

    def as_blurred_as(self, other: "Ground", area: Area) -> Plane:
        """Its `logs` in this area, blurred wherever the other view is from farther off or more aslant."""
        levels = cv2.exp(self.logs[self.part(area)])
        variance = _BLUR_A_SPAN**2 * (other.spans_mm[other.part(area)] ** 2 - self.spans_mm[self.part(area)] ** 2)
        share = (variance / _MOST_BLUR_MM**2).clip(0, 1)[..., None]
        return np.asarray(
            cv2.log(levels + share * (cv2.GaussianBlur(levels, (0, 0), _MOST_BLUR_MM) - levels)), np.float32
        )

    def hidden(self, placed: Placed) -> Matrix:
        """Points round all the paper that this object can hide. The first four are its footprint."""
        return _cast(placed, self.eye_mm)

    def touches(self, placed: Placed, area: Area) -> bool:
        """Whether what this object hides may come near to an area. It is quick, for scenes of many."""
        length, width, height = placed.size_mm
        x, y, z = self.eye_mm.tolist()
        grown = max(z, height + 1) / max(z - height, 1)
        reach = grown * math.hypot(length, width) / 2 + (grown - 1) * math.hypot(placed.x_mm - x, placed.y_mm - y) + 5
        return area[0] - reach < placed.x_mm < area[2] + reach and area[1] - reach < placed.y_mm < area[3] + reach

    def shaded(self, placed: Placed) -> list[Matrix]:
        """Points round the paper whose light a moving lamp changes: it casts one shadow, and fills the others in."""
        if self.lamp_mm is None:
            return []
        around = _SHADOW * placed.size_mm[2] * np.exp(1j * np.linspace(0, 2 * np.pi, 12, endpoint=False))
        others = footprint(placed)[:, None] + np.c_[around.real, around.imag]
        return [_cast(placed, self.lamp_mm), others.reshape(-1, 2)]


def _cast(placed: Placed, from_mm: Matrix) -> Matrix:
    corners, height = footprint(placed), placed.size_mm[2]
    return np.vstack([corners, corners + (corners - from_mm[:2]) * height / max(from_mm[2] - height, 1)])


def flattened(small: Picture, pose: Matrix, lens: Lens, layout: Layout, lamp_mm: Matrix | None) -> Ground:
    scale, eye = small.shape[1] / lens.size[0], pose[:3, 3]
    area = left, bottom, right, top = _area(pose, lens, layout)
    # The lens bends lines gently, so every fourth point is enough.
    xs, ys = np.meshgrid(np.arange(left, right, 4) + 1.5, np.arange(bottom, top, 4) + 1.5)
    points = (np.dstack([xs, ys, np.zeros_like(xs)]) - eye) @ pose[:3, :3]
    depths = np.maximum(points[..., 2], 1)
    rays = np.dstack([(points[..., :2] / depths[..., None]).clip(-1, 1), np.ones_like(xs)])
    pixels = cv2.projectPoints(rays.reshape(-1, 3), np.zeros(3), np.zeros(3), lens.matrix, np.array(lens.distortion))[0]
    spans = depths * np.linalg.norm(points, axis=2) / eye[2] / (lens.matrix[0, 0] * scale)
    coarse = np.dstack([(pixels.reshape(*xs.shape, 2) + 0.5) * scale - 0.5, spans]).astype(np.float32)
    x, y, spans = cv2.split(cv2.resize(coarse, None, fx=4, fy=4, interpolation=cv2.INTER_LINEAR))
    border = max(len(small) * BORDER_SHARE, 6)
    seen = (x > 3) & (x < small.shape[1] - 4) & (y > border) & (y < len(small) - 1 - border) & (spans < _COARSEST_MM)
    seen[:3] = seen[-3:] = seen[:, :3] = seen[:, -3:] = False
    levels = cv2.remap(small, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    if lamp_mm is not None:  # where it burns white paper out, another view's levels are no multiple of these
        seen &= cv2.dilate(levels, np.ones((7, 7), np.uint8)).max(axis=2) < _BURNT
    logs = np.log(blurred(np.asarray(levels, np.uint8), 1.0) + np.float32(16))
    return Ground(area, logs, seen, eye, lamp_mm, np.asarray(spans, np.float32))


def _area(pose: Matrix, lens: Lens, layout: Layout) -> Area:
    corners = np.array([(x, y, 1) for x in (0, lens.size[0]) for y in (0, lens.size[1])])
    rays = corners @ np.linalg.inv(lens.matrix).T @ pose[:3, :3].T
    away = (rays[:, :2] * pose[2, 3] / np.maximum(-rays[:, 2:], 1e-3)).clip(-_FARTHEST_MM, _FARTHEST_MM)
    half = np.array(layout.map.size_mm) // 2
    hits = (pose[:2, 3] + away).clip(-half, half)
    low = np.ceil(hits.min(axis=0))
    high = low + np.maximum((hits.max(axis=0) - low) // 4, 1) * 4
    return int(low[0]), int(low[1]), int(high[0]), int(high[1])


def covered(outlines: Iterable[Matrix], area: Area, margin_mm: int) -> Mask:
    """Within a margin of the hull of any of these."""
    mask = np.zeros((area[3] - area[1], area[2] - area[0]), np.uint8)
    for points in outlines:
        hull = cv2.convexHull((points - area[:2]).clip(-1e5, 1e5).round().astype(np.int32))
        cv2.fillConvexPoly(mask, hull, (1,))
        cv2.polylines(mask, [hull], True, (1,), 2 * margin_mm + 1)
    return mask.astype(bool)
