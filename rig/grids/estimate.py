"""How long a grid will take, worked out from the rig's settings and from a trial of its cameras' streams."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ingest.model.verdicts import Check
from ingest.writing.claim import bytes_needed
from rig.config.plan import Plan
from rig.config.settings import TurntableSettings
from rig.control.connections import Rig
from rig.control.shooter import Shooter
from rig.devices import DeviceError, Shot
from rig.drivers.cameras.controls import EXPOSURE_UNIT_S
from rig.drivers.turntables.grbl_settings import Pace
from rig.engine.recipe import recipe_for
from rig.grids.placement import HOME_DEG

_CONNECT_S = 2.0  # an Uno restarts when its port is opened
_RELAY_S = 0.016  # one command to an LCUS board
_PROOF_S = 0.02  # the status report that proves arrival
_INDEX_SEARCH_DEG = 180  # on average


@dataclass(frozen=True)
class Streams:
    """What a trial of the cameras' streams showed."""

    groups: list[list[int]]  # the cameras that the USB buses carry at once
    start_s: float  # from starting a group to its first usable frame
    learning_s: float  # lost once, where a full bus gives silence instead of an error
    period_s: float
    failed: dict[int, DeviceError]
    stills: dict[int, tuple[float, int]]  # by still camera: seconds until its files have come, and their bytes


@dataclass(frozen=True)
class Estimate:
    """The time and the room that a capture is expected to take."""

    images: int
    seconds: float  # of rig time, without the operator's
    bytes: int  # on the high side
    groups: list[list[int]]
    by_hand: bool

    def __str__(self) -> str:
        minutes, seconds = divmod(round(self.seconds), 60)
        time = f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
        hands = ", plus the time of working the rig by hand," if self.by_hand else ""
        return f"{self.images} images take about {time}{hands} and up to {self.bytes / 1e6:,.0f} MB."


def try_streams(rig: Rig, cameras: Collection[int]) -> Streams:
    """Takes a frame from each of these connected cameras, and touches neither table nor lamps."""
    shooter = Shooter(rig, works_lamps=False)
    groups, spans_s, periods_s, stills = [], [], [], dict[int, tuple[float, int]]()
    began_s = rig.clock.now()
    for group in shooter.groups(cameras):
        if frames := shooter.take(Shot(frozenset(), 0), group):
            groups.append(list(frames))
            spans_s.append(rig.clock.now() - began_s)
            periods_s += [1 / frame.mode.fps for frame in frames.values() if frame.mode.fps]
            for number, frame in frames.items():
                if frame.originals is not None:
                    sending_s = rig.clock.now() - frame.began_s - (frame.exposure_s or 0)
                    stills[number] = sending_s, sum(map(len, frame.originals.values()))
        began_s = rig.clock.now()
    start_s = min(spans_s, default=0)
    learning_s = spans_s[0] - start_s if rig.most_streams else 0
    return Streams(groups, start_s, learning_s, max(periods_s, default=0), dict(shooter.failed), stills)


def estimate(rig: Rig, plan: Plan, streams: Streams, waived: Collection[Check], images: int | None = None) -> Estimate:
    """With `images`, for only that many of the plan's, which are taken to be its last angles."""
    images = plan.count if images is None else images
    angles = sorted({HOME_DEG, *plan.angles_deg})
    if images < plan.count:
        angles = angles[len(angles) - -(-images * len(plan.angles_deg) // plan.count) :]
    seconds = _grid_s(rig, plan, streams, waived, angles) if images else 0
    needed = bytes_needed(images, plan.size, "jpg" if plan.format == "native" else "png") if images else 0
    needed += sum(size for n, (_, size) in streams.stills.items() if n in plan.cameras) * images // len(plan.cameras)
    return Estimate(images, round(seconds, 1), needed, streams.groups, rig.manual_table or rig.manual_lamps)


def _grid_s(rig: Rig, plan: Plan, streams: Streams, waived: Collection[Check], angles: Sequence[float]) -> float:
    timing, table, recipe = rig.settings.timing, rig.settings.turntable, recipe_for(plan, rig, waived)

    def shot_s(before: Shot, shot: Shot, group: list[int]) -> float:
        """The changes settle, a frame is exposed and read out, and the camera whose turn comes last sends it."""
        lamps_s = len(before.lamps ^ shot.lamps) * _RELAY_S + timing.lamp_s if before.lamps != shot.lamps else 0
        old, new = ([rig.settings.cameras[n].exposure_for(*one.light) for n in group] for one in (before, shot))
        settling_s = max(lamps_s, timing.lens_s * (before.focus_steps != shot.focus_steps))
        exposed_s = max(settling_s + EXPOSURE_UNIT_S * max(new), timing.exposure_s * (old != new))
        frames = 2 + len(group) / (len(group) + 1)
        sending_s = max([frames * streams.period_s, *(streams.stills[n][0] for n in group if n in streams.stills)])
        return exposed_s + sending_s

    sweep_s = first_s = 0.0
    for group in streams.groups:
        shots = list(replace(recipe, prove_lens=False).shots(Shooter(rig), group))
        shots.insert(0, replace(shots[-1], focus_steps=shots[0].focus_steps))  # as the angle before leaves them
        sweep_s += sum(shot_s(a, b, group) for a, b in pairwise(shots))
        first_s += shot_s(Shot(frozenset(), shots[1].focus_steps + 1), shots[1], group)
    # One group is still streaming from the angle before. The lenses' proof and the audit are a shot each.
    changes_s = (len(streams.groups) - 1) * max(streams.start_s - 2 * streams.period_s, 0)
    seconds = (
        streams.learning_s
        + streams.start_s
        + first_s * (recipe.prove_lens + 1)
        + len(angles) * (sweep_s + changes_s)
        + changes_s
    )
    if table and not rig.manual_table:
        turns = [(after - before) % 360 for before, after in pairwise([HOME_DEG, *angles, HOME_DEG])]
        turns += [_INDEX_SEARCH_DEG, _INDEX_SEARCH_DEG / 2] * table.index
        seconds += max(_CONNECT_S - streams.start_s, 0)  # the first streams start meanwhile
        seconds += sum(_turn_s(table, turn) + timing.table_s for turn in turns if turn)
    return seconds


def _turn_s(table: TurntableSettings, forward_deg: float) -> float:
    pace, play = Pace(table.speed_deg_s, table.acceleration_deg_s2), table.backlash_deg
    legs = [360 - forward_deg + play, play] if 360 - forward_deg + 2 * play < forward_deg else [forward_deg]
    return sum(pace.longest_s(leg) + _PROOF_S for leg in legs)
