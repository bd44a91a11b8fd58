import json
import random
import sys
from contextlib import suppress

import numpy as np
import pytest

from hardware_sim.clock import SimClock
from hardware_sim.firmware.pty import serve_on_pty
from ingest.errors import InputError
from rig.arm.kinematics import Unreachable
from rig.arm.paths import Path
from rig.control.arm_by_hand import blind_mover
from rig.control.arm_mover import Mover
from rig.devices import ArmStrained, DeviceError
from rig.drivers.arms.feetech import ServoBus
from rig.drivers.arms.so101 import goal_bytes
from rig.drivers.named_port import NamedPort
from turnrig.api.rig_file import open_rig, simulated_rig

PARK, OUT = (0, -90, 85, -15, 0), (30, -40, 30, 10, 15)
NAMES = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")


class Script:
    """A port that answers each request with the next of these."""

    def __init__(self, *answers, waiting=""):
        self.clock, self.answers, self.sent, self.waiting = SimClock(), list(answers), [], bytes.fromhex(waiting)
        self.bus = ServoBus(NamedPort(self, "The arm"), self.clock)

    def write(self, data):
        self.sent.append(data.hex(" "))
        self.waiting += bytes.fromhex(self.answers.pop(0))

    def read(self, timeout_s):
        self.clock.sleep(0 if self.waiting else timeout_s)
        data, self.waiting = self.waiting, b""
        return data


ACK, AT_2048, AT_1000, SECOND = "ff ff 01 02 00 fc", "ffff0104000008f2", "ffff010400e8030f", "ffff0204000008f1"
ECHO = "ffff0104023802be"


def test_bytes_equal_those_recorded_from_the_makers_sdk():
    port = Script("ff ff 01 04 00 09 03 ee", AT_2048, ACK, ACK, "", AT_2048 + SECOND)
    assert port.bus.read(1, 3, 2).data == (777).to_bytes(2, "little")
    port.bus.read(1, 56, 2)
    port.bus.write(1, 40, b"\x01")
    port.bus.write(1, 41, goal_bytes(2048, 1000, 50))
    port.bus.write_all(41, {1: goal_bytes(1000, 500, 20), 2: goal_bytes(3000, 500, 20)})
    port.bus.read_all([1, 2], 56, 2)
    assert port.sent == [
        "ff ff 01 04 02 03 02 f3",
        "ff ff 01 04 02 38 02 be",
        "ff ff 01 04 03 28 01 ce",
        "ff ff 01 0a 03 29 32 00 08 00 00 e8 03 a3",
        "ff ff fe 14 83 29 07 01 14 e8 03 00 00 f4 01 02 14 b8 0b 00 00 f4 01 77",
        "ff ff fe 06 82 38 02 01 02 3c",
    ]


@pytest.mark.parametrize("wrong", ["", AT_1000[:-2], AT_1000[:-2] + "00", SECOND, ACK, ECHO, "00" + ECHO, ECHO * 2])
def test_a_late_damaged_foreign_or_echoed_reply_is_not_believed(wrong):
    port = Script(wrong, "00 ff" + AT_2048, waiting=AT_1000)
    assert port.bus.read(1, 56, 2) == (0, b"\x00\x08")


class Trickle(Script):
    def read(self, timeout_s):
        data, size = super().read(timeout_s), self.draw.randint(1, 9) if timeout_s else 999
        self.waiting = data[size:]
        return data[:size]


def test_replies_are_found_among_noise_however_they_are_cut_up_and_a_changed_one_is_asked_for_again():
    def reply(servo, errors, data):
        body = bytes([servo, len(data) + 2, errors]) + data
        return b"\xff\xff" + body + bytes([255 - sum(body) % 256])

    for seed in range(500):
        draw = random.Random(seed)
        length, servos = draw.randint(1, 8), [1, 2, 3, 4, 5]
        true = [(draw.choice((0, 32)), bytes(draw.choices((255, 255, 0, 1, length + 2), k=length))) for _ in servos]
        whole = [reply(servo, *each) for servo, each in zip(servos, true, strict=True)]
        sent = [bytearray(each) for each in whole]
        sent[hurt := draw.randrange(5)][draw.randrange(length + 6)] ^= draw.randint(1, 255)
        stream = b"".join(bytes(draw.choices((255, 0, 77), k=draw.randint(0, 4))) + each for each in sent)
        port = Trickle(stream.hex(), whole[hurt].hex())
        port.draw = draw
        assert port.bus.read_all(servos, 56, length) == true, seed


def rig_with(*faults, arm=None, **sim):
    rig, bench = simulated_rig({"arms": [arm or {}], "sim": {"faults": faults, **sim}})
    return rig, bench, bench.arms[0]


def go(rig, goal):
    mover = Mover(rig)
    mover.start(0, goal)
    mover.finish()
    return mover


def test_connecting_moves_nothing_and_reads_the_true_angles():
    rig, _, arm = rig_with()
    arm.put([40, -30, 20, 55, -120])
    assert rig.arm(0).measure() == pytest.approx([40, -30, 20, 55, -120], abs=0.1)
    assert arm.powered == [False] * 5


@pytest.mark.parametrize("poll_s", [0.005, 0.4])
def test_torque_comes_on_without_a_jump_and_no_joint_passes_the_cap(poll_s):
    rig, bench, arm = rig_with(arm={"speed_deg_s": 60})
    strokes = []
    arm.on_stroke = strokes.append
    mover = Mover(rig)
    mover.start(0, (10, -80, 70, -10, 5))
    bench.clock.sleep(1)
    assert arm.powered == [True] * 5
    assert arm.encoders(1) == pytest.approx(PARK, abs=2)  # only its sag
    while not mover.settled():
        bench.clock.sleep(poll_s)
    assert max(abs(stroke.goal - stroke.start).max() for stroke in strokes) < 3
    assert max(stroke.speed[stroke.goal != stroke.start].max(initial=0) for stroke in strokes) <= 60
    assert not any(arm.turning()) and arm.goals == pytest.approx((10, -80, 70, -10, 5), abs=0.1)


def test_torque_goes_off_only_when_parked():
    rig, _, arm = rig_with()
    mover = go(rig, OUT)
    with pytest.raises(DeviceError, match="would fall"):
        rig.arm(0).relax()
    rig.close()
    assert all(arm.powered)
    mover.park()
    assert not any(arm.powered) and not arm.fell


def test_reconnecting_does_not_let_a_sagging_arm_sink(tmp_path):
    go(rig_with(state=tmp_path / "state")[0], OUT)
    for _ in range(3):
        rig, _, arm = rig_with(state=tmp_path / "state")
        mover = Mover(rig)
        go(rig, mover.where(0))
    assert arm.goals == pytest.approx(OUT, abs=0.1)


@pytest.mark.parametrize("slumped", [(0, -100, 96.8, 50, 0), (-3, -100, 96.8, 62, 4), (20, 10, 30, 20, 0)])
def test_an_arm_found_lying_among_objects_is_lifted_and_parked(slumped):
    rig, _, arm = rig_with()
    arm.put(slumped)
    blind_mover(rig).park()
    assert arm.goals == pytest.approx(PARK, abs=0.1) and not any(arm.powered)


def test_an_arm_that_holds_just_off_its_park_pose_can_be_parked():
    rig, _, arm = rig_with()
    go(rig, (0, -90, 85, -13.1, 0)).park()
    assert not any(arm.powered)


def test_the_arm_that_is_in_the_others_way_home_parks_first():
    rig, bench = simulated_rig({"arms": [{}, {"base_mm": [0, 380, 0], "park_deg": [90, -90, 85, -15, 0]}]})
    bench.arms[0].put([70, -90, 85, -15, 0])
    bench.arms[1].put([0, 30, -30, 0, 0])
    with pytest.raises(Unreachable, match="the other arm"):
        Mover(rig).park([0])
    Mover(rig).park()
    assert [arm.goals[0] for arm in bench.arms] == pytest.approx([0, 90], abs=0.1)


def holds_short_of_its_goal(bench, arm):
    now = bench.clock.now()
    return all(arm.powered) and arm.still(now + 0.4, now + 9) and 0 < arm.joints(now + 9)[0] < OUT[0] - 5


@pytest.mark.parametrize("how", ["stop", "signal"])
def test_an_interrupt_stops_and_holds(how):
    def interrupt():
        raise KeyboardInterrupt

    rig, bench, arm = rig_with()
    bench.clock.at(0.7, rig.stop_requested.set if how == "stop" else interrupt)
    with pytest.raises(KeyboardInterrupt):
        go(rig, OUT)
    assert holds_short_of_its_goal(bench, arm)
    Mover(rig).park()
    assert not any(arm.powered) and not arm.fell


@pytest.mark.parametrize(
    ("fault", "error", "said"),
    [
        ({"kind": "arm_overload"}, ArmStrained, "holding: its lift servo is overloaded"),
        ({"kind": "arm_hot"}, ArmStrained, "lift servo is overheated, at 71 C"),
        ({"kind": "arm_no_reply"}, DeviceError, "no reply from servo 1 in 8 tries"),
        ({"kind": "serial_unplug", "device": "arm0"}, DeviceError, "lost its connection"),
    ],
)
def test_a_fault_stops_and_holds_and_a_mended_arm_carries_on(fault, error, said):
    rig, bench, arm = rig_with(fault | {"at_s": 0.7, "lasts_s": 5})
    with pytest.raises(error, match=said):
        go(rig, OUT)
    assert holds_short_of_its_goal(bench, arm)
    bench.clock.sleep(10)
    go(rig, OUT)
    assert arm.goals == pytest.approx(OUT, abs=0.1)


def test_an_arm_in_trouble_gets_no_torque():
    rig, _, arm = rig_with({"kind": "arm_hot"})
    with pytest.raises(ArmStrained, match="may not move: its lift servo is overheated"):
        go(rig, OUT)
    assert not any(arm.powered)


@pytest.mark.parametrize("kind", ["arm_hot", "arm_overload"])
def test_trying_a_troubled_arm_again_and_again_does_not_walk_it_down(kind):
    rig, bench, arm = rig_with({"kind": kind, "at_s": 9})
    go(rig, OUT)
    bench.clock.sleep(9)
    for _ in range(3):
        with pytest.raises(ArmStrained):
            go(rig, PARK)
    assert arm.goals == pytest.approx(OUT, abs=0.1)


def test_an_arm_that_grew_warm_by_holding_can_go_home_and_nowhere_else():
    rig, _, arm = rig_with()
    go(rig, OUT)
    arm.celsius = 66
    with pytest.raises(ArmStrained, match=r"66 C\. Run `turnrig arm park`"):
        go(rig, (0, *OUT[1:]))
    Mover(rig).park()
    assert not any(arm.powered) and not arm.fell


def test_an_overload_flag_that_stays_until_the_next_goal_does_not_strand_the_arm(monkeypatch):
    rig, _, arm = rig_with()
    go(rig, OUT)
    arm.fail("arm_overload", True)
    drive = arm.drive
    monkeypatch.setattr(arm, "drive", lambda *orders: (arm.faults.clear(), drive(*orders)))
    Mover(rig).park()
    assert not any(arm.powered) and not arm.fell


def test_a_joint_found_outside_its_calibrated_range_does_not_leap_into_it():
    rig, _, arm = rig_with()
    arm.put([125, *PARK[1:]])  # its horn was fitted anew
    with pytest.raises(ArmStrained, match="pan servo stands outside its calibrated range"):
        Mover(rig).park()
    assert not any(arm.powered)


@pytest.mark.parametrize("kind", ["arm_overload", "arm_no_reply", "interrupt"])
def test_whenever_it_fails_the_arm_stays_on_its_path_and_can_be_parked_afterwards(kind):
    def interrupt():
        raise KeyboardInterrupt

    goal = np.add(PARK, (10, 10, -10, 10, 10))
    for at_s in np.random.default_rng(0).uniform(0, 1, 8) ** 3 * 1.4:  # many of them while the torque comes on
        rig, bench, arm = rig_with(*[{"kind": kind, "at_s": at_s, "lasts_s": 3}] * (kind != "interrupt"))
        if kind == "interrupt":
            bench.clock.at(at_s, interrupt)
        with suppress(DeviceError, InputError, KeyboardInterrupt):
            go(rig, goal).park()
            bench.clock.sleep(2)
        bench.clock.sleep(5)
        assert np.ptp((arm.goals - PARK) * (1, 1, -1, 1, 1)) < 4.5, at_s
        Mover(rig).park()
        assert not any(arm.powered) and not arm.fell, at_s


def test_a_tool_that_is_too_heavy_is_not_dropped_further_when_the_arm_stops():
    rig, bench, arm = rig_with(arm_sag_deg=8)
    heights = []
    arm.on_stroke = lambda _: heights.append(arm.tool_pose(bench.clock.now())[2, 3])
    with pytest.raises(ArmStrained, match="raise `sag_deg`"):
        go(rig, OUT)
    assert arm.tool_pose(bench.clock.now() + 9)[2, 3] == pytest.approx(heights[-1], abs=2)


def test_a_joint_that_is_blocked_without_saying_so_stops_the_others(monkeypatch):
    rig, bench, arm = rig_with()
    drive = arm.drive
    monkeypatch.setattr(arm, "drive", lambda on, goal, speed: drive(on, np.minimum(goal, [5, 99, 99, 99, 99]), speed))
    with pytest.raises(ArmStrained, match="pan joint stayed"):
        go(rig, OUT)
    assert holds_short_of_its_goal(bench, arm) and arm.goals[1] < -65
    assert bench.lines["arm0"].firmware.servos[0].goal_deg() == pytest.approx(5, abs=0.1)  # it no longer pushes


@pytest.mark.parametrize(
    "fault", [{"kind": "arm_no_reply", "lasts_s": 0.2}, {"kind": "serial_noise", "device": "arm0"}]
)
def test_retries_ride_out_a_short_silence_and_noise(fault):
    rig, _, arm = rig_with(fault | {"at_s": 0.3})
    go(rig, OUT)
    assert arm.goals == pytest.approx(OUT, abs=0.1)


@pytest.mark.parametrize(
    ("path", "said"),
    [(Path((OUT, PARK), 45), "not at the start"), (Path((PARK, OUT), 46), "may not move at 46")],
)
def test_a_path_that_was_checked_for_something_else_is_refused(path, said):
    rig, _, arm = rig_with()
    with pytest.raises(DeviceError, match=said):
        rig.arm(0).start_move(path)
    assert not any(arm.powered)


def test_a_goal_past_this_arms_own_calibrated_range_is_refused():
    rig, bench, _ = rig_with()
    pan = bench.lines["arm0"].firmware.servos[0]
    pan.set_word(9, pan.word(9) + 60)
    pan.set_word(11, pan.word(11) - 60)
    with pytest.raises(Unreachable, match=r"pan joint would be at 106\.0 degrees, outside -103"):
        go(rig, (106, *PARK[1:]))
    with pytest.raises(DeviceError, match="cannot turn its pan joint"):
        rig.arm(0).start_move(Path((PARK, (106, *PARK[1:])), 45))


@pytest.mark.parametrize("spans_deg", [(210, 209, 192, 200, 360), (238, 219, 197, 226, 340)])
def test_the_ranges_that_real_arms_have_are_taken(spans_deg):
    rig, bench, _ = rig_with()
    for servo, span_deg in zip(bench.lines["arm0"].firmware.servos, spans_deg, strict=False):
        servo.set_word(9, low := round((360 - span_deg) / 720 * 4095))
        servo.set_word(11, 4095 - low)
    assert np.ptp(rig.arm(0).limits_deg, axis=1) == pytest.approx(spans_deg, abs=0.2)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ({9: 0, 11: 4095}, "lerobot-calibrate"),
        ({9: 5, 11: 4090}, "not near the middle"),  # the count wrapped round during the sweep
        ({9: 950, 11: 2800}, "163 degrees.*not moved to both stops"),
        ({33: 1}, "not set up"),
        ({3: 2825}, "model 2825"),
    ],
)
def test_a_servo_that_is_fresh_badly_calibrated_a_wheel_or_another_model_is_refused(words, said):
    rig, bench, _ = rig_with()
    for address, value in words.items():
        bench.lines["arm0"].firmware.servos[2].set_word(address, value)
    with pytest.raises(InputError, match=f"elbow servo.*{said}"):
        Mover(rig)


def lerobots_file(bench):
    return {
        name: {"id": n, "drive_mode": 0, "homing_offset": s.offset, "range_min": s.word(9), "range_max": s.word(11)}
        for n, (name, s) in enumerate(zip(NAMES, bench.lines["arm0"].firmware.servos, strict=True), 1)
    }


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda text: "\ufeff" + text.replace("\n", "\r\n"), None),
        (lambda text: json.dumps(lerobots_file(rig_with(seed=1)[1])), "another arm's file"),
        (lambda text: text.replace('"drive_mode": 0', '"drive_mode": 1', 1), "shoulder_pan.drive_mode"),
        (lambda text: text.replace("elbow_flex", "elbow"), "`elbow_flex` is missing"),
        (lambda text: text.replace('"id": 2', '"id": 1'), "same `id`"),
        (lambda text: text[:-9], "not valid JSON"),
        (lambda text: "[]", "not LeRobot's"),
    ],
)
def test_lerobots_calibration_file_must_be_whole_and_this_arms(tmp_path, edit, said):
    (tmp_path / "arm.json").write_bytes(edit(json.dumps(lerobots_file(rig_with()[1]), indent=4)).encode())
    (tmp_path / "rig.toml").write_text('[sim]\n[[arms]]\ncalibration = "arm.json"')
    with open_rig(tmp_path / "rig.toml") as rig:
        if said:
            with pytest.raises(InputError, match=said):
                Mover(rig)
        else:
            assert Mover(rig).measure(0) == pytest.approx(PARK, abs=0.1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")
def test_a_physical_rig_file_moves_the_arm_through_pyserial(tmp_path, monkeypatch):
    monkeypatch.setattr("rig.drivers.arms.feetech._REPLY_S", 20)  # a busy machine must not fail this
    monkeypatch.setattr("rig.drivers.arms.so101._PATIENCE_S", 60)
    _, bench, arm = rig_with(clock="real")
    with serve_on_pty(bench.lines["arm0"]) as port:
        (tmp_path / "rig.toml").write_text(f'[[arms]]\nport = "{port}"\ncarries = "lamp"\nbase_mm = [0, -280, 0]')
        with open_rig(tmp_path / "rig.toml") as rig:
            go(rig, (5, -85, 80, -10, 5))
    assert arm.goals == pytest.approx((5, -85, 80, -10, 5), abs=0.1)
