"""Measures amounts of light from thumbnails: between two pictures, and among a rig's lamps."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from rig.imaging.summary import FrameSummary, Grey, Plane, radiance_of

Mask = NDArray[np.bool_]

CELL = 4  # pixels of a thumb, each way
BLOWN_LEVEL = 250
_DARKEST_LEVEL = 10  # below this, rounding and crushed blacks swamp a ratio
_FEWEST_CELLS = 12
_BLOCK = 10  # pixels of a thumb
_FEWEST_BLOCKS = 4
_LEAST_PATTERN, _MOST_MISFIT = 0.025, 0.4
_EDGE = 0.9  # of a logarithm, between neighbouring cells
_MOST_UNEVEN = 0.06
_WINDOW = 0.07  # of a logarithm: cells that agree within this count as one opinion


class LightMap(NamedTuple):
    """One picture's light, in coarse cells."""

    logs: Plane  # the logarithm of the radiance
    bright: Mask  # well above black
    clipped: Mask

    @classmethod
    def of(cls, thumb: Grey, radiance: Plane) -> "LightMap":
        levels = cells(thumb)
        clipped = cells(cv2.threshold(thumb, BLOWN_LEVEL - 1, 255, cv2.THRESH_BINARY)[1]) > 32
        return cls(np.log(cells(radiance) + np.float32(1e-9)), levels >= _DARKEST_LEVEL, clipped)

    @classmethod
    def of_frame(cls, frame: FrameSummary) -> "LightMap":
        return cls.of(frame.thumb, frame.radiance)

    @classmethod
    def as_then(cls, thumb: Grey, frame: FrameSummary) -> "LightMap":
        """Of a thumb that was kept from an earlier frame like this one."""
        return cls.of(thumb, radiance_of(thumb, frame.response, frame.exposure_s))


def cells(picture: cv2.typing.MatLike) -> Plane:
    height, width = (side // CELL for side in picture.shape)
    whole = picture[: height * CELL, : width * CELL]
    return np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA), np.float32)


def log_ratios(before: LightMap, after: LightMap) -> Plane:
    """NaN where a cell is too dark in both pictures, or clipped in either."""
    usable = (before.bright | after.bright) & ~(before.clipped | after.clipped)
    return np.where(usable, after.logs - before.logs, np.float32(np.nan))


def log_gain(before: LightMap, after: LightMap) -> float | None:
    """The logarithm of how much more light the second picture of one view has. None if both are too dark to tell."""
    ratios = log_ratios(before, after)
    # Refocusing shifts an edge and blurs it, which moves light from one cell to the next.
    even = cv2.morphologyEx(before.logs, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < _EDGE
    if (gain := middle(np.where(even, ratios, np.float32(np.nan)))) is not None:
        return gain
    # On black only the object shows. All of it together keeps its light.
    inner = tuple(slice(side // 6, -side // 6) for side in ratios.shape)
    if np.count_nonzero(~np.isnan(ratios[inner])) < _FEWEST_CELLS // 2:
        return None
    return float(np.log(np.exp(after.logs[inner]).sum() / np.exp(before.logs[inner]).sum()))


def middle(values: Plane) -> float | None:
    """The mean of the middle half, which ignores an object or a hand as a median does, but evens out flicker."""
    known = np.sort(values[~np.isnan(values)])
    return float(known[len(known) // 4 : -len(known) // 4].mean()) if len(known) >= _FEWEST_CELLS else None


def consensus(values: Plane) -> float | None:
    """The value that clearly more cells agree on than on any other. None where gloss or a turned print scatter them."""
    known = np.sort(values[~np.isnan(values)])
    if len(known) < 2 * _FEWEST_CELLS:
        return None
    support = np.searchsorted(known, known + _WINDOW) - np.searchsorted(known, known - _WINDOW)
    best = known[support.argmax()]
    rivals = support[np.abs(known - best) > 3.5 * _WINDOW]
    if support.max() < max(3 * rivals.max(initial=0), 0.3 * len(known)):
        return None
    return float(known[np.abs(known - best) <= _WINDOW].mean())


def against_others(ratios: Mapping[int, Plane], lamp: int) -> Plane:
    """One lamp's log ratios less those of the other lamps. Whatever changed on the table cancels out of this."""
    others = np.sort([values for other, values in ratios.items() if other != lamp], axis=0)
    return np.asarray(ratios[lamp] - (others[len(others) // 2] + others[(len(others) - 1) // 2]) / 2, np.float32)


def same_surfaces(before: Plane, after: Plane) -> Mask:
    """The cells in which two radiance pictures show one pattern, such as the bench beyond the plate.

    There a change of brightness is a change of light. A plain surface is left out: it could be another print.
    """
    rows, columns = (side // _BLOCK for side in before.shape)

    def blocks(plane: Plane) -> Plane:
        return plane[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)

    logs = [np.log(radiance + np.float32(1e-9 + 0.01 * radiance.mean())) for radiance in (before, after)]
    old, new = (blocks(one - cv2.blur(one, (9, 9))) for one in logs)
    strength, misfit, uneven = (values.std(axis=(1, 3)) for values in (old, new - old, blocks(logs[1] - logs[0])))
    # A plain block beside an edge gets a halo from the blur, and only its own pixels show that it is plain.
    ramp = np.linspace(-1, 1, _BLOCK) / np.linspace(-1, 1, _BLOCK).std()
    own = blocks(logs[0])
    slopes = [(own * along).mean(axis=(1, 3)) ** 2 for along in (ramp[:, None, None], ramp)]
    strength[own.var(axis=(1, 3)) - sum(slopes) < (_LEAST_PATTERN / 2) ** 2] = 0
    # The plate's rim keeps its pattern too, but the print beside it changes by another factor than the bench.
    same = ((strength > _LEAST_PATTERN) & (misfit < _MOST_MISFIT * strength) & (uneven < _MOST_UNEVEN)).astype("f")
    same *= same.sum() >= _FEWEST_BLOCKS  # a sliver of the rim in a corner is no bench
    pixels = np.zeros(before.shape, np.float32)
    pixels[: rows * _BLOCK, : columns * _BLOCK] = same.repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1)
    return cells(pixels) > 0.99
