"""A capture's dry run from Python."""

from pathlib import Path
from typing import Any

from rig.grids.dry_run import dry_run
from rig.grids.estimate import Estimate
from turnrig.api.capturing import requested
from turnrig.terminal.capture import Terminal


def estimate_capture(rig: str | Path, store: str | Path, **grid: Any) -> Estimate:  # noqa: ANN401
    """The time and disk space that a capture would need. Takes the keywords of `capture` that describe the grid."""
    # Opening a port can restart its board, which a dry run must not do.
    with requested(rig, store, Terminal(), try_devices=False, **grid) as (opened, target, request):
        return dry_run(opened, target, request)
