"""Captures on benches with the flaws of real ones, from no calibration."""

import random

import pytest

from benchmarks.benches import draw_bench
from benchmarks.quiet import healthy_run
from rig.doctor.examination import examine
from rig.doctor.report import Report
from rig.seams import Place
from turnrig import CaptureStopped, InputError, Plan

ONE = Plan(angles_deg=(0, 45), cameras=(0,), size=(320, 240))


@pytest.mark.parametrize(
    "seed",
    [205, 217, 30082, 110321],
    ids=["plate's rim", "small object on black", "print beside the rim", "only its blur shows on black"],
)
def test_sound_bench_shoots_every_image_once_and_right(seed):
    counts = healthy_run(seed)[1]
    assert (counts["stopped"], counts["reshot"], counts["wrong"], counts["images"] > 0) == (0, 0, 0, True)


def test_lens_whose_zoom_hides_in_a_small_objects_blur_does_not_stop_the_capture():
    counts = healthy_run(249)[1]
    assert (counts["stopped"], counts["wrong"], counts["images"]) == (0, 0, 72)


def test_slow_lens_whose_last_travel_hides_in_a_poor_picture_is_waited_for():
    counts = healthy_run(170013, "harsh")[1]
    assert (counts["stopped"], counts["wrong"], counts["images"] > 0) == (0, 0, True)


def test_doctor_does_not_call_a_lamp_dead_beside_anothers_glare(tmp_path):
    drawn, report = draw_bench(170013, "harsh"), Report()
    bench = drawn.rehearsal(tmp_path)
    bench.calibrate(drawn.plan)
    bench.bench.world.ask(Place("car", 216, 1))
    examine(bench.rig, drawn.plan, None, report)
    assert report.faults == []


def test_stops_that_clip_the_paper_under_all_lamps_remain_for_one_lamp(sim_rig, mocker):
    mocker.patch("rig.calibration.run._timing", return_value={})
    measured = sim_rig(devices={"cameras": [{"overhead": True}]}, flaws="typical").calibrate(Plan(cameras=(0,)))
    assert (measured.calibration.cameras[0].real_exposures[-4:], measured.notes) == ((78, 156, 312, 625), [])


@pytest.mark.parametrize(
    "flaw",
    [
        {"exposure_ladder": "lying"},
        {"exposure_ladder": "strict"},
        {"late_frames": 5},
        {"cut_share": 0.02},
        {"vibration_px": 1.0},
        {"room_light": 0.05},
    ],
    ids=str,
)
def test_one_flaw_alone_neither_stops_a_capture_nor_slows_it_much(sim_rig, flaw):
    bench = sim_rig(devices={"cameras": [{"overhead": True}]}, flaws=flaw)
    timing = bench.calibrate(ONE).calibration.timing
    assert max(timing["lamp_s"], timing["table_s"], timing["lens_s"], timing["exposure_s"]) < 0.6
    assert (bench.capture(plan=ONE, background=1).complete, bench.wrong_images()) == (True, [])


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"kind": "lamp_dim", "device": 2, "share": 0.7}, "from lamp 2, which seems dim"),
        ({"kind": "lamps_swapped", "device": 1, "other": 3}, "lamps 1 and 3 are swapped"),
        ({"kind": "focus_stuck", "device": 0}, "lens seems stuck"),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "",
)
def test_fault_since_calibration_is_named_before_any_image_is_stored(tmp_path, fault, said):
    drawn = draw_bench(12)
    bench = drawn.rehearsal(tmp_path)
    bench.calibrate(drawn.plan)
    bench.add_fault(at_s=bench.rig.clock.now(), **fault)
    with pytest.raises(CaptureStopped, match=said):
        bench.capture(**drawn.grid(random.Random(1)))
    assert bench.dataset.query(camera=0, verdict="all").count() == 0


def test_camera_that_stays_on_automatic_is_refused_unless_the_rig_file_accepts_that(sim_rig):
    flaws, plan = {"auto_white_balance": True}, ONE.model_copy(update={"angles_deg": (0,)})
    with pytest.raises(InputError, match=r'stays on automatic white balance.*automatic = \["white_balance"\]'):
        sim_rig(devices={"cameras": [{}]}, flaws=flaws).capture(plan=plan)
    bench = sim_rig(devices={"cameras": [{"automatic": ["white_balance"]}]}, flaws=flaws)
    assert bench.capture(plan=plan).complete
    (manifest,) = bench.store.glob("images/*/*/*/manifest.json")
    assert '"automatic":["white_balance"]' in manifest.read_text()
