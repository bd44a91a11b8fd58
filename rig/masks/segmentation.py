"""From a grid's frames to its masks, its solid and their quality."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ingest.masks.pixels import Mask
from ingest.masks.solid import Voxels
from rig.masks.quality import quality_of
from rig.masks.refinement import Refinement
from rig.masks.search import KnownPrint, RoughSearch
from rig.masks.views import Array, Map, ViewFiles, by_camera
from rig.masks.weighing import Weights, fitted_weights

_SEARCHED = 44  # views in the rough search
_AT_ONCE = 110  # views in one refinement, which bounds the memory
_GOOD_ENOUGH = 0.85  # a quality
_GOLDEN = (5**0.5 - 1) / 2


class FoundShape(NamedTuple):
    """What the views of a grid show of its object."""

    solid: Voxels | None  # None if nothing stands out from the print
    quality: float


def segment(files: Sequence[ViewFiles], keep: Callable[[ViewFiles, Mask], object], each: Map = map) -> FoundShape:
    """Hands each view's mask to `keep` as it is made. `each` may spread the work over threads."""
    search = RoughSearch(spread_over_angles(files, _SEARCHED), each)
    background, hulls = search.background, search.hulls(weighed(search, fitted_weights()[0], each))
    del search
    if not hulls:
        return FoundShape(None, 0)
    angles, batches, shapes = sorted({one.angle_deg for one in files}), math.ceil(len(files) / _AT_ONCE), []
    for first in range(min(batches, len(angles))):
        batch = [one for one in files if one.angle_deg in angles[first::batches]]
        quality, refined = _best_refinement(batch, background, hulls, each)
        for number, mask in frame_masks(refined):
            keep(batch[number], mask)
        shapes.append(FoundShape(refined.solid if refined.solid.values.any() else None, quality))
    return min(shapes, key=lambda shape: shape.quality)


def _best_refinement(
    files: Sequence[ViewFiles], background: KnownPrint, hulls: Sequence[Voxels], each: Map
) -> tuple[float, Refinement]:
    """What a rough hull leaves out is learned as print, and is hard to win back. So a doubtful grid is tried twice."""
    rounds, tries = fitted_weights()[1:], []
    for hull in hulls:
        refined = Refinement(files, background, hull, each)
        for weights in rounds:
            refined.carve(weighed(refined, weights, each), each, last=weights is rounds[-1])
        tries.append((quality_of(refined), refined))
        if tries[-1][0] >= _GOOD_ENOUGH:
            break
    return max(tries, key=lambda one: one[0])


def spread_over_angles(files: Sequence[ViewFiles], count: int) -> list[ViewFiles]:
    """About so many of the views. Golden steps avoid opposite angles, which a symmetric arch sees alike."""
    angles = sorted({one.angle_deg for one in files})
    order = sorted(range(len(angles)), key=lambda n: n * _GOLDEN % 1)
    chosen = {angles[n] for n in order[: max(math.ceil(count * len(angles) / len(files)), 3)]}
    return [one for one in files if one.angle_deg in chosen]


def weighed(stage: RoughSearch | Refinement, weights: Weights, each: Map = map) -> list[Array]:
    return list(each(lambda number: weights.chance(stage.measures(number)), range(len(stage.views))))


def frame_masks(refined: Refinement) -> Iterator[tuple[int, Mask]]:
    """The place of each view, with its mask in the frame."""
    for camera, own in by_camera(refined.views).items():
        chances = (_without_strays(refined.chances[n], refined.depths[n]) for n in own)
        frames = refined.lenses[camera].to_frames([refined.views[n] for n in own], chances)
        yield from ((number, frame > 127) for number, frame in zip(own, frames, strict=True))


def _without_strays(chance: Array, depth: Array) -> Array:
    """Without the specks that are far from the hull."""
    count, parts = cv2.connectedComponents((chance > 64).astype(np.uint8))
    near = np.bincount(parts[depth > -3], minlength=count) > 0
    near[0] = True
    return np.asarray(chance * near.take(parts.astype(int)))
