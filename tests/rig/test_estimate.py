import pytest

from ingest.names import GridKey
from ingest.store import Store
from rig.capture import Request
from rig.dry_run import dry_run
from rig.plan import Plan

KEY = GridKey.checked("main", "car", 1, 7)
SMALL = {"angles_deg": (0, 45, 90), "cameras": (0, 5, 10), "lights": ((1, 2, 3, 4), (1,)), "size": (320, 240)}
QUICK = {"lights": ((1, 2),), "focus_steps": (0,)}
MANUAL = {"turntable": {"driver": "manual"}, "lamps": {"driver": "manual", "relays": [1, 2]}, "cameras": [{}]}


@pytest.mark.parametrize(
    ("plan", "rig", "groups"),
    [
        ({}, {}, 1),
        (QUICK, {"cameras_per_bus": 1}, 3),
        (QUICK, {"cameras_per_bus": 1, "full_bus": "silent"}, 3),
        ({"angles_deg": (10, 200)}, {"devices": {"turntable": {"speed_deg_s": 9}, "video": {"fps": 5}}}, 1),
        ({"cameras": (0,), "lights": ((1, 2),)}, {"devices": MANUAL}, 1),
    ],
)
def test_estimate_is_within_a_tenth_of_the_rig_time_and_above_the_room_taken(sim_rig, plan, rig, groups):
    plan, trial, real = Plan(**SMALL | plan), sim_rig(**rig), sim_rig(**rig)
    expected = dry_run(trial.rig, Store(trial.store), Request(KEY, plan))
    result = real.capture(plan=plan)
    assert len(expected.groups) == groups
    assert expected.seconds == pytest.approx(result.rig_seconds, rel=0.1)
    assert expected.images == result.stored
    assert expected.bytes > sum(path.stat().st_size for path in real.store.rglob("*") if path.is_file())
