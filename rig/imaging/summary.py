"""The summary of a frame: the small grey pictures and figures that the checks keep of it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from ingest.model.axes import Light
from rig.imaging.response import SRGB, Response

Grey = NDArray[np.uint8]
Plane = NDArray[np.float32]

VIEW_WIDTH = 240
BORDER_SHARE = 1 / 30  # of the height, at the top and bottom, where cameras overlay text. It is never judged
_TILES = (3, 3)


@dataclass(frozen=True)
class FrameSummary:
    """One frame, with what the rig was told to do for it."""

    lamps: frozenset[int]
    stops: float
    focus_steps: int
    exposure_s: float | None
    response: Response
    view: Grey  # VIEW_WIDTH across
    thumb: Grey  # half of that, and soft enough that focus hardly shows
    brightness: float
    sharpness: float
    detail: Plane  # the strength of the finest edges, in 3x3 tiles of the frame's middle
    detail_error: float  # the share by which noise alone makes a tile's strength vary

    @property
    def light(self) -> Light:
        return Light(self.lamps, self.stops)

    @cached_property
    def radiance(self) -> Plane:
        """The light at each pixel of the thumb, in a unit that all frames of this camera share."""
        return radiance_of(self.thumb, self.response, self.exposure_s)

    @cached_property
    def coarse(self) -> Grey:
        """Half of the thumb's size, and the same at any focus: it averages light, as defocus does, and not levels."""
        size = (VIEW_WIDTH // 4, len(self.view) // 4)
        light = cv2.resize(cv2.LUT(self.view[: 4 * size[1]], self.response), size, interpolation=cv2.INTER_AREA)
        halfway = (self.response[1:] + self.response[:-1]) / 2
        return np.searchsorted(halfway, cv2.GaussianBlur(light, (0, 0), 0.8)).astype(np.uint8)


def summarise(
    rgb: NDArray[np.uint8],
    lamps: frozenset[int],
    focus_steps: int,
    exposure_s: float | None,
    response: Response = SRGB,
    stops: float = 0.0,
) -> FrameSummary:
    border = border_rows(len(rgb))
    grey = np.asarray(cv2.cvtColor(rgb[border:-border], cv2.COLOR_RGB2GRAY), np.uint8)
    while grey.shape[1] >= 4 * VIEW_WIDTH:
        grey = halved(grey)
    view = halved(grey) if grey.shape[1] >= 2 * VIEW_WIDTH else grey
    if view.shape[1] != VIEW_WIDTH:
        view = np.asarray(cv2.resize(view, (VIEW_WIDTH, round(len(view) * VIEW_WIDTH / view.shape[1]))), np.uint8)
    thumb = np.asarray(cv2.GaussianBlur(halved(view), (5, 5), 0.9), np.uint8)
    return FrameSummary(lamps, stops, focus_steps, exposure_s, response, view, thumb, cv2.mean(thumb)[0], *_edges(grey))


def border_rows(height: int) -> int:
    """How many rows a summary leaves out at the top of a frame, and at its bottom."""
    return 4 * -(-max(round(height * BORDER_SHARE), 8) // 4)


def radiance_of(grey: Grey, response: Response, exposure_s: float | None) -> Plane:
    return np.asarray(cv2.LUT(grey, response / np.float32(exposure_s or 1)), np.float32)


def halved(grey: Grey) -> Grey:
    height, width = grey.shape[0] // 2, grey.shape[1] // 2
    return np.asarray(
        cv2.resize(grey[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA), np.uint8
    )


def blurred(picture: Grey | Plane, sigma: float) -> Plane:
    return np.asarray(
        cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma, borderType=cv2.BORDER_REFLECT), np.float32
    )


def _edges(grey: Grey) -> tuple[float, Plane, float]:
    """Fourth-power means, so that an object's few edges count for more than a plain background's noise."""
    height, width = grey.shape
    edges = cv2.Laplacian(grey[height // 4 : -height // 4, width // 4 : -width // 4], cv2.CV_32F, ksize=3)
    edges = cv2.pow(edges, 4)
    tiles = np.asarray(cv2.resize(edges, _TILES, interpolation=cv2.INTER_AREA), np.float32)
    return (
        float(tiles.mean() ** 0.25 / 8),
        np.asarray(tiles**0.25 / 8, np.float32),
        1.1 * (tiles.size / edges.size) ** 0.5,
    )
