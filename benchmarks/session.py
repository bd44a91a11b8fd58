"""What the software adds between two grids of a session, on the real clock.

python -m benchmarks.session [--plan short|full|paper] [--grids 4]

The operator answers at once. The gap runs from the moment that the rig is free to the moment that the next grid asks
for its placement, after which the rig works again. The check for an unchanged scene is added to it. Frames are
rendered in a first pass and replayed, so that the renderer takes no core.
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from ingest.backgrounds import add_backgrounds
from ingest.instances import Entry, add_instance
from ingest.names import MAIN, GridKey
from ingest.store import Store
from ingest.worklists import write_worklist
from rig.events import Event, RigFree
from rig.plan import Plan
from rig.references import Reference
from rig.seams import Operator, Prompt
from rig.session_prompts import Answer, GridDone, Question
from rig.swap_watch import SwapWatch
from rig.worklist import Wishes, make_worklist
from turnrig.rig_file import simulated_rig
from turnrig.sessions import open_session

PAPER_GRID_S = 66
PLANS = {"short": Plan(angles_deg=(0, 45), size=(320, 240)), "full": Plan(size=(320, 240)), "paper": Plan()}


class Stopwatch:
    """Both the person and the hands."""

    def __init__(self, hands: Operator) -> None:
        self.hands = hands
        self.times: dict[str, list[float]] = {"free": [], "posed": [], "placed": []}
        self.checks_s: list[float] = []

    def ask(self, prompt: Prompt) -> None:
        self.times["placed"].append(time.perf_counter())
        self.hands.ask(prompt)

    def pose(self, question: Question) -> None:
        self.times["posed"].append(time.perf_counter())

    def answer(self, question: Question) -> Answer:
        return question.answers[0]

    def tell(self, event: Event | GridDone) -> None:
        if isinstance(event, RigFree):
            self.times["free"].append(time.perf_counter())


def run(folder: Path, plan: Plan, grids: int, clock: str) -> tuple[Stopwatch, list[GridDone], int]:
    store = Store(folder / "store")
    shutil.rmtree(store.root, ignore_errors=True)
    for _ in range(grids):
        add_instance(store, MAIN, Entry("car"))
    add_backgrounds(store, [7], ["road"])
    write_worklist(store, make_worklist(store, Wishes(), plan)[0])
    rig, bench = simulated_rig({"sim": {"clock": clock, "replay": str(folder / "frames")}})
    watch, check = Stopwatch(rig.bench.operator), SwapWatch.__call__
    rig.bench = replace(rig.bench, operator=watch)

    def timed_check(self: SwapWatch, key: GridKey, seen: Reference) -> None:
        began = time.perf_counter()
        check(self, key, seen)
        watch.checks_s.append(time.perf_counter() - began)

    with (
        rig,
        patch.object(SwapWatch, "__call__", timed_check),
        patch.object(bench, "open_video", wraps=bench.open_video) as cameras,
        patch.object(bench, "open_serial", wraps=bench.open_serial) as ports,
        open_session(rig, store, "default", watch) as session,
    ):
        return watch, session.run().shot, cameras.call_count + ports.call_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plan", choices=PLANS, default="short")
    parser.add_argument("--grids", type=int, default=4)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        run(Path(folder), PLANS[options.plan], options.grids, "virtual")
        watch, shot, opened = run(Path(folder), PLANS[options.plan], options.grids, "real")
    print(f"{len(shot)} grids of {shot[0].result.planned} images; devices were opened {opened} times")
    print(f"rig s  prompt ms  gap ms  check ms  of this grid  of {PAPER_GRID_S} s")
    times = watch.times
    turns = zip(shot[1:], times["free"], times["posed"][1:], times["placed"][1:], watch.checks_s[1:], strict=False)
    for done, free, posed, placed, check_s in turns:
        rig_s, added_s = done.result.rig_seconds, placed - free + check_s
        spans = f"{1e3 * (posed - free):9.1f} {1e3 * (placed - free):7.0f} {1e3 * check_s:9.0f}"
        print(f"{rig_s:5.1f}  {spans} {added_s / rig_s:13.2%} {added_s / PAPER_GRID_S:8.2%}")


if __name__ == "__main__":
    main()
