"""The check `light`, between two shots of one angle."""

import numpy as np
import pytest

from rig.checks.baseline import Baseline
from rig.checks.change import check_steady_light
from rig.config.settings import RigSettings
from rig.imaging.summary import summarise

CAMERAS = 3
BASELINE = Baseline(RigSettings(cameras=[{"device": str(n)} for n in range(CAMERAS)]), None, (320, 240))


@pytest.mark.parametrize("shot", [0, 1])
@pytest.mark.parametrize(
    ("lamps", "share", "verdict"),
    [({2}, 0.1, "failed"), ({2}, 0.7, "failed"), ({1, 2, 3, 4}, 0.7, "failed"), ({1, 2, 3, 4}, 0.93, "passed")],
)
def test_a_lamp_that_falters_for_one_camera_is_not_outvoted(lamps, share, verdict, shot):
    def frame(camera, steps):
        level = 180 * (share if (camera, steps) == (1, shot) else 1) ** (1 / 2.2)
        return summarise(np.full((240, 320, 3), level, np.uint8), frozenset(lamps), steps, 0.01)

    frames = {camera: [frame(camera, 0), frame(camera, 1)] for camera in range(CAMERAS)}
    assert check_steady_light(frames, BASELINE).verdict == verdict
