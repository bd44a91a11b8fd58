"""`calibrate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, Typer

from ingest.errors import InputError
from turnrig.cli.options import JsonOption, report, require_output
from turnrig.terminal.text_table import text_table
from turnrig.terminal.wording import worded

if TYPE_CHECKING:
    from ingest.calibration import CameraCalibration


def calibrate(
    rig: Annotated[str | None, Option(envvar="TURNRIG_RIG", metavar="FILE", help="A rig file, or `sim`.")] = None,
    board: Annotated[bool, Option("--board", help="Also measure each camera's lens and pose, from the board.")] = False,
    plan: Annotated[str | None, Option(metavar="FILE", help="Use its size, and leave room for its focus.")] = None,
    print_board: Annotated[Path | None, Option(metavar="OUT.pdf", help="Only write the board, for printing.")] = None,
    paper: Annotated[str, Option(metavar="a4|letter", help="The page that the board is printed on.")] = "a4",
    yes: Annotated[bool, Option("--yes", help="The page or board lies on the table; do not ask.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Measure focus, exposure, white balance and settle times, and keep them beside the rig file.

    Example: turnrig calibrate --rig sim --board
    """
    if print_board:
        _print_board(print_board, paper, as_json)
        return
    if not rig:
        raise InputError("Name the rig with --rig FILE, or set TURNRIG_RIG.")
    from rig.calibration.saved import path_beside
    from turnrig.api import calibrating
    from turnrig.api.rig_file import rig_path

    measured = calibrating.calibrate(
        rig, board=board, plan=plan, yes=yes, say=lambda step: print(f"{step}...", file=sys.stderr)
    )
    found, file = measured.calibration, rig_path(rig)
    path = str(path_beside(file)) if file else None
    cameras, notes = [_facts(camera) for camera in found.cameras], list(map(worded, measured.notes))
    facts = {
        "calibration": found.name,
        "path": path,
        "complete": measured.complete,
        "cameras": cameras,
        "timing": found.timing,
        "notes": notes,
        "rig_seconds": measured.rig_seconds,
    }
    lines = [
        _table(cameras),
        "Settle times: " + (", ".join(f"{key} = {seconds:g}" for key, seconds in found.timing.items()) or "none"),
        *notes,
        f"Calibration {found.name} is in {path}." if path else "Nothing was kept: `sim` has no rig file.",
    ]
    report(as_json, facts, "\n".join(lines))
    if not measured.complete:
        raise Exit(1)


def _facts(camera: "CameraCalibration") -> dict[str, object]:
    facts: dict[str, object] = camera.model_dump(exclude={"geometry", "shading", "pictures", "response", "plate"})
    for key in ("elevation_deg", "distance_mm", "focal_px", "error_px"):
        facts[key] = round(getattr(camera.geometry, key), 2) if camera.geometry else None
    return facts


def _table(cameras: list[dict[str, object]]) -> str:
    keys = [
        key
        for key in cameras[0]
        if key not in ("device", "scatter", "real_exposures") and any(camera[key] is not None for camera in cameras)
    ]
    rows = (
        [number, *("-" if camera[key] is None else str(camera[key]).strip("()") for key in keys)]
        for number, camera in enumerate(cameras)
    )
    return text_table(["camera", *keys], rows, left=())


def _print_board(out: Path, paper: str, as_json: bool) -> None:
    from rig.geometry.board import PAPERS_MM, RULER_MM, board_pdf

    if (paper := paper.strip().lower()) not in PAPERS_MM:
        raise InputError(f"--paper is {' or '.join(PAPERS_MM)}, not {paper[:40]!r}.")
    require_output(out, ".pdf")
    out.write_bytes(board_pdf(paper))
    text = f"Wrote {out}. Print it at 100%, check that its ruler measures {RULER_MM} mm, and glue it to stiff card."
    report(as_json, {"path": str(out), "paper": paper}, text)


def register(app: Typer) -> None:
    app.command()(calibrate)
