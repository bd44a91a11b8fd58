"""Forked worker processes, for jobs on many small files.

Such a job is mostly Python and short system calls, so threads would only take turns with the interpreter's lock. A
forked process has the program loaded already, which takes a new one half a second.
"""

import ctypes
import gc
import mmap
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import ParamSpec, TypeVar

from ingest.errors import Resume, TurnrigError

_PR_SET_PDEATHSIG = 1  # see prctl(2)
_P = ParamSpec("_P")
_T = TypeVar("_T")
_ended: mmap.mmap | None = None  # in a worker, its pool's


def can_fork() -> bool:
    """Only a process with one thread can do so safely, since another thread might be holding a lock."""
    if sys.platform != "linux":
        return False
    try:
        multiprocessing.get_context("fork").Lock()
        return len(list(Path("/proc/self/task").iterdir())) == 1
    except (OSError, ImportError):  # some containers have no semaphores, or no /proc
        return False


@contextmanager
def forked(processes: int) -> Iterator[Executor]:
    """At its end it waits only for the jobs that have begun."""
    pool = _Pool(processes)
    try:
        yield pool
    except BrokenProcessPool as error:
        raise TurnrigError("A worker process was killed, perhaps for lack of memory.", Resume()) from error
    finally:
        pool.ended[0] = True
        pool.shutdown(cancel_futures=True)


class _Pool(ProcessPoolExecutor):
    def __init__(self, processes: int) -> None:
        self.ended = mmap.mmap(-1, 1)  # shared with the workers, whose queued jobs cannot be cancelled
        super().__init__(processes, multiprocessing.get_context("fork"), _start_worker, (os.getpid(), self.ended))

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        return super().submit(_unless_ended, partial(fn, *args, **kwargs))


def _unless_ended(job: Callable[[], _T]) -> _T:
    if _ended and _ended[0]:
        raise CancelledError
    return job()


def _start_worker(parent: int, ended: mmap.mmap) -> None:
    global _ended
    _ended = ended
    os.setpgid(0, 0)  # Ctrl-C is for the parent, which lets the running jobs end
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # or collecting garbage would copy all of the parent's memory
    # If the parent is killed, no worker may go on writing, or keep its locks.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
