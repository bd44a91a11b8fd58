"""The check `light`: does each lamp give the light that it gave at calibration, and at this grid's start?

What lies on the table differs from then, so only three things can be compared. The bench beyond the plate is the same,
where a camera sees it. One lamp's share of the light at a place does not depend on the print. And a plain print looks
the same at every angle. A lamp is the same for all cameras, so those that shot together are judged together.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rig.checks.baseline import Baseline
from rig.checks.light import DEAD_SHARE, name_of, share_off, single_lamps
from rig.checks.references import Reference
from rig.checks.result import CheckResult, against_limit, judged, worst
from rig.imaging.levels import LightMap, against_others, cells, consensus, log_ratios, middle, same_surfaces
from rig.imaging.summary import FrameSummary, Grey, Plane, radiance_of

_Pictures = Mapping[int, tuple[Grey, Plane]]  # one camera's thumb and radiance, by lamp
_GROSS_SHARE = 0.4  # with nothing to compare with, a lamp must give this much of what the others give
_TOGETHER_SLACK = 1.3  # all lamps droop together, and a dark print sends less light on to the bench
_SUSPECT = 0.55  # of the limit
_MOST_ROOM_LIGHT = 0.4
_CLEAR_RATIO = 0.12
_FEWEST_SIDES, _SWAPPED_KEPT = 40, 0.27  # sound lamps keep their side in half of the places, even on glossy black


class LampVerdict(NamedTuple):
    """`suspect` asks for the angle to be revisited, because a lamp may have changed and these pictures cannot tell."""

    result: CheckResult
    suspect: bool = False


def check_lamp_levels(frames: Mapping[int, Sequence[FrameSummary]], baseline: Baseline, home: Reference) -> LampVerdict:
    """`frames` are one angle's, by camera. `home` is empty while the first angle is shot."""
    singles = {camera: single_lamps(seen) for camera, seen in frames.items()}
    singles = {camera: seen for camera, seen in singles.items() if seen and all(f.exposure_s for f in seen.values())}
    if not singles:
        return LampVerdict(check_gross([single_lamps(seen) for seen in frames.values()]))
    first = next(iter(singles))
    lamps, limit = list(singles[first]), baseline[first].limits["light"]
    calibrated, at_start = (_Comparison(lamps, when) for when in ("at calibration", "at this grid's start"))
    for camera, seen in singles.items():
        known, thumbs = baseline[camera], home.thumbs.get(camera, {})
        now = {lamp: (frame.thumb, frame.radiance) for lamp, frame in seen.items()}
        room = cells(known.lit[frozenset()][1]) if frozenset() in known.lit else None
        calibrated.add({n: known.lit[key] for n in lamps if (key := frozenset({n})) in known.lit}, now, room)
        then = {n: thumbs[key] for n in lamps if (key := frozenset({n})) in thumbs}
        at_start.add({n: (t, radiance_of(t, known.response, seen[n].exposure_s)) for n, t in then.items()}, now, room)
    absolute, relative = calibrated.judge(limit), at_start.judge(limit) or at_start.judge_plain(limit)
    gross = check_gross(list(singles.values())) if absolute is None or not absolute.failed else absolute
    found = [result for result in (absolute, relative, gross) if result]
    if (result := worst(*found)).failed or absolute or (not calibrated.cameras and gross.verdict == "passed"):
        return LampVerdict(result)
    suspect = bool(at_start.cameras) and relative is None and at_start.rough() > _SUSPECT * limit
    return LampVerdict(CheckResult("light", "unverified", result.figure, limit=result.limit), suspect)


def check_gross(cameras: Sequence[Mapping[int, FrameSummary]]) -> CheckResult:
    """A lamp that is far dimmer than the others nearly everywhere. Gloss makes one so in some places only."""
    maps = [{lamp: LightMap.of_frame(frame) for lamp, frame in seen.items()} for seen in cameras if len(seen) > 1]
    if not maps:
        return CheckResult("light", "unverified")
    logs = {lamp: np.concatenate([seen[lamp].logs.ravel() for seen in maps]) for lamp in maps[0]}
    lit = np.concatenate([np.logical_or.reduce([one.bright for one in seen.values()]).ravel() for seen in maps])
    if not lit.any():
        return CheckResult("light", "unverified")
    ratios = {lamp: against_others(logs, lamp)[lit] for lamp in logs}
    dimmest = min(ratios, key=lambda lamp: np.quantile(ratios[lamp], 0.85))
    if np.quantile(ratios[dimmest], 0.85) >= math.log(_GROSS_SHARE):
        return judged("light", 0, None)
    level = float(np.median(ratios[dimmest]))
    return judged("light", share_off(level), _fault(frozenset({dimmest}), level, "of the other lamps"))


class _Comparison:
    """Each lamp's light now against an earlier time, cell by cell, gathered from several cameras."""

    def __init__(self, lamps: Sequence[int], when: str) -> None:
        self.cameras = 0
        self._lamps, self._when = lamps, when
        self._then: list[list[Plane]] = []  # by camera and lamp: logarithms, NaN where they are unusable
        self._now: list[list[Plane]] = []
        self._bench: list[list[Plane]] = []  # log ratios, where the surface is the same

    def add(self, then: _Pictures, now: _Pictures, room: Plane | None) -> None:
        if not (then.keys() == now.keys() and all(then[n][0].shape == now[n][0].shape for n in now)):
            return
        self.cameras += 1
        old, new = ([LightMap.of(*pictures[lamp]) for lamp in self._lamps] for pictures in (then, now))
        for maps, gathered in ((old, self._then), (new, self._now)):
            gathered.append([np.where(one.bright & ~one.clipped, one.logs, np.nan).ravel() for one in maps])
        same = same_surfaces(*(np.add.reduce([radiance for _, radiance in p.values()]) for p in (then, now)))
        bench = []
        for before, after in zip(old, new, strict=True):
            # The room's light is part of both pictures, and would make a dim lamp look brighter than it is.
            share = np.zeros_like(before.logs) if room is None else room / np.exp(before.logs)
            usable = same & before.bright & (share < _MOST_ROOM_LIGHT)
            ratios, share = np.exp(log_ratios(before, after)[usable]), share[usable]
            bench.append(np.log(np.maximum((ratios - share) / (1 - share), 0.01)))
        self._bench.append(bench)

    def judge(self, limit: float) -> CheckResult | None:
        """None if the pictures do not tell."""
        if not self.cameras:
            return None
        if pair := self._exchanged():
            fault = f"{{camera}} sees that lamps {pair[0]} and {pair[1]} are swapped: each lights as the other did"
            return judged("light", 1, f"{fault} {self._when}. Check their plugs, and `relays` in the rig file.")
        on_bench = {lamp: middle(values) for lamp, values in self._by_lamp(self._bench).items()}
        levels = {lamp: np.array([level], np.float32) for lamp, level in on_bench.items() if level is not None}
        if len(levels) == len(self._lamps):
            own = {lamp: float(against_others(levels, lamp)[0]) for lamp in levels} if len(levels) > 1 else {}
            return worst(*self._each(own, limit), self._together(max(levels.values()).item(), limit))
        ratios = self._ratios()
        agreed = {lamp: consensus(against_others(ratios, lamp)) for lamp in ratios} if len(ratios) > 1 else {}
        results = self._each({lamp: level for lamp, level in agreed.items() if level is not None}, limit)
        sure = results and (len(results) == len(self._lamps) or worst(*results).failed)
        return worst(*results) if sure else None

    def judge_plain(self, limit: float) -> CheckResult | None:
        """For one lamp, which has no other to be held against. None unless the print looks alike at both angles."""
        level = consensus(self._ratios()[self._lamps[0]]) if self.cameras and len(self._lamps) == 1 else None
        return None if level is None else self._together(level, limit)

    def rough(self) -> float:
        """The largest change of any lamp, on average over the picture. A turning print adds to it."""
        ratios = self._ratios()
        each = (against_others(ratios, lamp) if len(ratios) > 1 else ratios[lamp] for lamp in ratios)
        known = [values[~np.isnan(values)] for values in each]
        return max(share_off(values.mean()) if values.size else 1.0 for values in known)

    def _by_lamp(self, gathered: list[list[Plane]]) -> dict[int, Plane]:
        return {lamp: np.concatenate([seen[n] for seen in gathered]) for n, lamp in enumerate(self._lamps)}

    def _ratios(self) -> dict[int, Plane]:
        then, now = self._by_lamp(self._then), self._by_lamp(self._now)
        return {lamp: now[lamp] - then[lamp] for lamp in self._lamps}

    def _exchanged(self) -> tuple[int, int] | None:
        """Two lamps of which the one that lit a place more now lights it less, in most places.

        Only the side counts, since gloss on another print changes by how much.
        """
        for first, second in combinations(range(len(self._lamps)), 2):
            kept: list[bool] = []
            for then, now in zip(self._then, self._now, strict=True):
                was, ratio = then[first] - then[second], now[first] - now[second]
                if (both := ~np.isnan(was + ratio)).any():
                    was, ratio = (values[both] - np.median(values[both]) for values in (was, ratio))
                    kept += (was * ratio > 0)[
                        (np.abs(was) > _CLEAR_RATIO) & (np.abs(ratio) > _CLEAR_RATIO / 2)
                    ].tolist()
            if len(kept) >= _FEWEST_SIDES and np.mean(kept) < _SWAPPED_KEPT:
                return self._lamps[first], self._lamps[second]
        return None

    def _each(self, levels: Mapping[int, float], limit: float) -> list[CheckResult]:
        """The dimmest first: beside a dim lamp the others seem bright."""
        faults = {lamp: _fault(frozenset({lamp}), level, f"that came {self._when}") for lamp, level in levels.items()}
        order = sorted(levels, key=levels.__getitem__)
        return [against_limit("light", share_off(levels[lamp]), limit, faults[lamp]) for lamp in order]

    def _together(self, level: float, limit: float) -> CheckResult:
        fault = _fault(frozenset(self._lamps), level, f"that came {self._when}")
        return against_limit("light", share_off(level) / _TOGETHER_SLACK, limit, fault)


def _fault(lamps: frozenset[int], level: float, than: str) -> str:
    share = math.exp(level)
    seen = f"{{camera}} sees {share:.0%} of the light {than} from {name_of(lamps)}"
    if share > 1:
        return f"{seen}. Check for a relay that is stuck on, or light from outside. After a change of lamps, calibrate."
    state = "dead" if share < DEAD_SHARE else "dim"
    return f"{seen}, which seem{'s' * (len(lamps) == 1)} {state}. Check the bulb and the relay."
