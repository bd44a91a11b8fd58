"""The capture and hand-control commands, and the JSON and exit statuses that they promise."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.main import get_command
from typer.testing import CliRunner

from hardware_sim.stamp import read_stamp
from rig.config.plan import NAMED_PLANS
from turnrig.cli import app

GRID = ("--category", "Car", "--instance", "new", "--background", "7", "--plan", "plan.toml", "--json")


@pytest.fixture
def turnrig(tmp_path, monkeypatch):
    """Runs a command in this process, or as a program where it has to fail with a `status`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TURNRIG_RIG", "rig.toml")
    monkeypatch.setenv("TURNRIG_STORE", "a störe%20#" + "?" * (sys.platform != "win32"))
    (tmp_path / "plan.toml").write_text("angles_deg = [0, 45]\ncameras = [5]\nsize = [320, 240]")
    (tmp_path / "rig.toml").write_text('[sim]\nstamp = true\nstate = "bench.json"\n')

    def run(*arguments, status=0):
        if not status:
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert done.exit_code == 0, done.output
            return done
        command = [sys.executable, "-m", "turnrig", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=120)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done

    return run


def test_capture_status_and_query_print_the_promised_json(turnrig):
    result = json.loads(turnrig("capture", *GRID).stdout)
    assert [result[key] for key in ("complete", "planned", "stored", "reshot")] == [True, 30, 30, 0]
    assert 15 < result["rig_seconds"] < 25
    status = json.loads(turnrig("status", "--json").stdout)
    assert [status[key] for key in ("images", "grids", "complete_grids", "instances")] == [30, 1, 1, 1]
    row = json.loads(turnrig("query", "--angle", "45", "--light", "2", "--focus", "1", "--format", "jsonl").stdout)
    assert row["path"] == "images/car/car-0001/background-0007/car-i0001-b0007-c05-r01-l2-f1.png"


def test_lasting_fault_exits_1_with_one_json_object(turnrig, tmp_path):
    (tmp_path / "rig.toml").write_text('[sim]\n[[sim.faults]]\nkind = "lamp_dead"\ndevice = 2\nat_s = 11')
    done = turnrig("capture", *GRID, status=1)
    assert [json.loads(done.stdout)[key] for key in ("complete", "stored")] == [False, 15]
    assert "lamp 2, which seems dead" in done.stderr


def test_bad_input_exits_2_with_every_fault_and_writes_nothing(turnrig, tmp_path):
    (tmp_path / "rig.toml").write_text('[turntable]\nport = "no-port"\n[lamps]\nport = "no-board"\n')
    (tmp_path / "plan.toml").write_text("focus_steps = [0, 0.2]\nsise = [1, 1]")
    done = turnrig("capture", *GRID, "--category", "../x", status=2)
    assert [word for word in ("../x", "same lens", "`size`?", "no-port", "no-board") if word not in done.stderr] == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["plan.toml", "rig.toml"]


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_signal_switches_the_lamps_off_and_the_same_command_continues(turnrig, tmp_path, name):
    number = getattr(signal, name)
    rig = (tmp_path / "rig.toml").read_text()
    (tmp_path / "rig.toml").write_text(rig + 'clock = "real"')
    command = [sys.executable, "-m", "turnrig", "capture", *GRID]

    def as_from_a_shell():
        signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=as_from_a_shell
    ) as process:
        process.stderr.readline()  # the first progress, so a lamp is on
        process.send_signal(number)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, json.loads((tmp_path / "bench.json").read_text())["relays"]) == (130, [])
    (tmp_path / "rig.toml").write_text(rig)
    result = json.loads(turnrig("capture", *GRID).stdout)
    assert (result["complete"], result["instance"]) == (True, 1)


def test_move_lamps_and_snap_drive_one_device_each(turnrig):
    turnrig("move", "--angle", "135")
    turnrig("lamps", "1", "3")
    turnrig("snap", "--camera", "4", "--keep-lamps", "out.png")
    with Image.open("out.png") as image:
        stamp = read_stamp(np.asarray(image))
        assert (image.size, stamp.camera, stamp.angle_deg, stamp.lamps, stamp.steady) == (
            (960, 720),
            4,
            135,
            {1, 3},
            True,
        )
    assert "no lamp 7" in turnrig("lamps", "7", status=2).stderr


def test_a_path_can_start_at_the_home_folder_where_no_shell_has_expanded_it(turnrig, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    turnrig("snap", "--camera", "4", "--plan", "plan.toml", "~/out.png")
    turnrig("snap", "--camera", "4", "--plan", "plan.toml", "~$out.png")  # as Office names a file, and no one's home
    assert (home / "out.png").exists() and (tmp_path / "~$out.png").exists()


def test_a_sessions_problem_names_flags_and_not_keywords(turnrig, tmp_path):
    (tmp_path / "rig.toml").write_text('[sim]\n[[sim.faults]]\nkind = "lamp_dead"\ndevice = 2')
    turnrig("instance", "add", "--category", "car")
    turnrig("background", "add", "--tags", "road")
    turnrig("worklist", "plan", "--plan", "plan.toml")
    done = CliRunner().invoke(app, "session --yes --json", catch_exceptions=False)
    assert (done.exit_code, "add --waive light" in json.loads(done.stdout)["problem"]) == (1, True)


def test_an_interrupted_setup_prints_one_json_object(turnrig, mocker):
    mocker.patch("turnrig.terminal.capture.Terminal.input", side_effect=KeyboardInterrupt)
    done = CliRunner().invoke(app, "setup --rig new.toml --simulate --json")
    assert (done.exit_code, json.loads(done.stdout)["complete"], "No rig file" in done.stderr) == (130, False, True)


def test_demo_writes_a_full_grid_and_a_contact_sheet(turnrig, mocker):
    mocker.patch.dict(NAMED_PLANS["paper"], size=[320, 240])
    result = json.loads(turnrig("demo", "out", "--json").stdout)
    with Image.open(result["sheet"]) as sheet:
        assert (result["stored"], sheet.width > 1000, np.asarray(sheet).std() > 20) == (1320, True, True)


def test_every_command_has_an_example():
    def leaves(command):
        children = getattr(command, "commands", {}).values()
        return [leaf for child in children for leaf in leaves(child)] or [command]

    assert [command.name for command in leaves(get_command(app)) if "Example: turnrig" not in command.help] == []


def test_help_imports_nothing_heavy():
    code = "import sys, turnrig.cli; print(*{'numpy', 'cv2', 'sqlalchemy', 'pydantic', 'torch'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == ""
