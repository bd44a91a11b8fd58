"""`masks` and `mesh`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from ingest.errors import Message
from turnrig.cli.options import JsonOption, StoreOption, report, with_filters
from turnrig.cli.resuming import resumable
from turnrig.cli.verify_repair import SchedulerOption, bulk_job
from turnrig.terminal.wording import worded

if TYPE_CHECKING:
    from rig.masks.making import GridMasks, MasksResult

_MOST_LINES = 40


@with_filters
def masks(
    store: StoreOption,
    redo: Annotated[bool, Option("--redo", help="Also make those again that are up to date.")] = False,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
    **filters: list[str] | None,
) -> None:
    """Give each view of the grids that match a mask and a box, and measure their objects. It resumes.

    The grids must have been shot after `turnrig calibrate --board`.

    Example: turnrig masks --store data --category car
    """
    from rig.masks.making import make_missing
    from turnrig.api.capturing import one_opencv_thread
    from turnrig.api.dataset import open_store

    selection = open_store(store).query(**filters)
    with resumable(as_json), bulk_job(store, scheduler) as workers, one_opencv_thread():
        done = make_missing(selection, workers, redo=redo)
    report(as_json, asdict(done), _summary(done))
    raise Exit(1 if done.failed or not (done.made or done.already_there) else 0)


def _summary(done: "MasksResult") -> str:
    from ingest.calibration import CALIBRATE
    from rig.masks.sources import NO_POSES

    shown = done.grids if len(done.grids) <= _MOST_LINES else [one for one in done.grids if one.poor or one.problem]
    lines = [f"{grid.key}: {_state(grid)}" for grid in shown[:_MOST_LINES]]
    lines += [f"And {len(shown) - _MOST_LINES:,} more, which --json lists."] * (len(shown) > _MOST_LINES)
    lines.append(f"Grids with new masks: {done.made:,}. Already there: {done.already_there:,}.")
    if done.poor:
        lines.append(f"Poor, and left out of queries and exports: {done.poor:,}. See `turnrig sheet --poor-masks`.")
    if any(grid.problem == NO_POSES for grid in done.grids):
        lines.append(worded(Message(CALIBRATE)))
    return "\n".join(lines)


def _state(grid: "GridMasks") -> str:
    if grid.problem:
        return f"no masks: {worded(Message(grid.problem))}"
    if grid.size_mm is None:
        return "POOR: nothing stands out from the print"
    return f"{'POOR: ' * grid.poor}{grid.views} views, quality {grid.quality:.2f}, {_size(grid.size_mm)}"


def _size(size_mm: tuple[float | None, ...] | None) -> str:
    return " x ".join(f"{side:.0f}" for side in size_mm or () if side) + " mm"


@with_filters
def mesh(
    out: Annotated[Path, Argument(metavar="OUT", help="A .ply or .obj file.")],
    store: StoreOption,
    force: Annotated[bool, Option("--force", help="Replace OUT if it exists.")] = False,
    as_json: JsonOption = False,
    **filters: list[str] | None,
) -> None:
    """Write the solid that one object's masks enclose as a mesh, in millimetres with z up.

    Example: turnrig mesh car.ply --store data --category car --instance 1
    """
    from ingest.curation.shapes import mesh_of
    from ingest.export.sheet import require_free
    from turnrig.api.dataset import open_store

    selection = open_store(store).query(**filters)
    require_free(out, selection.store.root, replace=force)
    data, record = mesh_of(selection, out)
    selection.store.files.replace(out.absolute(), data)
    facts = {"out": str(out), "size_mm": record.size_mm, "quality": record.quality}
    report(as_json, facts, f"{out} holds a solid of {_size(record.size_mm)}.")


def register(app: Typer) -> None:
    for command in (masks, mesh):
        app.command()(command)
