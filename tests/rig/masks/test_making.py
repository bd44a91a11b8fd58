"""Masks of grids that a simulated rig shot, against the renderer's true silhouettes and meshes."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import turnrig
from hardware_sim.render import silhouette
from hardware_sim.render.toys import toy
from ingest.curation.shapes import measured_size_mm, mesh_of
from ingest.importing.importer import Request, import_source
from ingest.masks.pixels import MaskReader
from ingest.model.names import GridKey
from ingest.parallel.executor import open_workers
from ingest.registry.backgrounds import add_backgrounds
from ingest.registry.instances import InstanceEntry, add_instance
from ingest.registry.worklists import write_worklist
from ingest.store import Store
from rig.sessions.worklist import WorklistSpec, make_worklist
from turnrig.api.rehearsal import Rehearsal
from turnrig.cli import app
from turnrig.sessions import open_session

PLAN = turnrig.Plan(angles_deg=(0, 50, 95, 140, 200, 290), cameras=(0, 1, 2), focus_steps=(0,), size=(320, 240))
ALL_LAMPS = PLAN.model_copy(update={"lights": ((1, 2, 3, 4),)})


@pytest.fixture(scope="module")
def shot(tmp_path_factory):
    """A van on an aerial print, with its masks. No weight was fitted to this bench or this van."""
    store, sizes = tmp_path_factory.mktemp("masks") / "store", [PLAN.size, (480, 360)]
    bench = Rehearsal(store, {"cameras": [{}] * 3}, seed=47, stamp=False, sizes=sizes)
    bench.calibrate(PLAN.model_copy(update={"size": sizes[1]}), board=True)
    bench.capture(category="van", plan=PLAN)
    assert turnrig.make_masks(bench.store, camera=0, light=0).made == 1
    yield bench
    bench.close()


@pytest.fixture
def copied(shot, tmp_path):
    return shutil.copytree(shot.store, tmp_path / "store")


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def overlaps(bench):
    rows = list(bench.dataset.query())
    return [overlap(pixels(bench.store / row.mask_path) > 0, silhouette(bench.truth(row).sight)) for row in rows]


def test_every_image_has_its_objects_silhouette_without_shadows(shot):
    found = overlaps(shot)
    assert len(found) == 90 and np.median(found) > 0.94 and min(found) > 0.88


def test_solid_has_the_true_size_and_a_closed_mesh(shot, tmp_path):
    true = np.ptp(toy("van", 1, shot.bench.flaws.traits("van", 1)).corners.reshape(-1, 3), axis=0)
    assert measured_size_mm(shot.dataset.query()) == pytest.approx(true.max(), rel=0.05)
    lines = [line.split() for line in mesh_of(shot.dataset.query(), tmp_path / "van.obj")[0].decode().splitlines()]
    points, faces = (np.array([line[1:] for line in lines if line[0] == kind], float) for kind in "vf")
    corners, edges = points[faces.astype(int) - 1], np.stack([faces, np.roll(faces, 1, 1)], -1).reshape(-1, 2)
    assert sorted(map(tuple, edges)) == sorted(map(tuple, edges[:, ::-1]))
    assert 0.5 < np.linalg.det(corners).sum() / 6 / true.prod() < 1.3
    assert np.ptp(points, axis=0)[:2] == pytest.approx(true[:2], abs=3)


def test_it_resumes_and_makes_damaged_masks_again(copied):
    before = {path: path.read_bytes() for path in copied.glob("masks/*/*")}
    assert turnrig.make_masks(copied).already_there == 1
    max(copied.glob("masks/*/*.png")).write_bytes(b"")
    assert turnrig.make_masks(copied).made == 1
    assert {path: path.read_bytes() for path in copied.glob("masks/*/*")} == before


def test_recrop_takes_the_measured_size_and_cropped_masks_follow(copied):
    data = turnrig.open_store(copied)
    row = next(iter(data.query()))
    before = MaskReader(copied).load(row, crop=True).sum()
    data.recrop("van", 1, measured=True)
    after = MaskReader(copied).load(row, crop=True)
    assert data.store.instance(GridKey("main", "van", 1, 7)).size_mm == measured_size_mm(data.query())
    assert after.sum() > 1.2 * before and not (after[(0, -1), :].any() or after[:, (0, -1)].any())


def test_masks_are_kept_through_a_discard_and_a_restore(copied):
    data, before = turnrig.open_store(copied), list(turnrig.open_store(copied).query())
    data.discard("a test", category="van")
    assert data.query().with_masks().count() == 0
    data.restore(category="van")
    assert list(data.query().with_masks()) == before


def test_masks_are_made_again_from_what_is_left_and_high_cameras_give_no_height(copied):
    turnrig.open_store(copied).discard("a test", camera=[0, 1])
    done = turnrig.make_masks(copied)
    assert (done.made, done.grids[0].views, done.grids[0].size_mm[2]) == (1, 6, None)
    assert len(list(copied.glob("masks/*/*.png"))) == 6


def test_grid_with_many_angles_is_made_in_batches(shot, copied, monkeypatch):
    monkeypatch.setattr("rig.masks.segmentation._AT_ONCE", 9)
    monkeypatch.setattr(shot, "store", copied)
    assert turnrig.make_masks(copied, redo=True).grids[0].views == 18
    assert np.median(overlaps(shot)) > 0.94


def test_lost_frame_is_named_and_the_old_masks_stay(copied):
    (frame := next(copied.glob("images/**/*-c01-r02-l3-*"))).unlink()
    done = turnrig.make_masks(copied, redo=True)
    assert done.failed == 1 and f"{frame} is missing" in done.grids[0].problem
    assert turnrig.open_store(copied).query().with_masks().count() == 90


def test_frame_that_cannot_be_read_fails_only_its_grid(copied):
    (frame := next(copied.glob("images/**/*-c00-r00-l1-*"))).unlink()
    frame.mkdir()
    done = turnrig.make_masks(copied, redo=True)
    assert done.failed == 1 and str(frame) in done.grids[0].problem


def test_views_that_disagree_are_marked_as_poor(copied):
    """Each camera's pictures are put under other angles, as if the table had not turned as it was told."""
    for camera in PLAN.cameras:
        for light in range(1, 5):
            paths = sorted(copied.glob(f"images/**/*-c{camera:02d}-r*-l{light}-*"))
            frames = [path.read_bytes() for path in paths]
            for path, number in zip(paths, np.random.default_rng(camera).permutation(len(paths)), strict=True):
                path.write_bytes(frames[number])
    assert turnrig.make_masks(copied, redo=True).poor == 1
    assert {row.mask_path for row in turnrig.open_store(copied).query()} == {None}


def test_without_poses_the_command_names_the_board(sim_rig):
    bench = sim_rig()
    bench.capture(plan=turnrig.Plan(angles_deg=(0,), cameras=(5,), focus_steps=(0,), size=(320, 240)))
    with pytest.raises(turnrig.InputError, match="turnrig calibrate --board"):
        app(["masks", "--store", str(bench.store)], standalone_mode=False)


class Agreeing:
    def pose(self, question):
        pass

    tell = pose

    def answer(self, question):
        return question.answers[0]


def test_session_makes_masks_in_the_background_even_from_one_light(shot, tmp_path, monkeypatch):
    monkeypatch.setattr("os.setpriority", lambda *_: None, raising=False)  # or busy tests beside it would starve it
    monkeypatch.setattr(shot, "store", tmp_path / "store")
    store = Store(shot.store)
    add_instance(store, "main", InstanceEntry("bus"))
    add_backgrounds(store, [8], ["road"])
    write_worklist(store, make_worklist(store, WorklistSpec(), ALL_LAMPS)[0])
    with open_session(shot.rig, store, "default", Agreeing(), masks=True) as session:
        session.run()
    assert (len(session.result.shot), session.result.without_masks) == (1, 0)
    assert np.median(overlaps(shot)) > 0.9


@pytest.mark.parametrize("crops", [False, True], ids=["frames", "crops"])
def test_pycolmap_reads_a_model_whose_poses_put_the_solid_on_the_masks(shot, tmp_path, crops):
    pycolmap = pytest.importorskip("pycolmap")
    turnrig.export(shot.dataset.query(light=0), tmp_path, "colmap", crops=crops)
    (folder,) = tmp_path.glob("van/*")
    model = pycolmap.Reconstruction(folder / "sparse/0")
    assert (model.num_images(), model.num_cameras()) == (18, 3)
    points = np.array([point.xyz for point in model.points3D.values()])
    for image in model.images.values():
        mask = pixels(folder / f"masks/{image.name}.png")
        assert pixels(folder / "images" / image.name).shape[:2] == mask.shape
        columns, rows = image.camera.img_from_cam(image.cam_from_world() * points).astype(int).T
        assert cv2.dilate(mask, np.ones((5, 5)))[rows, columns].mean() > 0.93 * 255
        seen = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert seen == pytest.approx(Image.fromarray(mask).getbbox(), abs=0.05 * len(mask))


def test_nerf_has_masks_and_holds_out_whole_viewpoints(shot, tmp_path):
    turnrig.export(shot.dataset.query(light=0), tmp_path, "nerf")
    (path,) = tmp_path.glob("van/*/transforms.json")
    scene, places = json.loads(path.read_text()), {}
    for frame, row in zip(scene["frames"], shot.dataset.query(light=0), strict=True):
        assert np.array_equal(pixels(path.parent / frame["mask_path"]), pixels(shot.store / row.mask_path))
        places[frame["file_path"]] = np.array(frame["transform_matrix"])[:3, 3]
    train, test = scene["train_filenames"], scene["test_filenames"]
    with open_workers() as workers:
        again = import_source(Store(tmp_path.with_name("again")), Request(tmp_path), workers, lambda skip: None)
    assert (again.imported, again.masks, again.refused) == (18, 18, 0)
    assert sorted(train + test) == sorted(places) and 0 < len(test) < len(train)
    assert min(np.linalg.norm(places[one] - places[other]) for one in train for other in test) > 0.015
