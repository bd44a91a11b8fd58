"""Faults in scene captures, held against the simulator's truth: `python -m benchmarks.scene_faults [--quick]`."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.scenes import SceneBench, small_example
from benchmarks.table import Row, run
from ingest.printing.map_sheet import map_sheet
from rig.control.events import Event, Progress, Retrying
from rig.engine.outcome import CaptureStopped, Outcome
from rig.seams import LayOut, Prompt

Mishap = Callable[[SceneBench], None]
_CAR = 2  # car 1, among the example's objects by name


def fault(kind: str, **more: float) -> Mishap:
    return lambda bench: bench.add_fault(kind=kind, at_s=bench.rig.clock.now() + 0.2, **more)


def toy_moved(x_mm: float, y_mm: float, index: int = _CAR) -> Mishap:
    return lambda bench: bench.bench.world.map.move_toy(bench.rig.clock.now(), index, x_mm, y_mm)


def map_moved(x_mm: float) -> Mishap:
    return lambda bench: bench.bench.world.map.shift_map(bench.rig.clock.now(), x_mm, 0)


def by_hand(bench: SceneBench) -> None:
    """Each toy stands 2 mm and 3 degrees off."""
    laid, now = bench.bench.world.map, bench.rig.clock.now()
    for n in range(len(laid.laid.at(now).toys)):
        laid.move_toy(now, n, 2 * math.cos(n), 2 * math.sin(n), 3 * (-1) ** n)


def other_map(bench: SceneBench) -> None:
    sheet = map_sheet(None, 8, (420, 297))
    bench.bench.world.map.lay_out(bench.rig.clock.now(), LayOut("other", 8, sheet.size_mm, (), sheet.draw))


class Trial(NamedTuple):
    result: Outcome
    causes: list[str]  # of its retries
    untrue: list[str]


def trial(bench: SceneBench, mishap: Mishap, after: int, views: int, scene: Path | None = None, seed: int = 1) -> Trial:
    """The mishap comes once, after so many views; with 0, as soon as the scene is laid out."""
    causes, waiting, operator = [], [mishap], bench.rig.bench.operator

    class Clumsy:
        def ask(self, prompt: Prompt) -> None:
            operator.ask(prompt)
            if not after:
                waiting.pop()(bench)

    def hear(event: Event) -> None:
        if isinstance(event, Retrying):
            causes.append(event.cause)
        elif isinstance(event, Progress) and event.shot == after and waiting:
            waiting.pop()(bench)

    bench.rig.bench = replace(bench.rig.bench, operator=Clumsy())
    try:
        result: Outcome = bench.shoot(scene or small_example(bench.store.parent), views=views, seed=seed, on_event=hear)
    except CaptureStopped as stopped:
        result = stopped.result
    finally:
        bench.rig.bench = replace(bench.rig.bench, operator=operator)
    return Trial(result, causes, bench.untrue())


_TRIALS: dict[str, tuple[Mishap, int, dict[str, float]]] = {
    "arm_overload": (fault("arm_overload"), 22, {}),
    "a car taken away": (toy_moved(5000, 0), 22, {}),
    "arm_no_reply for 4 s": (fault("arm_no_reply", lasts_s=4), 22, {}),
    "arm_no_reply for good": (fault("arm_no_reply"), 22, {}),
    "camera unplugged for 4 s": (fault("camera_unplug", device=11, lasts_s=4), 22, {}),
    "camera frozen for 4 s": (fault("camera_frozen", device=11, lasts_s=4), 22, {}),
    "a lamp dead for 3 s": (fault("lamp_dead", device=2, lasts_s=3), 22, {}),
    "a lamp dead for good": (fault("lamp_dead", device=3), 22, {}),
    "a lamp dead from a batch's last view on": (fault("lamp_dead", device=4), 35, {}),
    "a lamp at 60% for good": (fault("lamp_dim", device=3, share=0.6), 22, {}),
    "a hand for 3 s": (fault("hand_in_view", lasts_s=3), 22, {}),
    "the arm rings for 1 s": (lambda bench: None, 22, {"arm_s": 1.0}),
    "a car pushed by 6 mm": (toy_moved(0, 6), 22, {}),
    "the map pushed by 25 mm": (map_moved(25), 22, {}),
    "the camera knocked by 8 degrees": (fault("camera_bumped", device=11, pixels=120), 22, {}),
    "the map laid 70 mm off": (map_moved(70), 0, {}),
    "another map": (other_map, 0, {}),
    "a car left out": (toy_moved(5000, 0), 0, {}),
    **{f"object {n} laid 10 mm off": (toy_moved(10 * math.cos(n), 10 * math.sin(n), n), 0, {}) for n in range(8)},
    "no fault: each object laid 2 mm and 3 degrees off": (by_hand, 0, {}),
}


def measure(quick: bool = False) -> list[Row]:
    rows = []
    for name, (mishap, after, sim) in list(_TRIALS.items())[: 2 if quick else None]:
        with tempfile.TemporaryDirectory() as folder:
            bench = SceneBench(Path(folder) / "store", None, **sim)
            result, causes, untrue = trial(bench, mishap, after, 36)
            bench.close()
        ending = "complete" if result.complete else "stopped"
        facts = f"{ending}, {result.present} stored, {result.reshot} set aside, {len(untrue)} untrue"
        rows.append(Row(name, result.rig_seconds, note=f"{facts}; retried: {', '.join(sorted(set(causes))) or 'no'}"))
    return rows


if __name__ == "__main__":
    run(measure)
