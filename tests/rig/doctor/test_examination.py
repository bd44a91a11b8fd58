import errno
import shutil
import sys
from typing import get_args

import pytest

from hardware_sim.settings import Kind
from ingest.store import Store
from ingest.store.files import Files
from rig.config.plan import Plan
from rig.doctor.examination import examine
from rig.doctor.names import brltty_advice
from rig.doctor.report import Report
from rig.seams import Listed, Place
from turnrig.api.calibrating import calibrate
from turnrig.api.rig_file import simulated_rig

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="its groups and /sys are Linux's")
PLAN = Plan(size=(320, 240))
FIVE = Plan(cameras=range(5), size=(320, 240))
TURNING_S = 42  # while the table goes round
# Each fault, and what the report must say of it: subject, and a word of the message.
FAULTS = [
    ({"kind": "camera_unplug", "device": 3}, "camera 3", "is not there"),
    ({"kind": "camera_stall", "device": 5}, "camera 5", "no frame"),
    ({"kind": "camera_frozen", "device": 0}, "camera 0", "frozen"),
    ({"kind": "camera_bad_frame", "device": 2}, "camera 2", "damaged"),
    ({"kind": "camera_bumped", "device": 7, "at_s": TURNING_S}, "camera 7", "bumped"),
    ({"kind": "focus_stuck", "device": 4}, "camera 4", "lens seems stuck"),
    ({"kind": "lamp_dead", "device": 2}, "lamp 2", "no light"),
    ({"kind": "relay_stuck", "device": 3}, "lamp 3", "relay is stuck"),
    ({"kind": "table_reset"}, "turntable", "restarted"),
    ({"kind": "table_slip"}, "turntable", "slips"),
    ({"kind": "serial_noise", "device": "lamps"}, "lamps", "USB cable"),
    ({"kind": "serial_noise", "device": "turntable"}, "turntable", "cable"),
    ({"kind": "serial_unplug", "device": "lamps"}, "lamps", "cable"),
    ({"kind": "serial_unplug", "device": "turntable"}, "turntable", "cable"),
    ({"kind": "object_moved", "at_s": TURNING_S}, "scene", "has moved"),
    ({"kind": "hand_in_view", "lasts_s": 2, "at_s": 6}, "scene", "hands"),
]
# These show only against a calibration.
LAMP_FAULTS = [
    ({"kind": "lamp_dim", "device": 2, "share": 0.7}, "lamps", "lamp 2, which seems dim"),
    ({"kind": "lamps_swapped", "device": 1, "other": 3}, "lamps", "lamps 1 and 3 are swapped"),
]
ARM_FAULTS = [
    ({"kind": "arm_overload"}, "arm 0", "lift servo is overloaded"),
    ({"kind": "arm_overload", "at_s": 0.2}, "arm 0", "lift servo is overloaded"),
    ({"kind": "arm_hot", "device": 1}, "arm 1", "71 C"),
    ({"kind": "arm_no_reply", "device": 1}, "arm 1", "no reply"),
    ({"kind": "camera_frozen", "device": 11}, "arm 0", "camera of arm 0"),
]


def examined(rig, store=None, plan=PLAN):
    report = Report()
    with rig:
        examine(rig, plan, store, report)
    return report


def doctor(devices=None, **sim):
    return examined(simulated_rig({"arms": [], **(devices or {}), "sim": sim})[0])


def blamed(report):
    return sorted((fault.subject, fault.check) for fault in report.faults)


def finding(report, check):
    return next(found for found in report.findings if found.check == check)


@pytest.mark.parametrize(
    ("seed", "devices", "sim"),
    [
        (0, {}, {}),
        (1, {"turntable": {"index": True, "reverse": True}}, {"firmware": "grblhal"}),
        (2, {"lamps": {"driver": "numato", "relays": [3, 1, 4, 2]}}, {"pixel_format": "MJPG"}),
    ],
)
def test_a_healthy_rig_passes_and_is_left_as_it_was(tmp_path, seed, devices, sim):
    rig, bench = simulated_rig({**devices, "sim": {"seed": seed, **sim}})
    report = examined(rig, Store(tmp_path / "store"))
    assert {found.status for found in report.findings if found.check != "speed"} == {"ok"}
    assert {"bandwidth", "light", "frames", "angle", "repeat", "room", "speed"} <= {f.check for f in report.findings}
    assert (bench.world.table.resting_deg + 180) % 360 == pytest.approx(180, abs=0.2)
    assert not bench.world.lamps.relays
    assert not list(tmp_path.iterdir())


def test_every_kind_of_fault_is_tried():
    assert {fault["kind"] for fault, _, _ in FAULTS + LAMP_FAULTS + ARM_FAULTS} == set(get_args(Kind))


@pytest.mark.parametrize(("fault", "subject", "words"), FAULTS, ids=[f"{f['kind']}-{s}" for f, s, _ in FAULTS])
def test_a_fault_is_named_and_nothing_else_is_blamed(fault, subject, words):
    report = doctor(seed=FAULTS.index((fault, subject, words)), faults=[fault])
    assert {found.subject for found in report.faults} == {subject}
    assert words in report.faults[0].message


def test_all_faults_are_reported_at_once():
    kinds = ("camera_unplug", "camera_frozen", "camera_bad_frame", "focus_stuck", "lamp_dead", "table_slip")
    faults = [fault for fault, _, _ in FAULTS if fault["kind"] in kinds] + [{"kind": "lamp_dead", "device": 4}]
    subjects = ["camera 0", "camera 2", "camera 3", "camera 4", "lamp 2", "lamp 4", "turntable"]
    assert [subject for subject, _ in blamed(doctor(faults=faults))] == subjects


def test_a_stuck_relay_does_not_hide_a_dead_lamp():
    report = doctor(faults=[{"kind": "relay_stuck", "device": 1}, {"kind": "lamp_dead", "device": 4}])
    assert blamed(report) == [("lamp 1", "stuck or dead"), ("lamp 4", "stuck or dead")]


def test_lamps_without_power_are_not_blamed_on_the_cameras():
    report = doctor(faults=[{"kind": "lamp_dead", "device": lamp} for lamp in (1, 2, 3, 4)])
    assert blamed(report) == [("lamps", "exposure")]


@pytest.mark.parametrize("full_bus", ["refuses", "silent"])
def test_a_short_bus_is_a_warning_that_lists_the_groups(full_bus):
    report = doctor(cameras_per_bus=4, full_bus=full_bus)
    assert (report.faults, finding(report, "bandwidth").status) == ([], "warning")
    assert "0 1 2 3 | 4 5 6 7 | 8 9 10" in finding(report, "bandwidth").message


def test_a_bus_of_two_cameras_is_told_its_quickest_frame_rate():
    assert '`fps = 5` and `pixel_format = "YUYV"`' in finding(doctor(cameras_per_bus=2), "speed").message


def test_a_motor_that_turns_the_wrong_way_is_found():
    rig, _ = simulated_rig({"sim": {}})
    table = rig.settings.turntable.model_copy(update={"reverse": True})
    rig.settings = rig.settings.model_copy(update={"turntable": table})
    report = examined(rig)
    assert {fault.subject for fault in report.faults} == {"turntable"}
    assert "`reverse`" in report.faults[0].message


def test_a_rig_worked_by_hand_passes_with_its_table_unchecked():
    devices = {"turntable": {"driver": "manual"}, "lamps": {"driver": "manual", "relays": [1]}, "cameras": [{}]}
    rig, _ = simulated_rig({**devices, "sim": {}})
    report = examined(rig, plan=rig.fullest_plan())
    assert (report.faults, finding(report, "angle").status) == ([], "unchecked")
    assert (report.estimate.images, report.estimate.by_hand) == (24, True)


def test_a_plain_print_and_no_overhead_camera_leave_the_angle_unchecked():
    rig, bench = simulated_rig({"cameras": [{}] * 2, "sim": {}})
    bench.world.ask(Place("car", 1, 0))
    report = examined(rig, plan=PLAN.model_copy(update={"cameras": (0, 1)}))
    assert (report.faults, finding(report, "angle").status) == ([], "unchecked")


@on_linux
def test_missing_permissions_name_the_group_to_join(mocker):
    rig, bench = simulated_rig({"cameras": [{}], "arms": [{"carries": "lamp"}], "sim": {}})
    for opening in ("open_serial", "open_video"):
        mocker.patch.object(bench, opening, side_effect=OSError(errno.EACCES, "Permission denied"))
    report = examined(rig, plan=Plan(cameras=(0,)))
    groups = {fault.subject: fault.message.split("`")[1] for fault in report.faults if fault.subject != "usb"}
    assert groups == {"turntable": "dialout", "lamps": "dialout", "camera 0": "video", "arm 0": "dialout"}


def test_a_name_that_two_cameras_answer_to_is_a_fault_and_one_by_plug_order_a_warning(mocker):
    names = ["/dev/v4l/by-id/usb-046d_0825_1234-video-index0", "/dev/v4l/by-path/usb-0:2", "/dev/video4"]
    rig, bench = simulated_rig({"cameras": [{"device": name} for name in names], "sim": {}})
    twins = [Listed(f"/dev/v4l/by-path/usb-0:{socket}", "C270", "046d:0825", "1234") for socket in (1, 2)]
    mocker.patch.object(bench, "video_devices", return_value=twins)
    report = examined(rig, plan=PLAN.model_copy(update={"cameras": (0,)}))
    assert blamed(report) == [("camera 0", "serial number")]
    assert (finding(report, "name").subject, finding(report, "name").status) == ("camera 2", "warning")


@on_linux
@pytest.mark.parametrize(
    ("port", "installed", "named"), [(False, True, True), (True, True, False), (False, False, False)]
)
def test_brltty_is_named_only_where_it_can_have_taken_a_port(tmp_path, port, installed, named):
    usb, rules = tmp_path / "sys/bus/usb/devices/1-2", tmp_path / "usr/lib/udev/rules.d"
    (usb / "1-2:1.0" / ("ttyUSB0" if port else "power")).mkdir(parents=True)
    (usb / "idVendor").write_text("1a86\n")
    (usb / "idProduct").write_text("7523\n")
    rules.mkdir(parents=True)
    (rules / ("85-brltty.rules" if installed else "60-serial.rules")).touch()
    assert ("apt remove brltty" in (brltty_advice(tmp_path) or "")) == named


def one_camera(store):
    return examined(simulated_rig({"cameras": [{}], "sim": {}})[0], store, PLAN.model_copy(update={"cameras": (0,)}))


def test_a_full_disk_is_a_fault(tmp_path, mocker):
    mocker.patch("shutil.disk_usage", return_value=shutil.disk_usage(tmp_path)._replace(free=10**6))
    assert blamed(one_camera(Store(tmp_path))) == [("disk", "room")]


def test_a_disk_that_refuses_writes_is_a_fault(tmp_path, mocker):
    mocker.patch.object(Files, "write", side_effect=OSError(errno.EROFS, "Read-only file system"))
    assert blamed(one_camera(Store(tmp_path))) == [("disk", "write")]


@pytest.mark.parametrize(("seconds", "status"), [(60, "warning"), (0.1, "ok")])
def test_a_disk_slower_than_the_rig_is_a_warning(tmp_path, mocker, seconds, status):
    mocker.patch("rig.doctor.disk.time").perf_counter.side_effect = [0, seconds]
    assert finding(one_camera(Store(tmp_path)), "speed").status == status


@pytest.mark.parametrize("nth", [30, 200, 240])
def test_lamps_are_off_after_an_interrupt(mocker, nth):
    rig, bench = simulated_rig({"sim": {}})
    snapshot, count, lit = bench.world.snapshot, iter(range(999)), []

    def interrupt(*arguments, **more):
        if next(count) == nth:
            lit.extend(bench.world.lamps.relays)
            raise KeyboardInterrupt
        return snapshot(*arguments, **more)

    mocker.patch.object(bench.world, "snapshot", interrupt)
    with pytest.raises(KeyboardInterrupt):
        examined(rig)
    assert lit
    assert not bench.world.lamps.relays


def five_cameras(path, **sim):
    return simulated_rig({"cameras": [{}] * 5, "sim": sim}, path)


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    path = tmp_path_factory.mktemp("rig") / "rig.toml"
    path.write_text("cameras = [{}, {}, {}, {}, {}]\n[sim]\n")
    calibrate(path, plan=FIVE, yes=True)
    return path


def test_a_calibrated_rig_that_is_unchanged_passes(calibrated):
    report = examined(five_cameras(calibrated)[0], plan=FIVE)
    assert (report.faults, finding(report, "drift").status) == ([], "ok")
    assert report.margins.keys() >= {
        "exposure",
        "dark",
        "light",
        "focus",
        "angle",
        "present",
        "clear",
        "aim",
        "unmoved",
    }
    assert max(margin.used for margin in report.margins.values()) < 0.7


@pytest.mark.parametrize(("fault", "subject", "words"), LAMP_FAULTS)
def test_a_lamp_that_has_changed_since_calibration_is_named(calibrated, fault, subject, words):
    report = examined(five_cameras(calibrated, faults=[fault])[0], plan=FIVE)
    assert {found.subject for found in report.faults} == {subject}
    assert words in report.faults[0].message


def test_the_table_comes_home_with_no_camera_to_watch_it():
    rig, bench = simulated_rig(
        {"cameras": [{}], "arms": [], "sim": {"faults": [{"kind": "camera_unplug", "device": 0}]}}
    )
    assert {fault.subject for fault in examined(rig, plan=Plan(cameras=(0,))).faults} == {"camera 0"}
    assert (bench.world.table.resting_deg + 180) % 360 == pytest.approx(180, abs=0.2)


def test_the_flaws_of_a_poor_bench_are_named(sim_rig):
    flaws = {"vibration_px": 2, "flicker": 0.5, "room_light": 0.14, "brightness": 4}
    bench, plan = sim_rig(devices={"cameras": [{}], "arms": []}, flaws=flaws), Plan(cameras=(0,), size=(320, 240))
    bench.calibrate(plan)
    bench.bench.world.ask(Place("car", 1, 7))
    warned = {found.check for found in examined(bench.rig, plan=plan).findings if found.subject == "bench"}
    assert warned == {"vibration", "flicker", "room light"}


def test_a_camera_bumped_since_calibration_is_named(calibrated):
    rig, _ = five_cameras(calibrated, faults=[{"kind": "camera_bumped", "device": 3}])
    assert blamed(examined(rig, plan=FIVE)) == [("camera 3", "drift")]


def test_cameras_swapped_since_calibration_are_named(calibrated, mocker):
    rig, bench = five_cameras(calibrated)
    names, open_video = bench.wiring.cameras, bench.open_video
    swapped = {names[1]: names[4], names[4]: names[1]}
    mocker.patch.object(bench, "open_video", lambda name: open_video(swapped.get(name, name)))
    drifts = {fault.subject: fault.message for fault in examined(rig, plan=FIVE).faults if fault.check == "drift"}
    assert drifts.keys() == {"camera 1", "camera 4"}
    assert "swapped" in drifts["camera 1"]


def arms_alone(**sim):
    return simulated_rig({"cameras": [], "sim": sim})


def test_sound_arms_nod_and_end_parked():
    rig, bench = arms_alone()
    strokes = []
    bench.arms[1].on_stroke = strokes.append
    report = examined(rig)
    assert {finding.status for finding in report.findings} == {"ok"}
    assert [f.check for f in report.findings if f.subject == "arm 0"] == ["servos", "motion", "camera"]
    assert min(stroke.goal[2] for stroke in strokes) < 75
    assert not any(any(arm.powered) or arm.fell for arm in bench.arms)


@pytest.mark.parametrize(("fault", "subject", "word"), ARM_FAULTS)
def test_an_arms_fault_is_named(fault, subject, word):
    (found,) = examined(arms_alone(faults=[fault])[0]).faults
    assert found.subject == subject and word in found.message


def test_an_arm_that_is_not_parked_is_not_moved():
    rig, bench = arms_alone()
    bench.arms[0].put([40, 0, 0, 0, 0])
    assert [(f.subject, f.check) for f in examined(rig).findings if f.status != "ok"] == [("arm 0", "motion")]
    assert bench.arms[0].still(1, 99)
