from itertools import product

import numpy as np
import pytest

from benchmarks.arm_safety import trial
from benchmarks.scene_labels import placed
from hardware_sim.world.arm_audit import gaps
from rig.arm.clearance import ArmBody
from rig.arm.kinematics import Kinematics, Unreachable, Viewpoint
from rig.arm.paths import Path, Workspace
from rig.config.settings import ArmSettings
from rig.scenes.route import obstacle

LEFT, RIGHT = (-60, 20, 0, -20, 0), (60, 20, 0, -20, 0)
POST = {"low_mm": (-5, 60, 0), "high_mm": (5, 200, 900)}


def arm(**mount):
    return ArmSettings(port="p", carries="lamp", **{"base_mm": (0, -280, 0), **mount})


def poses(path):
    return np.array([path.at(t) for t in np.linspace(0, path.seconds, 400)])


def test_random_plans_break_nothing_where_unchecked_moves_break_everything():
    tally = trial(plans=60, moves=3, plans_a_layout=20)
    assert (tally["plans"], tally["driven"]) == (60, 3)
    assert [name for name in tally if name.startswith("broke")] == []
    assert tally["caught map"] and tally["caught boxes"] and tally["caught speed"]


@pytest.mark.parametrize(
    ("joints", "broken", "said"),
    [
        ((0, 60, 20, 0, 0), "map", "the map"),
        ((0, 101, -90, -60, 0), "stops", "lift joint"),
        ((0, -20, 90, 90, 0), "own base", "too near"),
        ((0, 30, -30, 0, 0), "other arm", "the other arm"),
    ],
)
def test_simulator_and_planner_both_know_an_unsafe_pose(joints, broken, said):
    arms = [arm(), arm(base_mm=(0, 420, 0), heading_deg=180)]
    other = (arms[1].model_dump(), np.array(arms[1].park_deg))
    assert gaps(arms[0].model_dump(), np.array([joints], float), (), other)[broken] < 0
    with pytest.raises(Unreachable, match=said):
        Workspace(arms).plan(0, arms[0].park_deg, joints)


@pytest.mark.parametrize(
    ("tool_mm", "joints", "broken", "said"),
    [
        ((-100, 0, -60), (0, -30, -30, 80, 0), "own forearm", "its own forearm"),
        ((-100, 0, -60), (0, -30, -30, -80, 150), "own forearm", "its own forearm"),
        ((0, 0, -25), (0, 60, 90, 90, 0), "own upper arm", "its own upper arm"),
        ((0, 0, -25), (0, 96, 90, -20, 0), "own plinth", "its own base"),
    ],
)
def test_arm_keeps_clear_of_itself(tool_mm, joints, broken, said):
    mount = arm(tool_mm=tool_mm, base_mm=(0, -280, 300), park_deg=(0, 0, 0, -30, 0))
    found = gaps(mount.model_dump(), np.array([joints], float))
    assert found[broken] < 0
    assert Workspace([mount]).fault(0, mount.park_deg) is None
    with pytest.raises(Unreachable, match=said):
        Workspace([mount]).plan(0, mount.park_deg, joints)


def test_room_to_its_own_parts_is_never_more_than_the_simulator_finds_with_play_and_sag():
    draw, strays = np.random.default_rng(0), np.array(list(product((-1, 1), repeat=5))) * (1, 3, 3, 3, 1)
    for _ in range(60):
        mount, joints = arm(tool_mm=tuple(draw.uniform(-120, 60, 3))), draw.uniform(-92, 92, (1, 5))
        true = gaps(mount.model_dump(), joints + strays)
        planned = ArmBody(mount, Kinematics(mount)).own_gaps_mm(joints)[0]
        assert (planned <= [true["own plinth"], true["own upper arm"], true["own forearm"]]).all(), (mount, joints)


def test_a_post_between_two_safe_poses_is_gone_round():
    mount, post = arm(keep_out=[POST]), [tuple(POST.values())]
    assert gaps(mount.model_dump(), poses(Path((LEFT, RIGHT), 45)), post)["boxes"] < 0
    path = Workspace([mount]).plan(0, LEFT, RIGHT)
    assert (path.waypoints[0], path.waypoints[-1]) == (LEFT, RIGHT)
    assert gaps(mount.model_dump(), poses(path), post)["boxes"] > mount.clearance_mm


def test_a_wall_with_no_way_round_is_refused_by_name():
    with pytest.raises(Unreachable, match=r"no safe path.*keep-out box from \(-5.0, -130.0, 0.0\)"):
        Workspace([arm(keep_out=[POST | {"low_mm": (-5, -130, 0)}])]).plan(0, LEFT, RIGHT)


def test_a_view_that_clears_the_map_is_refused_over_a_tall_object():
    view = Viewpoint(0, 0, 140)
    Workspace([arm()], [obstacle(placed("bus", 3, 150, 0, 0, (200, 10, 80)))]).reach(0, view)
    with pytest.raises(Unreachable, match="too near bus 3"):
        Workspace([arm()], [obstacle(placed("bus", 3, 150, 0, 90, (200, 10, 80)))]).reach(0, view)


@pytest.mark.parametrize("direct", [False, True])
def test_every_joint_of_a_lamps_arm_arrives_from_the_same_side(direct):
    path = Workspace([arm()]).plan(0, (30, 0, -20, 10, 0), (-30, -10, 10, 0, -5), direct=direct)
    for steps in np.diff(path.waypoints, axis=0).T:
        assert steps[steps != 0][-1] >= 2  # enough to take up a degree of play either way


def test_a_camera_takes_the_run_up_unless_it_is_sent_direct():
    camera = ArmSettings(port="p", base_mm=(0, -280, 0), camera={"device": "d"})
    assert Workspace([camera]).plan(0, RIGHT, LEFT).waypoints == (RIGHT, (-62, *LEFT[1:]), LEFT)
    assert Workspace([camera]).plan(0, RIGHT, LEFT, direct=True).waypoints == (RIGHT, LEFT)


@pytest.mark.parametrize(
    "start", [(0, -100, 96.8, 50, 0), (5, -100, 96, 62, 3), (0, 45, 0, 5, 0), (110, -50, 60, 20, 0)]
)
def test_a_slumped_arm_is_lifted_away_and_never_pressed_down(start):
    mount = arm()
    path = Workspace([mount]).plan(0, start, mount.park_deg)
    lowest = gaps(mount.model_dump(), np.array([start], float))["map"]
    assert gaps(mount.model_dump(), poses(path))["map"] >= min(lowest - 1, mount.clearance_mm)


@pytest.mark.parametrize("length", [0, 1, 8, 90])
def test_a_path_keeps_to_its_speed_cap_and_wastes_no_time(length):
    path = Path(((0,) * 5, (length, -length / 2, 0, 0, 0), (0,) * 5), 45)
    steps = np.abs(np.diff(poses(path), axis=0)).max(axis=1)
    assert steps.max() <= 45 * path.seconds / 399 + 1e-9
    assert steps.sum() == pytest.approx(2 * length, abs=0.01)
    assert path.seconds <= 2 * (length / 45 + 0.2)
