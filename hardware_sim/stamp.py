"""The truth stamp: what a frame really shows, written into its top rows for tests to read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ROWS, CELLS = 8, 32


class Stamp(NamedTuple):
    camera: int
    angle_deg: float
    lamps: frozenset[int]  # those that really shone
    lens: int
    steady: bool  # nothing moved or switched during the exposure


def draw_stamp(picture: NDArray[np.uint8], stamp: Stamp) -> None:
    lamps = sum(1 << lamp - 1 for lamp in stamp.lamps)
    tenths = round(stamp.angle_deg * 10) % 3600
    bits = f"{stamp.camera:04b}{tenths:012b}{lamps:04b}{stamp.lens:08b}{stamp.steady:b}000"
    cells = np.array([255 * int(bit) for bit in bits], np.uint8)
    width = picture.shape[1]
    picture[:ROWS] = cells[np.arange(width) * CELLS // width, None]


def read_stamp(picture: NDArray[np.uint8]) -> Stamp:
    """From a colour picture of shape (height, width, 3)."""
    middles = ((np.arange(CELLS) + 0.5) * picture.shape[1] / CELLS).astype(int)
    bits = "".join("01"[int(level > 127)] for level in picture[ROWS // 2, middles].mean(axis=1))
    lamps = frozenset(lamp for lamp in (1, 2, 3, 4) if bits[20 - lamp] == "1")
    return Stamp(int(bits[:4], 2), int(bits[4:16], 2) / 10, lamps, int(bits[20:28], 2), bits[28] == "1")
