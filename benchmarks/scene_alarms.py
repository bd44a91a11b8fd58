"""False alarms in sound scenes, drawn at random: `python -m benchmarks.scene_alarms [--quick]`.

Each has its own map, print, toys, views, lamps and simulated rig. They are shot again with `typical` flaws, and with
one toy out of place.
"""

import math
import random
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.benches import aerial
from benchmarks.scene_faults import Mishap, Trial, by_hand, toy_moved, trial
from benchmarks.scene_labels import scattered
from benchmarks.scenes import SceneBench
from benchmarks.table import Row, run

_MAPS_MM = [(420, 297), (420, 297), (297, 210), (594, 420), (1219, 1219)]
_VIEWS = [
    "",
    "",
    "height_mm = [130, 180]\ntilt_deg = [0, 25]",
    "height_mm = [200, 330]\ntilt_deg = [20, 60]",
    'lamp = "random"',
    'path = "orbit"\ncentre_mm = [0, 0]',
    'path = "fly-over"\nfrom_mm = [-100, 0]\nto_mm = [100, 20]\nheight_mm = [170, 240]',
]
_PICTURES = [
    "",
    "size = [640, 480]",
    "size = [640, 480]",
    "size = [640, 480]\nlamps = [1]",
    "size = [1280, 720]\nlamps = [1, 3]",
]


def drawn(seed: int, folder: Path, flaws: str = "ideal") -> tuple[SceneBench, Path]:
    dice = random.Random(seed)
    map_mm, views = dice.choice(_MAPS_MM), dice.choice(_VIEWS)
    lines = [f"[map]\nbackground = {dice.choice([dice.randrange(7), *dice.sample(range(7, 130), 2)])}"]
    lines += [f"size_mm = {list(map_mm)}\n[views]\n{views}\n[pictures]\n{dice.choice(_PICTURES)}"]
    within = (min(map_mm[0], 600) - 60, min(map_mm[1], 300) - 60)
    for toy in scattered(dice, dice.randint(2, 5 if map_mm[0] < 400 else 12), within, first=dice.randrange(15)):
        lines += [f'[[objects]]\ncategory = "{toy.category}"\ninstance = {toy.instance}\nsize_mm = {list(toy.size_mm)}']
        lines += [f"at_mm = [{toy.x_mm:.0f}, {toy.y_mm:.0f}]\nheading_deg = {toy.heading_deg:.0f}"]
    (scene := folder / "scene.toml").write_text("\n".join(lines))
    sim: dict[str, Any] = {"seed": seed, "flaws": flaws, "backgrounds": dice.choice([None, aerial()])}
    return SceneBench(folder / "store", None, pixel_format=dice.choice(["YUYV", "MJPG"]), **sim), scene


def _tried(seed: int, mishap: Mishap, views: int, flaws: str = "ideal") -> tuple[Trial, int]:
    """Also how many stored views have not passed `layout`."""
    with tempfile.TemporaryDirectory() as folder:
        bench, scene = drawn(seed, Path(folder), flaws)
        with closing(bench):
            return trial(bench, mishap, 0, views, scene, seed), sum("layout" in v.doubts for v in bench.dataset.views())


def _sound(seeds: range, flaws: str) -> Row:
    trials, unverified = zip(*(_tried(seed, by_hand, 24, flaws) for seed in seeds), strict=True)
    alarms = dict(Counter(cause for one in trials for cause in one.causes))
    stops = [f"{seed} ({one.causes[-1]})" for seed, one in zip(seeds, trials, strict=True) if not one.result.complete]
    stored = sum(one.result.present for one in trials)
    views = (
        f"{stored} views, {sum(len(one.untrue) for one in trials)} untrue, {sum(unverified)} with `layout` unverified"
    )
    note = f"stopped: {', '.join(stops) or 'none'}; alarms: {alarms}; {views}"
    return Row(f"{len(seeds)} sound scenes, {flaws}", note=note)


def _misplaced(seeds: range) -> Row:
    trials = [_tried(seed, toy_moved(8 * math.cos(seed), 8 * math.sin(seed), 0), 8)[0] for seed in seeds]
    stopped, untrue = sum(not one.result.complete for one in trials), [text for one in trials for text in one.untrue]
    wrong = f"{len(untrue)} views stored with its box, {sum('unverified' not in text for text in untrue)} as passed"
    return Row(f"{len(seeds)} scenes with a toy 8 mm off", note=f"{stopped} stopped; {wrong}")


def measure(quick: bool = False) -> list[Row]:
    seeds = range(6000, 6001 if quick else 6040)  # a threshold that is tuned on these needs new ones
    return [_sound(seeds, "ideal"), _sound(seeds, "typical"), _misplaced(seeds)]


if __name__ == "__main__":
    run(measure)
