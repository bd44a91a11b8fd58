"""Finds roughly where the object is, in small pictures of the whole table.

The print is taken to be the median of all views in the plate's plane. Under the object that is wrong, so the shadows
around it count too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ingest.masks.solid import Voxels
from rig.masks.evidence import Measures, UsualPrint, measures
from rig.masks.hull import empty_voxels, filled, main_parts, votes_for
from rig.masks.plate import Appearance, PrintMap, appearances
from rig.masks.views import Array, Map, ViewFiles, WorkingLens, WorkingView, by_camera, reach_mm

# Lengths are in units of `reach_mm`.
_PIXELS = 60  # in one unit
_MAPPED = 2.4  # the radius of the picture of the print
_VOXEL = 1 / 36
_KEPT = (0.66, 0.45)  # the votes that a voxel needs for each of two hulls, as shares of the best voxel's
_LEAST_VOTE = 0.4
_CUES = ("print often differs", "print often darkened", "print enclosed", "on the print")


class KnownPrint(NamedTuple):
    """What is known of the print."""

    plate: PrintMap
    usual: UsualPrint
    cues: Array  # a picture of the plate, with a channel for each of _CUES

    def measures(self, view: WorkingView, seen: Appearance, own: Measures) -> Measures:
        """`own` and the measures that need only this. All are 0 where the view looks past the print."""
        *behind, mapped = cv2.split(self.plate.in_view(view, self.cues))
        every = own | self.usual.measures(seen.colour) | dict(zip(_CUES, behind, strict=False))
        if mapped.min() < 0.99:
            every = {name: value * mapped for name, value in every.items()}
        return every | {_CUES[-1]: mapped}


class RoughSearch:
    """The first stage. Make one, weigh the `measures` of each of its views, and then ask for the `hulls`."""

    def __init__(self, files: Sequence[ViewFiles], each: Map = map) -> None:
        self.reach = reach = reach_mm(files)
        cameras = by_camera(files)
        self.lenses = {camera: WorkingLens([files[own[0]]], _PIXELS / reach) for camera, own in cameras.items()}
        self.views = [self.lenses[one.camera].view(one) for one in files]
        pictures = list(each(lambda one: self.lenses[one.camera].pictures(one), files))
        plate = self._median(PrintMap.blank(_MAPPED * reach, reach / 45), _evenly_lit(pictures, cameras))
        radius = np.hypot(*np.meshgrid(*[np.linspace(-_MAPPED, _MAPPED, len(plate.picture))] * 2))
        around = (radius > 0.5) & (radius < 1.4)
        bare = [plate.in_view(view, around.astype(np.uint8)) > 0 for view in self.views]
        seen: dict[int, Appearance] = {}
        for _ in range(2):
            for own in cameras.values():
                found = appearances(
                    [self.views[n] for n in own], [pictures[n] for n in own], plate, [bare[n] for n in own]
                )
                seen |= zip(own, found, strict=True)
            self._seen = [seen[n] for n in range(len(files))]
            plate = self._median(plate, [one.colour for one in self._seen])
        plate.picture[radius > _MAPPED] = 0
        self._own = [measures(seen[n], plate.in_view(view), bare[n]) for n, view in enumerate(self.views)]
        shown = plate.picture[around & (plate.picture[..., 1] > 0)]
        usual = UsualPrint.of(shown if len(shown) else plate.picture[around])
        self.background = KnownPrint(plate, usual, self._cues(plate, radius, around))

    def measures(self, number: int) -> Measures:
        return self.background.measures(self.views[number], self._seen[number], self._own[number])

    def hulls(self, chances: Sequence[Array]) -> list[Voxels]:
        """The likely one, and a generous one for an object that is hard to see. None if nothing stands out."""
        voxels = empty_voxels(np.full(3, -self.reach), np.full(3, self.reach), self.reach * _VOXEL)
        votes = votes_for(voxels, self.views, chances)
        if votes.max() <= _LEAST_VOTE:
            return []
        return [voxels.holding(main_parts(votes > max(kept * votes.max(), _LEAST_VOTE))) for kept in _KEPT]

    def _median(self, plate: PrintMap, colours: Sequence[Array]) -> PrintMap:
        """Of the views that see each place."""
        layers = []
        for view, colour in zip(self.views, colours, strict=True):
            layer = plate.on_plate(view, cv2.cvtColor(cv2.convertScaleAbs(colour.clip(1)), cv2.COLOR_RGB2RGBA))
            layers.append(cv2.copyTo(layer, cv2.compare(cv2.extractChannel(layer, 3), np.array(255.0), cv2.CMP_EQ)))
        count = len(layers)
        stack = np.sort(np.ascontiguousarray(np.stack(layers).reshape(count, -1).T, np.int16)).reshape(-1, 4, count)
        middle = (count + (stack[:, 3] == 0).sum(axis=-1)) // 2
        median = stack[np.arange(len(stack)), :3, middle.clip(0, count - 1)]
        return plate._replace(picture=median.reshape(plate.picture.shape).astype(np.float32))

    def _cues(self, plate: PrintMap, radius: Array, around: Array) -> Array:
        """Where the views disagree about the plate, where shadows fall on it, and what those places enclose."""
        total = np.zeros_like(plate.picture)
        for view, own in zip(self.views, self._own, strict=True):
            apart, shaded = own["apart"], own["three lamps differ"]
            plate.add_to(total, view, cv2.merge([(apart > 1.1).astype(np.float32), shaded / 3, np.ones_like(apart)]))
        shares = (total[..., n] / (total[..., 2] + 1e-3) for n in (0, 1))
        differs, darkened = ((each - np.median(each[around])) * (radius < 1) for each in shares)
        changed = cv2.GaussianBlur(np.maximum(darkened * 2, differs), (0, 0), 0.7)
        insides = [cv2.erode(filled(changed > level), np.ones((3, 3), np.uint8)) for level in (0.1, 0.17, 0.25, 0.35)]
        return np.dstack([differs, darkened, np.mean(insides, axis=0), radius < _MAPPED - 0.05]).astype(np.float32)


def _evenly_lit(pictures: Sequence[Array], cameras: dict[int, list[int]]) -> list[Array]:
    """Each view's mean over its lights, with all cameras and lights brought to one level."""
    gains: dict[int, Array] = {}
    for own in cameras.values():
        lower = [pictures[n][:, pictures[n].shape[1] // 3 :: 4, ::4] for n in own]  # a low camera sees the room too
        gains |= dict.fromkeys(own, np.median(np.concatenate(lower, axis=1), axis=(1, 2)) + 1)
    usual = np.median(np.concatenate(list(gains.values())), axis=0)
    return [(one * (usual / gains[n])[:, None, None].astype(np.float32)).mean(axis=0) for n, one in enumerate(pictures)]
