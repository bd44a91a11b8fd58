"""The one thread that owns the rig. It keeps a session open, and runs errands while that waits for an answer."""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, cast

from ingest.errors import TurnrigError
from ingest.model.axes import Axes
from ingest.model.names import GridKey
from ingest.registry.worklists import Worklist, worklist_names
from ingest.store import Store
from ingest.writing.claim import axes_with
from rig.config.plan import Plan
from rig.control.connections import Rig
from rig.control.events import Event, Retrying, RigFree
from rig.seams import Place, Prompt
from rig.session_prompts import Answer, GridDone, NotChanged, Question, Stopped, Swap
from rig.sessions.session import Session
from rig.sessions.worklist import plan_of, queue_again, worklist_or_new
from turnrig.api.capturing import one_opencv_thread, plan_for
from turnrig.api.rig_file import load_rig
from turnrig.console.bench.board import Board
from turnrig.console.bench.errands import Errands, told
from turnrig.console.bench.mailbox import Conflict, Mailbox
from turnrig.console.bench.stamps import registers_stamp
from turnrig.sessions import open_session

Activity = Literal["starting", "waiting", "capturing", "turning", "examining", "calibrating"]
CLOSING_LIMIT_S = 60.0
_NAP_S = 0.03
_LOOK_EVERY_S = 1.0  # for what another turnrig has changed in the registers, and for a lamp board that is back


class _Replan(Exception):
    """What is to be shot has changed, so the session starts over."""


class Attendant:
    """Runs the rig for the browser, as the session's `Person` and the bench's `Operator`.

    The methods under "Any thread" only leave a request for the rig's thread, and return at once.
    """

    def __init__(
        self, rig: Rig | str | Path, store: Store, name: str, plan: Plan | None, waive: frozenset[str]
    ) -> None:
        self.rig = rig if isinstance(rig, Rig) else load_rig(rig, self)
        self.store, self.name, self.plan = store, name, plan
        self.mailbox, self.board = Mailbox(), Board()
        self.errands = Errands(self.rig, None if isinstance(rig, Rig) else rig)
        self.activity: Activity = "starting"
        self.stopping = False
        self.session: Session | None = None
        self.swap: Swap | None = None  # the last one posed, which names the grid in hand
        self.on_table: GridKey | None = None  # the grid that was begun last, unless it was skipped since
        self.redoing: GridKey | None = None  # a redo that has begun, and is neither done nor skipped
        self.problem = ""  # why there is no session
        self._waive = waive
        self._lock = threading.Lock()
        self._due: list[tuple[Activity, Callable[[], None]]] = []  # errands
        self._closing = self._replan = False
        self._trouble: GridKey | None = None  # the grid whose failure waits for the operator. No replan hides that
        self._last: GridKey | None = None
        self._failure: TurnrigError | None = None
        self._thread = threading.Thread(target=self._run, name="turnrig-rig", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Returns with the table at rest and the lamps off, or raises."""
        self._closing = True
        self.stop()
        self._thread.join(CLOSING_LIMIT_S)
        if self._thread.is_alive():
            raise TurnrigError(f"The rig did not stop in {CLOSING_LIMIT_S:g} s. Switch its power off.")
        self.rig.stop_requested.clear()  # whoever lent the rig may use it again
        if self._failure:
            raise self._failure

    @property
    def worklist(self) -> Worklist:
        return worklist_or_new(self.store, self.name, self.plan)

    # Any thread

    @property
    def free(self) -> bool:
        return not self.stopping and self.activity in ("starting", "waiting")

    def stop(self) -> None:
        with self._lock:
            self.stopping = True
            self._due.clear()
            self.mailbox.withdraw()
            self.rig.stop_requested.set()

    def reply(self, ticket: str, answer: str, operator: str) -> None:
        """Answers the open question. A grid that this begins is recorded under the name `operator`."""
        with self._lock:
            self.mailbox.reply(ticket, answer)
            self.store.operator = operator

    def pause(self, paused: bool) -> None:
        with self._lock:
            if not paused:
                self.board.resume()
                self.rig.pause_requested.clear()
            elif self.activity == "capturing":
                self.rig.pause_requested.set()
            else:
                raise Conflict("No capture is running.")

    def replan(self, mended: Callable[[GridKey], bool] = lambda key: False) -> None:
        """Has the worklist read anew, after the capture in hand. A failed grid's question stays, unless `mended`."""
        with self._lock:
            self._replan = True
            if self._trouble and mended(self._trouble):
                self._trouble = None
            if not self._trouble and (posted := self.mailbox.waiting) and isinstance(posted.question, Question):
                self.mailbox.withdraw()

    def turn(self, angle_deg: float) -> None:
        with self._lock:
            self._send("turning", partial(self.errands.turn, angle_deg))

    def light(self, lamps: frozenset[int], *, toggle: bool) -> None:
        """Switches these lamps on, or toggles them. Toggles add up, however quickly they come."""
        with self._lock:
            wanted = self.errands.wanted_lamps ^ lamps if toggle else lamps
            self._send("waiting", partial(self.errands.light, wanted))
            self.errands.wanted_lamps = wanted

    def examine(self) -> None:
        with self._lock:
            self._send("examining", partial(self.errands.examine, self.store, self._current_plan))

    def calibrate(self, board: bool) -> None:
        with self._lock:
            self._send("calibrating", partial(self.errands.calibrate, self._current_plan, board))

    def _send(self, activity: Activity, errand: Callable[[], None]) -> None:
        if not self.free:
            raise Conflict(f"The rig is {'stopping' if self.stopping else self.activity}. Wait, or press Stop.")
        self._due = [*(other for other in self._due if other[0] != activity), (activity, errand)]

    # The rig's thread

    def _run(self) -> None:
        try:
            with self.rig, one_opencv_thread():
                while not self._closing:
                    try:
                        self._work()
                    except _Replan:
                        pass
                    except KeyboardInterrupt:
                        self._halt()
        except TurnrigError as error:
            self._failure = error

    def _work(self) -> None:
        self.activity, self.problem, self._replan, self._trouble = "starting", "", False, None
        self.errands.keep_dark()
        try:
            if self.name in worklist_names(self.store):
                with open_session(self.rig, self.store, self.name, self, waive=self._waive) as self.session:
                    self.session.run(last=self._last)
                self._last = None
                if self.session.result.remaining:  # those that were skipped
                    return
        except _Replan:
            raise
        except Exception as error:
            self.problem, self._trouble = told(error), None
            self.errands.make_safe()
        finally:
            self.session = None
            self._keep_redo()
        self.mailbox.withdraw()
        self._wait(())

    def _halt(self) -> None:
        self.errands.make_safe(moving=self.activity in ("turning", "examining", "calibrating"))
        with self._lock:
            self.rig.stop_requested.clear()
            self.rig.pause_requested.clear()
            self.mailbox.withdraw()
            self.activity, self.stopping = "starting", False

    def _keep_redo(self) -> None:
        """Queues an unfinished redo again, or the next session would take the old grid as done."""
        key, self.redoing = self.redoing, None
        if key:
            with suppress(TurnrigError, OSError):  # it is flagged as an unfinished redo all the same
                queue_again(self.store, self.worklist, key)

    def _current_plan(self) -> Plan:
        worklist = self.worklist
        return plan_for(self.store, worklist.collection, plan_of(worklist), self.rig)

    def _axes(self) -> Axes:
        """What the cells of the capture in hand mean."""
        return axes_with(self.store, self.worklist.collection, self.rig.plan.axes)

    def pose(self, question: Question) -> None:
        if isinstance(question, Swap):
            self.swap = question
        elif isinstance(question, Stopped) and question.pictures:
            self.board.fail("stopped", question.problem, question.pictures, self._axes())
        with self._lock:
            self._trouble = self.on_table if isinstance(question, Stopped | NotChanged) else None
            if self.stopping or (self._replan and not self._trouble):
                self.mailbox.withdraw()
            else:
                self.mailbox.post(question, question.answers)

    def answer(self, question: Question) -> Answer:
        starting = ("shoot", "keep", "redo") if isinstance(question, Stopped) else ("shoot", "keep")
        answer = cast(Answer, self._wait(starting))
        self.redoing = self.redoing if self.activity == "capturing" else None
        if self.activity == "capturing" and self.swap:
            self.on_table, self.rig.zero_moved = self.swap.key, False  # the object's place is the new zero
            if self.swap.anew or answer == "redo":
                self.redoing = self.swap.key
            self.board.begin()
            self.errands.hand_over()
        elif answer.startswith("skip"):
            self.on_table = None
        return answer

    def tell(self, event: Event | GridDone) -> None:
        if isinstance(event, Retrying):
            self.board.fail(event.cause, event.message, event.pictures, self._axes())
        self.board.tell(event)
        if isinstance(event, RigFree):
            self._last = event.key
        elif isinstance(event, GridDone):
            self.redoing = None

    def ask(self, prompt: Prompt) -> None:
        if isinstance(prompt, Place):  # the session has asked for it already
            return
        self.mailbox.post(prompt, ("done",))
        while not self.mailbox.take():
            self._nap()

    def _nap(self) -> None:
        self.rig.stop_requested.wait(_NAP_S)
        if self.stopping or self._closing:
            raise KeyboardInterrupt

    def _wait(self, starting: Collection[str]) -> str:
        """Runs errands until an answer comes. One in `starting` starts a capture, during which none is taken."""
        self.errands.keep_dark()
        with self._lock:
            self.activity = "waiting"
            self.rig.pause_requested.clear()
        stamp, looked_s = registers_stamp(self.store), time.monotonic()
        while True:
            self._nap()
            with self._lock:
                if answer := self.mailbox.take():
                    self._due.clear()
                    self.activity, self._trouble = "capturing" if answer in starting else "waiting", None
                    return answer
                self.activity, errand = self._due.pop(0) if self._due else ("waiting", None)
            if errand:
                self._run_errand(errand)
            elif self._replan and not self._trouble:
                raise _Replan
            elif time.monotonic() > looked_s + _LOOK_EVERY_S:
                alarm = self.errands.lamp_alarm
                self.errands.keep_dark()
                board_is_back = bool(alarm) and not self.errands.lamp_alarm
                self._replan |= board_is_back or registers_stamp(self.store) != stamp
                looked_s = time.monotonic()
            else:
                self.errands.run(self.errands.monitors.refresh)

    def _run_errand(self, errand: Callable[[], None]) -> None:
        self.errands.problem = ""
        if self.activity != "waiting":  # the table moves, so "leave the background as it is" would be wrong
            self.mailbox.withdraw()
            self._replan, self._trouble = True, None
        if self.activity == "calibrating":
            self.on_table = None
        self.errands.run(errand)
