"""Cameras that are unlike a C910, as uvcvideo's source allows them to be."""

import errno
import json
import os

import pytest

from hardware_sim.cameras import uvc as camera
from rig.seams import ControlRange
from turnrig import CaptureStopped, InputError, Plan

ONE = Plan(angles_deg=(0,), cameras=(5,), size=(320, 240))
GAIN, WHITE_BALANCE, EXPOSURE_MODE = 0x00980913, 0x0098091A, 0x009A0901


def test_manifest_has_the_values_that_a_coarse_camera_really_took(sim_rig, monkeypatch):
    monkeypatch.setitem(camera._CONTROLS, WHITE_BALANCE, ControlRange(2800, 6500, 100, 4000))
    monkeypatch.setitem(camera._CONTROLS, GAIN, ControlRange(0, 255, 8, 64))
    bench = sim_rig(devices={"cameras": [{"white_balance_k": 4050, "gain": 61}] * 11})
    bench.capture(plan=ONE)
    recorded = json.loads(next(bench.store.rglob("manifest.json")).read_text())["settings"]["cameras"]["5"]
    true = bench.bench.cameras[5].values
    assert (recorded["white_balance_k"], recorded["gain"]) == (true[WHITE_BALANCE], true[GAIN]) == (4100, 64)


@pytest.mark.parametrize("code", [errno.EINVAL, errno.EACCES])
def test_camera_with_no_manual_exposure_is_named_and_its_cable_is_not_blamed(sim_rig, monkeypatch, code):
    def refuse(self, control, value, awake, really=camera.UvcCamera.set):
        if control == EXPOSURE_MODE:
            raise OSError(code, os.strerror(code))
        really(self, control, value, awake)

    monkeypatch.setattr(camera.UvcCamera, "set", refuse)
    with pytest.raises(CaptureStopped, match="refuses exposure mode = 1") as stopped:
        sim_rig().capture(plan=ONE)
    assert ("cable" in str(stopped.value), stopped.value.result.stored) == (False, 0)


@pytest.mark.parametrize(
    ("video", "kept_as", "but"),
    [({"pixel_format": "MJPG"}, "png", "`video.pixel_format` asks for MJPG"), ({}, "native", "the plan's .* MJPG")],
)
def test_lacking_pixel_format_is_named_with_the_setting_that_needs_it(sim_rig, video, kept_as, but):
    bench = sim_rig(devices={"video": video}, pixel_format="YUYV")
    with pytest.raises(InputError, match=rf"has YUYV at 320x240, but {but}\.$"):
        bench.capture(plan=ONE.model_copy(update={"format": kept_as}))
