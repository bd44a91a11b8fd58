"""The still camera's driver: alone on both kinds of device, and in the engine on the simulator."""

import hashlib
import io
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from ingest.errors import InputError, TurnrigError
from rig.config.plan import Plan
from rig.config.settings import RigSettings
from rig.control.live import LiveViews
from rig.devices import DeviceError, Shot
from rig.doctor.examination import examine
from rig.doctor.report import Report
from rig.drivers.opening import open_camera
from rig.drivers.stills.exposing import number_in
from rig.pixels import decode
from rig.seams import Bench

ALL = frozenset({1, 2, 3, 4})
PLAN = Plan(angles_deg=(0, 45, 90), cameras=(0, 1), lights=((1, 2, 3, 4), (1,)), focus_steps=(0,), size=(320, 240))
STILL = {"driver": "gphoto2", "options": {"imagesize": "320x240"}}


def camera_on(below, plan=PLAN, **keys):
    rig = RigSettings.model_validate({"cameras": [{"driver": "gphoto2", "device": below.name, **keys}]})
    return closing(open_camera(Bench(below.clock, below.discovery, None, "simulated"), 0, rig, plan))


def take(camera, clock, shot, *, after_s=0.0, live=False):
    camera.prepare(shot, live=live)
    settled_s = clock.now() + after_s
    while (frame := camera.poll(settled_s)) is None:
        clock.sleep(0.01)
    assert frame.began_s >= settled_s
    return frame


def test_it_fixes_aperture_and_shutter_and_fires_only_once_all_has_settled(below):
    with camera_on(below, aperture=8, exposure=[105, 400]) as camera:
        frames = [take(camera, below.clock, Shot(ALL, 0, stops), after_s=0.1) for stops in (0, 1)]
        assert (camera.settings["aperture"], camera.can_focus(0)) == (8, False)
        device = camera._device  # the virtual camera forgets its settings when it is closed
        assert (device.setting("f-number").value, number_in(device.setting("shutterspeed").value)) == ("f/8", 0.02)
    assert [frame.exposure_s for frame in frames] == [0.01, 0.02]
    assert decode(frames[0].read(), frames[0].mode).shape == (240, 320, 3)
    assert frames[0].originals == {"jpg": frames[0].read()}


def test_a_picture_of_an_abandoned_shot_is_not_taken_for_the_next(below):
    with camera_on(below, exposure=[100, 400]) as camera:
        camera.prepare(Shot(ALL, 0), live=False)
        assert camera.poll(below.clock.now()) is None
        below.clock.sleep(0.02)
        assert take(camera, below.clock, Shot(ALL, 0, 1)).exposure_s == 0.02


def test_all_that_it_cannot_do_is_said_at_once(below):
    plan = Plan(lights=({"lamps": (1,), "stops": 8},))
    with pytest.raises(InputError) as caught:
        camera_on(below, plan, aperture=7, iso=123, options={"flash": "off"})
    assert len(caught.value.problems) == 5
    assert all(word in str(caught.value) for word in ("f/8", "`iso` = 123", "options.flash", "focus_steps", "+8 stops"))
    below.discovery.open_still(below.name).close()


@pytest.mark.parametrize("size", [(320, 240), (960, 720)])
def test_native_pictures_must_have_the_plans_size(virtual, size):
    plan = PLAN.model_copy(update={"size": size, "format": "native"})
    with camera_on(virtual, plan) as camera, pytest.raises(DeviceError, match="takes pictures of 640x480"):
        take(camera, virtual.clock, Shot(ALL, 0))


def test_the_virtual_cameras_jpeg_comes_byte_for_byte_and_its_repeat_is_refused(virtual):
    with camera_on(virtual, PLAN.model_copy(update={"size": (640, 480), "format": "native"})) as camera:
        assert take(camera, virtual.clock, Shot(ALL, 0), live=True).read() == virtual.jpeg
        with pytest.raises(DeviceError, match="same picture twice"):
            take(camera, virtual.clock, Shot(ALL, 0), live=True)


@pytest.mark.parametrize(
    ("text", "number"),
    [("1/125", 0.008), ("0.0080s", 0.008), ("25/10", 2.5), ("f/5.6", 5.6), ("30", 30), ("0/0", None), ("bulb", None)],
)
def test_each_makers_way_with_numbers_is_read(text, number):
    assert number_in(text) == number


def test_automatic_modes_are_switched_off_or_refused(simulated):
    (still,) = simulated.discovery.stills.values()
    with camera_on(simulated):
        assert [still.values[name] for name in ("iso", "whitebalance", "focusmode")] == ["100", "Daylight", "Manual"]
    still.values |= {"expprogram": "A", "focusmode": "AF-S"}
    still.locked.add("focusmode")
    with pytest.raises(InputError, match=r"(?s)mode dial to M.*automatic focus"):
        camera_on(simulated)
    still.values["expprogram"] = "M"
    with camera_on(simulated, automatic=["focus"]) as camera:
        assert camera.settings["automatic"] == ["focus"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"f-number": "f/8"}, "aperture of 8, not 5.6"),
        ({"iso": "200"}, "ISO of 200, not 100"),
        ({"shutterspeed": "1/50"}, "exposure in seconds of 0.0197, not 0.0167"),
        ({"imagequality": "NEF (Raw)"}, "no JPEG"),
        ({"imagequality": "JPEG Fine"}, "raw file too"),
    ],
)
def test_a_dial_that_is_turned_meanwhile_shows_in_the_next_picture(simulated, change, said):
    (still,) = simulated.discovery.stills.values()
    with camera_on(simulated, options={"imagequality": "NEF+Fine"}) as camera:
        take(camera, simulated.clock, Shot(ALL, 0))
        still.values |= change
        with pytest.raises(DeviceError, match=said):
            take(camera, simulated.clock, Shot(ALL, 0))


def test_a_jpeg_that_readers_would_turn_is_not_stored_as_the_image(simulated):
    next(iter(simulated.discovery.stills.values())).orientation = 6
    plan = PLAN.model_copy(update={"size": (640, 480), "format": "native"})
    with camera_on(simulated, plan) as camera, pytest.raises(DeviceError, match="automatic rotation"):
        take(camera, simulated.clock, Shot(ALL, 0))


def watched(rehearsal):
    """What was true during each JPEG that a still camera wrote."""
    truth = {}
    for still in rehearsal.bench.stills.values():
        still.camera.on_kept = lambda snapshot, jpeg: truth.update({jpeg: snapshot})
    return truth


def assert_true_labels(rehearsal, truth, rows):
    for row in rows:
        path = rehearsal.store / row.path
        jpeg = (path if path.suffix == ".jpg" else path.with_name(f"{path.stem}-original.jpg")).read_bytes()
        seen = truth[jpeg]
        assert (seen.camera, seen.steady, seen.sight.hand) == (row.camera, True, None)
        assert {lamp for lamp, output in enumerate(seen.lamps, 1) if output} == set(row.lamps)
        assert abs((seen.angle_deg - row.angle_deg + 180) % 360 - 180) < 1
        assert path.with_name(f"{path.stem}-original.nef").read_bytes().startswith(hashlib.sha256(jpeg).digest())
        with Image.open(path) as image, Image.open(io.BytesIO(jpeg)) as own:
            assert np.abs(np.asarray(own.resize(image.size, Image.Resampling.BOX), int) - image).mean() < 3


FAULTS = [
    {"kind": "camera_unplug", "device": 0, "at_s": 16, "lasts_s": 2},
    {"kind": "camera_stall", "device": 0, "at_s": 16, "lasts_s": 3},
    {"kind": "camera_frozen", "device": 0, "at_s": 16, "lasts_s": 3},
    {"kind": "camera_bad_frame", "device": 0, "at_s": 16, "lasts_s": 2, "damage": "holed"},
    {"kind": "lamp_dead", "device": 1, "at_s": 14, "lasts_s": 8},
    {"kind": "table_slip", "at_s": 8},
]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault["kind"])
def test_a_still_camera_beside_a_webcam_completes_a_checked_grid_through_a_fault(sim_rig, fault):
    still = STILL | {"options": {"imagesize": "640x480"}} if fault is FAULTS[0] else STILL  # one is scaled down
    rehearsal = sim_rig(devices={"cameras": [still, {}], "turntable": {"index": True}}, faults=[fault])
    truth, result = watched(rehearsal), rehearsal.capture(plan=PLAN)
    assert (result.complete, result.stored, bool(result.reshot or rehearsal.retries)) == (True, 12, True)
    assert_true_labels(rehearsal, truth, rehearsal.dataset.query(camera=0))
    assert rehearsal.wrong_images(camera=1) == []
    assert len(list(rehearsal.store.glob("images/**/*-original.*"))) == 12


def test_calibrated_still_cameras_fire_together_and_their_own_jpegs_are_the_images(sim_rig):
    rehearsal = sim_rig(devices={"cameras": [{"driver": "gphoto2"}] * 2}, flaws="typical", stamp=False)
    lights = ((1, 2, 3, 4), {"lamps": (1,), "stops": -1})
    plan = Plan(**PLAN.model_dump() | {"format": "native", "lights": lights})
    assert "cannot film" in rehearsal.calibrate(plan).notes[0]
    truth = watched(rehearsal)
    result = rehearsal.capture(plan=plan)
    assert (result.complete, result.stored, result.reshot) == (True, 12, 0)
    assert_true_labels(rehearsal, truth, rehearsal.dataset.query())
    fired_s = (sorted(seen.at_s for seen in truth.values() if seen.camera == number) for number in (0, 1))
    fewer, more = sorted(fired_s, key=len)
    assert len(more) == len(fewer) + 3  # the audit ends with one camera's pictures at home and on both sides of it
    assert np.abs(np.subtract(fewer, more[:-3])).max() < 0.2


def test_a_grid_is_not_continued_at_another_aperture(sim_rig):
    sim_rig(devices={"cameras": [STILL, {}]}).capture(plan=PLAN.model_copy(update={"angles_deg": (0,)}))
    with pytest.raises(TurnrigError, match=r"`aperture` = 5\.6, and now has 8"):
        sim_rig(devices={"cameras": [STILL | {"aperture": 8}, {}]}).capture(plan=PLAN)


def test_doctor_says_once_who_holds_the_cameras(sim_rig):
    rehearsal, report = sim_rig(devices={"cameras": [STILL] * 3}), Report()
    for still in rehearsal.bench.stills.values():
        still.held_by = "gvfsd-gphoto2"
    examine(rehearsal.rig, PLAN, None, report)
    (fault,) = report.faults
    assert fault.subject == "cameras"
    assert fault.message.endswith("it is held by gvfsd-gphoto2. The same goes for cameras 1, 2.")


def test_live_views_fire_a_shutter_once_for_each_light(sim_rig):
    rehearsal = sim_rig(devices={"cameras": [{"driver": "gphoto2"}, {}]})
    views = LiveViews(rehearsal.rig)
    seen = [one.camera for lamps in [ALL] * 4 + [frozenset({1})] * 4 for one in views.look((0, 1), lamps, 0)]
    assert (seen.count(0), seen.count(1)) == (2, 8)
