"""The fault campaign: `python -m benchmarks.campaign [RUNS] [FIRST_RUN] [typical|ideal|harsh]`.

Each run is a seeded capture with one or two faults on a calibrated bench. Some runs are interrupted, and those that do
not finish are resumed, at times after someone has touched the table. After each attempt, what a default query gives is
held against the truth. Ten runs in a row share a bench.
"""

import faulthandler
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, repeat
from pathlib import Path
from typing import Any, get_args

import cv2

from benchmarks.benches import DrawnBench, draw_bench, shows_its_angle
from hardware_sim.settings import ONE_OFF, Kind
from ingest.calibration import Calibration
from rig.seams import TurnByHand
from turnrig import CaptureStopped, InputError
from turnrig.api.rehearsal import Rehearsal

KINDS: tuple[str, ...] = tuple(kind for kind in get_args(Kind) if not kind.startswith("arm"))
RUNS_A_BENCH = 10
HANG_S = 600
_UNTIL_FIXED_S = 3000
_FIRST_SHOT_S = 2.5

Fault = dict[str, Any]


@dataclass
class Trial:
    """One run, and how it ended."""

    run: int
    bench: str
    faults: list[Fault]
    fired: int = 0
    story: list[str] = field(default_factory=list)  # how each attempt ended, and what was done between them
    wrong: int = 0  # images of a default query that are not what their labels say
    complaints: list[str] = field(default_factory=list)


@lru_cache(maxsize=2)
def calibrated(seed: int, flaws: str) -> tuple[DrawnBench, Calibration, float]:
    """With about the rig time of its grid."""
    drawn = draw_bench(seed, flaws)
    bench = drawn.rehearsal(Path())
    calibration = bench.calibrate(drawn.plan).calibration
    bench.close()
    groups = -(-len(drawn.places) // drawn.sim["cameras_per_bus"])
    return drawn, calibration, len(drawn.plan.angles_deg) * (1 + groups * (1 + 1.3 * len(drawn.plan.lights)))


def can_touch(kind: str, drawn: DrawnBench, grid: dict[str, Any] | None = None) -> bool:
    by_hand = drawn.devices["turntable"].get("driver") == "manual"
    if kind == "table_slip" and grid and not shows_its_angle(grid):
        return False
    return not ((by_hand and kind.startswith("table")) or (kind == "lamps_swapped" and drawn.lamps < 2))


def draw_fault(draw: random.Random, kind: str, drawn: DrawnBench, last_s: float) -> Fault:
    fault: Fault = {"kind": kind, "at_s": round(draw.uniform(_FIRST_SHOT_S, last_s), 2)}
    if kind.startswith(("camera", "focus")):
        fault["device"] = draw.choice(drawn.plan.cameras)
    elif kind == "lamps_swapped":
        fault["device"], fault["other"] = draw.sample(range(1, drawn.lamps + 1), 2)
    elif kind.startswith(("lamp", "relay")):
        fault["device"] = draw.randint(1, drawn.lamps)
    elif kind.startswith("serial"):
        fault["device"] = draw.choice(["lamps", *["turntable"] * can_touch("table", drawn)])
    if kind == "table_slip":
        fault["degrees"] = draw.choice([5, 10, 20, round(draw.uniform(5, 40))])
    elif kind in ("camera_bumped", "object_moved"):
        fault["pixels"] = draw.choice([10, round(draw.uniform(10, 30))])
    elif kind == "lamp_dim":
        fault["share"] = draw.choice([0.7, round(draw.uniform(0.25, 0.7), 2)])
    if kind not in ONE_OFF:
        fault["lasts_s"] = round(draw.choice([draw.uniform(0.2, 2), draw.uniform(2, 9.9), _UNTIL_FIXED_S]), 2)
    return fault


def names_its_cause(fault: Fault, problem: str) -> bool:
    device = fault.get("device")
    camera = f"camera {device} ("
    wanted = {
        "camera_bumped": [camera, "bumped"],
        "focus_stuck": [camera, "lens"],
        "lamp_dead": ["lamp"],
        "lamp_dim": ["lamp"],
        "lamps_swapped": ["lamp"],
        "relay_stuck": ["stuck"],
        "serial_noise": ["turntable" if device == "turntable" else "lamp"],
        "serial_unplug": ["turntable" if device == "turntable" else "lamp board"],
        "object_moved": ["object", "moved"],
        "hand_in_view": ["hand"],
    }.get(fault["kind"], [camera])
    return all(word in problem.lower() for word in wanted)


def passes(fault: Fault) -> bool:
    return fault.get("lasts_s", _UNTIL_FIXED_S) < _UNTIL_FIXED_S or fault["kind"] in ("table_reset", "table_slip")


def trial(run: int, flaws: str = "typical", redraw: int = 0) -> Trial:
    drawn, calibration, last_s = calibrated(run // RUNS_A_BENCH, flaws)
    draw = random.Random(f"run {run} {redraw}")
    grid = drawn.grid(draw)
    kinds = [kind for kind in KINDS if can_touch(kind, drawn, grid)]
    chosen = [kinds[run % len(kinds)], *draw.choices(kinds, k=draw.randint(0, 1))]
    found = Trial(run, str(drawn), [draw_fault(draw, kind, drawn, last_s) for kind in chosen])
    found.bench += f", {grid['category']} on {grid['background']}"
    with tempfile.TemporaryDirectory() as folder:
        bench = drawn.rehearsal(Path(folder), faults=found.faults)
        bench.use(calibration)
        if draw.random() < 0.3:
            bench.bench.clock.at(draw.uniform(_FIRST_SHOT_S, last_s), bench.rig.stop_requested.set)
        if not _attempt(bench, grid, found):
            bench.use(calibration)
            bench.bench.clock.sleep(_UNTIL_FIXED_S if draw.random() < 0.8 else 5)
            found.story.append(_touch(bench, drawn, grid, draw))
            _attempt(bench, grid, found)
        found.fired = len(bench.bench.faults.fired)
    return found


def _attempt(bench: Rehearsal, grid: dict[str, Any], found: Trial) -> bool:
    """Returns whether the grid is complete."""
    first = not found.story
    try:
        bench.capture(**grid)
        ending = "complete"
    except KeyboardInterrupt:
        ending = "interrupted"
    except InputError:
        ending = "refused"
    except CaptureStopped as stopped:
        ending = "stopped"
        if first and all(map(passes, found.faults)):
            found.complaints.append(f"it stopped for a passing fault: {stopped}")
        elif first and not any(names_its_cause(fault, str(stopped)) for fault in found.faults if not passes(fault)):
            found.complaints.append(f"it named another cause: {stopped}")
    finally:
        bench.close()
    found.story.append(ending)
    if (bench.store / "images").exists():
        if wrong := bench.wrong_images():
            places = sorted({(one.row.camera, one.row.rotation, *one.reasons) for one in wrong})
            lamps = {truth.lamps for one in wrong if "steady" in one.reasons and (truth := bench.truth(one.row))}
            doubts = {check for one in wrong for check in one.row.doubts}
            found.complaints.append(f"WRONG images: {len(wrong)} at {places}; lamps {lamps}; unverified {doubts}")
        found.wrong = max(found.wrong, len(wrong))
        if ending == "complete" and bench.dataset.query().count() != grid["plan"].count:
            found.complaints.append("it ended well with an incomplete grid")
    return ending == "complete"


def _touch(bench: Rehearsal, drawn: DrawnBench, grid: dict[str, Any], draw: random.Random) -> str:
    """What someone does to the rig before the capture is resumed."""
    world, direction = bench.bench.world, bench.bench.faults.direction
    deeds = {
        "nothing is touched": lambda: None,
        "the plate is turned": lambda: world.ask(TurnByHand(draw.uniform(0, 360))),
        "a camera is bumped": lambda: world.bump_camera(
            draw.choice(drawn.plan.cameras), 10, direction(draw.uniform(0, 6))
        ),
        "the object is nudged": lambda: world.move_object(10, direction(draw.uniform(0, 6))),
    }
    deed = draw.choices(list(deeds), [7, shows_its_angle(grid), 1, 1])[0]
    deeds[deed]()
    return deed


def fired_trial(run: int, flaws: str = "typical") -> Trial:
    """A grid can end before its faults are due. Then others are drawn."""
    cv2.setNumThreads(1)
    faulthandler.dump_traceback_later(HANG_S, exit=True, file=sys.__stderr__ or sys.stderr)
    try:
        trials = (trial(run, flaws, redraw) for redraw in count())
        return next(found for found in trials if found.fired or found.complaints)
    finally:
        faulthandler.cancel_dump_traceback_later()


def main(runs: str = "1000", first_run: str = "0", flaws: str = "typical") -> bool:
    tally: Counter[str] = Counter()
    numbers = range(int(first_run), int(first_run) + int(runs))
    with ProcessPoolExecutor() as pool:
        for found in pool.map(fired_trial, numbers, repeat(flaws), chunksize=RUNS_A_BENCH):
            tally.update(["runs", ", then ".join(found.story[::2])])
            tally.update({"faults fired": found.fired, "wrong images": found.wrong})
            tally.update(complaint.partition(":")[0] for complaint in found.complaints)
            for complaint in found.complaints:
                print(f"run {found.run}, {found.bench}, {found.faults}, {found.story}: {complaint}", flush=True)
            if not tally["runs"] % 100 or found.run == numbers[-1]:
                print(dict(sorted(tally.items())), flush=True)
    return not tally["wrong images"]


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
