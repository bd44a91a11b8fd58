import pytest

from rig.checks.result import against_limit, worst
from rig.engine.judge import SecondLook


@pytest.mark.parametrize(
    ("sweeps", "shot_again"),
    [("..n.n.", "..x.x."), ("nn.n", "x..."), ("nfn.", "xx..")],
    ids=["each lone one", "not on a rig that always gives them", "a failure between them changes nothing"],
)
def test_a_near_miss_is_shot_again(sweeps, shot_again):
    second_look, seen = SecondLook(), ""
    for kind in sweeps:
        closest = against_limit("clear", 2 if kind == "f" else 0.9, 1, "plain")
        results = {0: {"clear": worst(closest, against_limit("clear", 0.2, 1, "faint", unusual=kind == "n"))}}
        second_look.judge(results)
        seen += "x" if results[0]["clear"].failed and results[0]["clear"].message else "."
    assert seen == shot_again


def test_one_cameras_stuck_lens_does_not_let_anothers_near_miss_pass():
    results = {
        0: {"focus": against_limit("focus", 0.1, 1, "stuck")},
        1: {"clear": against_limit("clear", 0.9, 1, "faint", unusual=True)},
    }
    SecondLook().judge(results)
    assert results[1]["clear"].failed
