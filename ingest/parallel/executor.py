"""Runs the work of a bulk job, on this machine's cores or on a Dask cluster that shares its filesystem."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib import import_module
from typing import TypeVar

from ingest.errors import Argument, InputError, TurnrigError
from ingest.extras import need_extra

CONNECT_LIMIT_S = 10.0
NO_WORKER_LIMIT_S = 60.0
FILES_A_JOB = 512
MANY_FILES = 5000
_BYTES_A_JOB = 32 << 20
_POLL_S = 2.0
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Workers:
    """The threads or the cluster of one bulk job."""

    def __init__(self, executor: Executor, threads: Callable[[], int], address: str | None = None) -> None:
        self.address = address  # a cluster's
        self.on_progress: Callable[[int], None] = lambda images: None  # a job tells it how many it has done
        self._executor = executor
        self._threads = threads

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        """Results in the order of the items, which are drawn only a few ahead.

        `work` runs again if its worker dies, so it must be repeatable. It must pickle, take absolute paths, and leave
        the catalog to the caller.
        """
        running: deque[Future[_Result]] = deque()
        room = 2 * self._threads() + 2
        try:
            for item in items:
                running.append(self._executor.submit(work, item))
                if len(running) >= room:
                    yield self._result(running.popleft())
            while running:
                yield self._result(running.popleft())
        finally:
            for future in running:
                future.cancel()

    @contextmanager
    def for_files(self, files: int) -> Iterator["Workers"]:
        """The workers for reading and writing so many files: processes instead of threads, where those are quicker."""
        if self.address is None and files >= MANY_FILES and self._threads() > 1:
            from ingest.parallel.forking import can_fork, forked

            if can_fork():
                with forked(self._threads()) as pool:
                    workers = Workers(pool, self._threads)
                    workers.on_progress = self.on_progress
                    yield workers
                return
        yield self

    def _result(self, future: Future[_Result]) -> _Result:
        seen = time.monotonic()
        while not wait([future], _POLL_S).done and not future.cancelled():
            if self._threads():
                seen = time.monotonic()
            elif time.monotonic() - seen > NO_WORKER_LIMIT_S:
                future.cancel()
                raise TurnrigError(
                    f"The Dask cluster has had no worker for {NO_WORKER_LIMIT_S:g} s. "
                    "Start one, then run the same command."
                )
        return future.result()


def in_jobs(items: Iterable[_Item], weight: Callable[[_Item], tuple[int, int]]) -> Iterator[list[_Item]]:
    """Lists that are each worth one job. `weight` gives an item's files and bytes."""
    job, files, size = list[_Item](), 0, 0
    for item in items:
        job.append(item)
        more_files, more_bytes = weight(item)
        files, size = files + more_files, size + more_bytes
        if files >= FILES_A_JOB or size >= _BYTES_A_JOB:
            yield job
            job, files, size = [], 0, 0
    if job:
        yield job


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def open_workers(scheduler: str | None = None) -> Iterator[Workers]:
    if scheduler is not None:
        with _cluster(scheduler) as workers:
            yield workers
        return
    # For large files threads suffice: reading, hashing and the image codecs all release the interpreter's lock.
    threads = cores()
    with ThreadPoolExecutor(threads, thread_name_prefix="turnrig-job") as pool:
        yield Workers(pool, lambda: threads)


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    need_extra("cluster", Argument("scheduler"))
    distributed = import_module("distributed")
    try:
        client = distributed.Client(address, timeout=CONNECT_LIMIT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from error

    def threads() -> int:
        return sum(client.nthreads().values()) if client.status == "running" else 0

    try:
        yield Workers(client.get_executor(pure=False), threads, address)
    except (distributed.KilledWorker, distributed.comm.CommClosedError, CancelledError) as error:
        raise TurnrigError(f"The Dask cluster at {address} gave up ({error!r}). Run the same command.") from error
    except RuntimeError as error:
        if "deserialization of the task graph" not in str(error):  # Dask has no class for it
            raise
        raise InputError(
            f"The Dask scheduler at {address} cannot load this job ({error.__cause__}). "
            "Install the same turnrig for it and for its workers."
        ) from error
    finally:
        client.close(timeout=CONNECT_LIMIT_S)
