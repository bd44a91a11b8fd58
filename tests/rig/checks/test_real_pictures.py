"""The checks on real photographs: from iLab's own rig, a focus stack, and objects under single lamps."""

from itertools import pairwise, permutations

import cv2
import numpy as np
import pytest

from ingest.calibration import Calibration, CameraCalibration, LitPicture
from rig.checks.angle import check_turn, measure_turn
from rig.checks.baseline import Baseline, CameraBaseline
from rig.checks.change import check_clear
from rig.checks.focus import check_focus
from rig.checks.lamp_levels import check_lamp_levels
from rig.checks.light import check_exposure, identify
from rig.checks.presence import check_present
from rig.checks.references import Reference
from rig.config.settings import RigSettings
from rig.imaging.summary import summarise

SETTINGS = RigSettings(cameras=[{"device": "real"}])
UNCALIBRATED, WEBCAM = Baseline(SETTINGS, None, (480, 480)), CameraBaseline()
LAMPS = [frozenset({1, 2, 3, 4}), *(frozenset({lamp}) for lamp in (1, 2, 3, 4))]


@pytest.fixture(scope="module")
def overhead(real_data):
    return [cv2.imread(str(real_data / f"ilab/poses76/c05-r{n:02d}.png"), cv2.IMREAD_GRAYSCALE) for n in range(8)]


@pytest.fixture(scope="module")
def lit(real_data):
    return [cv2.imread(str(real_data / f"ilab/lights155/l{n}.png"))[..., ::-1] for n in range(5)]


def summary(rgb, light=0, exposure_s=None):
    return summarise(cv2.resize(rgb, (480, 480), interpolation=cv2.INTER_CUBIC), LAMPS[light], 0, exposure_s)


def test_angle_check_reads_each_step_without_being_told(overhead):
    assert [measure_turn(a, b).angle_deg for a, b in pairwise(overhead)] == pytest.approx([22.5] * 7, abs=3)


@pytest.mark.parametrize("steps", [0, 2, -1], ids=["repeated", "skipped", "reversed"])
def test_angle_check_rejects_a_wrong_tile(overhead, steps):
    pairs = [(overhead[n], overhead[n + steps]) for n in range(8) if 0 <= n + steps < 8]
    results = [check_turn(measure_turn(a, b, near_deg=22.5), 22.5, 3) for a, b in pairs]
    assert all(result.verdict != "passed" and abs(result.figure) > 15 for result in results)


def test_lighting_is_identified_under_gain_and_noise(lit):
    references = {n: cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY) for n, rgb in enumerate(lit)}
    random = np.random.default_rng(0)
    for gain in np.linspace(0.8, 1.2, 9):
        for light, grey in references.items():
            seen = np.clip(grey * gain + random.normal(0, 8, grey.shape), 0, 255).astype(np.uint8)
            assert identify(seen, references) == light


def test_real_lights_raise_no_alarm_and_a_dead_lamp_does(lit):
    def light(frames):
        return check_lamp_levels({0: frames}, UNCALIBRATED, Reference()).result

    frames = [summary(rgb, light) for light, rgb in enumerate(lit)]
    results = light(frames), check_exposure(frames, WEBCAM), check_present({0: frames}, UNCALIBRATED)
    assert [result.verdict for result in results] == ["passed"] * 3
    assert "lamp 3, which seems dead" in light([*frames[:3], summary(lit[3] // 8, 3), frames[4]]).message


@pytest.mark.parametrize("name", ["cat", "horse", "rock"])
def test_real_lamps_are_held_to_their_light_at_calibration(real_data, name):
    photos = [cv2.imread(str(real_data / f"lamps/{name}-{n}.png"))[..., ::-1] for n in (0, 1, 4, 10)]
    random = np.random.default_rng(0)

    def frames(shares=(1, 1, 1, 1), order=(0, 1, 2, 3)):
        seen = (photos[n] * share ** (1 / 2.2) for n, share in zip(order, shares, strict=True))
        noisy = (np.clip(rgb + random.normal(0, 2, rgb.shape), 0, 255).astype(np.uint8) for rgb in seen)
        return [summary(rgb, lamp, 0.01) for lamp, rgb in enumerate(noisy, 1)]

    pngs = [cv2.imencode(".png", frame.thumb)[1].tobytes() for frame in frames()]
    pictures = [LitPicture(lamps=[lamp], exposure_s=0.01, png=png) for lamp, png in enumerate(pngs, 1)]
    camera = CameraCalibration(device="real", pictures=pictures)
    baseline = Baseline(
        SETTINGS, Calibration(origin="physical", lamps=4, cameras=[camera], size=(480, 480)), (480, 480)
    )

    def light(**changed):
        return check_lamp_levels({0: frames(**changed)}, baseline, Reference()).result

    assert light(shares=(0.95, 1, 0.97, 1.03)).verdict == "passed"
    for lamp in range(4):
        assert f"lamp {lamp + 1}, which seems dim" in light(shares=1 - 0.3 * np.eye(4)[lamp]).message
    assert "lamps 1 and 3 are swapped" in light(order=(2, 1, 0, 3)).message
    assert check_present({0: frames()}, baseline).verdict == "passed"


@pytest.mark.parametrize("size", [(960, 720), (320, 240)])
def test_a_real_focus_stack_is_clear_and_a_finger_or_a_stuck_lens_in_it_is_seen(real_data, size):
    stack = [cv2.imread(str(real_data / f"focus/board-{n}.jpg"))[..., ::-1].copy() for n in range(7)]

    def seen(rgb, steps):
        noisy = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA) + random.normal(0, 2, (*size[::-1], 1))
        return summarise(np.clip(noisy, 0, 255).astype(np.uint8), LAMPS[0], steps, 0.01)

    random = np.random.default_rng(0)
    frames = [seen(rgb, n) for n, rgb in enumerate(stack)]
    for pair in permutations(frames, 2):
        assert (check_clear(pair, WEBCAM).verdict, check_focus(pair, None, WEBCAM).verdict) == ("passed", "passed")
    for n, rgb in enumerate(stack):
        finger = cv2.ellipse(rgb.copy(), (150 + 110 * n, 200 + 50 * n), (130, 60), 30, 0, 360, (200, 150, 125), -1)
        assert check_clear([frames[n - 1], seen(finger, n)], WEBCAM).failed
        assert check_focus([frames[n], seen(rgb, n + 1)], None, WEBCAM).failed


def test_a_real_lens_shows_its_calibrated_zoom_at_each_step_and_a_shaken_stuck_one_does_not(real_data):
    stack = [cv2.imread(str(real_data / f"focus/board-{n}.jpg")) for n in range(7)]
    known = CameraBaseline(breathing=-0.0065)  # the mean of its six steps, which differ by a factor of 2.7

    def seen(rgb, steps, shake_px=0.0):
        shaken = cv2.warpAffine(cv2.resize(rgb, (320, 240)), np.float32([[1, 0, shake_px], [0, 1, 0]]), (320, 240))
        return summarise(shaken, LAMPS[0], steps, 0.01)

    for first, second in permutations(range(7), 2):
        assert not check_focus([seen(stack[first], first), seen(stack[second], second)], None, known).failed
    for rgb in stack:  # half a pixel of shake blurs every edge
        assert check_focus([seen(rgb, 0), seen(rgb, 3, shake_px=0.5)], None, known).failed


def test_refocusing_an_aerial_photograph_is_no_change_but_a_shift_is(real_data):
    photo = cv2.imread(str(real_data / "aerial/brighton-DJI_0024.jpg"))

    def seen(blur, zoom=1.0, shift=0, steps=0):
        matrix = cv2.getRotationMatrix2D((1500, 844), 0, zoom) - [[0, 0, 1020 + shift], [0, 0, 484]]
        rgb = cv2.GaussianBlur(cv2.warpAffine(photo, matrix, (960, 720)), (0, 0), blur)
        return summarise(rgb, LAMPS[0], steps, 0.01)

    sharp, soft = seen(0.7), seen(3, zoom=1.015, steps=3)  # real lenses zoom a little as they focus
    assert check_clear([sharp, soft], WEBCAM).verdict == "passed"
    assert check_clear([sharp, seen(0.7, shift=10)], WEBCAM).failed
    assert check_focus([sharp, soft], None, WEBCAM).verdict == "passed"
    assert check_focus([sharp, seen(0.7, steps=3)], None, WEBCAM).failed
