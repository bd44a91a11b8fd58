"""`session --masks`: makes each finished grid's masks while the next is shot."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from ingest.calibration import CALIBRATE
from ingest.errors import InputError
from ingest.store import Store
from rig.control.connections import Rig
from rig.control.events import Event
from rig.session_prompts import Answer, GridDone, Person, Question
from rig.sessions.session import SessionResult


class SessionMasks:
    """Wraps a session's `Person`, to hear of each finished grid and start its masks.

    `turnrig masks` runs as a process of the lowest priority, so that the rig never waits for it.
    """

    def __init__(self, rig: Rig, store: Store, person: Person) -> None:
        if not (rig.calibration and any(camera.geometry for camera in rig.calibration.cameras)):
            raise InputError("Masks need camera poses, and this rig has none.", CALIBRATE)
        self._store, self._person = store, person
        self._thread, self._jobs = ThreadPoolExecutor(1), list[Future[bool]]()
        self._lock, self._stopped = threading.Lock(), False
        self._running: subprocess.Popen[bytes] | None = None

    @contextmanager
    def working(self, result: SessionResult) -> Iterator[None]:
        """At its end it waits for the last masks, unless the session was interrupted, and counts those that failed."""
        try:
            yield
            self._thread.shutdown()
        finally:
            with self._lock:
                self._stopped = True
                if self._running:
                    self._running.terminate()
            result.without_masks = sum(not job.result() for job in self._jobs)

    def pose(self, question: Question) -> None:
        self._person.pose(question)

    def answer(self, question: Question) -> Answer:
        return self._person.answer(question)

    def tell(self, event: Event | GridDone) -> None:
        self._person.tell(event)
        if isinstance(event, GridDone):
            names = ("collection", "category", "instance", "background")
            filters = [f"--{name}={getattr(event.result, name)}" for name in names]
            self._jobs.append(self._thread.submit(self._make, filters))

    def _make(self, filters: list[str]) -> bool:
        command = [sys.executable, "-P", "-m", "turnrig", "masks", f"--store={self._store.root}", *filters]
        idle, nowhere = getattr(subprocess, "IDLE_PRIORITY_CLASS", 0), subprocess.DEVNULL
        with self._lock:
            if self._stopped:
                return False
            process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, creationflags=idle)
            self._running = process
        if sys.platform != "win32":
            os.setpriority(os.PRIO_PROCESS, process.pid, 19)
        return process.wait() == 0
