"""Walks a worklist with one open rig: a prompt, a capture, its verdict, the next."""

from dataclasses import dataclass, field, replace

from ingest.errors import InputError, Problems, UseOption
from ingest.model.names import GridKey
from ingest.model.verdicts import Check
from ingest.registry.backgrounds import list_backgrounds
from ingest.registry.reshoots import queued_again, set_queued_again
from ingest.registry.worklists import Worklist, edit_worklist
from ingest.store import Store
from ingest.writing.commit import GridFolders, settle_all
from rig.config.plan import Plan
from rig.control.connections import Rig
from rig.control.events import Event, RigFree
from rig.engine.outcome import CaptureStopped
from rig.grids.capture import GridRequest, check_store, connect_for
from rig.session_prompts import Answer, Finished, GridDone, NotChanged, Person, Question, Stopped, Swap
from rig.sessions.changeover import NotSwapped, capture_checked
from rig.sessions.worklist import as_stored, remaining


@dataclass
class SessionResult:
    """What a session shot and skipped."""

    worklist: str
    planned: int  # grids
    remaining: int
    complete: bool = False
    shot: list[GridDone] = field(default_factory=list)  # by this session
    skipped: list[GridKey] = field(default_factory=list)
    overruled: list[GridKey] = field(default_factory=list)  # stored although they looked unchanged
    without_masks: int = 0  # grids whose masks were to be made meanwhile, and were not
    problem: str | None = None  # of the grid at which it was quit


class Session:
    """Shoots a worklist's remaining grids, and asks `person` to set the table for each.

    It does the prompting itself, so the rig's own operator should confirm each `Place` without asking.
    """

    def __init__(
        self, rig: Rig, store: Store, worklist: Worklist, plan: Plan, person: Person, waive: frozenset[Check]
    ) -> None:
        self._rig = rig
        self._store = store
        self._worklist = worklist
        self._plan = plan
        self._person = person
        self._waive = waive
        self._prints = {record.number: record for record in list_backgrounds(store)}
        self._queue: list[GridKey] = []
        self._anew: set[GridKey] = set()  # those that are whole, and are to be shot again
        self._queued: set[GridKey] = set()  # the same, but by the store's record, so they outlast a skip
        self._last: GridKey | None = None
        self._after_last = False  # whether the last grid's object and print are still on the table
        self._posed: Question | None = None  # shown early, and not yet answered
        self._limit: int | None = None
        self.result = SessionResult(worklist.name, len(worklist.grids), len(worklist.grids))

    @property
    def queue(self) -> tuple[GridKey, ...]:
        return tuple(self._queue)

    def run(self, limit: int | None = None, last: GridKey | None = None) -> SessionResult:
        """Until the list ends, the person quits or `limit` grids are shot. `result` holds after any error too.

        `last` is the grid that the session before finished with, which this one can then redo."""
        self._limit, self._last, self._queued = limit, last, queued_again(self._store)
        if self._store.origin():
            settle_all(self._store.open())
        self._queue = remaining(self._store, self._worklist)
        try:
            if self._queue:
                self._prepare()
            while (question := self._next(self._queue, self._last, len(self.result.shot))) and self._follow(question):
                pass
        finally:
            self.result.remaining = len({*self._queue, *self.result.skipped} - self._anew)
            self.result.complete = not self.result.remaining
        return self.result

    def _prepare(self) -> None:
        """Every fault shows before the first prompt, and the devices open while nobody waits with an object in hand."""
        problems = Problems()
        with problems:
            check_store(self._store, self._rig, GridRequest(self._queue[0], self._plan, redo=True))
        with problems:
            connect_for(self._rig, self._plan, self._waive)
        problems.raise_any()
        if self._worklist.plan is None:
            plan = {"plan": as_stored(self._plan)}
            self._worklist = edit_worklist(self._store, self._worklist, lambda now: now.model_copy(update=plan))

    def _next(self, queue: list[GridKey], last: GridKey | None, shot: int) -> Swap | Finished | None:
        if not queue or (self._limit is not None and shot >= self._limit and queue[0] not in self._anew):
            return Finished(last) if last else None
        key, total = queue[0], self.result.planned
        instance, anew = self._store.instance(key), key in self._anew | self._queued
        return Swap(
            key,
            position=total - len(queue) - len(self.result.skipped) + 1,
            total=total,
            last=last,
            after_last=self._after_last,
            object_notes=instance.notes if instance else "",
            background_notes=self._prints[key.background].notes if key.background in self._prints else "",
            unfinished=self._is_begun(key, anew),
            anew=anew,
        )

    def _is_begun(self, key: GridKey, anew: bool) -> bool:
        """A grid that is to be shot anew is begun once its redo is."""
        folders = GridFolders(self._store, key, redo=anew)
        grid = folders.manifest() if (folders.root / key.manifest_path).exists() else None
        return bool(grid and not grid.all_discarded)

    def _ask(self, question: Question) -> Answer:
        if question != self._posed:
            self._person.pose(question)
        self._posed = None
        if (answer := self._person.answer(question)) not in question.answers:
            raise ValueError(f"{answer!r} is no answer to {question}")
        return answer

    def _follow(self, question: Swap | Finished) -> bool:
        """Whether the session goes on."""
        answer = self._ask(question)
        self._after_last = False
        if answer == "redo" and self._last:
            self._queue.insert(0, self._last)
            self._anew.add(self._last)
            return True
        if answer == "shoot":
            answer = self._shoot(self._queue[0])
        if answer.startswith("skip"):
            self._skip(answer)
        return answer != "quit"

    def _shoot(self, key: GridKey) -> Answer:
        """Tries until the grid is whole, and then returns `shoot`; or until the person skips it or quits."""
        redo = key in self._anew | self._queued
        answer: Answer = "shoot"

        def keep(alarm: NotSwapped) -> bool:
            nonlocal answer
            if (answer := self._ask(NotChanged(alarm.unchanged))) in ("skip", "quit"):
                raise alarm
            return answer == "keep"

        while True:
            request = GridRequest(key, self._plan, redo=redo, waive=self._waive)
            try:
                done = capture_checked(self._rig, self._store, request, self._hear, lambda restart: False, keep)
            except NotSwapped:
                return answer
            except (CaptureStopped, InputError) as error:
                self._after_last = False
                answer = self._ask(_stopped(key, error))
                if answer == "redo":
                    redo = True
                    with self._store.lock_grid(key):
                        GridFolders(self._store, key, redo=True).abandon_redo()
                elif answer == "quit" and isinstance(error, InputError):
                    raise
                elif answer == "quit":
                    self.result.problem = error.message
            else:
                self._last = self._queue.pop(0)
                self._anew.discard(key)
                if key in self._queued:
                    self._queued.discard(key)
                    set_queued_again(self._store, key, False)
                self.result.overruled += [key] * done.overruled
                self.result.shot.append(GridDone(done.result, done.looks_like))
                self._person.tell(self.result.shot[-1])
                return "shoot"
            if answer in ("skip", "quit"):
                return answer

    def _hear(self, event: Event) -> None:
        """The next prompt is shown as soon as the rig is free, while the last images are still being written."""
        self._person.tell(event)
        if isinstance(event, RigFree):
            self._after_last = True
            self._posed = self._next(self._queue[1:], event.key, len(self.result.shot) + 1)
            assert self._posed
            self._person.pose(self._posed)

    def _skip(self, answer: Answer) -> None:
        """Skipped grids go to the end of the stored list, so that the next session starts where this one stopped."""
        first = self._queue[0]
        skipped = [
            key
            for key in self._queue
            if key == first
            or (answer == "skip object" and (key.category, key.instance) == (first.category, first.instance))
            or (answer == "skip background" and key.background == first.background)
        ]
        gone = set(skipped)
        self._queue = [key for key in self._queue if key not in gone]
        self.result.skipped += [key for key in skipped if key not in self._anew]
        self._anew -= gone
        edit_worklist(self._store, self._worklist, lambda now: now.holding(sorted(now.keys, key=gone.__contains__)))


def _stopped(key: GridKey, error: CaptureStopped | InputError) -> Stopped:
    """After a move that cannot be undone, continuing would only fail again, so starting anew comes first."""
    question = Stopped(key, error.message, error.pictures if isinstance(error, CaptureStopped) else ())
    if any(isinstance(remedy, UseOption) and remedy.name == "redo" for remedy in error.message.remedies):
        return replace(question, answers=("redo", "shoot", "skip", "quit"))
    return question
