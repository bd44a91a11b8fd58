"""Compares the table with a grid's reference pictures: have the object, its print or a camera moved?

Only pictures at one table angle can be compared closely. So the table returns to angle 0, its home, for an audit.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from ingest.model.verdicts import Check
from rig.checks.baseline import CameraBaseline
from rig.checks.change import check_clear, gain_noise
from rig.checks.light import check_rounds, is_black, name_of, share_off, single_lamps
from rig.checks.references import Lamps, Reference
from rig.checks.result import CheckResult, against_limit, worst
from rig.control.failures import CaptureFailure, raise_first
from rig.engine.judge import failure_of, failures_of
from rig.engine.recipe import Recipe
from rig.engine.sweep import Sweep, Sweeper
from rig.imaging.difference import Difference, difference
from rig.imaging.levels import LightMap, log_gain
from rig.imaging.summary import FrameSummary, Grey, halved
from rig.pixels import sends_damage

HOME_DEG = 0.0
POOR_FIT = 0.09  # two pictures at one angle differ by 0.02 to 0.06, unless the lamps have cooled between them
_PLAY_DEG, _BY_HAND_DEG = 0.5, 4.0  # how closely a motor, and a person, return the table
# How far from the table's axis, in widths, lies what aligns two pictures: for a camera above, and more at the side.
_LEVER, _SIDE_LEVER = 0.05, 0.16
_WATCHED_FRAMES, _WATCH_PAUSE_S = 8, 0.3
_WIDE_AREA = 0.1  # more than an object and its shadows cover
_MOVED = (
    "{camera} sees that the object or its background has moved since this grid began, or that a hand or something "
    "else is in view"
)
_BUMPED = "{camera} has been bumped: it does not aim where it did when this grid began."


class References:
    """A grid's reference pictures, by angle. `path_of` tells where earlier runs have left them."""

    def __init__(self, path_of: Callable[[float], Path] | None = None) -> None:
        self._path_of = path_of
        self._known: dict[float, Reference] = {}

    def __getitem__(self, angle_deg: float) -> Reference:
        if angle_deg not in self._known:
            self._known[angle_deg] = Reference.load(self._path_of(angle_deg)) if self._path_of else Reference()
        return self._known[angle_deg]

    @property
    def home(self) -> Reference:
        return self[HOME_DEG]

    def add(self, angle_deg: float, seen: Reference) -> Reference:
        """Everything is measured against home, so what is known of it is never replaced."""
        known = self[angle_deg]
        self._known[angle_deg] = known.over(seen) if angle_deg == HOME_DEG else seen.over(known)
        return self._known[angle_deg]

    def forget(self, cameras: Collection[int]) -> Reference:
        """These cameras' pictures of home, when they have proved wrong."""
        self._known[HOME_DEG] = self.home.without(cameras)
        return self.home


@dataclass
class Comparison:
    """How the cameras' present pictures differ from the reference pictures of one angle."""

    sweep: Sweep
    differences: dict[int, Difference] = field(default_factory=dict)
    results: dict[int, tuple[CheckResult, CheckResult]] = field(default_factory=dict)  # `aim` and `unmoved`
    relit: CheckResult | None = None  # a failure, if some lamp's light is another
    mislit: set[int] = field(default_factory=set)  # cameras that had a later turn, under another light than the first

    @property
    def changed(self) -> set[int]:
        return {camera for camera, results in self.results.items() if worst(*results).failed}

    @property
    def same(self) -> set[int]:
        return self.results.keys() - self.changed


class PlacementAudit:
    """Takes the pictures for a comparison, and says what a difference means."""

    def __init__(self, sweeper: Sweeper, references: References, waived: Collection[Check]) -> None:
        self.references = references
        self.baseline = sweeper.baseline
        self.shooter = sweeper.shooter
        self._sweeper = sweeper
        self._rig = sweeper.shooter.rig
        self._waived = waived

    def compare(self, angle_deg: float, cameras: Collection[int], *, each_lamp: bool = False) -> Comparison:
        """Turn the table to this angle, and compare. A difference counts only if it is seen twice, and holds still."""
        reference = self.references[angle_deg]
        cameras, lights = [camera for camera in cameras if camera in reference.thumbs], reference.lights
        first = self.judge(self.glance(angle_deg, cameras, lights if each_lamp else lights[:1]), reference)
        if not (first.changed or first.relit or first.mislit):
            return first
        second = self.judge(self.glance(angle_deg, cameras, lights[::-1]), reference)
        for camera in second.changed & first.results.keys() if "clear" not in self._waived else ():
            pair = [first.sweep.frames[camera][0], second.sweep.frames[camera][-1]]
            if (result := check_clear(pair, self.baseline[camera])).failed:
                raise failure_of(result, [camera], self._rig.settings)
        return second

    def watch(self, camera: int) -> None:
        """Raises CaptureFailure unless all that this camera sees holds still for a few seconds."""
        frames: list[FrameSummary] = []
        for _ in range(_WATCHED_FRAMES):
            frames += self.glance(None, [camera], self.references.home.lights[:1] or [self._rig.all_lamps]).whole.get(
                camera, []
            )
            if (result := check_clear(frames, self.baseline[camera])).failed:
                raise failure_of(result, [camera], self._rig.settings)
            self._rig.wait(_WATCH_PAUSE_S)

    def glance(self, angle_deg: float | None, cameras: Collection[int], lights: Sequence[Lamps]) -> Sweep:
        """One frame under each light, as the reference pictures were taken. With no angle the table stays."""
        recipe = Recipe.of_lamps(lights, [self._reachable(self.references.home.focus_steps or 0)])
        sweep = self._sweeper.sweep(angle_deg, cameras, recipe)
        if sweep.failure:
            raise sweep.failure
        return sweep

    def _reachable(self, steps: int) -> int:
        return steps if all(camera.can_focus(steps) for camera in self._rig.cameras.values()) else 0

    def judge(self, sweep: Sweep, reference: Reference) -> Comparison:
        """Each camera is judged under a light that is as it was, so that a failed lamp is not taken for a move."""
        comparison = Comparison(sweep)
        gains = {camera: self._gains(camera, frames, reference) for camera, frames in sweep.whole.items()}
        # Only those that shot first can tell how the light was at the start.
        witnesses = [gains[camera] for camera in gains.keys() & reference.first or gains]
        off = {lamps: median(each[lamps] for each in witnesses) for lamps in next(iter(witnesses), {})}
        for camera, frames in sweep.whole.items():
            limit = self.baseline[camera].limits["light"]
            # One lamp's change is a small part of a wide light, and yet it moves the shadows there.
            relit = [lamps for lamps in off if abs(off[lamps]) > limit * (1 if len(lamps) == 1 else 0.6)]
            if relit and "light" not in self._waived:
                comparison.relit = _relit(min(relit, key=len), off)
            seen = (frame for frame in frames if frame.lamps in reference.thumbs[camera])
            usable = [frame for frame in seen if not is_black(frame, self.baseline[camera])]
            if not usable:
                comparison.relit = _relit(frames[0].lamps, {frames[0].lamps: -1.0})
                continue
            steady = [frame for frame in usable if all(not frame.lamps & lamps for lamps in relit if len(lamps) == 1)]
            frame = max(steady or usable, key=lambda one: (one.lamps not in relit, len(one.lamps)))
            found = comparison.differences[camera] = self._difference(camera, frame, reference)
            known = self.baseline[camera]
            most_shift = known.limits["aim"] + _shift_by_hand(known) * self._rig.manual_table
            comparison.results[camera] = (
                against_limit("aim", found.shift, most_shift, _BUMPED),
                against_limit("unmoved", found.area, known.limits["unmoved"], _MOVED),
            )
        if "light" not in self._waived and not comparison.relit:
            self._judge_lamps(comparison, gains, reference)
        return comparison

    def _judge_lamps(self, comparison: Comparison, gains: dict[int, dict[Lamps, float]], reference: Reference) -> None:
        """Each camera that sees the same table must also see each lamp do what it did."""
        for camera in comparison.same:
            known, now = self.baseline[camera], single_lamps(comparison.sweep.frames[camera])
            then = {min(lamps): thumb for lamps, thumb in reference.thumbs[camera].items() if len(lamps) == 1}
            swapped = check_rounds([then, {lamp: frame.thumb for lamp, frame in now.items()}])
            if camera in reference.first or not reference.first:
                comparison.relit = comparison.relit or swapped
            elif swapped or any(
                abs(gains[camera][frame.lamps])
                > max(known.limits["light"], gain_noise(LightMap.of_frame(frame), known.scatter))
                for frame in now.values()
            ):
                comparison.mislit.add(camera)

    def _gains(self, camera: int, frames: Sequence[FrameSummary], reference: Reference) -> dict[Lamps, float]:
        """The share of light that each light has gained, or lost."""
        gains = dict.fromkeys((frame.lamps for frame in frames), 0.0)
        for frame in frames:
            if frame.exposure_s and (thumb := reference.thumbs[camera].get(frame.lamps)) is not None:
                gain = log_gain(LightMap.as_then(thumb, frame), LightMap.of_frame(frame)) or 0.0
                gains[frame.lamps] = share_off(gain) * np.sign(gain)
        return gains

    def _difference(self, camera: int, frame: FrameSummary, reference: Reference) -> Difference:
        known, thumbs = self.baseline[camera], reference.thumbs[camera]
        before, after, turn_deg = thumbs[frame.lamps], frame.thumb, _PLAY_DEG
        if self._rig.manual_table:
            before, after, turn_deg = halved(before), halved(after), _BY_HAND_DEG
        elif camera in reference.views and len(frame.lamps) == max(map(len, thumbs)) and len(thumbs) != 2:
            before, after = _smoothed(reference.views[camera]), _smoothed(frame.view)
        refocused = reference.focus_steps != frame.focus_steps
        return difference(before, after, known.scatter, refocused=refocused, turn_deg=turn_deg, centre=known.centre)

    def looks_as_at(self, angle_deg: float, sweep: Sweep, slack: float) -> bool:
        """Whether every camera sees in this sweep what it saw at that angle, within `slack` times the usual noise."""
        then = self.references[angle_deg]
        now = Reference.of(sweep.whole, None, then.focus_steps).views
        known = {camera: self.baseline[camera] for camera in now.keys() & then.views.keys()}
        found = ((difference(_smoothed(then.views[n]), _smoothed(now[n]), known[n].scatter), known[n]) for n in known)
        return bool(known) and all(
            max(one.area / own.limits["clear"], one.rms / POOR_FIT) <= slack for one, own in found
        )

    def blame(self, comparison: Comparison) -> CaptureFailure | None:
        """What a comparison at home says has moved. A bump is one camera's, and a moved object shows in all."""
        if not (changed := sorted(comparison.changed)):
            return None
        wide = all(comparison.differences[camera].area > _WIDE_AREA for camera in changed)
        if comparison.same and (wide or self.object_stayed(comparison)):
            return failure_of(CheckResult("aim", "failed", message=_BUMPED), changed, self._rig.settings)
        ending = "; or else the camera was bumped." if comparison.same or len(changed) < 3 else "."
        return failure_of(CheckResult("unmoved", "failed", message=_MOVED + ending), changed, self._rig.settings)

    def object_stayed(self, comparison: Comparison) -> bool:
        """Cameras that had a later turn may have first seen the object after it had moved. And a table that a hand
        returns is compared too loosely for one camera to vouch against another."""
        if self._rig.manual_table:
            return not comparison.changed
        first = self.references.home.first or comparison.results.keys()
        witnesses = comparison.results.keys() & first
        return not comparison.changed or 2 * len(comparison.same & witnesses) > len(witnesses) - (len(witnesses) > 1)

    def raise_device_failures(self, sweep: Sweep) -> None:
        raise_first(failures_of(sweep, {}, self._rig.settings))
        for camera in sweep.incomplete:
            result = CheckResult("whole", "failed", message=sends_damage("{camera}", sweep.damaged[camera][0][0]))
            raise failure_of(result, [camera], self._rig.settings)


def _shift_by_hand(known: CameraBaseline) -> float:
    """How far a picture seems to shift when a person returns the table as badly as is allowed."""
    lever = _LEVER + _SIDE_LEVER * (1 - known.steepness) + math.dist(known.centre, (0.5, 0.5))
    return math.radians(_BY_HAND_DEG) * lever


def _relit(lamps: Lamps, gains: dict[Lamps, float]) -> CheckResult:
    state = "dead" if gains[lamps] < -0.8 else "dim" if gains[lamps] < 0 else "too bright"
    fault = (
        f"{{camera}} sees the light of {name_of(lamps)} {gains[lamps]:+.0%} from what it was at this grid's start: it "
        f"seems {state}. Check the bulbs, and for a relay that is stuck."
    )
    return CheckResult("light", "failed", message=fault)


def _smoothed(view: Grey) -> Grey:
    return np.asarray(cv2.GaussianBlur(view, (5, 5), 1.0), np.uint8)
