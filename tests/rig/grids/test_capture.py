"""Whole captures through the real drivers, held against the truth stamp."""

import hashlib
import io
import re
import shutil
import threading
from collections import defaultdict

import cv2
import numpy as np
import pytest
from PIL import Image

from hardware_sim.stamp import read_stamp
from ingest.model.verdicts import CHECKS
from rig.control.events import Progress, Retrying, Standing
from rig.drivers.cameras.webcam import Webcam
from turnrig import CaptureStopped, InputError, Plan, capture, open_store
from turnrig.api.rehearsal import SMALL

NAME = re.compile(r"car-i0001-b0007-c(\d\d)-r(\d\d)-l(\d)-f(\d)\.(png|jpg)")
TINY = Plan(angles_deg=(0, 45), cameras=(0, 5), size=(320, 240))


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def assert_every_file_is_what_its_name_says(store, count):
    """From the files and the design's rules alone, without the catalog."""
    files = sorted((store / "images/car/car-0001/background-0007").glob("car-*"))
    lenses = defaultdict(lambda: defaultdict(set))
    for path in files:
        camera, rotation, light, focus = map(int, NAME.fullmatch(path.name).groups()[:4])
        stamp = read_stamp(cv2.imread(str(path)))
        assert (stamp.camera, stamp.angle_deg, stamp.steady) == (camera, 45 * rotation, True), path.name
        assert stamp.lamps == ({light} if light else {1, 2, 3, 4}), path.name
        lenses[camera][focus].add(stamp.lens)
    assert len(files) == count
    for by_focus in lenses.values():
        (near,), (base,), (far,) = (by_focus[focus] for focus in range(3))
        assert (base - near, far - base) == (3 * 17, 3 * 17)


@pytest.mark.parametrize(("per_bus", "pixel_format", "size"), [(11, "YUYV", (960, 720)), (2, "MJPG", (320, 240))])
def test_papers_plan_stores_1320_images_that_are_what_their_names_say(sim_rig, per_bus, pixel_format, size):
    bench = sim_rig(cameras_per_bus=per_bus, pixel_format=pixel_format)
    result = bench.capture(plan=Plan(size=size))
    assert (result.complete, result.planned, result.stored, result.reshot) == (True, 1320, 1320, 0)
    assert (result.unverified, bench.retries) == ([], [])
    assert_every_file_is_what_its_name_says(bench.store, 1320)
    # One bus: 62 s and the check shots. Six groups: their shots, and five stream starts an angle.
    assert result.rig_seconds < (69 if per_bus == 11 else 6 * 48 + 45 * 2.3 + 30)
    shutil.rmtree(bench.store)


@pytest.mark.parametrize(("per_bus", "pixel_format"), [(11, "MJPG"), (1, "YUYV")])
def test_capture_on_the_real_clock_stores_what_names_say(sim_rig, per_bus, pixel_format):
    bench = sim_rig(clock="real", cameras_per_bus=per_bus, pixel_format=pixel_format)
    bench.capture(plan=Plan(angles_deg=(0,), cameras=(0, 5), lights=((1,), (2,)), size=(320, 240)))
    assert_every_file_is_what_its_name_says(bench.store, 12)


@pytest.mark.parametrize(
    "variation",
    [
        {"firmware": "grblhal"},
        {"devices": {"lamps": {"driver": "numato"}, "turntable": {"reverse": True, "steps_per_turn": 6400}}},
        {"devices": {"turntable": {"index": True}}},
        {"devices": {"video": {"fps": 5}}},
        {"devices": {"turntable": {"driver": "manual"}, "lamps": {"driver": "manual"}}},
        {"cameras_per_bus": 1, "full_bus": "silent"},
    ],
    ids=str,
)
def test_other_hardware_gives_the_same_grid(sim_rig, variation):
    bench = sim_rig(**variation)
    assert bench.capture(plan=TINY).reshot == 0
    assert_every_file_is_what_its_name_says(bench.store, 60)


def test_a_settle_time_that_is_too_short_shows_in_the_stamp(sim_rig):
    bench = sim_rig(devices={"timing": {"lens_s": 0.05}})
    bench.capture(plan=TINY, waive=CHECKS)
    assert any(not stamp.steady for _, stamp in bench.mislabelled())


@pytest.mark.parametrize(
    "keys",
    [
        {"angles_deg": (200, 30), "cameras": (2,), "lights": ((3,),), "focus_steps": (1,)},
        {"angles_deg": (0, 22.5), "cameras": (5, 9), "lights": ((2, 4), (1, 2, 3, 4)), "focus_steps": (2, -1)},
    ],
)
def test_any_plan_stores_just_its_own_cells(sim_rig, keys):
    bench, plan = sim_rig(), Plan(size=(320, 240), **keys)
    assert bench.capture(plan=plan).unverified == []
    rows = list(bench.dataset.query())
    assert {(r.rotation, r.angle_deg) for r in rows} == set(enumerate(keys["angles_deg"]))
    assert {(r.focus, r.focus_steps) for r in rows} == set(enumerate(keys["focus_steps"]))
    assert {r.camera for r in rows} == set(keys["cameras"])
    assert (len(rows), bench.mislabelled(0.1)) == (plan.count, [])


def test_catalog_has_each_files_hash_and_each_crop_shows_its_window(sim_rig):
    bench = sim_rig(devices={"cameras": [{"crop_centre": [0.25, 0.5], "overhead": False}]})
    bench.capture(plan=Plan(angles_deg=(0,), cameras=(0,), lights=((1, 2, 3, 4),), focus_steps=(0,)))
    (row,) = bench.dataset.query()
    assert hashlib.sha256((bench.store / row.path).read_bytes()).hexdigest() == row.sha256
    window = pixels(bench.store / row.path)[104:616, 0:512].reshape(256, 2, 256, 2, 3).mean(axis=(1, 3))
    assert np.abs(pixels(bench.store / row.crop_path) - window).max() <= 0.5


def test_simulated_runs_repeat_byte_for_byte_and_replay_gives_the_same(sim_rig, tmp_path, mocker):
    def hashes(collection):
        bench = sim_rig(replay=tmp_path / "frames", seed=4)
        seconds = bench.capture(plan=TINY, collection=collection).rig_seconds
        return seconds, [row.sha256 for row in bench.dataset.query(collection=collection)]

    rendered = hashes("a")
    mocker.patch("hardware_sim.render.Renderer.render", side_effect=AssertionError("not replayed"))
    assert hashes("b") == rendered


def test_native_format_keeps_the_cameras_own_bytes(sim_rig):
    bench, sent = sim_rig(), set()
    for camera in bench.bench.cameras:
        camera.on_kept = lambda snapshot, data: sent.add(data)
    bench.capture(plan=TINY.model_copy(update={"format": "native"}))
    assert_every_file_is_what_its_name_says(bench.store, 60)
    assert all((bench.store / row.path).read_bytes() in sent for row in bench.dataset.query())


@pytest.mark.parametrize("size", [(960, 720), (1280, 720)])
def test_raw_webcam_frames_go_through_the_mjpg_path(sim_rig, real_data, tmp_path, size):
    raw = (real_data / "frames/mjpeg-nodht-{}x{}.jpg".format(*size)).read_bytes()
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames/raw.jpg").write_bytes(raw)
    bench = sim_rig(frames=tmp_path / "frames", pixel_format="MJPG")
    one_picture = set(CHECKS) - {"whole"}  # which never changes, and shows no lamp, lens or table
    keys = {"angles_deg": (0,), "cameras": (0,), "focus_steps": (0,), "lights": ((1,),), "size": size}
    bench.capture(plan=Plan(format="native", **keys), waive=one_picture)
    bench.capture(plan=Plan(**keys), waive=one_picture, instance=2)
    native, png = bench.dataset.query()
    assert (bench.store / native.path).read_bytes() == raw
    assert np.abs(pixels(bench.store / png.path).astype(int) - pixels(io.BytesIO(raw))).mean() < 0.5


def test_aerial_photographs_serve_as_backgrounds(sim_rig, real_data):
    bench = sim_rig(backgrounds=real_data / "aerial")
    result = bench.capture(background=8)
    assert (result.stored, result.reshot, result.unverified, bench.mislabelled(0.1)) == (135, 0, [], [])


def test_open_rig_shoots_the_next_grid_from_where_the_table_stands(sim_rig, mocker):
    bench = sim_rig()
    first = bench.capture(plan=TINY, instance="new")
    spies = [mocker.spy(bench.bench, "open_serial"), mocker.spy(Webcam, "start")]
    second = bench.capture(plan=TINY, instance="new")
    assert (first.instance, second.instance, bench.mislabelled(0.1)) == (1, 2, [])
    assert [spy.call_count for spy in spies] == [0, 0]
    assert second.rig_seconds < first.rig_seconds - 1.5  # what a stream takes to start


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError, OSError(28, "No space left on device")])
def test_lamps_go_off_on_every_way_out(sim_rig, error):
    bench = sim_rig()

    def fail_with_lamps_on(event):
        if isinstance(event, Progress) and event.shot == 50:
            assert bench.bench.world.lamps.relays
            raise error

    with pytest.raises(BaseException, match=r"^$|No space") as raised:
        bench.capture(on_event=fail_with_lamps_on)
    assert not isinstance(raised.value, AssertionError)
    assert (bench.bench.world.lamps.relays, bench.dataset.status().owed) == (frozenset(), 45)


def test_another_thread_can_stop_any_wait(sim_rig):
    bench = sim_rig(clock="real")
    threading.Timer(1, bench.rig.stop_requested.set).start()
    with pytest.raises(KeyboardInterrupt):
        bench.capture()
    assert bench.bench.world.lamps.relays == frozenset()


def test_quick_plan_is_a_part_of_the_papers_and_the_larger_becomes_the_default(sim_rig):
    bench = sim_rig()
    bench.capture(plan=TINY)
    assert bench.capture(plan=SMALL).stored == 135 - 60
    assert bench.capture(plan=None, instance=2).planned == 135
    assert bench.mislabelled() == []


def test_plan_that_would_give_an_index_a_second_meaning_names_collection(sim_rig):
    bench = sim_rig()
    bench.capture(plan=TINY)
    other = TINY.model_copy(update={"angles_deg": (0, 22.5)})
    with pytest.raises(InputError, match=r"rotation 1 means 45 degrees.*collection='NAME'"):
        bench.capture(plan=other, instance=2)
    bench.capture(plan=other, collection="fine")
    (row,) = bench.dataset.query(angle=22.5, camera=0, light=0, focus=0)
    assert row.path == "collections/fine/images/car/car-0001/background-0007/car-i0001-b0007-c00-r01-l0-f0.png"


def test_all_bad_input_is_reported_together_before_anything_moves_or_is_written(sim_rig):
    bench = sim_rig(devices={"cameras": [{"focus": 17}, {"gain": 999}, {}], "lamps": {"relays": [1, 2]}})
    bench.bench.lines["turntable"].unplug()
    with pytest.raises(InputError) as raised:
        bench.capture(
            category="../x", background=-1, waive="angel", plan=SMALL.model_copy(update={"cameras": (0, 1, 7)})
        )
    wanted = [
        "../x",
        "background",
        "angel",
        "no lamp 3",
        "focus steps [-3]",
        "`gain` = 999",
        "3 [[cameras]]",
        "not there",
    ]
    assert [word for word in wanted if word not in str(raised.value)] == []
    assert not bench.store.exists()
    assert (bench.bench.world.table.resting_deg, bench.bench.world.lamps.relays) == (0, frozenset())


@pytest.mark.parametrize(
    ("sim", "keys", "message"),
    [
        ({}, {"size": (1000, 700)}, "lacks the size 1000x700.*960x720"),
        ({"pixel_format": "YUYV"}, {"format": "native"}, "MJPG"),
    ],
)
def test_camera_that_lacks_the_mode_is_named(sim_rig, sim, keys, message):
    with pytest.raises(InputError, match=f"Camera 0 .*{message}"):
        sim_rig(**sim).capture(plan=TINY.model_copy(update=keys))


def test_physical_images_never_join_a_simulated_store(sim_rig, tmp_path):
    bench = sim_rig()
    bench.capture(plan=TINY)
    (tmp_path / "rig.toml").write_text(f"[turntable]\nport = '{tmp_path}/no-such-port'")
    with pytest.raises(InputError, match=r"(?s)holds simulated images.*no-such-port\) is not there"):
        capture(tmp_path / "rig.toml", bench.store, category="car", instance=2, background=1)
    assert open_store(bench.store).status().grids == 1


def test_a_pause_darkens_the_rig_and_the_grid_goes_on_unharmed(sim_rig):
    bench = sim_rig()
    rig, lamps, seen = bench.rig, bench.bench.world.lamps, []

    def sit_out(really=rig.sit_out_pause):
        seen.append(lamps.relays)
        rig.clock.sleep(600)
        threading.Timer(0.01, rig.pause_requested.clear).start()
        really()

    def pause(event):
        if isinstance(event, Progress) and event.shot in (20, 45, 134):
            rig.pause_requested.set()

    rig.sit_out_pause = sit_out
    result = bench.capture(on_event=pause)
    assert (seen, result.stored, result.reshot, bench.mislabelled(0.1)) == ([frozenset()] * 3, 135, 0, [])


def test_a_stop_ends_a_pause(sim_rig):
    bench = sim_rig()
    bench.rig.pause_requested.set()
    bench.bench.clock.at(0, lambda: threading.Timer(0.3, bench.rig.stop_requested.set).start())
    with pytest.raises(KeyboardInterrupt):
        bench.capture()
    assert bench.capture().complete


def test_listeners_hear_what_is_stored_and_see_the_pictures_that_failed(sim_rig):
    bench, events = sim_rig(faults=[{"kind": "lamp_dead", "device": 2, "at_s": 15}]), []
    with pytest.raises(CaptureStopped) as stopped:
        bench.capture(on_event=events.append)
    standings = [event for event in events if isinstance(event, Standing)]
    stored = {(row.camera, row.rotation, row.light, row.focus) for row in bench.dataset.query(verdict="all")}
    assert (standings[0].stored, len(standings[0].planned), standings[-1].stored) == (frozenset(), 135, stored)
    pictures = [*stopped.value.pictures, *next(e for e in events if isinstance(e, Retrying)).pictures]
    assert stored and stopped.value.pictures and all(path.is_file() for path in pictures)
