"""Capturing from Python: turns what a user gives into a request for the engine."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

import cv2

from ingest.errors import Problems
from ingest.filters import choose
from ingest.names import MAIN, GridKey, clean_name
from ingest.store import Store
from ingest.verdicts import CHECKS, Check
from rig import capture as engine
from rig.connections import Rig
from rig.events import Event
from rig.plan import Plan, load_plan
from turnrig.rig_file import load_rig
from turnrig.terminal import Terminal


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
    on_event: Callable[[Event], None] = lambda event: None,
    terminal: Terminal | None = None,
) -> engine.CaptureResult:
    """Shoot one grid, or what is missing of it. Raises InputError before anything moves, or CaptureStopped."""
    terminal = terminal or Terminal(yes=yes)
    target = Store(Path(store).expanduser())
    new = str(instance).strip().lower() == "new"
    problems = Problems()
    key = chosen = opened = None
    waived: frozenset[Check] = frozenset()
    with problems:
        key = GridKey.checked(collection, category, 1 if new else _number(instance, problems), background)
    with problems:
        waived = choose("--waive", waive or None, CHECKS)
    with problems:
        chosen = plan_for(target, collection, plan)
    with ExitStack() as stack:
        with problems:
            opened = rig if isinstance(rig, Rig) else stack.enter_context(load_rig(rig, terminal))
        if problems.found and opened:  # so that one report has the faults of the devices too
            with problems:
                if chosen:
                    engine.connect_for(opened, chosen, waived)
                else:
                    opened.connect(opened.plan, (), table=True, lamps=frozenset())
        problems.raise_any()
        assert key and chosen and opened
        request = engine.Request(key, chosen, new, redo, waived)
        # Frames are worked on side by side already, and OpenCV's own threads would only spin.
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        return engine.capture(opened, target, request, on_event, terminal.decide)


def plan_for(store: Store, collection: str, plan: Plan | str | Path | None) -> Plan:
    if plan is not None:
        return plan if isinstance(plan, Plan) else load_plan(plan)
    record = store.collection(clean_name("collection", collection)) if store.origin() else None
    return Plan.model_validate(record.plan if record else {})


def _number(instance: int | str, problems: Problems) -> int:
    try:
        return int(str(instance))
    except ValueError:
        problems.add(f"The instance must be a number or `new`, not {str(instance)[:40]!r}.")
        return 1
