from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.scene_labels import Held, placed
from hardware_sim.clock import SimClock
from hardware_sim.render import Renderer, silhouettes
from hardware_sim.render.imaging import Ghost
from hardware_sim.render.scene_sight import SimLens, rows_of
from hardware_sim.settings import SimSettings
from hardware_sim.world.state import World
from rig.seams import LayOut, SwitchByHand

BUS = placed("bus", 1, 20, -10, 90, (60, 18, 20))
RENDERER = Renderer()


def down(x, y, z, tilt_deg=0):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(np.radians([180.0 + tilt_deg, 0, 0]))[0], (x, y, z)
    return pose


def sheet(px_per_mm):
    """White, with a black square of 20 mm about (-60, 40)."""
    paper = np.full((200 * px_per_mm, 300 * px_per_mm, 4), 255, np.uint8)
    paper[50 * px_per_mm : 70 * px_per_mm, 80 * px_per_mm : 100 * px_per_mm, :3] = 0
    return paper


def snapshot(*arms, toys=(BUS,), lamps=(1, 2, 3, 4)):
    world = World(SimClock(real=False), SimSettings(), 3200, index=False, reverse=False)
    world.arms = arms or [Held("camera", down(0, 0, 200))]
    world.ask(LayOut("test", 7, (300, 200), toys, sheet))
    world.ask(SwitchByHand(frozenset(lamps)))
    return world.snapshot(11, (320, 240), 5, 5.05, None, world.optics[11].sharpest, lens_still=True)


def ideal(sight, pose):
    return replace(sight, pose=rows_of(pose), lens=SimLens(focal=200 / 320))


def grey(sight):
    return cv2.cvtColor(RENDERER.render(sight), cv2.COLOR_RGB2GRAY)


def test_the_print_shows_where_opencv_projects_it_through_the_true_lens_and_mount():
    sight = snapshot(Held("camera", down(0, -60, 170, 20)), toys=()).sight
    assert np.abs(sight.camera_to_map - down(0, -60, 170, 20))[:3, :3].max() > 0.005
    (x, y), focal, seen = sight.lens.off_centre, sight.lens.focal * 320, np.linalg.inv(sight.camera_to_map)
    matrix = np.array([[focal, 0, 159.5 + 320 * x], [0, focal, 119.5 + 320 * y], [0, 0, 1]])
    square = np.array([(-70, 30, 0), (-50, 30, 0), (-50, 50, 0), (-70, 50, 0)], float)
    corners = cv2.projectPoints(square, seen[:3, :3], seen[:3, 3], matrix, np.array([*sight.lens.radial, 0, 0]))[0]
    wanted, drawn = cv2.moments(corners.astype(np.float32)), cv2.moments((grey(sight) < 90).view(np.uint8))
    for axis in ("m10", "m01"):
        assert drawn[axis] / drawn["m00"] == pytest.approx(wanted[axis] / wanted["m00"], abs=0.25)


@pytest.mark.parametrize(("heading_deg", "box"), [(90, (150, 121, 60, 18)), (0, (171, 100, 18, 60))])
def test_a_toy_stands_at_its_place_size_and_heading(heading_deg, box):
    flat = placed("bus", 1, 20, -10, heading_deg, (60, 18, 0.5))
    assert silhouettes(ideal(snapshot(toys=(flat,)).sight, down(0, 0, 200)))[0] == pytest.approx(box, abs=1)


def test_the_silhouette_is_what_the_picture_shows():
    sight = snapshot(Held("camera", down(0, -90, 150, 30))).sight
    overhead = sight.lighting[0]._replace(place=tuple(sight.camera_to_map[:3, 3]))  # its shadows hide behind the toy
    sight = replace(sight, lighting=(overhead,) * 4, lamps=(1, 0, 0, 0), exposure=1)
    changed = cv2.absdiff(RENDERER.render(sight), RENDERER.render(replace(sight, toys=()))).max(axis=2) > 100
    assert cv2.boundingRect(changed.view(np.uint8)) == pytest.approx(silhouettes(sight)[0], abs=2)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_lamp_on_the_other_arm_throws_shadows_away_from_itself(side):
    lamp = Held("lamp", down(20, -10 + 200 * side, 200, -45 * side))
    shot = snapshot(Held("camera", down(0, 0, 200)), lamp, lamps=())
    picture = grey(ideal(shot.sight, down(20, -10, 200)))
    assert shot.lamps == (0, 0, 0, 0)
    assert picture[120 + 20 * side, 160] < 50 and picture[120 - 20 * side, 160] > 180


def test_a_frame_exposed_in_motion_is_unsteady_and_smeared():
    class Moving(Held):
        def tool_pose(self, t):
            return down(200 * (t - 5.025), 0, 200)

        def still(self, from_s, to_s):
            return False

    still, moving = snapshot(), snapshot(Moving("camera", None))
    assert still.steady and not moving.steady
    assert not snapshot(Held("camera", down(0, 0, 200)), Moving("lamp", None)).steady
    edges = [np.abs(np.diff(grey(shot.sight).astype(int), axis=1)).max() for shot in (still, moving)]
    assert edges[1] < edges[0] / 2


def test_a_lamp_that_has_just_gone_out_leaves_its_ghost():
    sight = snapshot(lamps=(1,)).sight
    ghost = Ghost(0.3, (0.0, 1.0, 0.0, 0.0), 0.0)
    assert cv2.absdiff(grey(replace(sight, imaging=sight.imaging._replace(ghost=ghost))), grey(sight)).max() > 5


def test_the_same_sight_gives_the_same_pixels_and_another_print_is_another_sight():
    sight = snapshot().sight
    assert np.array_equal(RENDERER.render(sight), Renderer().render(snapshot().sight))
    world = World(SimClock(real=False), SimSettings(), 3200, index=False, reverse=False)
    world.ask(LayOut("test", 7, (300, 200), (BUS,), lambda px_per_mm: sheet(px_per_mm)[::-1]))
    assert repr(world.map.laid.at(1).paper) != repr(sight.paper)


@pytest.mark.parametrize("tilt_deg", [80, 180])
def test_nothing_of_the_map_shows_above_the_horizon(tilt_deg):
    sky = RENDERER.render(ideal(snapshot().sight, down(0, 0, 30, tilt_deg)))[:70].astype(int)
    assert (sky[..., 0] - sky[..., 2]).min() > 0  # the bench's brown, where the print is grey
