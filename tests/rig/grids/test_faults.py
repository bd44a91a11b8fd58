"""Faults, and what a capture does about them."""

import json
from dataclasses import replace

import pytest

from benchmarks.campaign import KINDS, fired_trial
from ingest.curation.accepting import accept
from ingest.integrity.repair import repair
from ingest.model.names import GridKey
from ingest.parallel.executor import open_workers
from turnrig import CaptureStopped, InputError, Plan
from turnrig.terminal.wording import worded

KEY = GridKey("main", "car", 1, 7)
SECOND_TURN_S, THIRD_ANGLE_S = 17.2, 20  # of the small plan


def stopped(bench, **request):
    with pytest.raises(CaptureStopped) as raised:
        bench.capture(**request)
    assert not raised.value.result.complete
    assert bench.bench.world.lamps.relays == frozenset()
    return raised.value


def rotations(bench, **filters):
    return sorted({row.rotation for row in bench.dataset.query(**filters)})


@pytest.mark.parametrize(
    "runs",
    [
        range(150, 156),
        (200127,),
        (200131,),
        pytest.param((400711,), id="a lamp fades in the first try"),
        pytest.param((400672,), id="it fades, and the run is interrupted"),
        pytest.param((400263,), id="it fades between two cameras' first turns"),
        pytest.param((400681,), id="a relay sticks for one camera's first turn"),
        pytest.param((400699,), id="a slip is wider than the search's first steps"),
        pytest.param((500020,), id="a dark object on black slips by 5 degrees"),
        pytest.param((500041,), id="a relay sticks, and the camera that took the dark shot fails"),
        pytest.param((500125,), id="lamps droop between two tries"),
        pytest.param((600309,), id="a relay sticks in an earlier try, where shadows are faint"),
        pytest.param((600380,), id="a lamp recovers while home is sought"),
        pytest.param((700153,), id="a relay opens late, and leaves a trace in the next picture"),
        pytest.param((700399,), id="a hand rests in view through many tries"),
        pytest.param((700760,), id="a shaky camera is bumped beside a table that a hand turns"),
        pytest.param((700814,), id="a hand stays for just one angle"),
        pytest.param((700932,), id="a camera above a dark object on black is bumped far"),
        pytest.param((800339,), id="a hand is first seen an angle after it came"),
        pytest.param((800472,), id="only one group of cameras can tell that lamps are swapped"),
        pytest.param((800779,), id="on black only one camera sees a wide slip"),
        pytest.param((900264,), id="lamps are swapped from the start, over a glossy print"),
        pytest.param((900333,), id="the one lamp is dead, and only one camera calls that black"),
        pytest.param((900662,), id="the plate's rim along a picture's edge looks like the bench"),
        pytest.param((300506,), id="a sliver of the rim looks like the bench"),
    ],
    ids=str,
)
def test_slice_of_the_campaign_has_no_complaint(runs):
    trials = [fired_trial(run) for run in runs]
    assert [(bool(found.fired), found.complaints) for found in trials] == [(True, [])] * len(runs)


@pytest.mark.parametrize(
    ("run", "kinds"),
    [
        pytest.param(300463, KINDS, id="one camera of two sees the move"),
        pytest.param(300539, KINDS, id="slip under a dark object"),
        pytest.param(4000459, KINDS, id="it slips before a frozen camera has seen home"),
        pytest.param(2000174, KINDS, id="the one lamp fades after the first angle was interrupted"),
        pytest.param(7000624, KINDS, id="a turn brings a nudged object roughly back"),
        pytest.param(6001108, ("object_moved", "camera_bumped"), id="a move on a table that a hand turns"),
        pytest.param(6011213, ("hand_in_view",), id="a resting hand only upsets another camera's `focus`"),
    ],
)
def test_fault_that_barely_shows_leaves_no_wrong_image(mocker, run, kinds):
    mocker.patch("benchmarks.campaign.KINDS", kinds)
    assert fired_trial(run).wrong == 0


def test_move_at_the_very_limit_does_not_pass_by_chance_at_a_later_try(mocker):
    mocker.patch("rig.grids.placement._shift_by_hand", return_value=0.015)  # which puts this run's move there
    found = fired_trial(5000938)
    assert (found.story, found.wrong) == (["stopped", "nothing is touched", "refused"], 0)


@pytest.mark.parametrize(
    "fault",
    [
        *({"kind": kind, "device": 5} for kind in ("camera_unplug", "camera_stall", "camera_frozen")),
        *({"kind": "camera_bad_frame", "device": 0, "damage": how} for how in ("flagged", "cut_short", "holed")),
        {"kind": "focus_stuck", "device": 10},
        {"kind": "lamp_dead", "device": 2},
        {"kind": "relay_stuck", "device": 3},
        {"kind": "serial_unplug", "device": "turntable"},
        {"kind": "serial_unplug", "device": "lamps"},
        {"kind": "hand_in_view"},
    ],
    ids=lambda fault: "-".join(map(str, fault.values())),
)
def test_fault_of_nearly_ten_seconds_is_noticed_and_ends_in_a_complete_grid(sim_rig, fault):
    bench = sim_rig(faults=[{"at_s": 11, "lasts_s": 9.9, **fault}])
    assert (bench.capture().stored, bench.mislabelled()) == (135, [])
    assert bench.retries


@pytest.mark.parametrize("background", [0, 1, 7])
@pytest.mark.parametrize("fault", [{"kind": "table_slip", "degrees": 5}, {"kind": "table_reset"}], ids=str)
def test_table_finds_its_angle_again_from_pictures(sim_rig, fault, background):
    bench = sim_rig(faults=[{"at_s": 5, **fault}])
    bench.capture(category="boat", background=background)
    assert [retry.cause for retry in bench.retries] == ["angle" if "degrees" in fault else "turntable"]
    assert (bench.dataset.status().images, bench.mislabelled(0.6)) == (135, [])


@pytest.mark.parametrize("index", [True, False])
def test_round_object_on_a_plain_background_gets_its_angle_from_switch_or_operator(sim_rig, index, mocker):
    bench = sim_rig(
        devices={"turntable": {"index": index}}, faults=[{"kind": "table_reset", "at_s": 23 if index else 5}]
    )
    asked = mocker.spy(bench.bench.world, "ask")
    assert bench.capture(category="ball", background=0, waive="angle").complete
    assert rotations(bench, check="angle", verdict="waived") == [0, 1, 2]
    assert [type(call.args[0]).__name__ for call in asked.call_args_list] == ["Place"] + ["TurnByHand"] * (not index)
    assert (len(bench.bench.faults.fired), bench.mislabelled(0.3)) == (1, [])


def test_dead_camera_stops_the_capture_names_it_and_keeps_the_others_images(sim_rig):
    bench = sim_rig(faults=[{"kind": "camera_unplug", "device": 10, "at_s": 13}])
    error = stopped(bench)
    assert "Camera 10" in str(error)
    assert "75 of 135 images are stored" in str(error)
    assert (rotations(bench, camera=10), rotations(bench, camera=10, verdict="owed")) == ([], [0])
    assert rotations(bench, camera="0,5", verdict="passed") == [0, 1]


@pytest.mark.parametrize("background", [0, 7])
@pytest.mark.parametrize(
    ("fault", "cameras"), [({"kind": "camera_bumped", "device": 0}, [0]), ({"kind": "object_moved"}, [0, 5, 10])]
)
def test_move_during_a_turn_keeps_exactly_the_images_from_before_it(sim_rig, fault, cameras, background):
    bench = sim_rig(faults=[{"at_s": SECOND_TURN_S, "pixels": 10, **fault}])
    assert ("bumped" if fault.get("device") == 0 else "has moved") in str(stopped(bench, background=background))
    assert {row.camera for row in bench.dataset.query()} == {0, 5, 10} - {*cameras}
    kept = {camera: rotations(bench, camera=camera, verdict="all") for camera in (0, 5, 10)}
    assert kept == {camera: [0, 1] if camera in cameras else [0, 1, 2] for camera in kept}
    assert len(list(bench.store.glob("aside/*/*/car-*-r02-l?-f?.png"))) >= 15 * len(cameras)


def test_empty_table_stops_the_capture(sim_rig, mocker):
    from hardware_sim.render import PlateLoad

    bench = sim_rig()
    mocker.patch.object(bench.bench.world, "_placed", return_value=PlateLoad(None, 1, 7))
    assert "sees no object" in str(stopped(bench))
    assert bench.dataset.status().images == 0


@pytest.mark.parametrize(
    ("exposure", "word"), [([660, 664, 664, 664, 664], "blown out"), ([3, 12, 12, 12, 12], "only black")]
)
def test_unusable_exposure_is_named(sim_rig, exposure, word):
    bench = sim_rig(devices={"cameras": [{"exposure": exposure}]})
    plan = Plan(angles_deg=(0,), cameras=(0,), focus_steps=(0,), size=(320, 240))
    assert word in str(stopped(bench, plan=plan, background=0 if word == "blown out" else 1))


def test_rejected_pictures_lie_aside_with_the_reason_and_can_be_accepted(sim_rig):
    bench = sim_rig(faults=[{"kind": "focus_stuck", "device": 0, "at_s": THIRD_ANGLE_S}])
    assert "--waive focus" in worded(stopped(bench).message)
    newest = sorted(bench.store.glob("aside/main.car-i0001-b0007/*-rejected"))[-1]
    assert "lens seems stuck" in json.loads((newest / "manifest.json").read_text())["reason"]

    count, manifest, reasons = accept(bench.dataset.store, KEY)
    assert (count, manifest.complete, bench.dataset.status().complete_grids) == (15, True, 1)
    assert list(reasons) == [newest.relative_to(bench.store).as_posix()]
    accepted = list(bench.dataset.query(verdict="accepted", check="focus"))
    assert ({row[4:6] for row in accepted}, len(accepted)) == ({(0, 2)}, 15)
    assert bench.dataset.query(verdict="passed").count() == 120
    assert all((bench.store / row.path).is_file() and (bench.store / row.crop_path).is_file() for row in accepted)
    with pytest.raises(InputError, match="nothing to accept"):
        accept(bench.dataset.store, KEY)


def test_false_alarm_at_the_first_angle_does_not_trap_the_operator(sim_rig):
    faults = [{"kind": "relay_stuck", "device": 2}]
    stopped(sim_rig(faults=faults))
    bench = sim_rig(faults=faults)
    assert accept(bench.dataset.store, KEY)[0] == 45
    assert bench.capture(waive="dark,light").stored == 90
    assert rotations(bench, verdict="accepted", check="dark") == [0]
    assert rotations(bench, verdict="waived", check="light") == [1, 2]
    assert bench.dataset.query(verdict="waived", check="angle").count() == 0


def test_waiver_in_the_rig_file_is_on_the_record(sim_rig):
    bench = sim_rig(
        devices={"checks": {"waive": ["aim"]}}, faults=[{"kind": "camera_bumped", "device": 0, "at_s": SECOND_TURN_S}]
    )
    assert bench.capture().complete
    assert bench.dataset.query(verdict="waived", check="aim").count() == 135
    assert bench.dataset.query(verdict="passed", check="object").count() == 90  # not for the bumped camera


def test_catalog_keeps_the_checks_figures(sim_rig):
    bench = sim_rig(faults=[{"kind": "table_slip", "degrees": 1.2, "at_s": 5}])
    bench.capture()
    with bench.dataset.store.catalog.transaction() as connection:
        sql = "SELECT figure FROM figure WHERE \"check\" = 'angle' AND camera = 5 ORDER BY rotation"
        figures = connection.exec_driver_sql(sql).scalars().all()
    assert figures == pytest.approx([0, -1.2, -1.2], abs=0.3)


def test_simulated_camera_that_a_small_rig_calls_overhead_verifies_every_angle(sim_rig):
    bench = sim_rig(devices={"cameras": [{"overhead": True}]})
    result = bench.capture(plan=Plan(angles_deg=(0, 90, 180), cameras=(0,), size=(320, 240)))
    assert (result.complete, "angle" in result.unverified, bench.retries, bench.mislabelled()) == (True, False, [], [])


@pytest.mark.parametrize("relays", [[1], [1, 2]], ids=str)
@pytest.mark.parametrize("faults", [[], [{"kind": "table_slip", "at_s": 6, "degrees": 10}]], ids=["sound", "slips"])
def test_shadows_of_few_lamps_are_no_slip_and_hide_none(sim_rig, relays, faults):
    bench = sim_rig(devices={"cameras": [{"overhead": True}], "lamps": {"relays": relays}}, faults=faults)
    plan = Plan(cameras=(0,), lights=[[lamp] for lamp in relays], focus_steps=(0,), size=(320, 240))
    result = bench.capture(category="tank", background=9, plan=plan)
    assert (result.complete, "angle" in result.unverified, bench.mislabelled()) == (True, False, [])


def test_overhead_camera_that_looks_from_the_side_leaves_the_angles_unverified_and_right(sim_rig):
    bench = sim_rig(devices={"cameras": [{}, {"overhead": True}, {}]})
    optics = bench.bench.world.optics
    optics[1] = replace(optics[1], pose=replace(optics[1].pose, elevation_deg=38))
    result = bench.capture(plan=Plan(angles_deg=(0, 45, 90), cameras=(0, 1, 2), size=(320, 240)))
    assert (result.unverified, bench.retries, bench.mislabelled(0.1)) == (["angle"], [], [])


@pytest.mark.parametrize("steps", [(-3, 3), (-1, 0, 1), (0, 1), (2, 3)], ids=str)
def test_focus_values_that_blur_alike_raise_no_alarm_and_a_stuck_lens_still_does(sim_rig, steps):
    plan = Plan(angles_deg=(0, 45), lights=((1, 2, 3, 4),), focus_steps=steps, size=(320, 240))
    bench = sim_rig()
    assert (bench.capture(plan=plan).unverified, bench.retries, bench.mislabelled()) == ([], [], [])
    bench = sim_rig(faults=[{"kind": "focus_stuck", "device": 6, "at_s": 4.5}])
    assert "camera 6" in str(stopped(bench, plan=plan, category="bus"))
    assert bench.mislabelled() == []


def test_rejects_from_a_fault_that_was_mended_are_not_accepted_later(sim_rig):
    stopped(sim_rig(faults=[{"kind": "lamp_dead", "device": 2, "at_s": 12}]))
    bench = sim_rig()
    bench.capture()
    next(bench.store.glob("images/*/*/*/*-c00-r01-l2-f1.png")).unlink()
    assert "turnrig repair" in str(stopped(bench))
    with open_workers() as workers:
        repair(bench.dataset.store, workers, print)
    with pytest.raises(InputError, match="nothing to accept"):
        accept(bench.dataset.store, KEY)


def test_plan_that_stored_nothing_binds_no_axis(sim_rig):
    mistyped = Plan(angles_deg=(0, 54), cameras=(5,), size=(320, 240))
    stopped(sim_rig(faults=[{"kind": "lamp_dead", "device": 2}]), plan=mistyped)
    bench = sim_rig()
    bench.capture()
    assert {row.angle_deg for row in bench.dataset.query(rotation=1)} == {45}


@pytest.mark.parametrize(("background", "angles_deg"), [(0, (0, 45, 90)), (1, (0, 15, 30, 45))])
def test_motor_without_power_stops_a_grid_on_a_plain_print(sim_rig, background, angles_deg):
    bench = sim_rig(devices={"cameras": [{}, {}], "lamps": {"relays": [1, 2]}}, flaws="typical")
    plan = Plan(angles_deg=angles_deg, cameras=(0, 1), lights=((1, 2),), size=(320, 240))
    bench.calibrate(plan)
    bench.bench.world.table.slip(1e6, lambda: None)
    assert "seems not to turn" in str(stopped(bench, plan=plan, background=background))
    assert (rotations(bench), bench.wrong_images()) == ([0], [])
