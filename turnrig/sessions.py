"""Worklists and sessions from Python: finds the rig, the store and the plan for them."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ingest.errors import InputError
from ingest.model.filters import choose_checks
from ingest.registry.worklists import Worklist, count_swaps, read_worklist, write_worklist
from ingest.store import Store
from rig.config.plan import Plan
from rig.config.toml_file import read_toml
from rig.control.connections import Rig
from rig.grids.capture import connect_for
from rig.grids.estimate import estimate, try_streams
from rig.session_prompts import Person
from rig.sessions.session import Session
from rig.sessions.worklist import WorklistSpec, make_worklist, plan_of, remaining
from turnrig.api.capturing import chosen_plan, one_opencv_thread, plan_for
from turnrig.api.rig_file import load_rig, rig_path, simulated_rig
from turnrig.terminal.capture import Terminal

_EMULATED = ("grbl", "lcus", "numato", "manual", "webcam", "gphoto2")
_REGISTERS = ("instances", "categories", "backgrounds", "worklists", "collections")


@dataclass(frozen=True)
class Outlook:
    """What is left of a worklist."""

    worklist: str
    planned: int
    remaining: int
    object_swaps: int
    background_swaps: int
    images: int
    rig_seconds: float
    seconds: float  # with the swaps
    bytes: int  # on the high side
    grids: list[dict[str, str | int]]


def emulated(rig: str | Path) -> Rig:
    """The emulators in place of a rig file's devices. No real device is opened."""
    path = rig_path(rig)
    tables = read_toml(path, "rig file") if path else {}
    listed = tables.get("cameras")
    for device in (tables.get("turntable"), tables.get("lamps"), *(listed if isinstance(listed, list) else ())):
        # Another package's driver could reach its real device past the simulator, so our own stands in for it.
        if isinstance(device, dict) and str(device.get("driver")).strip().lower() not in _EMULATED:
            device.pop("driver", None)
            device.pop("options", None)
    return simulated_rig(tables, path)[0]


def plan_worklist(
    store: Store, spec: WorklistSpec, plan: Plan | str | Path | None, rig: str | Path, swap_s: float
) -> tuple[Outlook, list[str]]:
    """Plans a worklist and saves it, unless the rig cannot shoot it. Returns its totals, and the prints it lacks."""
    worklist, shortfalls = make_worklist(store, spec, chosen_plan(store, spec.collection, plan))
    ahead = outlook(store, worklist, rig, swap_s)
    write_worklist(store, worklist)
    return ahead, shortfalls


def outlook(store: Store, worklist: Worklist, rig: str | Path, swap_s: float) -> Outlook:
    """Estimates the time and disk space for the rest of a worklist, on emulators with the rig's settings."""
    keys = remaining(store, worklist)
    with emulated(rig) as twin:
        twin.settings = twin.settings.model_copy(update={"timing": load_rig(rig, Terminal()).settings.timing})
        plan = plan_for(store, worklist.collection, plan_of(worklist), twin)
        connect_for(twin, plan, frozenset())
        grid = estimate(twin, plan, try_streams(twin, list(twin.cameras)), twin.settings.checks.waive)
    swaps, count = count_swaps(keys), len(keys)
    return Outlook(
        worklist.name,
        len(worklist.grids),
        count,
        *swaps,
        images=count * grid.images,
        rig_seconds=round(count * grid.seconds),
        seconds=round(count * grid.seconds + swap_s * (sum(swaps) + 2 * bool(keys))),
        bytes=count * grid.bytes,
        grids=[{"category": key.category, "instance": key.instance, "background": key.background} for key in keys],
    )


@contextmanager
def open_session(
    rig: Rig | str | Path,
    store: Store,
    name: str,
    person: Person,
    *,
    waive: str | Iterable[str] = (),
    simulate: bool = False,
    scratch: Path | None = None,
    masks: bool = False,
    terminal: Terminal | None = None,
) -> Iterator[Session]:
    """Opens a session on the worklist `name`. Call its `run`; `person` answers its questions.

    `simulate` rehearses the whole list on emulators, into `scratch` or a temporary folder, and only reads `store`.
    `terminal` is asked to work a table or lamps by hand. With `masks`, each grid's are made while the next is shot.
    """
    waived = choose_checks("waive", waive or None)
    worklist = read_worklist(store, name)
    if scratch and not simulate:
        raise InputError("--scratch is the store of a rehearsal. Add --simulate.")
    with ExitStack() as stack:
        if not isinstance(rig, Rig):
            rig = stack.enter_context(emulated(rig) if simulate else load_rig(rig, terminal or Terminal(yes=True)))
        if simulate:
            if rig.bench.origin != "simulated":
                raise InputError("A rehearsal takes a rig file, not an open physical rig.")
            store = _copy_registers(store, scratch or Path(stack.enter_context(TemporaryDirectory(prefix="turnrig-"))))
        plan = plan_for(store, worklist.collection, plan_of(worklist), rig)
        stack.enter_context(one_opencv_thread())
        if not masks:
            yield Session(rig, store, worklist, plan, person, waived)
            return
        from turnrig.api.session_masks import SessionMasks

        session = Session(rig, store, worklist, plan, masking := SessionMasks(rig, store, person), waived)
        with masking.working(session.result):
            yield session


def _copy_registers(store: Store, folder: Path) -> Store:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"--scratch {folder} must be a new or empty folder.")
    for name in _REGISTERS:
        for path in (store.root / "meta" / name).rglob("*.json"):
            copy = folder / path.relative_to(store.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    return Store(folder, operator=store.operator)
