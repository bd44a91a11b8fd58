"""What each command loads, and that the tour of benchmarks leaves nothing out."""

import inspect
import json
import subprocess
import sys

from typer.main import get_command

import turnrig
from benchmarks.tour import words
from benchmarks.tour_inputs import SMALL, lay_out
from benchmarks.tour_route import CALLS, COMMANDS
from ingest.query.images import Selection
from ingest.query.views import Views
from turnrig.cli import app

HEAVY = {"sqlalchemy", "sqlmodel", "numpy", "PIL", "cv2", "hardware_sim", "pyarrow"}
HEAVY |= {"alembic", "rich", "fastapi", "torch", "matplotlib", "sklearn", "distributed"}
# Each chain runs in one process, so a step may load what it names and what the steps before it did.
CHAINS = (
    (
        ("", "instance import, instance add, instance edit, instance retire, instance list"),
        ("", "category add, category list, background add, background edit, background list"),
        ("PIL", "background add aerial.png, background print"),
    ),
    (
        ("numpy cv2 hardware_sim", "move, lamps, arm where, arm move, arm park"),
        *([("", "sim serve")] if sys.platform != "win32" else []),  # it needs pseudo-terminals
        ("sqlalchemy sqlmodel", "worklist plan, worklist show, capture --dry-run, capture"),
    ),
    (("sqlalchemy", "status, query"), ("sqlmodel", "verify, repair, merge, relabel"), ("numpy PIL", "import, sheet")),
    (("sqlalchemy numpy PIL", "export --format folders, export --format webdataset"),),
)
SCRIPT = """
import contextlib, io, json, sys
from turnrig.cli import app
for arguments in json.load(sys.stdin):
    with contextlib.redirect_stdout(io.StringIO()):
        assert not app(arguments, standalone_mode=False), arguments
    print(*{name.partition(".")[0] for name in sys.modules})
"""


def test_commands_load_no_heavy_library_that_they_do_not_use(tmp_path):
    lay_out(tmp_path, SMALL._replace(cameras=2, angles=1))
    lines = {stop.name: words(f"{stop.name} {stop.rest}", SMALL) for stop in COMMANDS}
    lines["sheet"] += ["--most", "2"]
    for chain in CHAINS:
        allowed, steps = set(), {}
        for more, names in chain:
            allowed = allowed | set(more.split())
            steps |= dict.fromkeys(names.split(", "), allowed)
        asked = json.dumps([lines[name] for name in steps])
        done = subprocess.run([sys.executable, "-c", SCRIPT], input=asked, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        for (name, allowed), loaded in zip(steps.items(), done.stdout.splitlines(), strict=True):
            assert HEAVY.intersection(loaded.split()) - allowed == set(), name


def test_driving_a_physical_table_or_lamps_needs_no_heavy_library():
    code = "import sys, turnrig.api.rig_file, rig.control.by_hand, rig.drivers.host; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert HEAVY.intersection(loaded.split()) == set()


def test_the_tour_times_every_command():
    def leaves(command, path):
        inner = getattr(command, "commands", {})
        return {leaf for name, child in inner.items() for leaf in leaves(child, (*path, name))} or {" ".join(path)}

    assert leaves(get_command(app), ()) - {stop.name.partition(" --")[0] for stop in COMMANDS} == set()


def test_the_tour_times_every_public_call():
    only_returned = ("Result", "Error", "Stopped", "Dataset")
    public = {"ImageDataset", *(name for name in turnrig.__all__ if not name.endswith(only_returned))}
    for kind in (turnrig.Dataset, Selection, Views):
        public |= {f"{kind.__name__}.{name}" for name, _ in inspect.getmembers(kind, callable) if name[0] != "_"}
    assert public - {stop.name for stop in CALLS} == set()
