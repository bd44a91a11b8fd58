"""The vivid cameras of the guest that boot.py starts, and the levers that make them misbehave."""

import fcntl
import os
import struct
from contextlib import contextmanager
from pathlib import Path

import pytest

# From linux/videodev2.h and the kernel's vivid-ctrls.c, not from the code under test.
S_CTRL, S_INPUT, S_DV_TIMINGS = 0xC008561C, 0xC0045627, 0xC0845657
VIVID = 0x00F0F000
CONTROLS = {
    "contrast": 0x00980901,
    "autogain": 0x00980912,
    "has_crop": VIVID + 31,
    "has_compose": VIVID + 32,
    "timestamp_source": VIVID + 24,
    "disconnect": VIVID + 65,
    "flag_next_frame": VIVID + 66,
    "fail_next_start": VIVID + 69,
    "percent_dropped": VIVID + 64,
}
# CEA-861's 1280x720 at 24 fps. vivid draws each frame on the emulated processor, and 60 fps would starve the tests.
HDMI_720P24 = struct.pack("<5IQ11I", 0, 1280, 720, 0, 3, 59_400_000, 1760, 40, 220, 5, 5, 20, 0, 0, 0, 1, 0)


class Vivid:
    """Holds no descriptor: a disconnected camera comes back only when its last one is closed."""

    def __init__(self, path):
        self.path = path

    @contextmanager
    def _opened(self):
        fd = os.open(self.path, os.O_RDWR)
        try:
            yield fd
        finally:
            os.close(fd)

    def _ioctl(self, request, argument):
        with self._opened() as fd:
            fcntl.ioctl(fd, request, bytearray(argument))

    def set(self, **controls):
        """Buttons (disconnect, flag_next_frame, fail_next_start) take any value."""
        for name, value in controls.items():
            self._ioctl(S_CTRL, struct.pack("Ii", CONTROLS[name], value))

    def select_input(self, number):
        self._ioctl(S_INPUT, struct.pack("i", number))

    def reset(self):
        self.select_input(1)
        self._ioctl(S_DV_TIMINGS, HDMI_720P24.ljust(132, b"\0"))
        # Stamped at the start of exposure, as the default stamp lies in the future. Scaled, not cropped or framed.
        self.set(timestamp_source=1, has_crop=0, has_compose=0)
        self.set(contrast=128, autogain=0, percent_dropped=0)


@pytest.fixture
def vivids():
    """All 11 cameras, set to offer 960x720 at 24 fps: colour bars, with a counter that makes each frame differ."""
    cameras = [Vivid(f"/dev/video{number}") for number in range(11)]
    for camera in cameras:
        name = Path("/sys/class/video4linux", Path(camera.path).name, "name")
        if not (name.exists() and name.read_text().startswith("vivid")):
            pytest.fail(f"{camera.path} is not a vivid camera. Run these tests with `make test-kernel`.")
        camera.reset()
    return cameras
