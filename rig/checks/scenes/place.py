"""How far from its place does an object stand? Its outline is slid over what differs between two views of it."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from ingest.calibration import Matrix
from ingest.model.scene_records import Placed
from rig.geometry.ground import Area, covered
from rig.imaging.summary import Plane

_NEAR_MM, _FAR_MM, _SEARCHED_MM = 3, 8, 14
_ALLOWED_MM = 3.7  # how far 2 mm and 3 degrees move the end of a bus
_CONFIRMING, _REFUTING = 0.0015, -0.002  # leads; in the simulator, sound scenes give -0.001 or more
_LITTLE_MM2 = 2000  # so that a glimpse decides nothing
_SHIFTS = np.mgrid[-_SEARCHED_MM : _SEARCHED_MM + 1, -_SEARCHED_MM : _SEARCHED_MM + 1]
_AWAY_MM = np.hypot(*_SHIFTS)


def slid(outlines: Sequence[Matrix], differs: Plane, area: Area, others: Sequence[Matrix], margin_mm: int) -> Plane:
    """For each shift of these outlines, how much of what differs they hold. What `others` hold does not count."""
    points = np.vstack(outlines)
    low, high = np.floor(points.min(axis=0)).astype(int), np.ceil(points.max(axis=0)).astype(int) + 1
    (left, bottom), (right, top) = (low - _SEARCHED_MM).tolist(), (high + _SEARCHED_MM).tolist()
    shift = np.array([[1, 0, area[0] - left], [0, 1, area[1] - bottom]], np.float64)
    around = cv2.warpAffine(differs, shift, (right - left, top - bottom), flags=cv2.INTER_NEAREST)
    around[covered(others, (left, bottom, right, top), margin_mm)] = 0
    shape = covered(outlines, (*low, *high), 0).astype(np.float32)
    return np.asarray(cv2.matchTemplate(around, shape, cv2.TM_CCORR), np.float32)


def _lead(held: Plane, near_mm: float) -> float:
    """By what share the best shift nearby holds more than the best far one. The true shift holds all there is."""
    far = held[(_AWAY_MM >= _FAR_MM) & (_AWAY_MM <= _SEARCHED_MM)]
    return float((held[near_mm >= _AWAY_MM].max() - far.max()) / (held.max() + _LITTLE_MM2))


class PlaceWatch:
    """An object is confirmed only once the pictures rule out every place far from its own."""

    def __init__(self) -> None:
        self._held: dict[Placed, Plane] = {}

    def confirmed(self, placed: Placed) -> bool:
        return placed in self._held and _lead(self._held[placed], _NEAR_MM) > _CONFIRMING

    def check(self, sightings: Iterable[tuple[Placed, Plane]]) -> tuple[Placed, tuple[int, int]] | None:
        """Takes a batch's. Gives the object that is most surely elsewhere, and about how far along x and y."""
        batch: dict[Placed, Plane] = {}
        for placed, held in sightings:
            batch[placed] = batch[placed] + held if placed in batch else held
        for placed, held in batch.items():
            # What was seen before fades as fast as more is seen, so it cannot outvote a later move.
            before = self._held.get(placed, held * 0)
            self._held[placed] = held + before * (1 - float(held.max() / (held.max() + before.max() + 1)))
        # A best shift at the end of the search has found something else, such as a blurred marker.
        found = (placed for placed, held in batch.items() if _AWAY_MM.flat[held.argmax()] < _SEARCHED_MM)
        worst = min(found, key=lambda placed: _lead(batch[placed], _ALLOWED_MM), default=None)
        if worst is None or _lead(batch[worst], _ALLOWED_MM) > _REFUTING:
            return None
        y, x = _SHIFTS.reshape(2, -1)[:, batch[worst].argmax()].tolist()
        return worst, (x, y)
