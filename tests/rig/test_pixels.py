import io
import re

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rig.pixels import DamagedFrame, decode
from rig.seams import Mode

MJPG, YUYV, BGR3 = (Mode(name, 640, 480, 15) for name in ("MJPG", "YUYV", "BGR3"))


def photo():
    rng = np.random.default_rng(0)
    blobs = cv2.resize(rng.integers(0, 230, (30, 40, 3), np.uint8), (640, 480), interpolation=cv2.INTER_LINEAR)
    return blobs + rng.integers(0, 25, (480, 640, 1), np.uint8)


def jpeg(restart_interval=0, quality=85):
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_RST_INTERVAL, restart_interval]
    return cv2.imencode(".jpg", photo(), options)[1].tobytes()


def with_stray(data, stray):
    return re.sub(rb"(?=\xff[\xd0-\xd7\xd9])", lambda _: stray, data)


def as_pillow_reads(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"), int)


GOOD = {
    "plain": jpeg(),
    "restart markers": jpeg(40),
    "intervals that truly end in 0xff": jpeg(2, quality=100),
    "padded with ones": with_stray(jpeg(40), b"\xff\x00"),
    "stray bytes": with_stray(jpeg(40), b"\x12\x34\x00" * 4),
    "stray bytes, no restart markers": with_stray(jpeg(), b"\x12\x34\x00" * 4),
    "fill bytes": with_stray(jpeg(40), b"\x12\x34" * 6 + b"\xff\xff"),
    "tail of an older frame": jpeg(40) + bytes(500) + jpeg(40)[-9000:],
}


def assert_holes_are_refused(data, mode):
    rng = np.random.default_rng(1)
    for trial in range(40):
        length = int(500 * 40 ** rng.random())
        start = int(rng.integers(700, data.index(b"\xff\xd9") - length))
        with pytest.raises(DamagedFrame, match="holed"):
            decode(data[:start] + bytes(length * (trial % 2)) + data[start + length :], mode)


@pytest.mark.parametrize("kind", GOOD)
def test_whole_jpeg_decodes_in_silence(kind, capfd):
    assert np.abs(decode(GOOD[kind], MJPG) - as_pillow_reads(GOOD[kind])).max() <= 2
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", GOOD)
def test_jpeg_with_a_hole_is_refused_in_silence(kind, capfd):
    assert_holes_are_refused(GOOD[kind], MJPG)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("width", [960, 1280])
def test_raw_webcam_frame_is_good_until_it_is_holed(real_data, width):
    data = (real_data / f"frames/mjpeg-nodht-{width}x720.jpg").read_bytes()
    mode = Mode("MJPG", width, 720, 15)
    assert np.abs(decode(data, mode) - as_pillow_reads(data)).max() <= 2
    assert_holes_are_refused(data, mode)


def test_jpeg_that_lost_eight_whole_intervals_is_refused():
    data = GOOD["stray bytes"]
    first, second = (found.start() for found in list(re.finditer(b"\xff\xd3", data))[:2])
    with pytest.raises(DamagedFrame, match="21 markers in the JPEG data, where 29"):
        decode(data[:first] + data[second:], MJPG)


def test_flat_picture_that_its_own_tables_code_as_zeros_is_good():
    data = cv2.imencode(".jpg", np.full((480, 640, 3), 128, np.uint8), [cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()
    assert bytes(500) in data
    assert (decode(data, MJPG) == 128).all()


@pytest.mark.parametrize("length", [0, 1, 30, 170, 620, 20_000, -2, -1])
def test_jpeg_cut_short_is_refused(length):
    with pytest.raises(DamagedFrame, match="cut short"):
        decode(GOOD["restart markers"][:length], MJPG)


def test_jpeg_of_another_size_is_refused():
    with pytest.raises(DamagedFrame, match="640x480, not 960x720"):
        decode(GOOD["plain"], Mode("MJPG", 960, 720, 15))


@given(st.integers(0, 640), st.binary(min_size=1, max_size=6))
def test_garbled_header_gives_a_picture_or_a_damaged_frame(at, junk):
    data = GOOD["restart markers"]
    try:
        pixels = decode(data[:at] + junk + data[at + len(junk) :], MJPG)
    except DamagedFrame:
        return
    assert pixels.shape == (480, 640, 3)


@pytest.mark.parametrize(
    ("yuv", "rgb"),
    [
        ((81, 90, 240), (255, 0, 0)),  # BT.601's red and blue
        ((41, 240, 110), (0, 0, 255)),
        ((235, 128, 128), (255, 255, 255)),
        ((0, 128, 128), (0, 0, 0)),
    ],
)
def test_yuyv_becomes_rgb(yuv, rgb):
    y, u, v = yuv
    pixels = decode(bytes([y, u, y, v]) * (320 * 480), YUYV)
    assert pixels.shape == (480, 640, 3)
    assert np.abs(pixels - np.array(rgb)).max() <= 1


@given(st.integers(0, 1280 * 479))
def test_yuyv_with_a_row_of_zeros_anywhere_is_refused(start):
    data = bytearray([128]) * (1280 * 480)
    data[start : start + 1280] = bytes(1280)
    with pytest.raises(DamagedFrame, match="holed"):
        decode(bytes(data), YUYV)


def test_bgr_becomes_rgb():
    assert np.array_equal(decode(photo().tobytes(), BGR3), photo()[..., ::-1])


@pytest.mark.parametrize(("mode", "length"), [(YUYV, 0), (YUYV, 614_399), (YUYV, 614_404), (BGR3, 614_400)])
def test_raw_frame_of_another_length_is_refused(mode, length):
    with pytest.raises(DamagedFrame, match=f"wrong length: {length} bytes"):
        decode(b"\x80" * length, mode)
