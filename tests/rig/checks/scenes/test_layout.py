"""On views that are laid flat already: a grey block on grey paper, drawn without the renderer."""

import cv2
import numpy as np
import pytest

from benchmarks.scene_labels import placed
from ingest.model.scene_records import Layout, SceneMap
from rig.checks.scenes.layout import LayoutWatch
from rig.checks.scenes.place import PlaceWatch
from rig.geometry.ground import Ground, covered, flattened
from rig.geometry.pose_fit import Lens

AREA = (-60, -60, 60, 60)
BLOCK = placed("crate", 1, 0, 0, 90, (40, 16, 14))
LAYOUT = Layout(map=SceneMap(size_mm=(150, 150)), objects=(BLOCK,))
LENS = Lens(size=(320, 240), focal_px=280, principal_px=(159.5, 119.5), radial=(0, 0))
ROUND = [(90, 0), (0, 90), (-90, 0), (0, -90)]


def views(first, eyes, off_mm=0, level=160, paper=lambda n: 100):
    found = {}
    for n, eye in enumerate(eyes, first):
        levels = np.full((120, 120, 3), paper(n), np.float32)
        found[n] = Ground(AREA, levels, np.ones((120, 120), bool), np.array([*eye, 200.0]), None, np.ones((120, 120)))
        levels[covered([found[n].hidden(BLOCK.model_copy(update={"x_mm": off_mm}))], AREA, 0)] = level
        np.log(levels + 16, out=levels)
    return found


@pytest.mark.parametrize("level", [160, 110])
@pytest.mark.parametrize("off_mm", [0, 2])
def test_object_of_one_colour_within_2_mm_of_its_place_is_confirmed(level, off_mm):
    watch = LayoutWatch(LAYOUT)
    assert watch.check(views(1, ROUND, off_mm, level))[1] is None and watch.confirmed() == {("crate", 1)}


def test_faint_object_that_stands_10_mm_off_is_found_at_the_start_and_later():
    watch = LayoutWatch(LAYOUT)
    assert "nearer to (10, 0)" in LayoutWatch(LAYOUT).check(views(1, ROUND, 10, 110))[1].message
    assert watch.check(views(1, ROUND, 0, 110))[1] is None
    assert watch.check(views(5, ROUND, 10, 110))[1].right_until <= 4


def test_object_whose_ends_never_show_is_not_confirmed():
    watch, seen = LayoutWatch(LAYOUT), views(1, ROUND[1::2], 10)
    for ground in seen.values():
        ground.seen[:, :55] = ground.seen[:, 68:] = False
        ground.seen[:30] = True
    assert watch.check(seen)[1] is None and not watch.confirmed()


def test_noise_in_a_deep_shadow_is_no_object():
    def paper(n):
        levels = np.full((120, 120, 3), 100)
        levels[90:] = 2
        levels[100:106, 50:56] += 3 * (n % 2)
        return levels

    assert LayoutWatch(LAYOUT).check(views(1, ROUND, paper=paper))[1] is None


@pytest.mark.parametrize("thing_mm", [0, 6])
def test_marker_that_a_far_view_washes_out_is_no_object_but_a_small_thing_is(thing_mm):
    def seen_from(height_mm, thing_mm):
        paper = np.full((2400, 3200, 3), 230, np.uint8)  # 4 pixels a millimetre
        paper[1182:1218, 1582:1618], paper[1188:1212, 1588:1612] = 10, 230
        paper[1280 : 1280 + 4 * thing_mm, 1600 : 1600 + 4 * thing_mm] = 120
        x, y = (round(4 * half * height_mm / 280) for half in (160, 120))
        picture = cv2.resize(paper[1200 - y : 1200 + y, 1600 - x : 1600 + x], (320, 240), interpolation=cv2.INTER_AREA)
        pose = np.diag([1.0, -1, -1, 1])
        pose[2, 3] = height_mm
        return flattened(cv2.GaussianBlur(picture, (0, 0), 0.7), pose, LENS, bare, None)

    bare = Layout(map=LAYOUT.map, objects=())
    misplaced = LayoutWatch(bare).check({1: seen_from(140, thing_mm), 2: seen_from(595, 0)})[1]
    assert misplaced.at_mm == pytest.approx((3, -23), abs=3) if thing_mm else misplaced is None


@pytest.mark.parametrize(("from_mm", "refuted"), [((2, 3), False), ((3, 4), True)])
def test_outline_that_fits_alike_along_a_line_is_refuted_only_if_no_allowed_place_is_on_it(from_mm, refuted):
    """As a tank's does, whose barrel is too thin to show where it ends."""
    watch, held = PlaceWatch(), np.full((29, 29), 4900, np.float32)
    for step in range(6):
        held[14 + from_mm[1] + step, 14 + from_mm[0] + step] = 5000
    assert bool(watch.check([(BLOCK, held)])) == refuted and not watch.confirmed(BLOCK)


def test_something_at_the_end_of_the_search_neither_refutes_nor_confirms():
    watch, held = PlaceWatch(), np.zeros((29, 29), np.float32)
    held[0, 14] = 500
    assert watch.check([(BLOCK, held)]) is None and not watch.confirmed(BLOCK)


def test_paper_that_a_carried_lamp_burns_out_is_not_compared():
    picture, pose = np.full((240, 320, 3), 100, np.uint8), np.diag([1.0, -1, -1, 1])
    picture[110:130, 150:170], pose[2, 3] = 255, 200
    ground = flattened(picture, pose, LENS, LAYOUT, np.array([0, 100, 200]))
    assert not ground.seen[ground.part((-5, -5, 5, 5))].any() and ground.seen[ground.part((20, 20, 40, 40))].all()
