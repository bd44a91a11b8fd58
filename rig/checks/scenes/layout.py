"""Do the objects stand where the scene file says? Anything with a height shifts against the map between two views."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from ingest.model.scene_records import Layout, Placed
from rig.checks.scenes.place import PlaceWatch, slid
from rig.geometry.ground import Area, Ground, Mask, covered
from rig.geometry.solids import footprint
from rig.imaging.summary import Plane

MARGIN_MM = 2  # round each object, for the hand that placed it
LEAST_STRAY_MM2 = 15  # sound scenes in the simulator give up to 9
_LEAST_PARALLAX_MM = 4.0
_LEAST_BASELINE = 0.15  # of the height
_FLAT_MM2 = 10
_FAINT, _SLIGHT, _PLAIN = 0.03, 0.05, 0.1  # differences in the logarithm of a level
_NOISE_LEVELS = 3  # in a deep shadow, so few are a plain difference
_FIRST_PARTNERS = 6  # what was misplaced from the start shows only from some sides
_LEAST_WORTH = 50
_NEAR_MM = 20
_REMEMBERED = 60  # views
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Misplaced:
    """A place on the map that does not look as the scene file says."""

    message: str
    at_mm: tuple[float, float]
    right_until: int  # the last view in which that place was seen to be as it should


class LayoutWatch:
    """Views are numbered in the order taken. It begins anew with each calibration."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._earlier: dict[int, Ground] = {}
        self._places = PlaceWatch()
        self._standing: dict[Placed, int] = {}  # until which view each object was seen in its place
        width, height = (int(side) // 2 + 4 for side in layout.map.size_mm)
        self._corner = -width, -height
        self._bare = np.full((2 * height, 2 * width), -1, np.int32)  # until which view each place was seen bare

    def confirmed(self) -> set[tuple[str, int]]:
        """The objects that the pictures show in their places."""
        return {(one.category, one.instance) for one in self._standing if self._places.confirmed(one)}

    def gain(self, ground: Ground) -> float | None:
        """How much brighter a view shows the map than an earlier one did, if one can tell."""
        steady = {n: other for n, other in self._earlier.items() if other.lamp_mm is None}
        if ground.lamp_mm is not None or not (partners := _partners(ground, steady, 0)):
            return None
        other = steady[partners[0]]
        area = ground.overlap(other)
        assert area
        own, its = ground.part(area), other.part(area)
        return float(np.median((ground.logs[own] - other.logs[its])[ground.seen[own] & other.seen[its]]))

    def check(self, batch: Mapping[int, Ground]) -> tuple[set[int], Misplaced | None]:
        """Which views could be compared closely with another, and the first thing that is wrong."""
        # Only two new views can show that an object has gone, and an old one shows best that something has come.
        pairs = {
            (min(n, partner), max(n, partner))
            for n, ground in batch.items()
            for others, most in ((batch, 2 if self._earlier else _FIRST_PARTNERS), (self._earlier, 1))
            for partner in _partners(ground, others)[:most]
        }
        views = self._earlier | dict(batch)
        standing: list[tuple[Placed, int]] = []
        absent: list[tuple[Placed, int]] = []
        sightings: list[tuple[Placed, Plane]] = []
        bare, close = [], set()
        for first, second in sorted(pairs):
            pair = _Pair(views[first], views[second], self._layout)
            if at_mm := pair.stray():
                return set(), self._stray(at_mm)
            bare.append((pair.area, pair.bare, second))
            if views[first].lamp_mm is None and views[second].lamp_mm is None:  # else shadows differ too
                sightings += pair.sightings()
                close |= {first, second}
            for placed, stands in pair.objects().items():
                (standing if stands else absent).append((placed, first))
        for placed, since in absent:
            if not any(other == placed and first >= since for other, first in standing):
                return set(), self._absent(placed)
        if astray := self._places.check(sightings):
            return set(), self._astray(*astray)
        for placed, first in standing:
            if self._places.confirmed(placed):
                self._standing[placed] = max(self._standing.get(placed, -1), first)
        for area, mask, second in bare:
            part = self._bare[self._part(area)]
            np.maximum(part, second, out=part, where=mask)
        self._earlier = dict(list(views.items())[-_REMEMBERED:])
        return close, None

    def _part(self, area: Area) -> tuple[slice, slice]:
        left, bottom = self._corner
        return slice(area[1] - bottom, area[3] - bottom), slice(area[0] - left, area[2] - left)

    def _stray(self, at_mm: tuple[int, int]) -> Misplaced:
        x, y = at_mm
        message = f"something stands at ({x}, {y}) mm, where the scene file has bare map."
        until = int(self._bare[self._part((x, y, x + 1, y + 1))].min())
        away = {
            one: -cv2.pointPolygonTest(footprint(one).astype(np.float32), at_mm, True) for one in self._layout.objects
        }
        if near := min(away, key=away.__getitem__, default=None):
            message += f" The nearest object is {_described(near)}: check its place, heading and size."
            if away[near] < _NEAR_MM:  # paper so near to it is seldom seen bare
                until = max(until, self._standing.get(near, -1))
        return Misplaced(f"{message} Keep hands and other things off the map.", at_mm, until)

    def _absent(self, placed: Placed) -> Misplaced:
        return self._wrong(placed, f"the map is flat where {_described(placed)} should stand.")

    def _astray(self, placed: Placed, by_mm: tuple[int, int]) -> Misplaced:
        x, y = placed.x_mm + by_mm[0], placed.y_mm + by_mm[1]
        return self._wrong(placed, f"{_described(placed)} seems to stand nearer to ({x:.0f}, {y:.0f}).")

    def _wrong(self, placed: Placed, seen: str) -> Misplaced:
        message = f"{seen} Put it in its place, or mend the scene file."
        return Misplaced(message, (placed.x_mm, placed.y_mm), self._standing.get(placed, -1))


def _described(placed: Placed) -> str:
    return f"{placed.name} at ({placed.x_mm:g}, {placed.y_mm:g})"


def _partners(ground: Ground, others: Mapping[int, Ground], least_baseline: float = _LEAST_BASELINE) -> list[int]:
    """First the view that shares the most map with this one, from the most different place."""

    def worth(other: Ground) -> float:
        baseline = float(np.linalg.norm(ground.eye_mm - other.eye_mm) / ground.eye_mm[2])
        if baseline < least_baseline or not (area := ground.overlap(other)):
            return 0
        shared = ground.seen[ground.part(area)][::4, ::4] & other.seen[other.part(area)][::4, ::4]
        return np.count_nonzero(shared) * min(max(baseline, 0.1), 0.6)

    worths = {n: worth(other) for n, other in others.items()}
    return sorted((n for n in worths if worths[n] > _LEAST_WORTH), key=worths.__getitem__, reverse=True)


class _Pair:
    def __init__(self, first: Ground, second: Ground, layout: Layout) -> None:
        area = first.overlap(second)
        assert area
        self.area = area
        near = [placed for placed in layout.objects if first.touches(placed, area) or second.touches(placed, area)]
        self._outlines = {placed: (first.hidden(placed), second.hidden(placed)) for placed in near}
        self._seen = first.seen[first.part(area)] & second.seen[second.part(area)]
        every = [points for outlines in self._outlines.values() for points in outlines]
        every += [points for view in (first, second) for placed in layout.objects for points in view.shaded(placed)]
        self.bare = self._seen & ~covered(every, area, MARGIN_MM)
        # A far or slanting view washes out thin dark lines, such as a marker's border, and so seems to differ.
        as_seen = first.logs[first.part(area)], second.logs[second.part(area)]
        blurred_alike = first.as_blurred_as(second, area), second.as_blurred_as(first, area)
        self._excess = np.minimum(_excess(*as_seen, self.bare), _excess(*blurred_alike, self.bare))

    def stray(self) -> tuple[int, int] | None:
        """A place where the two differ, and no object accounts for it."""
        differs = ((self._excess > _PLAIN) & self.bare).astype(np.uint8)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(differs)
        areas = stats[1:, cv2.CC_STAT_AREA]
        if not len(areas) or areas.max() < LEAST_STRAY_MM2:
            return None
        row, column = np.unravel_index(np.where(labels == 1 + areas.argmax(), self._excess, 0).argmax(), labels.shape)
        return int(self.area[0] + column), int(self.area[1] + row)

    def sightings(self) -> Iterator[tuple[Placed, Plane]]:
        differs = ((self._excess - _FAINT) / _PLAIN).clip(0, 1) * self._seen
        corners = np.array([np.vstack(outlines) for outlines in self._outlines.values()]).reshape(-1, 16, 2)
        lows, highs = corners.min(axis=1) - _NEAR_MM, corners.max(axis=1)
        every = list(self._outlines.values())
        for n, (placed, outlines) in enumerate(self._outlines.items()):
            beside = np.flatnonzero(((lows < highs[n]) & (highs > lows[n])).all(axis=1))
            others = [points for other in beside if other != n for points in every[other]]
            yield placed, slid(outlines, differs, self.area, others, MARGIN_MM)

    def objects(self) -> dict[Placed, bool]:
        """Whether each stands, where that can be told. To miss one, both views must show all its place."""
        found = {}
        low, high = np.array(self.area[:2]), np.array(self.area[2:])
        for placed, (first, second) in self._outlines.items():
            inside = ((low <= first[:4]) & (first[:4] < high)).all(axis=1)
            if inside.any():
                own = covered([first[:4]], self.area, 0)
                # One of a single colour looks the same on its footprint from every side, and differs only beyond it.
                if self._differs(own) or self._differs(self._hidden_only_by(placed)):
                    found[placed] = True
                elif inside.all() and self._seen[own].all() and np.abs(first - second).max() >= _LEAST_PARALLAX_MM:
                    found[placed] = False
        return found

    def _differs(self, where: Mask) -> bool:
        return bool(np.count_nonzero(self._excess[where & self._seen] > _SLIGHT) > _FLAT_MM2)

    def _hidden_only_by(self, placed: Placed) -> Mask:
        others = [points for other, outlines in self._outlines.items() if other != placed for points in outlines]
        return covered(self._outlines[placed], self.area, 0) & ~covered(others, self.area, MARGIN_MM)


def _excess(first: Plane, second: Plane, bare: Mask) -> Plane:
    """By how much more two views differ than noise, blur, a slight misfit and a slow change of light can explain."""
    weights = np.dstack([bare.astype(np.float32)] * 3)
    size = first.shape[1] // 8, first.shape[0] // 8

    def smooth(plane: Plane) -> Plane:
        coarse = cv2.GaussianBlur(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), (0, 0), 2.5)
        return np.asarray(cv2.resize(coarse, first.shape[1::-1]), np.float32)

    difference = first - second
    difference -= smooth(difference * weights) / (smooth(weights) + 1e-6)
    contrast = np.maximum(*(cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, _NEIGHBOURS) for logs in (first, second)))
    noise = (_NOISE_LEVELS * cv2.exp(-cv2.max(first, second)) - _FAINT).clip(0)
    return np.asarray(np.maximum.reduce(cv2.split(np.abs(difference) - 0.3 * contrast - noise)), np.float32)
