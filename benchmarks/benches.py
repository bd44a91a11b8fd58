"""Seeded benches for the campaigns: a small rig of some shape, with flaws, and a grid to shoot on it."""

import os
import random
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from hardware_sim.render import arch_pose
from hardware_sim.settings import OVERHEAD
from turnrig import Plan
from turnrig.api.rehearsal import Rehearsal

SHAPES = ("boat", "bus", "car", "equip", "f1car", "heli", "mil", "monster", "plane", "tank", "train", "ufo", "van")
OBJECTS = (*SHAPES, "pickup", "semi", "ball")
FIRST_PATTERNED = 7  # the backgrounds before it are plain
PRINTS = ("white", "black", "glossy", "aerial")
SIZE = (320, 240)


class DrawnBench(NamedTuple):
    """The arguments of a `Rehearsal`, and of its captures."""

    seed: int
    devices: dict[str, Any]
    sim: dict[str, Any]
    plan: Plan
    lamps: int
    print: str
    places: list[int]  # of its cameras, on the paper's arch

    def __str__(self) -> str:
        table = self.devices["turntable"]
        shape = f"{self.lamps} lamps, cameras at {self.places}, {self.print} print"
        return f"bench {self.seed} ({shape}, table {table})"

    def rehearsal(self, store: Path, **sim: object) -> Rehearsal:
        bench = Rehearsal(store, self.devices, **self.sim | sim)
        optics = bench.bench.world.optics
        for number, place in enumerate(self.places):
            if place != OVERHEAD:
                pose = replace(optics[number].pose, elevation_deg=arch_pose(place).elevation_deg, lean_deg=0)
                optics[number] = replace(optics[number], pose=pose)
        return bench

    def grid(self, draw: random.Random) -> dict[str, Any]:
        """An object, and a background of this bench's kind."""
        background = {"white": 0, "black": 1, "glossy": draw.choice([1, 3, draw.randint(7, 40)])}.get(self.print)
        grid = {
            "category": draw.choice(OBJECTS),
            "instance": draw.randint(1, 999),
            "background": draw.randint(7, 12) if background is None else background,
            "plan": self.plan,
        }
        return grid if shows_its_angle(grid) else grid | {"waive": "angle"}


def shows_its_angle(grid: dict[str, Any]) -> bool:
    """A ball on a plain print looks the same at any angle. A slip changes no picture, and `angle` must be waived."""
    return grid["category"] != "ball" or grid["background"] >= FIRST_PATTERNED


def aerial() -> Path | None:
    data = os.environ.get("TURNRIG_TEST_DATA")
    return Path(data) / "aerial" if data else None


def draw_bench(seed: int, flaws: str = "typical") -> DrawnBench:
    """Any 32 seeds in a row have each print with each number of lamps, with and without an overhead camera."""
    draw = random.Random(f"bench {seed}")
    kind, lamps, overhead = PRINTS[seed % 4], seed // 4 % 4 + 1, seed // 16 % 2 == 0
    table = draw.choices([{}, {"index": True}, {"driver": "manual"}], [7, 2, 1])[0]
    places = draw.sample([place for place in range(11) if place != OVERHEAD], draw.randint(2, 3) - overhead)
    places = sorted(places + [OVERHEAD] * overhead)
    cameras = [{"overhead": place == OVERHEAD} for place in places]
    board = {"driver": draw.choice(["lcus", "numato"]), "relays": list(range(1, lamps + 1))}
    gloss = {"print_gloss": draw.uniform(0.5, 1.5)} if kind == "glossy" else {}
    sim = {
        "seed": seed,
        "flaws": {"preset": flaws, **gloss},
        "pixel_format": draw.choice(["YUYV", "YUYV", "MJPG"]),
        "backgrounds": aerial() if kind == "aerial" else None,
        "cameras_per_bus": draw.choice([11, 11, 11, 2]),
    }
    lights = dict.fromkeys([tuple(range(1, lamps + 1)), *((lamp,) for lamp in range(1, lamps + 1))])
    plan = Plan(angles_deg=(0, 45, 90), cameras=range(len(places)), lights=list(lights), size=SIZE)
    return DrawnBench(seed, {"turntable": table, "lamps": board, "cameras": cameras}, sim, plan, lamps, kind, places)
