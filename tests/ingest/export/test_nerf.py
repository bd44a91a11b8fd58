"""Nerfstudio's conventions, written out here from its documentation, against the simulated world's true optics."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

from hardware_sim.render.geometry import clockwise, project, projection
from ingest.errors import InputError
from ingest.export.run import export
from rig.config.plan import Plan
from turnrig import capture, open_store
from turnrig.api.calibrating import calibrate
from turnrig.api.rig_file import simulated_rig

PLAN = Plan(angles_deg=(0, 50), cameras=(0, 1), lights=((1, 2, 3, 4),), focus_steps=(0, 3), size=(320, 240))
POINTS_MM = np.array([(0, 0, 0), (25, 0, 0), (0, 25, 0), (-15, 10, 20)], float)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nerf")
    (folder / "rig.toml").write_text("[sim]\nseed = 47\n[[cameras]]\n[[cameras]]\n")
    calibrate(folder / "rig.toml", board=True, plan=Plan(size=(640, 480)))
    capture(folder / "rig.toml", folder / "store", category="car", instance=1, background=7, plan=PLAN)
    return open_store(folder / "store")


def seen(frame, points_m):
    """Columns and rows, counted so that the first pixel's centre is 0. The camera looks along -z, with y up."""
    x, y, z, _ = np.linalg.inv(frame["transform_matrix"]) @ np.column_stack([points_m, np.ones(len(points_m))]).T
    assert (z < 0).all()
    x, y = x / -z, y / z
    bend = 1 + frame["k1"] * (x**2 + y**2) + frame["k2"] * (x**2 + y**2) ** 2
    return np.column_stack([frame["fl_x"] * x * bend + frame["cx"], frame["fl_y"] * y * bend + frame["cy"]]) - 0.5


def scene(store, out, **options):
    export(store.query(), out, "nerf", **options)
    assert [path.name for path in sorted(out.glob("car/*"))] == ["car-i0001-b0007-l0-f0", "car-i0001-b0007-l0-f1"]
    folder = out / "car/car-i0001-b0007-l0-f0"
    frames = json.loads((folder / "transforms.json").read_text())["frames"]
    assert len(frames) == 4
    for frame in frames:
        with Image.open(folder / frame["file_path"]) as image:
            assert image.size == (frame["w"], frame["h"])
            frame["pixels"] = np.asarray(image)
    return frames


def test_points_of_the_object_project_where_the_simulated_cameras_see_them(store, tmp_path):
    optics = simulated_rig({"sim": {"seed": 47}})[1].world.optics
    frames = {frame["file_path"]: frame for frame in scene(store, tmp_path)}
    for camera in PLAN.cameras:
        for rotation, angle_deg in enumerate(PLAN.angles_deg):
            truth = project(projection(optics[camera].pose, PLAN.size), POINTS_MM @ clockwise(angle_deg).T)[:, :2]
            frame = frames[f"images/car-i0001-b0007-c{camera:02d}-r{rotation:02d}-l0-f0.png"]
            assert seen(frame, POINTS_MM / 1000) == pytest.approx(truth, abs=0.3)


@pytest.mark.parametrize("crops", [False, True], ids=["frames", "crops"])
def test_every_view_shows_the_same_print_at_the_same_points_of_the_plate(store, tmp_path, crops):
    # Beside the car, where it hides nothing.
    plate_m = np.array([(x, y, 0) for x in np.arange(-5, 15, 0.5) for y in np.arange(16, 32, 0.5)]) / 1000

    def print_in(frame):
        where = seen(frame, plate_m).astype(np.float32)
        return cv2.remap(frame["pixels"], where[:, None], None, cv2.INTER_LINEAR).ravel()

    assert np.corrcoef([print_in(frame) for frame in scene(store, tmp_path, crops=crops)]).min() > 0.9


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_mlcroissant_reads_a_nerf_export(store, tmp_path, offline):
    Dataset = pytest.importorskip("mlcroissant").Dataset
    export(store.query(), tmp_path, "nerf")
    records = list(Dataset(tmp_path / "croissant.json").records("images"))
    assert len(records) == 8
    for record in records:
        name = "car-i0001-b0007-c{:02d}-r{:02d}-l0-f{}.png".format(
            *(record[f"images/{factor}"] for factor in ("camera", "rotation", "focus"))
        )
        with Image.open(store.path / "images/car/car-0001/background-0007" / name) as stored:
            assert np.array_equal(record["images/image"], stored)


def test_grid_shot_without_the_board_is_refused(captured, tmp_path):
    with pytest.raises(InputError, match="calibrate --board"):
        export(open_store(captured.root).query(), tmp_path / "out", "nerf")


def test_release_keeps_its_cameras_and_is_read_back(store, turnrig, tmp_path):
    export(store.query(), tmp_path / "live", "nerf", crops=True)
    export(store.create_release("posed"), tmp_path / "frozen", "nerf", crops=True)
    assert (tmp_path / "frozen/SHA256SUMS").read_text() == (tmp_path / "live/SHA256SUMS").read_text()
    assert f"| `{next(iter(store.query())).calibration}` | 1 |" in (tmp_path / "frozen/README.md").read_text()
    assert turnrig("import", tmp_path / "frozen", "--store", tmp_path / "reader")[0] == 0
    assert [row[1:9] for row in open_store(tmp_path / "reader").query()] == [row[1:9] for row in store.query()]
