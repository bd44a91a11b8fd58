"""How the arms get from stop to stop: one at a time, by paths that are checked before anything moves."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from ingest.model.scene_records import Layout, Placed
from rig.arm.clearance import Obstacle
from rig.arm.kinematics import Joints, Unreachable, Viewpoint
from rig.arm.paths import Path, Workspace, travel_deg
from rig.geometry.solids import footprint
from rig.scenes.tour import short_order

Stance = tuple[Joints, ...]  # of every arm
_ANYWHERE_MM = 40  # what is taller is trusted to be in its place, or one tower would close the whole map


@dataclass(frozen=True)
class Stop:
    """Where the arms stand for one view."""

    view: Viewpoint
    lamp: Viewpoint | None  # none where no arm holds one over the map
    stance: Stance


class Leg(NamedTuple):
    """One arm's move on the way between two stops."""

    arm: int
    path: Path


def obstacle(placed: Placed) -> Obstacle:
    corners = footprint(placed)
    (left, bottom), (right, top) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return Obstacle(placed.name, (left, bottom, 0), (right, top, placed.size_mm[2]))


def obstacles(layout: Layout) -> list[Obstacle]:
    """The arm flies before any picture can tell where the objects truly stand, so one may be anywhere on the map."""
    (x, y), tallest = np.divide(layout.map.size_mm, 2), max((one.size_mm[2] for one in layout.objects), default=0)
    anywhere = Obstacle("the objects on the map", (-x, -y, 0), (x, y, min(tallest, _ANYWHERE_MM)))
    return [*map(obstacle, layout.objects), anywhere]


def parked(workspace: Workspace) -> Stance:
    return tuple(arm.park_deg for arm in workspace.arms)


def lamp_parked(workspace: Workspace, stance: Stance) -> Stance:
    arms = zip(workspace.arms, stance, strict=True)
    return tuple(arm.park_deg if arm.carries == "lamp" else joints for arm, joints in arms)


def legs(workspace: Workspace, here: Stance, there: Stance, *, direct: bool = False) -> list[Leg]:
    """Raises Unreachable if there is no safe way, not even by way of the park poses."""
    refusals = []
    for way in _ways(workspace, here, there):
        stance, found = list(here), []
        try:
            for arm, goal in way:
                if goal != stance[arm]:
                    other = stance[1 - arm] if stance[1:] else None
                    found.append(Leg(arm, workspace.plan(arm, stance[arm], goal, other, direct=direct)))
                    stance[arm] = goal
        except Unreachable as refusal:
            refusals.append(refusal)
        else:
            return found
    raise refusals[0]


def _ways(workspace: Workspace, here: Stance, there: Stance) -> Iterator[list[tuple[int, Joints]]]:
    orders = list(permutations(range(len(here))))
    for order in orders:
        yield [(arm, there[arm]) for arm in order]
    for back in orders:
        for out in orders:
            yield [*((arm, workspace.park(arm)) for arm in back), *((arm, there[arm]) for arm in out)]


def in_short_order(workspace: Workspace, stops: Sequence[Stop], after: Stop | None = None) -> list[Stop]:
    """From that stop, or else from the park poses, and on to the park poses."""
    stances = np.array([parked(workspace), *(stop.stance for stop in stops)])
    costs = np.array([travel_deg(stance, stances).sum(axis=-1) for stance in stances])
    if after:
        costs[0] = travel_deg(after.stance, stances).sum(axis=-1)
    return [stops[n - 1] for n in short_order(costs)]


def round_trip(workspace: Workspace, stops: Sequence[Stop], direct: Collection[Stop] = ()) -> list[Leg]:
    """From the park poses and back. The camera goes to the `direct` stops without a run-up."""
    stances = [parked(workspace), *(stop.stance for stop in stops), parked(workspace)]
    moves = zip(pairwise(stances), [*(stop in direct for stop in stops), False], strict=True)
    return [leg for ends, is_direct in moves for leg in legs(workspace, *ends, direct=is_direct)]
