"""Moves that are checked along their whole length before they are made."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike

from rig.arm.clearance import STEP_DEG, ArmBody, Obstacle, Surroundings
from rig.arm.kinematics import LIMITS_DEG, Array, Joints, Kinematics, Limits, Unreachable, Viewpoint
from rig.config.settings import ArmSettings

_ACCELERATION_DEG_S2 = 240
_UPRIGHT = (-10, -65, -10)  # lift, elbow and wrist flex that clear nearly anything
_WAVER_MM = 1.0  # by which a way out may seem to lead further in


def travel_deg(start: ArrayLike, goal: ArrayLike) -> Array:
    """The longest of the joints' moves, which sets how long a move takes. Joints lie along the last axis."""
    return np.asarray(np.abs(np.subtract(goal, start)).max(axis=-1), np.float64)


@dataclass(frozen=True)
class Path:
    """An arm's move, as straight legs in joint space. Each starts and ends at rest."""

    waypoints: tuple[Joints, ...]
    speed_deg_s: float

    @property
    def travel_deg(self) -> float:
        return sum(self._leg(*ends)[0] for ends in pairwise(self.waypoints))

    @property
    def seconds(self) -> float:
        return sum(self._leg(*ends)[2] for ends in pairwise(self.waypoints))

    def at(self, t: float) -> Joints:
        for start, end in pairwise(self.waypoints):
            length, ramp_s, takes_s = self._leg(start, end)
            if t < takes_s:
                near_s = min(t, takes_s - t)
                ramped_s = min(near_s, ramp_s)
                share = _ACCELERATION_DEG_S2 * ramped_s * (near_s - ramped_s / 2) / length
                share = share if t < takes_s / 2 else 1 - share
                return tuple(a + (b - a) * share for a, b in zip(start, end, strict=True))
            t -= takes_s
        return self.waypoints[-1]

    def _leg(self, start: Joints, end: Joints) -> tuple[float, float, float]:
        """Its length, the time in which it gathers speed, and the time that it takes."""
        length = max(abs(b - a) for a, b in zip(start, end, strict=True))
        ramp_s = min(self.speed_deg_s / _ACCELERATION_DEG_S2, math.sqrt(length / _ACCELERATION_DEG_S2))
        return length, ramp_s, length and length / (_ACCELERATION_DEG_S2 * ramp_s) + ramp_s


class Workspace:
    """Plans safe moves for a rig's arms, of which one moves at a time.

    `other` is where the other arm stands meanwhile; left out, it is parked.
    """

    def __init__(
        self, arms: Sequence[ArmSettings], objects: Sequence[Obstacle] = (), limits: Sequence[Limits] = ()
    ) -> None:
        self.arms = arms
        self.kinematics = [Kinematics(arm, limits[n] if limits else LIMITS_DEG) for n, arm in enumerate(arms)]
        self._bodies = [ArmBody(*each) for each in zip(arms, self.kinematics, strict=True)]
        self._boxes = [*objects]
        for arm in arms:
            self._boxes += [Obstacle(f"the keep-out box from {b.low_mm} mm", b.low_mm, b.high_mm) for b in arm.keep_out]
        self._rooms: dict[int, tuple[Joints, Surroundings]] = {}

    def park(self, arm: int) -> Joints:
        return self.arms[arm].park_deg

    def reach(self, arm: int, view: Viewpoint, other: Joints | None = None) -> Joints:
        joints = self.kinematics[arm].solve(view)
        if fault := self.fault(arm, joints, other):
            raise Unreachable(f"Arm {arm} cannot take the view from {view}: {fault}.")
        return joints

    def fault(self, arm: int, joints: Joints, other: Joints | None = None) -> str | None:
        """Why the arm may not stand so."""
        if fault := self.kinematics[arm].past_limit(joints):
            return fault
        room = self._room(arm, other)
        spare = room.spare_mm(np.array([joints], np.float64))[0]
        if spare.min() >= 0:
            return None
        return f"with play and sag it could come {math.ceil(-spare.min())} mm too near {room.names[spare.argmin()]}"

    def plan(self, arm: int, start: Joints, goal: Joints, other: Joints | None = None, *, direct: bool = False) -> Path:
        """Where there is room, the move ends with a run-up: every joint arrives turning the same way, so that its play
        lies on one side. `direct` spares a camera that. A lamp always gets it, as only the joints tell where it is."""
        start, goal = tuple(map(float, start)), tuple(map(float, goal))
        if fault := self.fault(arm, goal, other):
            raise Unreachable(f"Arm {arm} cannot go to {degrees_text(goal)}: {fault}.")
        room, lead = self._room(arm, other), [start]
        if fault := self.fault(arm, start, other):
            lead.append(self._way_out(arm, room, start, fault))
        kinematics = self.kinematics[arm]
        for route in self._routes(arm, lead[-1], goal, direct and self.arms[arm].carries == "camera"):
            if not any(map(kinematics.past_limit, route)) and room.spare_mm(_along([lead[-1], *route])).min() >= 0:
                return Path((*lead, *route), self.arms[arm].speed_deg_s)
        spare = room.spare_mm(_along([lead[-1], goal])).min(axis=0)
        raise Unreachable(
            f"Arm {arm} has no safe path from {degrees_text(start)} to {degrees_text(goal)}: "
            f"{room.names[spare.argmin()]} is in the way."
        )

    def _routes(self, arm: int, start: Joints, goal: Joints, direct: bool) -> Iterator[list[Joints]]:
        """The waypoints after `start`, the best first."""
        for detour in self._detours(arm, start, goal):
            before = self._run_up(arm, (start, *detour)[-1], goal)
            endings = [[goal]] if before == goal or goal == self.park(arm) else [[before, goal], [goal]]
            yield from ([*detour, *ending] for ending in (endings[::-1] if direct else endings))

    def _detours(self, arm: int, start: Joints, goal: Joints) -> Iterator[list[Joints]]:
        yield []
        middle = np.add(start, goal) / 2
        for share in (0.25, 0.5):
            yield [tuple((middle + share * (np.array([middle[0], *_UPRIGHT, middle[4]]) - middle)).tolist())]
        for shape in (self.park(arm)[1:4], _UPRIGHT):
            yield [(start[0], *shape, start[4]), (goal[0], *shape, goal[4])]

    def _run_up(self, arm: int, start: Joints, goal: Joints) -> Joints:
        """The pose from which each joint that moves turns the positive way, far enough to take up its play."""
        run_up = 2 * self.arms[arm].play_deg
        return tuple(b if b == a or b - a >= run_up else b - run_up for a, b in zip(start, goal, strict=True))

    def _way_out(self, arm: int, room: Surroundings, start: Joints, fault: str) -> Joints:
        """An arm can be found slumped on the table, or against a stop. It may leave if nothing gets worse meanwhile."""
        ways = np.array([(*way, 0) for way in product((0, -1, 1), repeat=4)])
        ways = ways[np.argsort(np.abs(ways).sum(axis=1), kind="stable")]
        kinematics = self.kinematics[arm]
        for size in (3, 10, 25, 50, 90):
            ends = np.clip(start + size * ways, kinematics.low_deg, kinematics.high_deg)
            for end in ends[room.spare_mm(ends).min(axis=1) >= 0]:
                spare = room.spare_mm(_along([start, tuple(end)]))
                if (spare >= np.minimum(np.maximum.accumulate(spare) - _WAVER_MM, 0)).all():
                    return tuple(end.tolist())
        raise Unreachable(
            f"Arm {arm} stands at {degrees_text(start)}, where {fault}, and has no safe way out. "
            "Hold it, switch its power off, and fold it to its park pose by hand."
        )

    def _room(self, arm: int, other: Joints | None) -> Surroundings:
        stands = () if len(self.arms) == 1 else tuple(self.park(1 - arm) if other is None else other)
        if arm not in self._rooms or self._rooms[arm][0] != stands:
            balls = None
            if stands:
                body = self._bodies[1 - arm]
                centres, radii = body.balls(np.array([stands], np.float64))
                balls = np.concatenate([centres[0], body.column[0]]), np.concatenate([radii[0], body.column[1]])
            self._rooms[arm] = stands, Surroundings(self._bodies[arm], self.arms[arm].clearance_mm, self._boxes, balls)
        return self._rooms[arm][1]


def _along(waypoints: Sequence[Joints]) -> Array:
    legs = (np.linspace(a, b, math.ceil(travel_deg(a, b) / STEP_DEG) + 1) for a, b in pairwise(waypoints))
    return np.concatenate(list(legs))


def degrees_text(joints: Joints) -> str:
    return f"({', '.join(f'{round(degrees, 1) + 0:g}' for degrees in joints)}) degrees"
