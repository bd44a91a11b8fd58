import json
import sys

import pytest

from turnrig.cli import main


@pytest.fixture
def turnrig(tmp_path, monkeypatch, capsys):
    """Runs a command line on a store that has had no capture, and gives its JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TURNRIG_STORE", "store")
    monkeypatch.delenv("TURNRIG_RIG", raising=False)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (tmp_path / "tiny.toml").write_text("angles_deg = [0]\ncameras = [5]\nfocus_steps = [0]\nsize = [320, 240]")

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["turnrig", *line.split(), "--json"])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return json.loads(printed.out)

    return run
