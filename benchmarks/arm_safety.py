"""Seeded random plans, judged by the simulator's own geometry.

Each layout has two arms with random bases, tools and speeds, objects, and keep-out boxes. Goals are random over the
joints' whole range and a little past it, so many must be refused. The same judge also gets every move unchecked.
"""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.scene_labels import placed
from benchmarks.table import Row, run
from hardware_sim.world.arm_audit import gaps
from hardware_sim.world.arm_geometry import STOPS_DEG, Floats
from rig.arm.kinematics import Joints, Unreachable
from rig.arm.paths import Path, Workspace
from rig.control.arm_mover import Mover
from rig.scenes.route import obstacle
from turnrig.api.rig_file import simulated_rig

PLANS_A_LAYOUT = 50
_SAMPLE_DEG = 0.9
_NO_CLEARANCE = ("stops", "own forearm", "own upper arm", "own plinth")  # `clearance_mm` is not kept to these


class Layout:
    def __init__(self, seed: int) -> None:
        self.random = draw = np.random.default_rng(seed)
        arms = [self._arm((0, -280), 0), self._arm((draw.uniform(-300, 300), draw.uniform(300, 500)), 180)]
        self.rig, self.bench = simulated_rig({"arms": arms, "sim": {"seed": seed}})
        self.mounts = [arm.model_dump() for arm in self.rig.settings.arms]
        places = draw.uniform((-300, -150, 20, 10, 10, 0), (300, 300, 90, 40, 50, 360), (12, 6))
        self.objects = [obstacle(placed("toy", 1, x, y, turn, (a, b, c))) for x, y, a, b, c, turn in places.tolist()]
        self.boxes = [(box.low_mm, box.high_mm) for box in self.objects]
        self.boxes += [(box["low_mm"], box["high_mm"]) for arm in arms for box in arm["keep_out"]]

    def _arm(self, base: tuple[float, float], heading: float) -> dict[str, Any]:
        uniform = self.random.uniform
        corner = np.array([*base, 0]) + uniform((180, -200, 0), (350, 200, 350)) * (self.random.choice((-1, 1)), 1, 1)
        return {
            "base_mm": [*base, uniform(0, 60)],
            "heading_deg": heading + uniform(-30, 30),
            "tool_mm": uniform((-120, -30, -70), (40, 30, 60)).tolist(),
            "tool_radius_mm": uniform(20, 50),
            "speed_deg_s": uniform(20, 120),
            "clearance_mm": uniform(0, 20),
            "keep_out": [{"low_mm": corner.tolist(), "high_mm": (corner + uniform(1, 100, 3)).tolist()}],
        }

    def goals(self) -> Iterator[tuple[int, Joints]]:
        for _ in range(40 * PLANS_A_LAYOUT):
            yield int(self.random.integers(2)), tuple(self.random.uniform(*STOPS_DEG * 1.02).tolist())

    def broken(self, arm: int, joints: Floats, other: Floats) -> set[str]:
        mount = self.mounts[arm]
        found = gaps(mount, joints, self.boxes, (self.mounts[1 - arm], other))
        return {name for name, gap in found.items() if gap < (0 if name in _NO_CLEARANCE else mount["clearance_mm"])}

    def judge(self, arm: int, path: Path, other: Joints) -> set[str]:
        """With play and sag at their worst: all downwards, and then each joint either way."""
        step_s = _SAMPLE_DEG / self.mounts[arm]["speed_deg_s"]
        sent = np.array([path.at(t) for t in np.arange(0, path.seconds + 2 * step_s, step_s).tolist()])
        strays = np.array([1, 3, 3, 3, 1]) * np.vstack([np.ones(5), self.random.choice((-1, 1), (2, 5))])
        broken = self.broken(arm, np.concatenate(sent + strays[:2, None]), other + strays[2])
        return broken | ({"speed"} if np.abs(np.diff(sent, axis=0)).max() > _SAMPLE_DEG * 1.000001 else set())


def planned(seed: int, plans: int, tally: Counter[str]) -> None:
    layout = Layout(seed)
    workspace = Workspace(layout.rig.settings.arms, layout.objects)
    stands, made = [workspace.park(0), workspace.park(1)], 0
    if workspace.fault(0, stands[0]) or workspace.fault(1, stands[1]):
        return
    for count, (arm, goal) in enumerate(layout.goals()):
        began = time.process_time()
        try:
            path = workspace.plan(arm, stands[arm], goal, stands[1 - arm], direct=count % 2 == 1)
        except Unreachable:
            tally["refused"] += 1
        else:
            tally["microseconds"] += round(1e6 * (time.process_time() - began))
            tally.update(["plans", *(f"broke {name}" for name in layout.judge(arm, path, stands[1 - arm]))])
            tally["detours"] += len(path.waypoints) > 3
            stands[arm], made = goal, made + 1
        if count < plans / 4:
            _, goal = next(layout.goals())
            broken = layout.judge(
                arm, Path((stands[arm], goal), 1.2 * layout.mounts[arm]["speed_deg_s"]), stands[1 - arm]
            )
            tally.update(["unchecked", *(f"caught {name}" for name in broken)])
        if made == plans:
            return


def driven(seed: int, moves: int, tally: Counter[str]) -> None:
    """Through the driver and the emulator, judging where the links truly were."""
    layout = Layout(seed)
    mover, clock, arms = Mover(layout.rig, layout.objects), layout.bench.clock, layout.bench.arms
    if mover.workspace.fault(0, mover.where(0)) or mover.workspace.fault(1, mover.where(1)):
        return
    for arm, goal in layout.goals():
        try:
            mover.start(arm, goal)
        except Unreachable:
            continue
        true = []
        while not mover.settled():
            clock.sleep(0.015)
            true.append(arms[arm].joints(clock.now()))
        broken = layout.broken(arm, np.array(true), arms[1 - arm].joints(clock.now()))
        tally.update(["driven", *(f"broke {name}" for name in broken)])
        if not (moves := moves - 1):
            return


def trial(plans: int, moves: int, plans_a_layout: int = PLANS_A_LAYOUT) -> Counter[str]:
    tally: Counter[str] = Counter()
    seeds = iter(range(1_000_000))
    while tally["plans"] < plans:
        planned(next(seeds), min(plans_a_layout, plans - tally["plans"]), tally)
    while tally["driven"] < moves:
        driven(next(seeds), min(10, moves - tally["driven"]), tally)
    return tally


def measure(quick: bool = False) -> list[Row]:
    tally = trial(300, 10) if quick else trial(10_000, 200)
    broke, caught = ({k.partition(" ")[2]: n for k, n in tally.items() if k.startswith(w)} for w in ("broke", "caught"))
    assert not broke, f"Checked paths broke these: {broke}"
    return [
        Row(
            "plan one arm move",
            tally["microseconds"] / tally["plans"] / 1e6,
            note=f"{tally['plans']:,} plans ({tally['detours']:,} with a detour, {tally['refused']:,} refused) and "
            f"{tally['driven']} moves driven on the emulator: {sum(broke.values())} break a limit or clearance",
        ),
        Row("the same judge, on unchecked moves at 1.2 times the cap", note=f"of {tally['unchecked']:,}: {caught}"),
    ]


if __name__ == "__main__":
    run(measure)
