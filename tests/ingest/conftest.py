"""Small stores and command runners. In the scenes each object is a painted rectangle, so pixels tell the true boxes."""

import functools
import hashlib
import io
import json
import math
import random
import shutil
import sys
import tarfile
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
import typer.main
from PIL import Image

from ingest.calibration import Calibration, CameraCalibration, Geometry
from ingest.integrity.verify import verify
from ingest.model.names import Cell, SceneKey
from ingest.model.scene_records import Box, Intrinsics, Layout, Placed, PlannedView, Pose, SceneManifest, SceneMap, View
from ingest.parallel.executor import open_workers
from ingest.store import Store
from ingest.writing.claim import claimed
from ingest.writing.commit import SceneFolders, settle_all
from ingest.writing.writer import SceneWriter
from rig.config.plan import Plan
from turnrig.api.rehearsal import Rehearsal
from turnrig.cli import main

SIZE = (48, 20)
_command_of = functools.cache(typer.main.get_command)


@pytest.fixture(autouse=True)
def _commands_built_once(monkeypatch):
    """Typer builds every command for each call, which takes longer than most of them take on a tiny store."""
    monkeypatch.setattr("typer.main.get_command", _command_of)


def _picture(layout, number, chance):
    """View N hides the object N - 1. An object's pixels are its category's first letter, its instance, and 255."""
    rgb, boxes = np.random.default_rng(chance.randrange(2**32)).integers(0, 99, (*SIZE[::-1], 3), np.uint8), []
    for n, one in enumerate(layout.objects):
        left, top = 12 * n + chance.randrange(5), chance.randrange(10)
        sides = {"left": left, "top": top, "right": left + chance.randint(1, 8), "bottom": top + chance.randint(1, 11)}
        if n != number - 1:
            rgb[top : sides["bottom"], left : sides["right"]] = (ord(one.category[0]), one.instance, 255)
            boxes.append(Box(category=one.category, instance=one.instance, **sides, truncation=n / 8, occlusion=0.5))
    matrix = np.diag([1.0, -1, -1, 1])
    matrix[:3, 3] = (number, chance.random(), 200)
    lens = Intrinsics(fx=40, fy=40, cx=23.5, cy=9.5, distortion=(0.1, 0, 0, 0))
    source = "joints" if number % 2 else "markers"
    facts = {"source": source, "error_mm": 0.4, "error_deg": None, "joints_deg": {"camera": (1.5, number)}}
    return rgb, View(pose=Pose.from_matrix(matrix), intrinsics=lens, **facts), boxes


def _padded_jpeg(rgb):
    Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG")
    return file.getvalue() + bytes(7)


def _new_scene(key, objects, seed, background=9, suffix="png"):
    placed = (
        Placed(category=category, instance=number, x_mm=40 * n, y_mm=seed, heading_deg=90, size_mm=(30, 12, 9))
        for n, (category, number) in enumerate(objects)
    )
    layout = Layout(map=SceneMap(size_mm=(420, 297), background=background), objects=tuple(placed))
    facts = {"origin": "simulated", "size": SIZE, "suffix": suffix, "settings": {}, "planned": ()}
    return SceneManifest(uuid=uuid.uuid4().hex, began_ms=0, key=key, layout=layout, seed=seed, **facts)


@pytest.fixture(scope="session")
def film():
    """Shoots what a scene lacks of `views`, two to a commit. View 1 is in doubt."""

    def shoot(root, name="town", objects=(("bus", 2), ("car", 5)), views=4, *, stop=None, redo=False, **more):
        store, key = Store(root), SceneKey(more.pop("collection", "main"), name)
        settle_all(store.create("simulated"))
        with claimed(store, key):
            folders, seed = SceneFolders(store, key, redo=redo), more.pop("seed", 0)
            scene = folders.manifest() or _new_scene(key, objects, seed, **more)
            view = PlannedView(camera=(), light=0, path="random", seed=seed)
            asked = (*scene.views, *[view] * (views - len(scene.planned)))
            scene = scene.replace(planned=tuple(Cell(0, n, 0, 0) for n in range(len(asked))), views=asked)
            writer, due = SceneWriter(folders, scene), sorted(scene.missing, reverse=True)[:stop]
            for cells in (due[first : first + 2] for first in range(0, len(due), 2)):
                batch = []
                for cell in cells:
                    rgb, view, boxes = _picture(scene.layout, cell.rotation, random.Random(f"{name} {cell} {seed}"))
                    jpeg = _padded_jpeg(rgb) if scene.suffix == "jpg" else None
                    staged = writer.stage(cell, rgb, jpeg, time.time_ns() // 1000, 5000, 300).labelled(view, boxes)
                    batch.append(staged.model_copy(update={"doubts": {"pose": "unverified"} if cell[1] == 1 else {}}))
                writer.commit(writer.manifest.replace(closed=False), batch)
            writer.commit(writer.manifest.replace(closed=stop is None))
            writer.close()
            if redo and stop is None:
                folders.swap_in()
        return root

    return shoot


@pytest.fixture(scope="session")
def painted():
    """The boxes that a picture's pixels show, as (first letter, instance, left, top, right, bottom)."""

    def boxes(picture):
        rgb, found = np.asarray(picture), set()
        for letter, instance, _ in {tuple(pixel) for pixel in rgb[rgb[..., 2] == 255].tolist()}:
            ys, xs = np.nonzero((rgb == (letter, instance, 255)).all(axis=2))
            found.add((chr(letter), instance, xs.min(), ys.min(), xs.max() + 1, ys.max() + 1))
        return found

    return boxes


@pytest.fixture(scope="session")
def tiny():
    """Eight images."""
    return Plan(angles_deg=(0, 45), cameras=(0, 5), lights=((1, 2, 3, 4), (1,)), focus_steps=(0,), size=(320, 240))


@pytest.fixture(scope="session")
def shoot(tiny):
    rehearsals = []

    def capture(store, **request):
        rehearsals[:] = rehearsals or [Rehearsal(store)]
        rehearsals[0].store = store
        rehearsals[0].capture(**{"plan": tiny, **request})
        return rehearsals[0]

    yield capture
    for rehearsal in rehearsals:
        rehearsal.close()


@pytest.fixture(scope="session")
def _captured(tmp_path_factory, shoot):
    store = tmp_path_factory.mktemp("captured") / "store"
    shoot(store)
    return store


@pytest.fixture
def store(_captured, tmp_path):
    """A store with car 1 on background 7, in the tiny plan."""
    return shutil.copytree(_captured, tmp_path / "captured")


@pytest.fixture
def turnrig(monkeypatch, capsys):
    """Runs a command with --json. Gives its exit status and what it printed."""

    def run(*arguments):
        monkeypatch.setattr("signal.signal", lambda *_: None)
        monkeypatch.setattr(sys, "argv", ["turnrig", *map(str, arguments), "--json"])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, json.loads(capsys.readouterr().out)

    return run


@pytest.fixture(scope="session")
def faults():
    def found(root):
        listed = []
        with open_workers() as workers:
            verify(Store(root), workers, listed.append)
        return listed

    return found


@pytest.fixture(scope="session")
def hashes():
    def of_files(root, pattern="**/*"):
        files = (path for path in root.glob(pattern) if path.is_file())
        return {path.relative_to(root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}

    return of_files


@pytest.fixture(scope="session")
def draw():
    """Writes a picture of seeded noise, and gives its pixels."""

    def picture(path, seed=0, size=(12, 8)):
        pixels = np.random.default_rng(seed).integers(1, 256, (size[1], size[0], 3), np.uint8)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
        return pixels

    return picture


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    """Runs a command line on a store that has had no capture, and gives its JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TURNRIG_STORE", "store")
    monkeypatch.delenv("TURNRIG_RIG", raising=False)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (tmp_path / "tiny.toml").write_text("angles_deg = [0]\ncameras = [5]\nfocus_steps = [0]\nsize = [320, 240]")

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["turnrig", *line.split(), "--json"])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return json.loads(printed.out)

    return run


@pytest.fixture
def older(tmp_path):
    """Unpacks the tiny store that is kept of a format."""

    def unpacked(version, folder=tmp_path):
        with tarfile.open(Path(__file__).parent / f"store/format-{version}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder

    return unpacked


@pytest.fixture(scope="session")
def arch():
    """Gives a rehearsal's rig a calibration that says only where its cameras stand."""

    def calibrate(rehearsal, camera_0_deg):
        def camera(degrees):
            place = (400 * math.cos(math.radians(degrees)), 0, 400 * math.sin(math.radians(degrees)))
            lens = {"size": (320, 240), "focal_px": 300, "principal_px": (160, 120), "radial": (0, 0), "error_px": 0}
            return CameraCalibration(
                device="", geometry=Geometry(**lens, rotation=np.eye(3).tolist(), position_mm=place)
            )

        cameras = tuple(map(camera, (camera_0_deg, *range(30, 180, 15))))
        rehearsal.rig.calibration = Calibration(origin="simulated", lamps=4, cameras=cameras)

    return calibrate
