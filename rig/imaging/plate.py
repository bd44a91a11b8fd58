"""The plate's plane as a camera sees it, and the table's angle measured in that plane."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ingest.calibration import Matrix
from rig.imaging.summary import VIEW_WIDTH, Grey, Plane, blurred, border_rows

_STEPS = 720
_RADII = np.linspace(0.27, 0.47, 20)  # in frame heights at the table's centre: beyond the object, and still in view
_SECTORS, _FEWEST_SECTORS = 12, 8
_LEAST_PATTERN = 0.008
_LEAST_FIT, _LEAST_SECTOR_FIT = 0.45, 0.3
_SENSOR_DEG, _FAINT = 3, 0.2
_TIE = 0.8  # of the best fit


class MeasuredTurn(NamedTuple):
    """How far the table has turned between two pictures."""

    angle_deg: float | None  # clockwise; None where the pictures do not tell
    unique: bool = False  # False if they also fit at other angles, as symmetric ones do
    firm: bool = False  # True if it was read off the print. An object's shading and parallax can mislead by degrees


def wrapped(angle_deg: float) -> float:
    return (angle_deg + 180) % 360 - 180


def seen_from_above(centre: tuple[float, float], size: tuple[int, int]) -> Matrix:
    """The plate matrix of a camera that looks straight down, and sees the table's axis at `centre`."""
    return np.array([[size[1] / size[0], 0, centre[0]], [0, 1, centre[1]], [0, 0, 1]])


def normalised(plate: Matrix, size: tuple[int, int]) -> Matrix:
    """A plate matrix takes points of the plate's plane, about its axis, to shares of the frame. This scales one so that
    a length of 1 is a frame's height at the axis, and so that angles run clockwise."""
    plate = plate / plate[2, 2]
    local = _local(plate, size)
    scale = 1 / np.linalg.norm(local, 2)
    return np.asarray(plate @ np.diag([scale, math.copysign(scale, np.linalg.det(local)), 1]))


def steepness(plate: Matrix, size: tuple[int, int]) -> float:
    """The sine of the camera's elevation, roughly."""
    return 1 / float(np.linalg.cond(_local(plate, size)))


def _local(plate: Matrix, size: tuple[int, int]) -> Matrix:
    """The derivative at the axis, in frame heights."""
    return np.asarray(np.diag([size[0] / size[1], 1]) @ (plate[:2, :2] - np.outer(plate[:2, 2], plate[2, :2])))


class PrintRing:
    """A ring of the print about the table's axis. The print is flat, so a turn is a plain shift along the ring."""

    def __init__(self, plate: Matrix, size: tuple[int, int]) -> None:
        angles = np.linspace(0, math.tau, _STEPS, endpoint=False)[:, None]
        points = np.dstack([_RADII * np.cos(angles), _RADII * np.sin(angles)])
        pixels = cv2.perspectiveTransform(points, plate) * size - (0, border_rows(size[1]))
        self._pixels = np.asarray(pixels * VIEW_WIDTH / size[0] - 0.5, np.float32)

    def turn(self, before: Grey, after: Grey, near_deg: float = 0) -> MeasuredTurn:
        """Between two views. `near_deg` only chooses between equal fits."""
        first, second = self._pattern(before), self._pattern(after)
        spectrum = np.fft.rfft(second, axis=0) * np.fft.rfft(first, axis=0).conj()
        fits = np.fft.irfft(spectrum.sum(axis=1)) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9)
        if fits.max() < _LEAST_FIT:
            return MeasuredTurn(None)
        peaks = np.flatnonzero((fits >= _TIE * fits.max()) & (fits >= np.roll(fits, 1)) & (fits > np.roll(fits, -1)))
        best = min(peaks, key=lambda step: abs(wrapped(step * 360 / _STEPS - near_deg)))
        # An object's own edges, or a shadow, fit in only a few sectors.
        own, other = (values.reshape(_SECTORS, -1) for values in (first, np.roll(second, -best, axis=0)))
        local = (own * other).sum(axis=1) / (np.linalg.norm(own, axis=1) * np.linalg.norm(other, axis=1) + 1e-9)
        if np.count_nonzero(local > _LEAST_SECTOR_FIT) < _FEWEST_SECTORS:
            return MeasuredTurn(None)
        left, top, right = fits[[best - 1, best, (best + 1) % _STEPS]]
        step = best + (left - right) / (2 * (left - 2 * top + right))
        angle_deg = round(float(step) * 360 / _STEPS, 2) % 360
        # On a plain print the sensor's own faint pattern can fit, wherever the table stands.
        may_be_sensor = abs(wrapped(angle_deg)) < _SENSOR_DEG and (own * other).mean() < _FAINT
        return MeasuredTurn(angle_deg, unique=len(peaks) == 1 and not may_be_sensor, firm=True)

    def _pattern(self, view: Grey) -> Plane:
        """The print's fine pattern by angle and radius, evened out so that no single edge outweighs the rest."""
        logs = np.log(view + np.float32(16))
        logs -= np.median(logs, axis=1, keepdims=True)  # flicker's bands
        detail = blurred(logs, 0.8) - blurred(logs, 3)
        detail /= np.sqrt(blurred(detail * detail, 4)) + _LEAST_PATTERN
        ring = np.asarray(cv2.remap(detail, self._pixels[..., 0], self._pixels[..., 1], cv2.INTER_LINEAR), np.float32)
        return np.asarray(ring - ring.mean(axis=0))
