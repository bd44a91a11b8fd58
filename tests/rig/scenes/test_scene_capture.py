import itertools
import json
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from benchmarks.scene_alarms import drawn
from benchmarks.scene_faults import by_hand, fault, map_moved, other_map, toy_moved, trial
from benchmarks.scene_labels import off_by
from benchmarks.scenes import SceneBench, small_example
from ingest.errors import InputError
from rig.checks.scenes.view import LevelWatch, check_lamps
from rig.geometry.pose import gap, locate
from rig.scenes import inspection, itinerary, lighting, views
from turnrig import open_store
from turnrig.api.scenes import capture_scene
from turnrig.cli import app
from turnrig.terminal.capture import Terminal

KILLED = """
import os, sys, time
from rig.scenes import itinerary, views
from turnrig.api.scenes import capture_scene

itinerary.BATCH, views.CALIBRATION_VIEWS = 2, 8
def hear(event):
    if event.shot == 5:  # the first batch is on the disk by now, since the second has been handed over
        os.kill(os.getpid(), 9)
capture_scene(*sys.argv[1:3], scene=sys.argv[3], views=6, seed=1, on_event=hear)
"""


@pytest.fixture(scope="module")
def shot(tmp_path_factory):
    bench = SceneBench(tmp_path_factory.mktemp("scene") / "store")
    bench.scene = small_example(bench.store.parent)
    bench.result = bench.shoot(bench.scene, views=8, seed=1)
    yield bench
    bench.close()


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """With a short calibration and small batches."""
    monkeypatch.setattr(views, "CALIBRATION_VIEWS", 8)
    monkeypatch.setattr(itinerary, "BATCH", 3)
    bench = SceneBench(tmp_path / "store")
    yield bench
    bench.close()


def hashes(store):
    return {row.view: row.sha256 for row in open_store(store).views()}


def holds(bench):
    """Whether the camera's arm is at rest over the map, with its torque on."""
    arm = bench.bench.arms[0]
    bench.rig.clock.sleep(0.5)
    return all(arm.powered) and not any(arm.turning()) and not arm.fell


def turnrig(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_poses_and_exported_boxes_are_true_in_spite_of_play_and_the_arm_ends_parked(shot):
    errors = shot.errors()
    assert (shot.result.complete, shot.result.stored, shot.result.reshot, len(errors.mm)) == (True, 8, 0, 8)
    assert max(errors.mm) < 2 and max(errors.deg) < 0.5
    assert len(errors.ious) > 20 and np.median(errors.ious) >= 0.8
    assert shot.untrue() == []
    assert not any(any(arm.powered) or arm.fell for arm in shot.bench.arms)
    assert turnrig("verify", "--store", shot.store).exit_code == 0


def test_views_that_are_stored_are_not_shot_again(shot):
    result = shot.shoot(shot.scene, views=5, seed=1)
    assert (result.complete, result.stored, result.present, result.views) == (True, 0, 5, 8)


@pytest.mark.parametrize(
    ("was", "now", "said"),
    [
        ("[-25, 25]", "[-25, 30]", "has since changed for car 1"),
        ("background = 7", "background = 8", "another map"),
        ("[640, 480]", "[960, 720]", "640x480"),
    ],
)
def test_scene_is_not_continued_from_a_changed_file(shot, tmp_path, was, now, said):
    (tmp_path / "new.toml").write_text(shot.scene.read_text().replace(was, now))
    before = hashes(shot.store)
    with pytest.raises(InputError, match=f"{said}.*name=.*redo=True"):
        capture_scene("sim", shot.store, scene=tmp_path / "new.toml", views=9, seed=1)
    assert hashes(shot.store) == before


def test_another_seed_adds_views_and_redo_replaces_them_all(shot, bench):
    shutil.copytree(shot.store, bench.store)
    before = hashes(bench.store)
    assert bench.shoot(shot.scene, views=1, seed=2).views == 9
    assert hashes(bench.store).items() > before.items()
    moved = bench.store.parent / "moved.toml"
    moved.write_text(shot.scene.read_text().replace("[-25, 25]", "[-25, 35]"))
    result = bench.shoot(moved, views=1, seed=1, redo=True)
    (row,) = bench.dataset.views()
    assert result.views == 1 and 0 < len(result.unseen) == 8 - len(row.boxes)
    assert bench.untrue() == []
    assert len(list(bench.store.glob("aside/**/*.png"))) == 9


def test_preview_shows_one_view_at_full_size_with_its_boxes(shot, tmp_path):
    turnrig("scene", "preview", tmp_path / "one.png", "--store", shot.store, "--view", 0)
    row = next(iter(shot.dataset.views(view=0)))
    drawn, stored = (np.asarray(Image.open(path)) for path in (tmp_path / "one.png", shot.store / row.path))
    differs = (drawn[:480] != stored).any(axis=2)
    assert row.boxes and differs.mean() < 0.1
    assert all(differs[int(box.top) : int(box.bottom), int(box.left)].all() for box in row.boxes)


def test_dry_run_draws_a_chart_and_foretells_the_time_but_moves_and_stores_nothing(shot, tmp_path):
    (tmp_path / "rig.toml").write_text('[sim]\nstate = "bench.json"\n')
    turnrig("scene", "example", scene := tmp_path / "scene.toml")
    words = ["--rig", tmp_path / "rig.toml", "--store", tmp_path / "store", "--scene", scene, "--json", "--dry-run"]
    told = turnrig("scene", "capture", *words, "--views", 8, "--seed", 1, "--chart", tmp_path / "chart.png")
    assert json.loads(told.stdout)["seconds"] == pytest.approx(shot.result.rig_seconds, rel=0.03)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["chart.png", "rig.toml", "scene.toml"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killed_capture_resumes_from_where_the_arm_was_left(bench, tmp_path):
    (rig := tmp_path / "rig.toml").write_text('[sim]\nstate = "bench.json"\n')
    scene = small_example(tmp_path)
    killed = subprocess.run([sys.executable, "-c", KILLED, rig, bench.store, scene], check=False, timeout=300)
    assert killed.returncode == -signal.SIGKILL
    before = hashes(bench.store)
    result = capture_scene(rig, bench.store, scene=scene, views=6, seed=1)
    assert result.complete and len(before) >= 2 and result.stored <= 4
    assert hashes(bench.store).items() > before.items() and sorted(hashes(bench.store)) == [*range(6)]
    assert turnrig("verify", "--store", bench.store).exit_code == 0


def test_overloaded_arm_holds_at_once_and_keeps_its_views(bench):
    result, causes, untrue = trial(bench, fault("arm_overload"), 2, 4)
    assert "overloaded" in result.problem and "2 of 4 images are stored" in result.problem
    assert (causes, untrue) == ([], []) and holds(bench)


def test_silent_arm_is_waited_for(bench):
    result, causes, untrue = trial(bench, fault("arm_no_reply", lasts_s=3), 1, 2)
    assert (result.complete, set(causes), untrue) == (True, {"arm"}, [])


def test_interrupt_stops_the_arm_where_it_is(bench, tmp_path):
    bench.bench.world.clock.at(2.5, bench.rig.stop_requested.set)
    with pytest.raises(KeyboardInterrupt):
        bench.shoot(small_example(tmp_path), views=2)
    assert holds(bench)


def test_view_shot_while_a_lamp_was_out_is_shot_again(bench):
    result, causes, untrue = trial(bench, fault("lamp_dead", device=2, lasts_s=2.5), 1, 3)
    assert (result.complete, set(causes), untrue) == (True, {"light"}, [])


def test_lamps_are_tried_only_once_while_views_are_lit_as_before_and_one_that_then_dies_is_found(bench, monkeypatch):
    trials = []
    monkeypatch.setattr(lighting, "check_lamps", lambda *frames: trials.append(check_lamps(*frames)) or trials[-1])
    result, _, untrue = trial(bench, fault("lamp_dead", device=3), 8, 9)
    assert ("lamp 3 is switched" in result.problem, result.present, untrue) == (True, 6, [])
    assert [one.failed for one in trials[:3]] == [False, False, True]  # at the start, and after batches 1 and 3


def test_lamp_that_is_far_from_a_large_maps_edge_is_not_taken_for_dead(tmp_path):
    bench, scene = drawn(4014, tmp_path)
    result, causes, untrue = trial(bench, by_hand, 0, 24, scene, 4014)
    bench.close()
    assert (result.complete, causes, untrue) == (True, [], [])


def test_camera_that_always_vibrates_is_measured_at_rest_and_then_passes(tmp_path):
    bench = SceneBench(tmp_path / "store", flaws={"vibration_px": 1.0})
    result, causes, untrue = trial(bench, by_hand, 0, 2)
    bench.close()
    assert (result.complete, causes, untrue) == (True, ["clear"], [])


def test_lasting_change_of_light_stops_the_capture_and_its_resumption(bench):
    def dim_all(bench):
        for lamp in (1, 2, 3, 4):
            fault("lamp_dim", device=lamp, share=0.6)(bench)

    result, _, untrue = trial(bench, dim_all, 3, 6)
    assert ("of the light that came" in result.problem, result.present <= 3, untrue) == (True, True, [])
    resumed, _, untrue = trial(bench, lambda bench: None, 1, 6)
    assert ("when this scene began" in resumed.problem, resumed.present, untrue) == (True, result.present, [])


def test_low_toy_that_stands_8_mm_off_is_found_before_a_view_is_stored(tmp_path):
    bench, scene = drawn(1024, tmp_path)
    result, _, _ = trial(bench, toy_moved(8 * np.cos(1024), 8 * np.sin(1024), 0), 0, 8, scene, 1024)
    bench.close()
    assert "seems to stand nearer" in result.problem and result.present == 0


def test_loss_of_the_farthest_lamp_fails_unless_the_view_looks_the_same_again():
    watch = LevelWatch()
    assert [watch.check(stop, gain, 110).failed for stop, gain in [("a", 0.003), ("b", -0.009)]] == [False, True]
    assert [watch.check(stop, -0.009, 110).failed for stop in "bc"] == [False, False]


def test_pose_from_the_joints_is_stored_only_after_a_pushed_map_is_calibrated_anew(bench, monkeypatch):
    calls = itertools.count()

    def half_blind(markers, *rest):
        """Every third view shows one marker."""
        return locate(markers.only(np.arange(len(markers.pixels)) < (99 if next(calls) % 3 else 1)), *rest)

    monkeypatch.setattr(inspection, "locate", half_blind)
    result, causes, untrue = trial(bench, map_moved(18), 3, 6)
    assert (result.complete, causes, untrue) == (True, ["pose"], [])
    assert result.from_markers == sum(row.shot.source == "markers" for row in bench.dataset.views()) < 6


@pytest.mark.parametrize(("pushed_mm", "retried"), [(0, []), (18, ["pose"])])
def test_view_that_came_without_a_run_up_and_lacks_markers_is_shot_again_with_one(
    bench, monkeypatch, pushed_mm, retried
):
    blind, nominals = [], []

    def blind_at_one_view(markers, nominal, hand_eye):
        """The last batch's first view shows one marker, however often it is shot."""
        nominals.append(nominal)
        if len(nominals) > 11 and gap(nominal, nominals[11])[0] < 1:
            blind.append(locate(markers.only(np.arange(len(markers.pixels)) < 1), nominal, hand_eye))
            return blind[-1]
        return locate(markers, nominal, hand_eye)

    monkeypatch.setattr(inspection, "locate", blind_at_one_view)
    result, causes, untrue = trial(bench, map_moved(pushed_mm), 3, 6)
    assert (result.complete, result.from_markers, causes, untrue) == (True, 5, retried, [])
    (row,) = (row for row in bench.dataset.views() if row.shot.source == "joints")
    assert len(blind) > 1 and off_by(row.shot.pose.matrix(), bench.truth(row)[1])[0] < 3


def test_arm_that_rings_a_little_longer_than_the_rig_file_says_is_not_stored_moving(bench):
    ringing = SceneBench(bench.store, arm_s=0.38)
    result, causes, untrue = trial(ringing, lambda bench: None, 1, 3)
    ringing.close()
    assert (result.complete, causes, untrue) == (True, [], [])


def test_arm_that_rings_longer_than_the_rig_file_says_is_given_more_time(bench):
    ringing = SceneBench(bench.store, arm_s=0.6)
    result, causes, untrue = trial(ringing, lambda bench: None, 1, 1)
    ringing.close()
    assert (result.complete, causes, untrue) == (True, ["clear"], [])


@pytest.mark.parametrize(
    ("mishap", "after", "said"),
    [(other_map, 0, "markers"), (toy_moved(5000, 0), 0, "flat where car 1"), (toy_moved(0, 12), 2, "car 1")],
)
def test_map_or_objects_that_are_not_as_the_file_says_stop_the_capture(bench, mishap, after, said):
    result, _, untrue = trial(bench, mishap, after, 6)
    assert said in result.problem and untrue == [] and holds(bench)


def test_carried_lamp_is_stored_where_it_stood(bench):
    result, causes, _ = trial(bench, lambda bench: None, 1, 2, small_example(bench.store.parent, 'lamp = "random"'))
    assert (result.complete, causes, result.unverified) == (True, [], ["layout"])  # its shadows could hide a move
    for row in bench.dataset.views():
        places = np.array([lamp.place for lamp in bench.truth(row)[1].lighting])
        assert np.linalg.norm(places - row.shot.lamp.position_mm, axis=1).min() < 20


def test_arm_does_not_move_until_someone_has_confirmed_the_layout(bench, tmp_path):
    bench.rig.bench = replace(bench.rig.bench, operator=Terminal())
    with pytest.raises(InputError, match=r"(?s)bus 1 at \(75, 25\), facing 0 degrees.*--yes"):
        bench.shoot(small_example(tmp_path), views=1)
    assert not any(bench.bench.arms[0].powered)


def test_toy_of_the_maps_own_shade_that_stands_10_mm_off_is_found_before_a_view_is_stored(tmp_path):
    bench = SceneBench(tmp_path / "store")
    result, _, _ = trial(bench, toy_moved(10, 0, 0), 0, 4)
    bench.close()
    assert "boat 1 at (130, -75)" in result.problem and result.present == 0


def test_camera_that_looks_straight_down_on_few_markers_is_calibrated(tmp_path, monkeypatch):
    monkeypatch.delenv("TURNRIG_TEST_DATA", raising=False)
    bench, scene = drawn(1006, tmp_path)
    result, causes, untrue = trial(bench, by_hand, 0, 1, scene)
    bench.close()
    assert (result.complete, causes, untrue) == (True, [], [])
