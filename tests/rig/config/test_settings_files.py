"""Plan and rig files as people type them."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.config.plan import Plan, load_plan
from turnrig import InputError, open_rig


def written(tmp_path, text):
    path = tmp_path / "file.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_named_plans():
    assert [load_plan(name).count for name in ("paper", "ilab-release", "quick")] == [1320, 1320, 90]
    assert load_plan("ilab-release").angles_deg[:3] == (0, 22.5, 45)


def test_plan_saved_on_windows_in_another_letter_case_gives_the_clean_result(tmp_path):
    text = '\ufeffAngles_Deg = [0, 405, -90]\r\n\r\nFORMAT = "Native"\r\nlights = [[2, 1]]\r\n'
    assert load_plan(written(tmp_path, text)) == Plan(angles_deg=(0, 45, 270), format="native", lights=((1, 2),))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("angle_deg = [0]", "`angle_deg` is not a setting. Did you mean `angles_deg`?"),
        ("focus_steps = [0, 0.3]", "round to the same lens position"),
        ("focus_steps = [0.5, 2]", "whole number"),
        ("angles_deg = [0, 360]", "the same angle twice"),
        ("angles_deg = [nan]", "finite"),
        ("angles_deg = 45", "list"),
        ("cameras = []", "at least 1"),
        ("cameras = [true]", "whole number"),
        ("lights = [[17]]", "less than or equal to 16"),
        ("lights = [{lamps = [1], stop = 1}]", "Did you mean `stops`"),
        ("size = [960]", "missing"),
        ("size = [960, 720", "not valid TOML"),
        ("size = " + "[" * 5000, "not valid TOML"),
        ("size = [1, 1]\nSIZE = [2, 2]", "given twice"),
        (f"angles_deg = {[n / 2 for n in range(700)]}", "at most 100000"),
        ("# café".encode("latin-1"), "UTF-8"),
        (b"#" * 2_000_000, "over 1 MB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_plan_gets_one_message_that_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError) as raised:
        load_plan(written(tmp_path, text))
    assert len(raised.value.problems) == 1
    assert message in str(raised.value)


def test_every_fault_of_a_rig_file_is_reported_at_once(tmp_path):
    text = '[turntable]\nprot = "x"\n[lamps]\nrelays = [1, 1]\n[[cameras]]\nfokus = 3\n'
    text += '[sim]\nclok = "real"\n[[sim.faults]]\nkind = "lamp_dead"'
    with pytest.raises(InputError) as raised:
        open_rig(written(tmp_path, text))
    wanted = ["`clock`?", "`device` is 1 to 16", "`port`?", "different relays", "`focus`?"]
    assert ([word for word in wanted if word not in str(raised.value)], len(raised.value.problems)) == ([], 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[checks.limits]\n"focus " = 1', "checks.limits.focus"),
        pytest.param(
            '[sim]\nstate = "~no-such-user/state.json"',
            "`sim.state` starts with the home of a user who is not known",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="Windows guesses any user's home"),
        ),
    ],
)
def test_odd_key_or_path_in_a_rig_file_gets_a_message(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        open_rig(written(tmp_path, text))


_VALUES = st.recursive(
    st.sampled_from(["0", "-1", "3", "2.5", "1e400", "true", '"png"', '"x"', "1979-05-27", "{a = 1}"]),
    lambda inner: st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]"),
)


@given(st.dictionaries(st.sampled_from([*Plan.model_fields, "other"]), _VALUES, max_size=3))
def test_any_plan_file_gives_a_plan_or_a_message(tmp_path_factory, table):
    path = written(tmp_path_factory.getbasetemp(), "\n".join(f"{key} = {value}" for key, value in table.items()))
    try:
        plan = load_plan(path)
    except InputError as error:
        assert all(any(key in problem for key in table) for problem in error.problems)
    else:
        assert len(set(plan.cells(plan.axes))) == plan.count > 0
