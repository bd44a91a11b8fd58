"""From a rough hull to a chance for each pixel of each view. Every round improves print, chances and hull in turn."""

from collections.abc import Sequence

import cv2
import numpy as np

from ingest.masks.solid import Voxels
from rig.masks.evidence import Measures, colour_cells, colour_odds, measures, nearer_inside
from rig.masks.hull import depth_inside, empty_voxels, main_parts, votes_for
from rig.masks.plate import Appearance, PrintMap, appearances, grey, painted_in
from rig.masks.search import KnownPrint
from rig.masks.views import Array, Map, ViewFiles, WorkingLens, WorkingView, by_camera, finest_scale

_ACROSS_PX = 150  # the object's longest extent, in the working pictures
_MARGIN_PX = 32
_VOXELS = 250_000
_STRICT, _LENIENT = 0.88, 0.7  # the votes that a voxel needs, for each of two hulls


class Refinement:
    """The second stage. In each round, weigh the `measures` of each of its views, and `carve` with the result."""

    def __init__(self, files: Sequence[ViewFiles], background: KnownPrint, rough: Voxels, each: Map = map) -> None:
        self._background, surface = background, rough.surface_mm()
        extent_mm = max(np.ptp(surface, axis=0).max(), 12 * rough.step_mm)
        scale = min(_ACROSS_PX / extent_mm, finest_scale(files))
        cameras = by_camera(files)
        self.lenses = {
            camera: WorkingLens([files[n] for n in own], scale, surface, _MARGIN_PX) for camera, own in cameras.items()
        }

        def look(own: list[int]) -> dict[int, tuple[WorkingView, Appearance]]:
            lens = self.lenses[files[own[0]].camera]
            whole = [lens.view(files[n]) for n in own]
            bare = [depth_inside(surface, rough.step_mm, view) < -4 for view in whole]
            seen = appearances(whole, [lens.pictures(files[n]) for n in own], background.plate, bare)
            views = [view.around(surface, _MARGIN_PX) for view in whole]
            return {n: (view, one.cut_to(view)) for n, view, one in zip(own, views, seen, strict=True)}

        found = {n: pair for some in each(look, cameras.values()) for n, pair in some.items()}
        self.views, self._seen = ([found[n][part] for n in range(len(files))] for part in (0, 1))
        self._cells = [colour_cells(one.colour) for one in self._seen]
        low, high = surface.min(axis=0) - _MARGIN_PX / scale, surface.max(axis=0) + _MARGIN_PX / scale
        self._voxels = empty_voxels(low, high, float(np.prod(high - [*low[:2], 0]) / _VOXELS) ** (1 / 3))
        half_mm = min(background.plate.half_mm, np.abs([low, high]).max() + 2.5 * high[2])
        self._plate = PrintMap.blank(half_mm, max(1.2 / scale, half_mm / 350))
        self.solid = rough
        self.depths = self._wide_depths = self._depths(rough, each)
        self.chances = [cv2.convertScaleAbs(depth.clip(-4, 4), alpha=25, beta=127) for depth in self.depths]
        self._learn_print()

    def measures(self, number: int) -> Measures:
        view, seen, depth = self.views[number], self._seen[number], self.depths[number]
        unknown, unsteady = cv2.split(self._plate.in_view(view, self._doubts))
        own = measures(seen, self._plate.in_view(view), depth < -3)
        own |= {"unknown print": unknown, "unsteady print": unsteady}
        chance = self.chances[number] * np.float32(1 / 255)
        return self._background.measures(view, seen, own) | {
            "colour": self._by_colour.take(self._cells[number]),
            "nearer inside": nearer_inside(seen.colour, chance),
            "last chance": chance,
            "in the hull": depth.clip(-2.5, 2.5),
            "far in the hull": depth.clip(-16, 10),
            "in the wide hull": self._wide_depths[number].clip(-5, 5),
        }

    def carve(self, chances: Sequence[Array], each: Map = map, *, last: bool = False) -> None:
        self.chances, votes = list(chances), votes_for(self._voxels, self.views, chances)
        strict, lenient = (votes > least * votes.max() for least in (_STRICT, _LENIENT))
        self.solid = self._voxels.holding(main_parts(strict))
        self.depths, self._wide_depths = (self._depths(one, each) for one in (self.solid, self.solid.holding(lenient)))
        if not last:
            self._learn_print()

    def _depths(self, hull: Voxels, each: Map) -> list[Array]:
        surface = hull.surface_mm()
        return list(each(lambda view: depth_inside(surface, hull.step_mm, view), self.views))

    def _learn_print(self) -> None:
        """Its picture and its colours, from the pixels outside the hull that are unlikely to show the object."""
        colours, others = np.zeros_like(self._plate.picture), np.zeros_like(self._plate.picture)
        for view, seen, depth, chance in zip(self.views, self._seen, self.depths, self.chances, strict=True):
            weight, level = (-depth / 3).clip(0, 1) * (1.2 - chance * np.float32(1 / 170)).clip(0, 1), grey(seen.colour)
            self._plate.add_to(colours, view, cv2.multiply(seen.colour, cv2.merge([weight] * 3)))
            self._plate.add_to(others, view, cv2.merge([weight, weight * level, weight * level * level]))
        weights, levels, squares = cv2.split(others)
        self._plate = self._plate._replace(picture=painted_in(colours, weights))
        mean = levels / (weights + 1e-3)
        deviation = np.sqrt(np.abs(squares / (weights + 1e-3) - mean * mean))
        unknown = 1 - (weights * (8 / len(self.views))).clip(0, 1)
        self._doubts = cv2.merge([unknown, np.log1p(deviation / (2 + 0.03 * np.abs(mean))).clip(0, 3)])
        inside = [(depth > 2) & (chance > 127) for depth, chance in zip(self.depths, self.chances, strict=True)]
        outside = [(depth < -1) & (chance < 127) for depth, chance in zip(self.depths, self.chances, strict=True)]
        self._by_colour = colour_odds(self._cells, inside, outside)
