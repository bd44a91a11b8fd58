"""The OpenCV back end against a stand-in for DirectShow. tests/kernel runs it on OpenCV itself."""

import errno
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import cv2
import pytest

from ingest.errors import InputError
from rig.config.plan import Plan
from rig.config.settings import CameraSettings, RigSettings, VideoSettings
from rig.control.connections import Rig
from rig.control.shooter import Shooter
from rig.devices import DeviceError
from rig.drivers import host
from rig.drivers.cameras import opencv_modes, opencv_stream, opencv_video
from rig.drivers.host import HostClock, HostDiscovery
from rig.seams import Bench, ControlRange, Mode, stuck_on_automatic
from tests.rig.drivers.cameras.directshow import MJPG, YUY2, Computer, picture

FOCUS, EXPOSURE_MODE, EXPOSURE, WHITE_BALANCE, GAIN = 0x009A090A, 0x009A0901, 0x009A0902, 0x0098091A, 0x00980913
MODE = Mode("BGR3", 96, 72, 15.0)
PLAN = Plan(size=(96, 72), focus_steps=(0,))


def run_on(platform, monkeypatch):
    for module in (host, opencv_video):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform=platform))


@pytest.fixture
def webcam(monkeypatch, tmp_path):
    computer = Computer()
    monkeypatch.setattr(cv2, "VideoCapture", computer.open)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(opencv_modes, "time", SimpleNamespace(perf_counter=lambda: computer.now_s))
    run_on("win32", monkeypatch)
    return computer


def rig_of(cameras, **video):
    devices = tuple(CameraSettings(device=str(number)) for number in range(cameras))
    settings = RigSettings(cameras=devices, video=VideoSettings(**video))
    return Rig(Bench(HostClock(), HostDiscovery(settings.video), None, "physical"), settings)


@pytest.fixture
def device(webcam):
    device = HostDiscovery().open_video("0")
    device.set_mode(MODE)
    yield device
    if webcam.feed:
        webcam.feed.put(None)
    device.close()


def errno_of(action, *arguments):
    with pytest.raises(OSError) as caught:
        action(*arguments)
    return caught.value.errno


def test_cameras_are_listed_past_a_gap(webcam):
    assert [camera.name for camera in HostDiscovery().video_devices()] == ["0", "2"]
    assert not webcam.streams


def test_what_cannot_be_opened_gets_its_own_errno(device):
    assert errno_of(HostDiscovery().open_video, "0") == errno.EBUSY
    assert errno_of(HostDiscovery().open_video, "1") == errno.ENODEV
    assert errno_of(HostDiscovery().open_video, "/dev/video0") == errno.ENOENT
    assert errno_of(HostDiscovery(VideoSettings(backend="v4l2")).open_video, "2") == errno.ENOSYS
    device.close()
    HostDiscovery().open_video("0").close()


def test_camera_that_does_not_open_on_macos_may_lack_the_permission(webcam, monkeypatch):
    run_on("darwin", monkeypatch)
    with rig_of(2) as rig, pytest.raises(DeviceError, match=r"macOS asks for that permission.*include: 0, 2"):
        rig.camera(1)


def test_substituted_size_is_not_claimed(device):
    assert device.modes(96, 72) == [MODE]
    assert device.modes(960, 720) == []
    assert device.set_mode(Mode("YUYV", 60, 50, 15)) == Mode("BGR3", 64, 48, 15)
    assert device.sizes() == [(64, 48), (96, 72)]


def test_ranges_are_found_in_v4l2_units(device):
    assert device.control_range(FOCUS) == ControlRange(0, 255, 17, 0)
    assert device.control_range(WHITE_BALANCE) == ControlRange(2800, 6500, 1, 4000)
    assert device.control_range(EXPOSURE)[:2] == (5, 2500)  # 2 ** -11 and 2 ** -2 s
    assert device.control_range(GAIN) is None
    assert errno_of(device.set_control, GAIN, 1) == errno.EINVAL


def test_stopped_camera_is_off_the_bus_and_gets_its_controls_at_the_start(webcam, device):
    device.set_control(FOCUS, 70)
    assert not webcam.streams
    device.start()
    assert webcam.props[cv2.CAP_PROP_FOCUS] == device.get_control(FOCUS) == 68
    device.stop()
    assert not webcam.streams


def test_exposure_is_written_in_log2_seconds_and_never_lengthened(webcam, device):
    device.start()
    for mode, automatic in [(3, 1), (1, 0)]:
        device.set_control(EXPOSURE_MODE, mode)
        assert webcam.props[cv2.CAP_PROP_AUTO_EXPOSURE] == automatic
    for asked, exponent, read in [(600, -5, 312), (312, -5, 312), (311, -6, 156), (156, -6, 156), (0, -11, 5)]:
        device.set_control(EXPOSURE, asked)
        assert (webcam.props[cv2.CAP_PROP_EXPOSURE], device.get_control(EXPOSURE)) == (exponent, read)


def test_frames_that_waited_in_the_hidden_queue_are_stamped_before_the_wait(webcam, device, monkeypatch):
    clock = SimpleNamespace(perf_counter=lambda: 100.0)
    monkeypatch.setattr(opencv_stream, "time", clock)

    def deliver(shade):
        webcam.feed.put(picture(shade))
        assert webcam.reading.acquire(timeout=30)  # the next read has begun
        frame = device.dequeue()
        assert (frame.sequence, frame.keep()()) == (shade, bytes([shade]) * (96 * 72 * 3))
        assert device.dequeue() is None
        return frame.stamp_s

    webcam.feeding(picture(0))
    device.start()
    assert webcam.reading.acquire(timeout=30) and webcam.reading.acquire(timeout=30)
    assert device.dequeue().stamp_s < 100
    clock.perf_counter = lambda: 160.0  # the thread stalled, while four buffers filled
    stamps = [deliver(shade) for shade in range(1, 8)]
    assert max(stamps[:4]) <= 100
    assert 159 < stamps[-1] < 160 - 4 / 15


@pytest.mark.parametrize("fault", ["no open", "no frame"])
def test_start_without_a_stream_is_a_full_bus_and_can_be_tried_again(webcam, fault):
    discovery = HostDiscovery()
    with closing(discovery.open_video("0")) as other, closing(discovery.open_video("2")) as device:
        if fault == "no open":
            webcam.room = 1
            other.start()
        else:
            webcam.feeding(None)
        assert errno_of(device.start) == errno.ENOSPC
        other.stop()
        assert not webcam.streams
        webcam.feed = None
        device.start()
        assert device.dequeue().keep()()[0] == 2


def test_camera_that_does_not_open_on_an_empty_bus_is_missing(webcam, device):
    webcam.cameras.remove(0)
    assert errno_of(device.start) == errno.ENODEV


def test_seven_cameras_take_turns_on_a_bus_for_two_and_reconnect_while_it_is_full(webcam):
    webcam.cameras = set(range(7))
    with rig_of(7) as rig:
        rig.connect(PLAN, [0, 1], table=False, lamps=None)
        assert list(Shooter(rig).groups([0, 1])) == [[0, 1]]  # they go on streaming, as after a preview
        rig.connect(PLAN, range(7), table=False, lamps=None)
        for _ in range(2):
            shooter = Shooter(rig)
            groups = [(group, sorted(webcam.streams)) for group in shooter.groups(range(7))]
            assert not shooter.failed
            assert [len(group) for group, _ in groups] == [2, 2, 2, 1]
            assert all(sorted(group) == streams for group, streams in groups)
            for number in range(7):  # as calibration does to give them other settings
                rig.drop_camera(number)


@pytest.mark.parametrize(
    ("video", "stream"),
    [({}, (YUY2, 15)), ({"fps": 5}, (YUY2, 5)), ({"fps": 5, "pixel_format": "MJPG"}, (MJPG, 5))],
)
def test_rate_and_format_of_the_rig_file_reach_the_camera(webcam, video, stream):
    with rig_of(1, **video) as rig:
        rig.connect(PLAN, [0], table=False, lamps=None)
        assert rig.camera(0).start()
        assert webcam.streams == {0: ((96, 72), *stream)}


def test_rate_is_the_one_at_which_frames_come_and_not_the_one_read_back(webcam):
    webcam.rates = (7.5,)
    with closing(HostDiscovery().open_video("0")) as device:
        (mode,) = device.modes(96, 72)
        assert device.set_mode(mode) == mode == Mode("BGR3", 96, 72, 7.5)


def test_format_that_the_camera_does_not_take_is_refused(webcam):
    webcam.formats = (YUY2,)
    with rig_of(1, pixel_format="MJPG") as rig, pytest.raises(InputError, match=r"cannot make the camera .* send MJPG"):
        rig.connect(PLAN, [0], table=False, lamps=None)


@pytest.mark.parametrize(
    ("missing", "read_only", "stuck"),
    [
        ((), (), set()),
        ((cv2.CAP_PROP_AUTOFOCUS, cv2.CAP_PROP_FOCUS), (), set()),  # a fixed lens
        ((), (cv2.CAP_PROP_AUTOFOCUS,), {"focus"}),
        ((cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE), (cv2.CAP_PROP_AUTO_WB,), {"exposure", "white_balance"}),
    ],
)
def test_automatic_that_stays_on_is_told_from_fixed_hardware(webcam, missing, read_only, stuck):
    webcam.props = {prop: value for prop, value in webcam.props.items() if prop not in missing}
    webcam.read_only = set(read_only)
    with closing(HostDiscovery().open_video("0")) as device:
        assert stuck_on_automatic(device) == stuck


def test_device_that_does_not_report_automatic_settings_has_none():
    assert stuck_on_automatic(object()) == set()


def test_on_macos_cameras_are_opened_by_the_caller_and_stay_automatic(webcam, monkeypatch):
    run_on("darwin", monkeypatch)
    webcam.props = {}
    discovery = HostDiscovery()
    with closing(discovery.open_video(discovery.video_devices()[0].name)) as device:
        device.start()
        assert stuck_on_automatic(device) == {"focus", "exposure", "white_balance"}
    assert set(webcam.opened_in) == {threading.main_thread()}


def test_frames_of_another_size_than_was_read_back_are_refused(webcam, device):
    webcam.feeding(picture(0, (48, 64)), None)
    with pytest.raises(OSError, match="64x48, not 96x72"):
        device.start()


def test_failed_read_is_a_lost_camera(webcam, device):
    webcam.feeding(picture(0), None)
    device.start()
    with pytest.raises(OSError) as caught:
        for _ in range(3000):
            device.dequeue()
            time.sleep(0.01)
    assert caught.value.errno == errno.ENODEV


def test_read_that_hangs_holds_up_no_call_for_good(webcam, device, monkeypatch):
    webcam.feeding(picture(0))
    device.start()
    assert webcam.reading.acquire(timeout=30) and webcam.reading.acquire(timeout=30)
    monkeypatch.setattr(opencv_stream, "CALL_LIMIT_S", 0.05)
    monkeypatch.setattr(opencv_stream, "RELEASE_LIMIT_S", 0.05)
    assert errno_of(device.set_control, FOCUS, 17) == errno.ETIMEDOUT
    device.close()
    assert len(webcam.streams) == 1  # still inside the read
