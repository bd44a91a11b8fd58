"""From no rig file to a finished worklist, through the commands alone, at a terminal."""

import json
import os
import re
import select
import subprocess
import sys
import tomllib
from itertools import product

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from hardware_sim.settings import Parts
from hardware_sim.stamp import read_stamp
from hardware_sim.wiring import by_chance
from turnrig.cli import app

SEED, CAMERAS = 4, (0, 5, 10)
LIMIT_S = 120
LIGHTS = [{1, 2, 3, 4}, {1}, {2}, {3}, {4}]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TURNRIG_RIG", "rig.toml")
    monkeypatch.setenv("TURNRIG_STORE", "data")
    (tmp_path / "plan.toml").write_text("angles_deg = [0, 45]\ncameras = [0, 5, 10]\nsize = [320, 240]")


def turnrig(words, status=0):
    """Runs a command that asks nothing. Returns stdout."""
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def at_terminal(words, *script):
    """Each of the script is a pattern that the screen must show, and the answer; `\\1` types the pattern's group.
    Returns stdout."""
    ours, theirs = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "turnrig", *words.split()]
    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, text=True) as process:
        os.close(theirs)
        try:
            for pattern, answer in script:
                screen = read_until_prompt(ours)
                found = re.search(pattern, screen, re.DOTALL)
                assert found, screen
                os.write(ours, f"{found.expand(answer)}\n".encode())
            screen = read_until_prompt(ours)
            assert not screen.endswith("> "), screen
            assert process.wait(LIMIT_S) == 0, screen
            return process.stdout.read()
        finally:
            process.kill()
            os.close(ours)


def read_until_prompt(terminal):
    screen = b""
    while not screen.endswith(b"> "):
        assert select.select([terminal], [], [], LIMIT_S)[0], screen
        try:
            screen += (data := os.read(terminal, 4096))
        except OSError:  # how Linux says that the program has ended
            break
        if not data:
            break
    return screen.decode()


def test_a_newcomer_gets_from_no_rig_file_to_a_finished_worklist(tmp_path):
    hidden = by_chance(Parts(), SEED)
    assert hidden.reverse and hidden.relays != (1, 2, 3, 4) and list(hidden.cameras) != sorted(hidden.cameras)
    at_terminal(
        f"setup --simulate --seed {SEED}",
        (r"turntable.*?(\d)  \S*Uno", r"\1"),
        ("How many steps", ""),
        ("index switch", "n"),
        (r"relay board on.*?(\d)  /dev/serial/by-path", r"\1"),
        ("Which board", ""),
        ("Which relays", ""),
        ("Ready", "y"),
        (rf"([A-K])  {hidden.cameras[0]}.*the object faces", r"\1"),  # all that the pictures cannot tell
        ("arch order", ""),
        ("along the arch", "y"),
        ("straight down", ""),
        ("order of their lamps", ""),
        ("will now turn", "y"),
        ("turned anticlockwise", ""),
    )
    rig = tmp_path / "rig.toml"
    rig.write_text(rig.read_text().replace("stamp = false", "stamp = true"))
    assert tomllib.loads(rig.read_text())["sim"]["stamp"]
    turnrig("calibrate --plan plan.toml")
    assert json.loads(turnrig("doctor --plan plan.toml --json"))["healthy"]
    (tmp_path / "toys.csv").write_text("category,notes\ncar,red\ncar,blue\n")
    turnrig("instance import toys.csv")
    turnrig("background add --background 7-8 --tags road")
    turnrig("worklist plan --plan plan.toml")
    prompts = [(f"Grid {n} of 4", "") for n in range(1, 5)]
    assert json.loads(at_terminal("session --json", *prompts, ("last grid", "")))["complete"]

    focus = [camera["focus"] for camera in json.loads((tmp_path / "rig.calibration.json").read_text())["cameras"]]
    cells = product((1, 2), (7, 8), CAMERAS, range(2), range(5), range(3))
    for instance, background, camera, rotation, light, step in cells:
        folder = tmp_path / f"data/images/car/car-{instance:04}/background-{background:04}"
        name = f"car-i{instance:04}-b{background:04}-c{camera:02}-r{rotation:02}-l{light}-f{step}.png"
        with Image.open(folder / name) as image:
            stamp = read_stamp(np.asarray(image))
        lens = focus[camera] + 3 * 17 * (step - 1)
        assert (stamp.camera, stamp.lamps, stamp.lens, stamp.steady) == (camera, LIGHTS[light], lens, True), name
        assert abs((stamp.angle_deg - 45 * rotation + 180) % 360 - 180) < 0.3, name
    assert len(list(tmp_path.glob("data/images/**/*.png"))) == 360


def test_doctor_exits_1_and_names_a_fault_beside_a_damaged_calibration(tmp_path):
    (tmp_path / "rig.toml").write_text('[[sim.faults]]\nkind = "lamp_dead"\ndevice = 2')
    (tmp_path / "rig.calibration.json").write_text("{")
    report = json.loads(turnrig("doctor --plan plan.toml --json", status=1))
    assert [found["subject"] for found in report["findings"] if found["status"] == "fault"] == ["calibration", "lamp 2"]
    assert (report["healthy"], report["grid"]["images"]) == (False, 90)


def test_dry_run_asks_nothing_and_takes_the_plan_that_the_rig_can_do(tmp_path):
    (tmp_path / "rig.toml").write_text("cameras = [{}, {}]\n[lamps]\nrelays = [1]\n[sim]\ncameras_per_bus = 1")
    expected = json.loads(turnrig("capture --category car --instance new --background 7 --dry-run --json"))
    assert (expected["images"], len(expected["groups"])) == (8 * 2 * 1 * 3, 2)
    assert not (tmp_path / "data").exists()


def test_setup_without_a_terminal_exits_2_and_writes_nothing(tmp_path):
    command = [sys.executable, "-m", "turnrig", "setup", "--simulate"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=LIMIT_S)
    assert (done.returncode, "no terminal" in done.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["plan.toml"]
