"""The check `light`, between two shots of one angle."""

import numpy as np
import pytest

from ingest.calibration import FrameScatter
from rig.checks.baseline import Baseline, CameraBaseline
from rig.checks.change import check_steady_light
from rig.config.settings import RigSettings
from rig.imaging.summary import summarise

CAMERAS = 3
BASELINE = Baseline(RigSettings(cameras=[{"device": str(n)} for n in range(CAMERAS)]), None, (320, 240))


def frames_with_one_dim(lamps, share, shot):
    def frame(camera, steps):
        level = 180 * (share if (camera, steps) == (1, shot) else 1) ** (1 / 2.2)
        return summarise(np.full((240, 320, 3), level, np.uint8), frozenset(lamps), steps, 0.01)

    return {camera: [frame(camera, 0), frame(camera, 1)] for camera in range(CAMERAS)}


def test_the_quietest_camera_does_not_judge_a_small_change_alone():
    cameras = {n: CameraBaseline(scatter=FrameScatter(gain=0.0001 if n == 1 else 0.001)) for n in range(CAMERAS)}
    assert check_steady_light(frames_with_one_dim({1, 2, 3, 4}, 0.93, 1), cameras).verdict == "passed"


@pytest.mark.parametrize("shot", [0, 1])
@pytest.mark.parametrize(
    ("lamps", "share", "verdict"),
    [({2}, 0.1, "failed"), ({2}, 0.7, "failed"), ({1, 2, 3, 4}, 0.7, "failed"), ({1, 2, 3, 4}, 0.93, "passed")],
)
def test_a_lamp_that_falters_for_one_camera_is_not_outvoted(lamps, share, verdict, shot):
    assert check_steady_light(frames_with_one_dim(lamps, share, shot), BASELINE).verdict == verdict
