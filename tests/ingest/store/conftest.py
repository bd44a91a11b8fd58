import hashlib
import json
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from ingest.executor import open_workers
from ingest.integrity.verify import verify
from ingest.store import Store
from rig.plan import Plan
from turnrig.cli import main
from turnrig.rehearsal import Rehearsal


@pytest.fixture(scope="session")
def tiny():
    """Eight images."""
    return Plan(angles_deg=(0, 45), cameras=(0, 5), lights=((1, 2, 3, 4), (1,)), focus_steps=(0,), size=(320, 240))


@pytest.fixture(scope="session")
def shoot(tiny):
    rehearsals = []

    def capture(store, **request):
        rehearsals[:] = rehearsals or [Rehearsal(store)]
        rehearsals[0].store = store
        rehearsals[0].capture(**{"plan": tiny, **request})
        return rehearsals[0]

    yield capture
    for rehearsal in rehearsals:
        rehearsal.close()


@pytest.fixture(scope="session")
def _captured(tmp_path_factory, shoot):
    store = tmp_path_factory.mktemp("captured") / "store"
    shoot(store)
    return store


@pytest.fixture
def store(_captured, tmp_path):
    """A store with car 1 on background 7, in the tiny plan."""
    return shutil.copytree(_captured, tmp_path / "captured")


@pytest.fixture
def turnrig(monkeypatch, capsys):
    """Runs a command with --json. Gives its exit status and what it printed."""

    def run(*arguments):
        monkeypatch.setattr("signal.signal", lambda *_: None)
        monkeypatch.setattr(sys, "argv", ["turnrig", *map(str, arguments), "--json"])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, json.loads(capsys.readouterr().out)

    return run


@pytest.fixture(scope="session")
def faults():
    def found(root):
        listed = []
        with open_workers() as workers:
            verify(Store(root), workers, listed.append)
        return listed

    return found


@pytest.fixture(scope="session")
def hashes():
    def of_files(root, pattern="**/*"):
        files = (path for path in root.glob(pattern) if path.is_file())
        return {path.relative_to(root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}

    return of_files


@pytest.fixture(scope="session")
def draw():
    """Writes a picture of seeded noise, and gives its pixels."""

    def picture(path, seed=0, size=(12, 8)):
        pixels = np.random.default_rng(seed).integers(1, 256, (size[1], size[0], 3), np.uint8)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
        return pixels

    return picture
