"""False alarms on fault-free benches: `python -m benchmarks.quiet [BENCHES] [FIRST_SEED] [typical|harsh]`.

Each bench is calibrated from nothing, and then shoots one small grid. On `harsh`, `doctor` sees it first.
"""

import random
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import cv2

from benchmarks.benches import draw_bench
from rig.doctor.examination import examine
from rig.doctor.report import Report
from rig.seams import Place
from turnrig import CaptureStopped, InputError, TurnrigError


def healthy_run(seed: int, flaws: str = "typical") -> tuple[str, Counter[str]]:
    cv2.setNumThreads(1)
    drawn = draw_bench(seed, flaws)
    grid, report = drawn.grid(random.Random(seed)), Report()
    with tempfile.TemporaryDirectory() as folder:
        bench = drawn.rehearsal(Path(folder))
        try:
            notes = bench.calibrate(drawn.plan).notes
        except TurnrigError as error:
            print(f"{drawn}: calibration stopped: {error}", flush=True)
            return drawn.print, Counter({"benches": 1, "not calibrated": 1})
        try:
            if flaws == "harsh":
                bench.bench.world.ask(Place(grid["category"], grid["instance"], grid["background"]))
                examine(bench.rig, drawn.plan, None, report)
            result = bench.capture(**grid)
        except CaptureStopped as stopped:
            result = stopped.result
        except InputError as error:  # such as a lens with no room for the plan's focus steps
            print(f"{drawn}: refused: {error}", flush=True)
            return drawn.print, Counter({"benches": 1, "refused": 1, "stopped without a warning": not report.faults})
        finally:
            bench.close()
        wrong = bench.wrong_images()
    warned = [one.check for one in report.findings if one.status in ("warning", "fault") and one.subject != "usb"]
    seen = [*notes, *(retry.message for retry in bench.retries[:2]), result.problem, {one.reasons for one in wrong}]
    for remark in filter(None, seen):
        print(f"{drawn}, {grid['category']} on {grid['background']}: {remark}", flush=True)
    counts = {"benches": 1, "stopped": not result.complete, "images": result.planned, "reshot": result.reshot}
    counts |= {"stopped without a warning": not (result.complete or warned), "wrong": len(wrong)}
    return drawn.print, Counter(counts | {f"unverified {check}": 1 for check in result.unverified})


def main(benches: str = "200", first_seed: str = "0", flaws: str = "typical") -> bool:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    seeds = range(int(first_seed), int(first_seed) + int(benches))
    with ProcessPoolExecutor() as pool:
        for kind, counts in pool.map(healthy_run, seeds, repeat(flaws)):
            totals[kind].update(counts)
    for kind, counts in [*totals.items(), ("all", total := sum(totals.values(), Counter[str]()))]:
        print(f"{kind:8}", dict(sorted((+counts).items())))
    bad = ["wrong", "stopped without a warning", *["not calibrated"] * (flaws != "harsh")]
    return not any(total[name] for name in bad)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
