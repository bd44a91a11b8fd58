"""Capturing from Python: turns what a user gives into a request for the engine."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2

from ingest.errors import Problems, UseOption
from ingest.model.filters import choose_checks
from ingest.model.names import MAIN, GridKey, clean_name
from ingest.model.verdicts import Check
from ingest.mounts import local_path
from ingest.registry.categories import categories, look_alikes
from ingest.store import Store
from ingest.writing.claim import require_shootable
from rig.config.plan import Plan, load_plan
from rig.control.connections import Rig
from rig.control.events import Event
from rig.grids import capture as engine
from rig.seams import Place, Vouching
from rig.sessions.changeover import NotSwapped, capture_checked, look_alike_warning
from turnrig.api.rig_file import load_rig
from turnrig.terminal.capture import Terminal
from turnrig.terminal.wording import worded


def capture(
    rig: Rig | str | Path,
    store: str | Path,
    *,
    category: str,
    instance: int | str,
    background: int,
    plan: Plan | str | Path | None = None,
    collection: str = MAIN,
    redo: bool = False,
    waive: str | Iterable[str] = (),
    yes: bool = False,
    operator: str | None = None,
    on_event: Callable[[Event], None] = lambda event: None,
    terminal: Terminal | None = None,
) -> engine.CaptureResult:
    """Shoot one grid, or what is missing of it. Raises InputError before anything moves, or CaptureStopped."""
    terminal = terminal or Terminal(yes=yes)
    grid = requested(
        rig,
        store,
        terminal,
        category=category,
        instance=instance,
        background=background,
        plan=plan,
        collection=collection,
        redo=redo,
        waive=waive,
        operator=operator,
    )
    with grid as (opened, target, request), one_opencv_thread():
        if like := look_alikes(request.key.category, categories(target)):
            logging.getLogger(__name__).warning("%s is a new category. Did you mean %s?", request.key.category, like[0])
        return _watched(opened, target, request, on_event, terminal)


@contextmanager
def requested(
    rig: Rig | str | Path,
    store: str | Path,
    terminal: Terminal,
    *,
    category: str,
    instance: int | str,
    background: int,
    plan: Plan | str | Path | None = None,
    collection: str = MAIN,
    redo: bool = False,
    waive: str | Iterable[str] = (),
    operator: str | None = None,
    try_devices: bool = True,
) -> Iterator[tuple[Rig, Store, engine.GridRequest]]:
    """Yields the rig, store and request for a capture, or raises one InputError with every fault. Writes nothing."""
    target = Store(local_path(store), operator=operator)
    new = str(instance).strip().lower() == "new"
    problems = Problems()
    key = chosen = opened = None
    waived: frozenset[Check] = frozenset()
    with problems:
        key = GridKey.checked(collection, category, 1 if new else _number(instance, problems), background)
        require_shootable(target, key, new=new)
    with problems:
        waived = choose_checks("waive", waive or None)
    with ExitStack() as stack:
        with problems:
            opened = rig if isinstance(rig, Rig) else stack.enter_context(load_rig(rig, terminal))
        with problems:
            chosen = plan_for(target, collection, plan, opened)
        if problems.found and opened and try_devices:  # so that one report has the faults of the devices too
            with problems:
                if chosen:
                    engine.connect_for(opened, chosen, waived)
                else:
                    opened.connect(opened.plan, (), table=True, lamps=frozenset())
        problems.raise_any()
        assert key and chosen and opened
        yield opened, target, engine.GridRequest(key, chosen, new, redo, waived)


def _watched(
    rig: Rig, store: Store, request: engine.GridRequest, on_event: Callable[[Event], None], terminal: Terminal
) -> engine.CaptureResult:
    def keep(alarm: NotSwapped) -> bool:
        """`yes` does not answer this: only someone who sees the table can."""
        key, operator = alarm.unchanged.key, rig.bench.operator
        if isinstance(operator, Vouching) and operator.vouches_for(Place(key.category, key.instance, key.background)):
            return True
        remedy = "Change it, or answer in a terminal.", UseOption("waive", "take it as it stands", "swapped")
        if terminal.input(f"{alarm} Is it right as it stands? [y/N]", *remedy).strip().lower() not in ("y", "yes"):
            raise alarm
        return True

    result, looks_like, _ = capture_checked(rig, store, request, on_event, terminal.decide, keep)
    if result.crop_warning:
        logging.getLogger(__name__).warning(worded(result.crop_warning))
    if looks_like:
        logging.getLogger(__name__).warning(look_alike_warning(result.category, result.instance, looks_like))
    return result


@contextmanager
def one_opencv_thread() -> Iterator[None]:
    """Limits OpenCV to one thread. Frames are worked on side by side already, so its own would only spin."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)


def plan_for(store: Store, collection: str, plan: Plan | str | Path | None, rig: Rig | None = None) -> Plan:
    """The plan given, or else the collection's, or else the paper's less what the rig lacks."""
    return chosen_plan(store, collection, plan) or (rig.fullest_plan() if rig else Plan())


def chosen_plan(store: Store, collection: str, plan: Plan | str | Path | None) -> Plan | None:
    """The plan given, or else the collection's, if it has one."""
    if plan is not None:
        return plan if isinstance(plan, Plan) else load_plan(plan)
    record = store.collection(clean_name("collection", collection))
    return Plan.model_validate(record.plan) if record and record.plan else None


def _number(instance: int | str, problems: Problems) -> int:
    try:
        return int(str(instance))
    except ValueError:
        problems.add(f"The instance must be a number or `new`, not {str(instance)[:40]!r}.")
        return 1
