"""A scene of 200 views, held against the simulator's truth: `python -m benchmarks.scenes [--quick]`.

The arm has 1 degree of play in each joint. Boxes are read back from the COCO export by pycocotools.
"""

import contextlib
import io
import math
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from pycocotools import mask
from pycocotools.coco import COCO

from benchmarks.scene_labels import off_by
from benchmarks.table import Row, run
from hardware_sim.render import SceneSight, silhouettes
from hardware_sim.world.state import Snapshot
from ingest.export.run import export
from ingest.model.axes import LIGHTS
from ingest.query.views import ViewRow
from rig.arm.paths import Workspace
from rig.config.settings import RigSettings
from rig.pixels import DamagedFrame, decode
from rig.scenes.capture import SceneResult
from rig.scenes.route import in_short_order, obstacles, round_trip
from rig.scenes.scene_file import load_scene
from rig.scenes.views import Viewpoints
from rig.seams import Mode
from turnrig.api.rehearsal import Rehearsal
from turnrig.api.scenes import capture_scene, rehearse_scene

EXAMPLE = Path(__file__).parents[1] / "examples/scene.toml"
_EXPOSURE_S, _PERIOD_S = 0.0166, 1 / 15


def small_example(folder: Path, views: str = "") -> Path:
    """With small frames, and these lines added to [views]."""
    (folder / "scene.toml").write_text(f"{EXAMPLE.read_text()}{views}\n[pictures]\nsize = [640, 480]\n")
    return folder / "scene.toml"


class Errors(NamedTuple):
    """Of the poses from markers; and an IoU for each object that has a stored box or a true one."""

    mm: list[float]
    deg: list[float]
    ious: list[float]


class SceneBench(Rehearsal):
    """Knows what each stored picture truly showed, by its pixels."""

    def __init__(self, store: Path, devices: dict[str, object] | None = None, **sim: object) -> None:
        super().__init__(store, devices, **{"arm_play_deg": 1, **sim})
        self._shown: dict[int, Snapshot] = {}
        self.bench.arm_cameras[0].on_kept = self._note

    def _note(self, snapshot: Snapshot, data: bytes) -> None:
        mode = Mode("MJPG" if data.startswith(b"\xff\xd8\xff") else "YUYV", *snapshot.sight.size, 15)
        with contextlib.suppress(DamagedFrame):
            self._shown[zlib.crc32(decode(data, mode).tobytes())] = snapshot

    def shoot(self, scene: Path = EXAMPLE, **request: Any) -> SceneResult:  # noqa: ANN401
        return capture_scene(self.rig, self.store, scene=scene, **{"on_event": self._hear, **request})

    def truth(self, row: ViewRow) -> tuple[Snapshot, SceneSight]:
        with Image.open(self.store / row.path) as picture:
            snapshot = self._shown[zlib.crc32(picture.tobytes())]
        assert isinstance(snapshot.sight, SceneSight)
        return snapshot, snapshot.sight

    def untrue(self) -> list[str]:
        """What stored views show that their labels do not say."""
        views, found = self.dataset.views(), []
        placed = {(one.category, one.instance): one for layout in views.layouts().values() for one in layout.objects}
        for row in views:
            snapshot, sight = self.truth(row)
            shown = {(box.category, box.instance) for box in row.boxes}
            stands = {(toy.category, toy.instance): (toy.x_mm, toy.y_mm) for toy in sight.toys}
            moved = {name for name, at in stands.items() if math.dist(at, (placed[name].x_mm, placed[name].y_mm)) > 2.1}
            off_mm = off_by(row.shot.pose.matrix(), sight)[0]
            faults = {
                "motion": not snapshot.steady,
                "a hand": sight.hand is not None,
                "other lamps": {n for n, lit in enumerate(snapshot.lamps, 1) if lit > 0.99} != LIGHTS[row.light],
                "a moved object": bool(moved & shown) and "layout" not in row.doubts,
                "a moved object, on the record as unverified": bool(moved & shown) and "layout" in row.doubts,
                "another pose": off_mm > (2 if row.shot.source == "markers" else row.shot.error_mm or 0),
            }
            found += [f"view {row.view}: {fault}" for fault, seen in faults.items() if seen]
        return found

    def errors(self) -> Errors:
        views, mm, deg, ious = self.dataset.views(), [], [], []
        boxes = _exported(self)
        for row in views:
            sight = self.truth(row)[1]
            if row.shot.source == "markers":
                off_mm, off_deg = off_by(row.shot.pose.matrix(), sight)
                mm.append(off_mm)
                deg.append(off_deg)
            true = {(sight.toys[n].category, sight.toys[n].instance): box for n, box in silhouettes(sight).items()}
            stored = boxes[row.scene, row.view]
            for name in true.keys() | stored.keys():
                both = name in true and name in stored
                ious.append(float(mask.iou([stored[name]], [list(true[name])], [0])[0, 0]) if both else 0.0)
        return Errors(mm, deg, ious)


def _exported(bench: SceneBench) -> dict[tuple[str, int], dict[tuple[str, int], list[float]]]:
    """The boxes of each view of each scene, by object."""
    boxes = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        export(bench.dataset.views(), Path(folder) / "coco", "coco")
        for path in Path(folder).glob("coco/annotations/*.json"):
            coco = COCO(path)
            for number, image in coco.imgs.items():
                found = coco.loadAnns(coco.getAnnIds(imgIds=number))
                boxes[image["scene"], image["view"]] = {
                    (coco.cats[one["category_id"]]["name"], one["instance"]): one["bbox"] for one in found
                }
    return boxes


def _moving_s(settings: RigSettings, count: int) -> float:
    """Through the example's views, with the ramps at both ends of each move."""
    scene = load_scene(EXAMPLE)
    workspace = Workspace(settings.arms, obstacles(scene.layout))
    stops = in_short_order(workspace, Viewpoints(scene, settings, workspace).drawn(count, 1))
    return sum(leg.path.seconds for leg in round_trip(workspace, stops, direct=set(stops)))


def measure(quick: bool = False) -> list[Row]:
    count = 20 if quick else 200
    with tempfile.TemporaryDirectory() as folder:
        bench = SceneBench(Path(folder) / "store")
        began = time.perf_counter()
        plan = rehearse_scene(bench.rig, bench.store, Path(folder) / "chart.png", scene=EXAMPLE, views=count, seed=1)
        planned_s = time.perf_counter() - began
        began = time.thread_time()
        result = bench.shoot(views=count, seed=1)
        engine_s = (time.thread_time() - began) / count
        bench.close()
        errors, untrue, settings = bench.errors(), bench.untrue(), bench.rig.settings
    # The arm at full speed with no ramps, its ringing, and one fresh frame a view.
    floor_s = plan.travel_deg / settings.arms[0].speed_deg_s + count * (settings.timing.arm_s + _EXPOSURE_S + _PERIOD_S)
    checked_s = _moving_s(settings, count) + count * (settings.timing.arm_s + _EXPOSURE_S + 2 * _PERIOD_S)
    travel = (
        f"{plan.travel_deg:.0f} of {plan.drawn_travel_deg:.0f} degrees: {plan.travel_deg / plan.drawn_travel_deg:.2f}"
    )
    poses = f"{len(errors.mm)} of {count}, at worst {max(errors.mm):.2f} mm and {max(errors.deg):.3f} degrees off"
    ious = f"median IoU {np.median(errors.ious):.3f}, tenth {np.percentile(errors.ious, 10):.3f}, of {len(errors.ious)}"
    shot = f"{result.reshot} reshot, {len(untrue)} untrue; the dry run said {plan.seconds:.0f} s"
    return [
        Row(f"draw, order, check and chart {count} views", planned_s, note=f"travel {travel} (target 0.5)"),
        Row(f"rig time for {count} views", result.rig_seconds, None, "the arm's floor", floor_s, shot),
        Row("the same", result.rig_seconds, None, "that floor with ramps, and a second frame for `clear`", checked_s),
        Row("CPU of the engine's thread, a view", engine_s, note="with the simulated servos"),
        Row("poses from markers", note=f"{poses} (target 2 mm, 0.5 degrees)"),
        Row("boxes against true silhouettes", note=f"{ious} (target 0.8)"),
    ]


if __name__ == "__main__":
    run(measure)
