"""Shoots many grids without an operator, with one rig in each of several processes."""

import multiprocessing
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from functools import partial

from ingest.errors import Argument, InputError, Message, TurnrigError
from ingest.model.names import Cell, GridKey
from ingest.parallel.executor import cores
from ingest.store import Store
from ingest.writing.claim import axes_with, bytes_needed, require_shootable
from rig.config.plan import Plan
from rig.engine.outcome import CaptureStopped
from rig.grids.capture import CaptureResult

Shoot = Callable[[GridKey], CaptureResult]  # opens a rig and shoots one grid. It is sent to other processes
_Outcome = tuple[int, str | None]  # the images that were stored, and why the grid is not complete
_MOST_JOBS = 16  # each rig takes about 200 MB


@dataclass
class BatchResult:
    """How far a batch of grids has got."""

    grids: int
    complete_grids: int
    planned: int  # images
    stored: int = 0  # by this run
    problems: list[str] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        return self.complete_grids == self.grids


class Batch:
    """Some grids of one collection. Making one writes nothing, and refuses what cannot be shot or will not fit."""

    def __init__(self, store: Store, keys: Sequence[GridKey], plan: Plan) -> None:
        cells = set(plan.cells(axes_with(store, keys[0].collection, plan.axes)))
        self.due = [key for key in keys if not _has(store, key, cells)]
        self.result = BatchResult(len(keys), len(keys) - len(self.due), len(keys) * plan.count)
        for key in self.due:
            require_shootable(store, key)
        _check_room(store, len(self.due) * plan.count, plan)

    def run(self, shoot: Shoot, jobs: int | None, on_progress: Callable[[BatchResult], None]) -> None:
        """A grid that fails is noted, and the others go on. By default there is a job for each core."""
        result = self.result
        on_progress(result)
        for stored, problem in _each(partial(_attempt, shoot), self.due, jobs or min(cores(), _MOST_JOBS)):
            result.stored += stored
            result.complete_grids += problem is None
            result.problems += [problem] if problem else []
            on_progress(result)


def _attempt(shoot: Shoot, key: GridKey) -> _Outcome:
    try:
        return shoot(key).stored, None
    except TurnrigError as error:
        return (error.result.stored if isinstance(error, CaptureStopped) else 0), Message(f"{key}:", error.message)


def _check_room(store: Store, images: int, plan: Plan) -> None:
    needed = bytes_needed(images, plan.size, "jpg" if plan.format == "native" else "png")
    if needed > (free := shutil.disk_usage(store.nearest_existing()).free):
        raise InputError(
            f"{images:,} images can take up to {needed / 1e9:,.1f} GB, and the disk of {store.root} has "
            f"{free / 1e9:,.1f} GB free. Make room, or ask for fewer",
            Argument("instances"),
            ".",
        )


def _has(store: Store, key: GridKey, cells: set[Cell]) -> bool:
    """A killed run can leave a manifest ahead of the catalog, and its folder in `pending/` shows that."""
    grid = store.manifest(key)
    whole = grid and grid.closed and cells <= {image.cell for image in grid.images}
    return bool(whole) and not (store.root / "pending" / key.label).exists()


def _each(work: Callable[[GridKey], _Outcome], keys: list[GridKey], jobs: int) -> Iterator[_Outcome]:
    if (jobs := min(jobs, len(keys))) <= 1:
        yield from map(work, keys)
        return
    # Processes, because with small frames the engine's own Python is much of the work.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _serve_parent)
    try:
        for future in as_completed([pool.submit(work, key) for key in keys]):
            yield future.result()
    except BrokenProcessPool:
        raise TurnrigError("A rig's process was killed. Try again, with fewer", Argument("jobs"), ".") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _serve_parent() -> None:
    """A worker finishes its grid at Ctrl-C, and does not outlive a parent that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def follow() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
