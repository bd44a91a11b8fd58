"""A capture's dry run from Python."""

from pathlib import Path
from typing import Any

from rig.connections import Rig
from rig.dry_run import dry_run
from rig.estimate import Estimate
from turnrig.capturing import requested
from turnrig.rig_file import open_rig
from turnrig.terminal import Terminal


def estimate_capture(rig: str | Path, store: str | Path, **grid: Any) -> Estimate:  # noqa: ANN401
    """Takes the keywords of `capture` that describe the grid."""
    with open_rig(rig) as opened:
        # A bad request gets the devices tried as well, and here their ports must stay shut.
        boards = {"turntable": opened.settings.turntable, "lamps": opened.settings.lamps}
        unplugged = {name: board.model_copy(update={"driver": "manual"}) for name, board in boards.items() if board}
        cameras_only = Rig(opened.bench, opened.settings.model_copy(update=unplugged), opened.calibration)
        with cameras_only, requested(cameras_only, store, Terminal(), **grid) as (_, target, request):
            pass
        return dry_run(opened, target, request)
