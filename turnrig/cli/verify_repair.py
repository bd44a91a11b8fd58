"""`verify` and `repair`."""

import errno
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Exit, Option, Typer

from ingest.errors import MORE_ROOM, TurnrigError
from turnrig.cli.options import JsonOption, StoreOption, report

if TYPE_CHECKING:
    from ingest.integrity.survey import Fault
    from ingest.integrity.verify import Tally
    from ingest.parallel.executor import Workers

SchedulerOption = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which sees the same files.")
]
QuickOption = Annotated[bool, Option("--quick", help="Compare sizes instead of hashes.")]
MOST_LISTED = 1000  # in the JSON; stderr has them all
_PROGRESS_EVERY_S = 10
_Tally = TypeVar("_Tally", bound="Tally")


def verify(
    store: StoreOption, quick: QuickOption = False, scheduler: SchedulerOption = None, as_json: JsonOption = False
) -> None:
    """Look for missing, damaged and unknown files, and for incomplete grids and scenes. Exits 1 if there are any.

    Example: turnrig verify --store data
    """
    from ingest.integrity.verify import verify

    tally, findings = _run(verify, store, quick, scheduler)
    lines = [_found(tally)]
    if tally.cut_short:
        lines.append(f"{_cut_short(tally)} If findings remain after that, run `turnrig repair`.")
    elif tally.missing or tally.damaged or tally.unknown or tally.unindexed or tally.interrupted:
        lines.append("`turnrig repair` mends what can be mended, and deletes no image.")
    if tally.spares_lacking:
        lines.append(f"{tally.spares_lacking:,} records lack a sound second copy, which `turnrig repair` makes.")
    if tally.incomplete:
        lines.append("`turnrig capture` continues an incomplete grid, and `turnrig scene capture` a scene.")
    report(as_json, asdict(tally) | {"findings": findings}, "\n".join(lines))
    raise Exit(0 if tally.sound else 1)


def repair(
    store: StoreOption, quick: QuickOption = False, scheduler: SchedulerOption = None, as_json: JsonOption = False
) -> None:
    """Rebuild the catalog, restore manifests, remake crops, and set damaged and unknown files aside.

    The next capture of a grid shoots the cells that were set aside. No image is deleted.

    Example: turnrig repair --store data
    """
    from ingest.integrity.repair import repair

    done, findings = _run(repair, store, quick, scheduler)
    told = {
        "Rebuilt the catalog.": done.catalog_rebuilt,
        f"Restored {done.restored:,} manifests and records.": done.restored,
        f"Remade {done.crops_remade:,} crops.": done.crops_remade,
        f"Removed the damaged masks of {done.masks_removed:,} series. `turnrig masks` makes them again, "
        "or the `turnrig import` that brought them.": done.masks_removed,
        f"Moved {done.set_aside:,} files to aside/repair/.": done.set_aside,
        f"{done.to_reshoot:,} images are to be shot again: run their captures once more.": done.to_reshoot,
        f"{done.to_import:,} imported images lost a file, which the store no longer lists. "
        "To have it back, run its `turnrig import` again.": done.to_import,
        _cut_short(done): done.cut_short,
        f"{done.beyond_repair:,} series have neither a manifest nor rows, so their files are only kept aside. "
        "`turnrig merge` brings them back from a backup.": done.beyond_repair,
    }
    lines = [_found(done), *(line for line, count in told.items() if count)]
    lines += [f"Lost: {path}, which held {what}." for path, what in done.lost.items()]
    lines += ["`turnrig merge` brings back what a backup has of that."] * bool(done.lost)
    report(as_json, asdict(done) | {"findings": findings}, "\n".join(lines))
    raise Exit(1 if done.beyond_repair or done.lost or done.unreadable else 0)


@contextmanager
def bulk_job(store: Path, scheduler: str | None) -> Iterator["Workers"]:
    """Workers whose progress shows on stderr now and then."""
    from ingest.parallel.executor import open_workers

    shown_s = time.monotonic()

    def show(images: int) -> None:
        nonlocal shown_s
        if time.monotonic() - shown_s > _PROGRESS_EVERY_S:
            shown_s = time.monotonic()
            print(f"{images:,} images so far", file=sys.stderr)

    try:
        with open_workers(scheduler) as workers:
            workers.on_progress = show
            yield workers
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise TurnrigError(f"The disk of {store} is full. Make room, then run the same command.", MORE_ROOM) from error


def _run(
    job: Callable[..., _Tally], root: Path, quick: bool, scheduler: str | None
) -> tuple[_Tally, list[dict[str, str]]]:
    from ingest.store import Store

    findings: list[dict[str, str]] = []

    def show(fault: "Fault") -> None:
        print(f"{fault.kind:<10} {fault.path}", file=sys.stderr)
        if len(findings) < MOST_LISTED:
            findings.append(fault._asdict())

    with bulk_job(root, scheduler) as workers:
        return job(Store(root), workers, show, quick=quick), findings


def _cut_short(tally: "Tally") -> str:
    return f"An import or a merge seems to have stopped in {tally.cut_short:,} series. Run it again to complete them."


def _found(tally: "Tally") -> str:
    counts = {
        "files missing": tally.missing,
        "files damaged": tally.damaged,
        "files cannot be read now": tally.unreadable,
        "files unknown": tally.unknown,
        "series incomplete": tally.incomplete,
        "series not as in the catalog": tally.unindexed,
        "changes interrupted": tally.interrupted,
    }
    text = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "nothing is wrong"
    offline = f" {tally.offline:,} images are offline, on a disk that is not mounted." if tally.offline else ""
    busy = f" {tally.busy:,} series are being written or changed, and were left out." if tally.busy else ""
    lines = [f"Checked {tally.checked:,} images: {text}.{offline}{busy}", *redo_lines(tally.unfinished_redos)]
    if tally.unreadable:
        lines.append(
            "Files that cannot be read are left as they are. Check their disk, share and permissions, and try again. "
            "If one never reads again, delete it and run `turnrig repair`."
        )
    if tally.looks_lost:
        lines.append(
            f"{tally.looks_lost:,} grids have lost their reference thumbnails in meta/looks. Their images are sound, "
            "but none can be added without `--redo`, unless `turnrig merge` brings the pictures back from a backup."
        )
    return "\n".join(lines)


def redo_lines(redos: Iterable[str]) -> list[str]:
    return [f"A redo of {what} is unfinished, and the old images still stand. Finish it with --redo." for what in redos]


def register(app: Typer) -> None:
    for command in (verify, repair):
        app.command()(command)
