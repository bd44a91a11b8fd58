"""Measures settle times: how long a change of lens, lamps, exposure or table, or a stream's start, shows in pictures.

Each change is filmed, and each frame is compared with a later one, within the camera's measured scatter.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial

import cv2
import numpy as np

from ingest.calibration import FrameScatter
from rig.calibration.focus import sharpness
from rig.calibration.studio import Photo, Studio
from rig.checks.baseline import USUAL_LIMITS
from rig.control.shooter import POLL_S
from rig.devices import Frame, Shot
from rig.imaging.difference import difference
from rig.imaging.summary import FrameSummary, Grey
from rig.pixels import DamagedFrame

LONGEST_S = 3.0  # what is still changing after two thirds of this is taken never to rest
_TRIALS = 4  # each a quarter of a frame later, so that the change meets the frames at every phase
_JITTER_S = 0.004  # of a command, and of a frame's stamp
_TAIL_S = 0.012  # for the end of a movement or a glow, which is too faint to see
_FADING = 1.1  # the longer a lens travels, a table rings or a lamp glows, the longer is that end
_START_MARGIN_S = 0.15  # the number of blank frames varies
_STEADY_FRAMES = 3
_LATER_FRAMES = 12  # for light, which is not held against the film's last frame, since lamps go on drooping
_UNSEEN_LEVEL = 0.032  # of the level under all lamps
_UNSEEN_LIGHT = 0.005  # of their light. A lamp's afterglow is still some levels long after it has ceased to matter
_OFF_PEAK_STEPS = 2  # at its best focus a lens's last bit of travel does not show
_TURNS_DEG = (20, 40, 65, 85)


class _Still:
    """One frame of a film. Each measure is taken only when it is needed."""

    def __init__(self, photo: Photo) -> None:
        self.photo = photo

    @cached_property
    def summary(self) -> FrameSummary:
        return self.photo.summary()

    @property
    def level(self) -> float:
        return self.summary.brightness

    @cached_property
    def light(self) -> float:
        return float(cv2.LUT(self.summary.thumb, self.summary.response).mean())

    @cached_property
    def smooth(self) -> Grey:
        return np.asarray(cv2.GaussianBlur(self.summary.view, (5, 5), 1.0), np.uint8)


_Alike = Callable[[int, _Still, _Still], bool]  # for a camera, a frame and a later one


class Stopwatch:
    """Times the changes of one rig. Each time is the slowest camera's, or None if the pictures never come to rest."""

    def __init__(self, studio: Studio, scatter: Mapping[int, FrameScatter]) -> None:
        self._studio = studio
        self._scatter = scatter
        self._full: dict[int, _Still] = {}  # what each camera sees under all lamps
        self._unsettled_s = self._period_s = 0.0  # after a change, the latest that a frame has still shown it

    def lens(self, cameras: Sequence[int]) -> float | None:
        """For the longest travel: from the far end of each lens's range."""

        def trials(group: list[int]) -> None:
            ends = {number: _travel(self._studio.rig.cameras[number].can_focus) for number in group}
            away, back = ({n: replace(self._studio.bright, focus_steps=ends[n][end]) for n in group} for end in (0, 1))
            for _ in self._staggered(group, lambda: self._prepare(away)):
                self._prepare(back)
                self._film(group, self._same_focus)

        # A sensor is read row by row, so the end of the travel blurs only a frame's first rows, and goes unseen.
        seconds = self._timed(trials, cameras)
        return seconds and round(_FADING * seconds + 1.25 * self._period_s + _TAIL_S, 3)

    def lamps(self) -> float | None:
        """For all the lamps coming on, and going off."""
        switch, on, off = self._studio.shooter.switch, self._studio.bright.lamps, frozenset[int]()

        def trials(before: frozenset[int], after: frozenset[int], group: list[int]) -> None:
            for _ in self._staggered(group, lambda: switch(before)):
                switch(after)
                self._film(group, self._same_light)

        # A camera's denoising shows longest as the light comes. A lamp's own slowness shows best as it goes.
        coming_s = self._timed(partial(trials, off, on), self._studio.webcams)
        going_s = self._timed(partial(trials, on, off), self._studio.webcams)
        return coming_s and going_s and max(coming_s, round(_FADING * going_s + 2 * _TAIL_S, 3))

    def exposure(self, cameras: Sequence[int]) -> float | None:
        """For the change between all lamps' exposure and one that is two stops away, both ways.

        A camera is late by whole frames, however long they are exposed. So this counts to the end of an exposure.
        """

        def trials(group: list[int]) -> None:
            usual = dict.fromkeys(group, self._studio.bright)
            other = {number: replace(self._studio.bright, stops=self._other_stops(number)) for number in group}
            for before, after in ((usual, other), (other, usual)):
                for _ in self._staggered(group, lambda shots=before: self._prepare(shots)):  # type: ignore[misc]
                    self._prepare(after)
                    self._film(group, self._same_light, to_its_end=True)

        return self._timed(trials, cameras)

    def table(self) -> float | None:
        """From when the motor is at rest."""

        def trials(group: list[int]) -> None:
            turns = self._studio.turning(_TURNS_DEG)
            for _ in self._staggered(group, lambda: None):
                next(turns)
                self._studio.shooter.finish_turn()
                self._film(group, self._same_place)

        seconds = self._timed(trials, self._studio.webcams)
        return seconds and round(_FADING * seconds + _TAIL_S, 3)

    def start(self) -> float | None:
        """From a stream's first frame."""

        def trials(group: list[int]) -> None:
            for _ in range(_TRIALS):
                for number in self._working(group):
                    with self._studio.blaming(number):
                        self._studio.rig.cameras[number].stop()
                        self._studio.rig.cameras[number].start()
                self._prepare(dict.fromkeys(group, self._studio.bright))
                self._film(group, self._same_colour, from_start=True)

        seconds = self._timed(trials, self._studio.webcams)
        return seconds and round(seconds + _START_MARGIN_S, 3)

    def _timed(self, trials: Callable[[list[int]], None], cameras: Sequence[int]) -> float | None:
        def turn(group: list[int]) -> dict[int, None]:
            frames = self._studio.shooter.take(self._studio.bright, group)
            self._period_s = max([self._period_s, *(1 / frame.mode.fps for frame in frames.values())])
            self._prepare(dict.fromkeys(group, self._studio.bright))  # dark frames can be identical
            trials(group)
            return dict.fromkeys(group)

        self._unsettled_s = 0.0
        self._full = self._studio.each(_Still, self._studio.bright, cameras)
        with self._studio.without_waits():
            self._studio.in_turns(turn, cameras)
        if self._unsettled_s > 2 / 3 * LONGEST_S:
            return None
        return round(self._unsettled_s + self._period_s / _TRIALS + _JITTER_S, 3)

    def _staggered(self, group: Sequence[int], reset: Callable[[], object]) -> Iterator[None]:
        clock, period_s = self._studio.rig.clock, self._period_s
        first_s = clock.now()
        for trial in range(_TRIALS if self._working(group) else 0):
            reset()
            self._studio.rig.wait(LONGEST_S / 2)
            self._studio.rig.wait((first_s + trial * period_s / _TRIALS - clock.now()) % period_s)
            yield

    def _prepare(self, shots: Mapping[int, Shot]) -> None:
        for number in self._working(list(shots)):
            with self._studio.blaming(number):
                self._studio.rig.cameras[number].prepare(shots[number], live=False)

    def _film(self, group: Sequence[int], alike: _Alike, *, from_start: bool = False, to_its_end: bool = False) -> None:
        """Film the change that has just been made, and note how long it showed."""
        studio, changed_s = self._studio, self._studio.rig.clock.now()
        films: dict[int, list[Frame]] = {number: [] for number in group}

        def unfinished(film: list[Frame]) -> bool:
            return len(film) < _LATER_FRAMES or film[-1].began_s < film[0].began_s + LONGEST_S

        while filming := [number for number in self._working(group) if unfinished(films[number])]:
            for number in filming:
                film = films[number]
                with studio.blaming(number):
                    if frame := studio.rig.cameras[number].poll(film[-1].began_s + 1e-4 if film else changed_s):
                        film.append(frame)
            studio.rig.wait(POLL_S)
        for number in self._working(group):
            with studio.blaming(number):
                first = films[number][0]
                since_s = first.began_s - self._period_s if from_start else changed_s
                since_s -= (first.exposure_s or 0) * to_its_end
                self._scan(number, films[number], since_s, alike, damage_counts=from_start)

    def _scan(self, camera: int, film: Sequence[Frame], since_s: float, alike: _Alike, *, damage_counts: bool) -> None:
        """Only the frames that could lengthen the time are decoded. A damaged one tells nothing, but at a start."""

        @cache
        def still(index: int) -> _Still | None:
            with suppress(DamagedFrame):
                return _Still(self._studio.photo(camera, film[index], self._studio.bright))
            return None

        steady = 0
        for index, frame in enumerate(film):
            if frame.began_s - since_s <= self._unsettled_s or steady >= _STEADY_FRAMES:
                continue
            # Against a frame that is itself still ringing, a few in a row could look steady by chance.
            reach = len(film) if alike in (self._same_place, self._same_focus) else _LATER_FRAMES
            ahead = min((index // _STEADY_FRAMES) * _STEADY_FRAMES + reach, len(film) - 1)
            later = next(filter(None, map(still, range(ahead, ahead - _STEADY_FRAMES, -1))), None)
            if later is None:
                raise DamagedFrame("several in a row")
            if (now := still(index)) and alike(camera, now, later):
                steady += 1
            elif now or (damage_counts and not steady):
                steady, self._unsettled_s = 0, frame.began_s - since_s

    def _same_light(self, camera: int, now: _Still, later: _Still) -> bool:
        full, noise = self._full[camera], 4 * self._scatter[camera].gain * later.light
        near_in_level = abs(now.level - later.level) <= _UNSEEN_LEVEL * full.level
        return near_in_level or abs(now.light - later.light) <= _UNSEEN_LIGHT * full.light + noise

    def _same_colour(self, camera: int, now: _Still, later: _Still) -> bool:
        """A blank frame can be green. And one that is like the next is only right if that is not blank too."""
        colours = [np.array(cv2.mean(still.photo.rgb)) for still in (now, later)]
        lit = abs(now.light / self._full[camera].light - 1) < 0.15
        return lit and self._same_light(camera, now, later) and np.abs(colours[0] - colours[1]).max() < 8

    def _same_focus(self, camera: int, now: _Still, later: _Still) -> bool:
        scatter = self._scatter[camera]
        if abs(math.log(sharpness(now.photo) / sharpness(later.photo))) > 0.03 + 4 * scatter.sharpness:
            return False
        found = difference(later.summary.thumb, now.summary.thumb, scatter)
        return abs(found.zoom) <= 0.0008 + 4 * found.zoom_error

    def _same_place(self, camera: int, now: _Still, later: _Still) -> bool:
        return difference(later.smooth, now.smooth, self._scatter[camera]).area <= USUAL_LIMITS["unmoved"]

    def _other_stops(self, number: int) -> float:
        """Shorter if the camera can, since a blown-out picture hides a change."""
        camera, lamps = self._studio.rig.settings.cameras[number], self._studio.bright.lamps
        return -2 if camera.exposure_for(lamps) >= max(2 * camera.exposure_for(lamps, -2), 12) else 1

    def _working(self, group: Sequence[int]) -> list[int]:
        return [number for number in group if number not in self._studio.shooter.failed]


def _travel(can_focus: Callable[[int], bool]) -> tuple[int, int]:
    """From one end of the range to just short of the base, both in steps from it."""
    far = max((steps for steps in range(-1024, 1025) if can_focus(steps)), key=abs)
    return far, int(math.copysign(min(_OFF_PEAK_STEPS, abs(far) - 1), far))
