import tomllib

import numpy as np
import pytest
from PIL import Image

from hardware_sim.stamp import read_stamp
from ingest.errors import InputError, TurnrigError
from rig.config.plan import Plan
from rig.seams import Place
from rig.setup.interview import set_up
from rig.setup.questions import Arrange
from turnrig.api.rehearsal import Rehearsal
from turnrig.api.rig_file import simulated_rig

PLAN = Plan(angles_deg=(0, 45), cameras=(0, 1), focus_steps=(0,), size=(320, 240))


class Newcomer:
    """Knows which board is which, reads the cameras' places off the sheet, and takes every suggestion."""

    def __init__(self, bench, **answers):
        self.bench, self.answers = bench, answers
        self.asked, self.told = [], []

    def tell(self, text):
        self.told.append(text)

    def answer(self, question):
        self.asked.append(question)
        assert len(self.asked) < 40, question
        assert not self.bench.world.lamps.relays or self.answers.get("lamp_port") == []
        if self.answers.get(question.topic):
            if isinstance(answer := self.answers[question.topic].pop(0), BaseException):
                raise answer
            return answer
        if question.topic.endswith("_port"):
            port = self.bench.wiring.ports["turntable" if question.topic == "table_port" else "lamps"]
            return next(key for key, text in question.options.items() if text.startswith(port))
        if question.topic == "first_camera":
            return min(question.options, key=lambda label: camera_in(question.picture, ord(label) - ord("A")))
        if question.topic == "camera_order" and not question.default:
            return " ".join(
                sorted(labels := question.labels, key=lambda x: camera_in(question.picture, labels.index(x)))
            )
        return ""


def camera_in(sheet, tile):
    left, top = 6 + tile % 4 * 406, 46 + tile // 4 * 346
    with Image.open(sheet) as image:
        return read_stamp(np.asarray(image.crop((left, top, left + 400, top + 300)).resize((640, 480)))).camera


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rig.toml"


def bench_of(seed=0, faults=(), cameras_per_bus=1, **parts):
    """Two cameras by default, since finding the order of three or more is most of setup's work."""
    sim = {"seed": seed, "parts": {"cameras": 2, **parts}, "stamp": True}
    return simulated_rig({"sim": sim | {"faults": faults, "cameras_per_bus": cameras_per_bus}})[1]


def run(bench, path, **answers):
    person = Newcomer(bench, **answers)
    set_up(bench.seams, person, path)
    return tomllib.loads(path.read_text()), person


def sent_to(bench, mocker):
    return {role: mocker.spy(line.firmware, "receive") for role, line in bench.lines.items()}


@pytest.mark.parametrize(("seed", "board", "cameras", "overhead"), [(0, "lcus", 11, [5]), (2, "numato", 4, [])])
def test_pictures_alone_give_the_hidden_wiring_on_a_bus_for_one_camera(path, seed, board, cameras, overhead):
    bench = bench_of(seed, cameras=cameras, board=board)
    written, person = run(bench, path)
    assert next(question.default for question in person.asked if question.topic == "camera_order")
    assert tuple(camera["device"] for camera in written["cameras"]) == bench.wiring.cameras
    assert (written["lamps"]["driver"], tuple(written["lamps"]["relays"])) == (board, bench.wiring.relays)
    assert written["turntable"]["reverse"] == bench.wiring.reverse
    assert [number for number, camera in enumerate(written["cameras"]) if camera.get("overhead")] == overhead
    assert not bench.world.lamps.relays


@pytest.mark.parametrize("lamps", [2, 6, 8])
def test_other_numbers_of_lamps_are_put_in_order_too(path, lamps):
    bench = bench_of(lamps=lamps)
    written, _ = run(bench, path, relays=[f"1-{max(lamps, 4)}"], clockwise=["y"])
    assert tuple(written["lamps"]["relays"]) == bench.wiring.relays[:lamps]


def test_still_cameras_take_their_places_among_the_webcams(path):
    bench = bench_of(cameras=3, stills=2)
    written, _ = run(bench, path, clockwise=["y"])
    cameras = [(camera["device"], camera.get("driver")) for camera in written["cameras"]]
    assert cameras == list(zip(bench.wiring.cameras, ["gphoto2", "gphoto2", None], strict=True))


def test_on_a_plain_print_no_order_is_suggested_and_the_sheet_is_enough(path):
    bench = bench_of(27, cameras=5)
    bench.world.ask(Place("car", 1, 0))
    written, person = run(bench, path, clockwise=["y"])
    assert not next(question.default for question in person.asked if question.topic == "camera_order")
    assert tuple(camera["device"] for camera in written["cameras"]) == bench.wiring.cameras


def test_seeds_differ_in_every_part_of_the_wiring():
    wirings = [bench_of(seed, cameras=11).wiring for seed in range(4)]
    assert all(len({getattr(wiring, part) for wiring in wirings}) > 1 for part in ("cameras", "relays", "reverse"))


@pytest.mark.parametrize("wrong", [None, "camera_order", "lamp_order", "clockwise"])
def test_only_right_answers_give_rightly_labelled_images(path, tmp_path, wrong):
    bench = bench_of(1)
    backwards = "b a" if bench.video_devices()[0].name == bench.wiring.cameras[0] else "a b"
    mistakes = {"camera_order": [backwards], "lamp_order": ["1 2 3 4"], "clockwise": ["y"]}
    written, _ = run(bench, path, **{"clockwise": ["n"]} | ({wrong: mistakes[wrong]} if wrong else {}))
    assert bench.wiring.reverse
    rehearsal = Rehearsal(tmp_path / "store", written, seed=1, parts={"cameras": 2})
    assert rehearsal.capture(plan=PLAN).complete
    assert bool(rehearsal.mislabelled()) == bool(wrong)


def test_no_byte_goes_to_a_port_before_it_is_chosen(path, mocker):
    bench = bench_of()
    sent, opened = sent_to(bench, mocker), mocker.spy(bench, "open_serial")
    with pytest.raises(KeyboardInterrupt):
        run(bench, path, table_port=["", "again", "9", "y", KeyboardInterrupt()])
    assert not opened.called
    with pytest.raises(KeyboardInterrupt):
        run(bench, path, lamp_port=["", "again", KeyboardInterrupt()])
    assert (sent["turntable"].called, sent["lamps"].called) == (True, False)
    run(bench, path, clockwise=["y"])
    assert bench.stranger.heard == b""
    assert {call.args[0] for call in opened.call_args_list} == {bench.wiring.ports[r] for r in ("turntable", "lamps")}


def test_only_the_relays_that_were_named_are_switched(path, mocker):
    bench = bench_of(lamps=2)
    sent, wired = sent_to(bench, mocker), bench.wiring.relays[:2]
    written, _ = run(bench, path, relays=[f"{wired[1]},{wired[0]}"], clockwise=["y"])
    assert {call.args[0][1] for call in sent["lamps"].call_args_list if call.args[0][0] == 0xA0} == set(wired)
    assert tuple(written["lamps"]["relays"]) == wired


def test_relays_without_a_lamp_are_left_out_of_the_suggestion(path):
    bench = bench_of(2, lamps=3)
    written, person = run(bench, path, clockwise=["y"])
    assert tuple(written["lamps"]["relays"]) == bench.wiring.relays[:3]
    assert any(text.startswith(f"Relay {bench.wiring.relays[3]} made no difference") for text in person.told)


def test_one_webcam_worked_by_hand_needs_no_port_and_can_capture(path, tmp_path, mocker):
    bench = bench_of(cameras=1, lamps=1)
    opened = mocker.spy(bench, "open_serial")
    written, _ = run(bench, path, table_port=["Manual"], lamp_port=["manual"], lamp_count=["0", "1"])
    assert not opened.called
    assert (written["turntable"], written["lamps"]) == ({"driver": "manual"}, {"driver": "manual", "relays": [1]})
    rehearsal = Rehearsal(tmp_path / "store", written, parts={"cameras": 1, "lamps": 1})
    assert rehearsal.capture(plan=PLAN.model_copy(update={"cameras": (0,), "lights": ((1,),)})).stored == 2
    assert not rehearsal.mislabelled()


def test_a_port_with_another_device_is_told_and_asked_for_again(path):
    bench = bench_of()
    wrong = 1 + [port.name for port in bench.serial_ports()].index(bench.wiring.ports["stranger"])
    written, person = run(bench, path, table_port=[str(wrong)], clockwise=["y"])
    assert any("3D_Printer" in text and "no status report" in text for text in person.told)
    assert written["turntable"]["port"] == bench.wiring.ports["turntable"]


def test_a_stalled_camera_is_named_and_the_others_are_still_offered(path):
    bench = bench_of(cameras=3, faults=[{"kind": "camera_stall", "device": 1}])
    written, person = run(bench, path, clockwise=["y"])
    assert [camera["device"] for camera in written["cameras"]] == [bench.wiring.cameras[n] for n in (0, 2)]
    assert any("gave no picture" in text and bench.wiring.cameras[1] in text for text in person.told)


def test_with_no_camera_another_look_is_offered_and_no_file_is_written(path):
    bench = bench_of(cameras=1, faults=[{"kind": "camera_unplug", "device": 0}])
    with pytest.raises(TurnrigError, match="No camera gave a picture"):
        set_up(bench.seams, person := Newcomer(bench, retry=["y", "n"]), path)
    assert ([question.topic for question in person.asked[-2:]], path.exists()) == (["retry", "retry"], False)


def test_a_board_that_restarts_in_the_last_step_costs_no_answer(path):
    bench = bench_of(1, faults=[{"kind": "table_reset"}])
    written, person = run(bench, path)
    assert ["restarted" in question.text for question in person.asked if question.topic == "retry"] == [True]
    assert (written["turntable"]["reverse"], bench.wiring.reverse) == (True, True)


def test_wrong_steps_a_turn_are_noticed(path, mocker):
    mocker.patch("rig.setup.arch.along_the_arch", return_value=[])  # the order is read off the sheet
    _, person = run(bench_of(cameras=6), path, steps_per_turn=["6400"], overhead=["5"])
    advised = next(text for text in person.told if "steps_per_turn" in text)
    assert int(advised.rstrip(".").split()[-1]) == pytest.approx(3200, rel=0.03)


def test_a_rig_file_is_replaced_only_when_asked_and_is_kept(path):
    path.write_text("# mine")
    with pytest.raises(InputError, match="left as it is"):
        run(bench_of(), path)
    with pytest.raises(KeyboardInterrupt):
        run(bench_of(), path, overwrite=["y"], clockwise=[KeyboardInterrupt()])
    assert path.read_text() == "# mine"
    written, _ = run(bench_of(), path, overwrite=["y"], clockwise=["y"])
    assert (len(written["cameras"]), path.with_name("rig.toml.old1").read_text()) == (2, "# mine")


@pytest.mark.parametrize("name", [".", "no-folder/rig.toml"])
def test_a_path_that_cannot_be_written_is_refused_before_any_question(tmp_path, name):
    person = Newcomer(bench := bench_of())
    with pytest.raises(InputError):
        set_up(bench.seams, person, tmp_path / name)
    assert not person.asked


@pytest.mark.parametrize("error", [KeyboardInterrupt(), MemoryError()], ids=repr)
@pytest.mark.parametrize("nth", [1, 4, 9])
def test_lamps_are_off_whatever_ends_it(path, mocker, error, nth):
    bench = bench_of(cameras=1)
    world, count = bench.world, iter(range(1, 99))
    snapshot = world.snapshot

    def interrupt(*arguments, **more):
        if next(count) >= nth:
            assert world.lamps.relays
            raise error
        return snapshot(*arguments, **more)

    mocker.patch.object(world, "snapshot", interrupt)
    with pytest.raises(type(error)):
        run(bench, path)
    assert not world.lamps.relays
    assert not path.exists()


@pytest.mark.parametrize(("answer", "cause"), [("a a", "twice"), ("a x", "no 'X'"), ("", "List 1"), ("abc", "List 1")])
def test_a_bad_order_is_refused_with_its_cause(answer, cause):
    question = Arrange(topic="camera_order", text="", labels=("A", "B", "C"), most=2)
    assert question.parse("c,a") == question.parse("CA") == ("C", "A")
    with pytest.raises(InputError, match=cause):
        question.parse(answer)


def test_arms_are_set_up_without_moving_and_their_camera_stays_off_the_arch(path):
    bench = bench_of(arms=2)
    ports = [port.name for port in bench.serial_ports()]
    first, second, stranger = (
        str(ports.index(name) + 1)
        for name in (*(arm["port"] for arm in bench.wiring.arms), bench.wiring.ports["stranger"])
    )
    answers = {
        "arm_port": [stranger, first, second],
        "clockwise": ["y"],
        "arm_camera": ["C"],
        "arm_base": ["0 -280", "(0, -280, 0)", "0 -100 0", "0 600 0"],
        "arm_heading": ["0", "180", "180"],
    }
    person = Newcomer(bench, **answers)
    set_up(bench.seams, person, path, "[sim]\nparts = {cameras = 2, arms = 2}", arms=2)
    rig, _ = simulated_rig(tomllib.loads(path.read_text()))
    assert [(arm.port, arm.carries, arm.base_mm, arm.heading_deg) for arm in rig.settings.arms] == [
        (arm["port"], arm["carries"], arm["base_mm"], arm["heading_deg"]) for arm in bench.wiring.arms
    ]
    assert rig.settings.arms[0].camera.device == bench.wiring.arms[0]["camera"]["device"]
    assert [camera.device for camera in rig.settings.cameras] == list(bench.wiring.cameras)
    assert any("no reply" in text for text in person.told) and any("the other arm" in text for text in person.told)
    assert not any(any(arm.powered) for arm in bench.arms)


def test_a_rig_for_scenes_alone_is_set_up_with_no_arch(path):
    bench = bench_of(arms=1)
    for camera in bench.cameras:
        camera.unplug()
    port = str([port.name for port in bench.serial_ports()].index(bench.wiring.arms[0]["port"]) + 1)
    answers = {"arm_port": [port], "arm_camera": ["A"], "arm_base": ["0 -280 0"], "arm_heading": ["0"]}
    settings = set_up(bench.seams, Newcomer(bench, table_port=["manual"], **answers), path, arms=1).settings
    assert (settings.cameras, settings.camera_arm) == ((), 0)
    assert "[arms.camera]" in path.read_text()
