"""Calibrating from Python: opens the rig as its file has it, measures, and keeps the result beside the file."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ingest.errors import InputError
from ingest.model.records import Manifest
from rig.calibration.learned import learn, name_of
from rig.calibration.run import Measured, measure
from rig.calibration.saved import applied, calibrated, misfit, path_beside, read_beside, write_beside
from rig.config.plan import Plan, load_plan
from rig.config.settings import Limited
from rig.control.connections import Rig
from turnrig.api.rig_file import load_rig, open_rig, rig_path


def calibrate(
    rig: str | Path,
    *,
    board: bool = False,
    plan: Plan | str | Path | None = None,
    yes: bool = False,
    say: Callable[[str], None] = lambda step: None,
) -> Measured:
    """As `turnrig calibrate`. The old calibration stays until the new one is whole. For `sim` none is saved."""
    chosen, path = plan if isinstance(plan, Plan | None) else load_plan(plan), rig_path(rig)
    with open_rig(rig, yes=yes, calibrated=False) as opened:
        return _measured_and_kept(opened, path, chosen or opened.sized_plan(), board, say)


def calibrate_open(
    rig: Rig, name: str | Path | None, plan: Plan, *, board: bool, say: Callable[[str], None]
) -> Measured:
    """Calibrates an open rig, which then uses the result. `name` is the rig file that it came from, if any."""
    path, old = rig_path(name) if name else None, (rig.settings, rig.calibration)
    written = load_rig(name, rig.bench.operator, calibrated=False).settings if name else rig.settings
    for number in list(rig.cameras):
        rig.drop_camera(number)
    try:
        rig.settings, rig.calibration = written, None
        measured = _measured_and_kept(rig, path, plan, board, say)
        settings = calibrated(path, written, rig.bench.origin)[0] if path else applied(measured.calibration, written)
    except BaseException:
        rig.settings, rig.calibration = old
        raise
    rig.settings, rig.calibration = settings.model_copy(update={"arms": old[0].arms}), measured.calibration
    return measured


def _measured_and_kept(rig: Rig, path: Path | None, plan: Plan, board: bool, say: Callable[[str], None]) -> Measured:
    if path and not os.access(path.parent, os.W_OK):
        raise InputError(f"{path_beside(path)} cannot be written. Put the rig file in a folder of your own.")
    earlier = None
    with suppress(InputError):  # a damaged one is what this mends
        earlier = read_beside(path) if path else None
    if path and earlier and (earlier.origin, rig.bench.origin) == ("physical", "simulated"):
        raise InputError(
            f"{path_beside(path)} is a physical rig's, and {path} now describes a simulated one. "
            "Calibrate a copy of the rig file under another name."
        )
    if earlier and (earlier.origin != rig.bench.origin or misfit(earlier, rig.settings)):
        earlier = None
    measured = measure(rig, plan, board=board, earlier=earlier, say=say)
    if path:
        write_beside(path, measured.calibration)
    return measured


class LimitLearner:
    """`accept --learn`: loosens a rig's limits for overruled alarms. Making one checks the rig file."""

    def __init__(self, rig_file: Path) -> None:
        path = rig_path(rig_file)
        if path is None:
            raise InputError("`sim` has no rig file, beside which learned limits could be kept.")
        self._path, self._calibration = path, open_rig(path).calibration

    def learn_from(self, grid: Manifest) -> tuple[dict[Limited, float], list[Limited]]:
        """Returns the loosened limits, and the checks that failed by too much to be loosened."""
        if grid.calibration != name_of(self._calibration):
            raise InputError(
                f"The images are accepted, but no limit was learned: they were shot with another calibration than "
                f"that of {self._path}."
            )
        overruled = (finding for finding in grid.findings if finding.verdict in ("accepted", "failed"))
        return learn(self._path, self._calibration, overruled)
