"""Makes a worklist from the registers and the store, and tells what is left of one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ingest.calibration import CATEGORY as CALIBRATION
from ingest.curation.flagged import rejected_batches
from ingest.errors import InputError, Problems, RunCommand
from ingest.model.filters import Filters, Term
from ingest.model.names import LARGEST_NUMBER, MAIN, GridKey, clean_name
from ingest.query.shot_grids import grids_shot
from ingest.registry.backgrounds import BackgroundRecord, background_numbers, list_backgrounds
from ingest.registry.categories import categories
from ingest.registry.instances import list_instances
from ingest.registry.reserved import first_free
from ingest.registry.reshoots import queued_again, set_queued_again
from ingest.registry.worklists import (
    DEFAULT_NAME,
    PER_INSTANCE,
    InstanceId,
    Stock,
    Worklist,
    choose_backgrounds,
    edit_worklist,
    in_runs,
    read_worklist,
    worklist_names,
)
from ingest.store import Store
from ingest.writing.claim import axes_with, require_shootable
from rig.config.plan import Plan


@dataclass(frozen=True)
class WorklistSpec:
    """What a worklist is to hold. The filters are text, as on the command line."""

    name: str = DEFAULT_NAME
    collection: str = MAIN
    category: str | None = None
    instance: str | None = None
    background: str | None = None
    per_instance: int = PER_INSTANCE
    plain: bool = True
    keep: Literal["background", "object"] = "background"  # what stays on the table while the other is swapped


def make_worklist(store: Store, spec: WorklistSpec, plan: Plan | None) -> tuple[Worklist, list[str]]:
    """Writes nothing. Also returns a sentence for each category that has too few prints."""
    name, collection = clean_name("worklist", spec.name), clean_name("collection", spec.collection)
    if spec.per_instance > LARGEST_NUMBER:
        raise InputError(f"An instance can have at most {LARGEST_NUMBER} backgrounds.")
    problems = Problems()
    with problems:
        instances = _instances(store, collection, spec)
    with problems:
        prints = _prints(store, collection, spec)
    with problems:
        done = _done(store, collection, plan)
    problems.raise_any()
    known, shot_on = categories(store), defaultdict[InstanceId, set[int]](set)
    for key in done:
        shot_on[key.category, key.instance].add(key.background)
    stocks = {category: Stock(prints, record.suits) for category, record in known.items()}
    gaps = {instance: stocks[instance[0]].lacking(shot_on[instance], spec.per_instance) for instance in instances}
    shot = list(grids_shot(store, collection=collection))
    begun = {((row.category, row.instance or 0), row.background or 0) for row in shot}
    pairs = choose_backgrounds(gaps, begun, Counter(row.background for row in shot))
    if spec.keep == "object":
        pairs = in_runs(pairs)
    else:
        pairs = [(instance, number) for number, instance in in_runs([(number, instance) for instance, number in pairs])]
    worklist = Worklist(
        name=name,
        collection=collection,
        plan=as_stored(plan),
        grids=tuple((*instance, number) for instance, number in pairs),
        per_instance=spec.per_instance,
        plain=spec.plain,
    )
    short: Counter[str] = Counter()
    for (category, _), gap in gaps.items():
        short[category] = max(short[category], gap.prints_lacking)
    return worklist, [
        f"{category} needs {count} more {' or '.join(known[category].suits) or 'pictured'} "
        f"print{'s' * (count > 1)} on hand to reach {spec.per_instance} an instance."
        for category, count in short.items()
        if count
    ]


def _instances(store: Store, collection: str, spec: WorklistSpec) -> list[InstanceId]:
    filters = Filters.parse(category=spec.category, instance=spec.instance)
    first = first_free(store, collection)[0]
    instances = [
        (record.category, record.number)
        for record in list_instances(store, collection)
        if not record.retired and record.number >= first and record.number in filters.instance
        if (record.category in filters.category if filters.category else record.category != CALIBRATION)
    ]
    absent = sorted(filters.category - {category for category, _ in instances})
    if absent or not instances:
        which = f" of {', '.join(absent)}" if absent else ""
        raise InputError(f"There is no instance{which} to plan for.", RunCommand("instance add", to="register one"))
    return instances


def _prints(store: Store, collection: str, spec: WorklistSpec) -> list[BackgroundRecord]:
    """All of them, since grids on any count as done. Only those that may be used are marked as on hand."""
    first = first_free(store, collection)[1]
    prints = [record for record in list_backgrounds(store) if record.number >= first]
    usable = {record.number for record in prints if record.on_hand and (spec.plain or not record.plain)}
    if spec.background is not None:
        asked = background_numbers(spec.background)
        if absent := sorted(set(asked) - {record.number for record in prints if record.on_hand}):
            raise InputError(
                f"Background {', '.join(map(str, absent[:10]))} is not registered as on hand.",
                RunCommand("background list", to="see what is"),
            )
        usable.intersection_update(asked)
    if not usable:
        raise InputError(
            "No print is on hand.",
            RunCommand("background add", to="register yours"),
            RunCommand("background edit N --on-hand", to="mark one that you have printed") if prints else None,
        )
    return [record.model_copy(update={"on_hand": record.number in usable}) for record in prints]


def _done(store: Store, collection: str, plan: Plan | None) -> set[GridKey]:
    """The grids that are complete and hold every cell of the plan, less those that are queued again."""
    cells: dict[str, Term] = {}
    if plan:
        axes = axes_with(store, collection, plan.axes)
        cells = {
            "camera": list(plan.cameras),
            "angle": [f"{angle:.3f}" for angle in plan.angles_deg],
            "light": [axes.light_code(light) for light in plan.all_lights],
            "focus": [axes.focus_steps.index(steps) for steps in plan.focus_steps],
        }
    return {
        GridKey(collection, row.category, row.instance or 0, row.background or 0)
        for row in grids_shot(store, collection=collection, **cells)
        if row.complete and row.matching >= (plan.count if plan else 0)
    } - queued_again(store)


def as_stored(plan: Plan | None) -> dict[str, Any] | None:
    """A plan as a worklist holds it. `plan_of` reads it back."""
    return plan.model_dump(mode="json") if plan else None


def plan_of(worklist: Worklist) -> Plan | None:
    return None if worklist.plan is None else Plan.model_validate(worklist.plan)


def remaining(store: Store, worklist: Worklist) -> list[GridKey]:
    """In order. An instance that has been retired since, or a print that is no longer on hand, is left out."""
    done = _done(store, worklist.collection, plan_of(worklist))
    retired = {(r.category, r.number) for r in list_instances(store, worklist.collection) if r.retired}
    on_hand = {record.number for record in list_backgrounds(store) if record.on_hand}
    again = queued_again(store)  # their prints need never have been registered
    return [
        key
        for key in worklist.keys
        if key not in done and (key.category, key.instance) not in retired
        if key.background in on_hand or key in again
    ]


def worklist_or_new(store: Store, name: str, plan: Plan | None, collection: str = MAIN) -> Worklist:
    """Writes nothing. The plan and the collection are those of a new one."""
    if name in worklist_names(store):
        return read_worklist(store, name)
    return Worklist(name=name, collection=collection, plan=as_stored(plan), grids=())


def put_first(store: Store, worklist: Worklist, keys: Sequence[GridKey]) -> None:
    """Only an unfinished grid stays before them, since its object may still be on the table."""
    begun = [key for key in remaining(store, worklist)[:1] if (grid := store.manifest(key)) and not grid.complete]
    edit_worklist(store, worklist, lambda now: now.holding(list(dict.fromkeys([*begun, *keys, *now.keys]))))


def _spec_of(worklist: Worklist) -> WorklistSpec:
    per_instance = PER_INSTANCE if worklist.per_instance is None else worklist.per_instance
    return WorklistSpec(worklist.name, worklist.collection, per_instance=per_instance, plain=worklist.plain)


def queue_instance(store: Store, worklist: Worklist, category: str, instance: int) -> int:
    """Plan one more instance, to be shot next. Returns how many grids that is."""
    spec = replace(_spec_of(worklist), category=category, instance=str(instance))
    own, shortfalls = make_worklist(store, spec, plan_of(worklist))
    if not own.grids:
        raise InputError.of(shortfalls or [f"{category} {instance} needs no more grids."])
    put_first(store, worklist, own.keys)
    return len(own.grids)


def queue_prints(store: Store, worklist: Worklist, numbers: Collection[int]) -> int:
    """Add these prints to the list's end, for each instance that lacks backgrounds. Returns how many grids that is."""
    try:
        lacking = make_worklist(store, _spec_of(worklist), plan_of(worklist))[0].keys
    except InputError:  # there is no instance or no print yet
        return 0
    listed, new = set(remaining(store, worklist)), []
    room = Counter((key.category, key.instance) for key in lacking)
    room.subtract((key.category, key.instance) for key in listed)
    for key in lacking:
        if key.background in numbers and key not in listed and room[key.category, key.instance] > 0:
            room[key.category, key.instance] -= 1
            new.append(key)
    if new:
        edit_worklist(store, worklist, lambda now: now.holding(list(dict.fromkeys([*now.keys, *new]))))
    return len(new)


def queue_again(store: Store, worklist: Worklist, key: GridKey) -> None:
    """Have a grid shot anew, and next. Its images stay until the new grid is whole."""
    require_shootable(store, key)
    if key.collection != worklist.collection:
        raise InputError(f"The worklist {worklist.name} is for the collection {worklist.collection}, and {key} is not.")
    plan, grid = plan_of(worklist), store.manifest(key)
    if not (grid or rejected_batches(store, key)):
        raise InputError(f"{key} has never been shot, so it cannot be shot anew.")
    if plan and grid and not set(grid.planned) <= set(plan.cells(axes_with(store, key.collection, plan.axes))):
        raise InputError(
            f"The plan of the worklist {worklist.name} lacks some of the {len(grid.planned)} cells of {key}, so the "
            "new grid would have fewer. Plan the worklist with the grid's plan.",
            RunCommand("capture --redo --plan FILE", to="shoot it with a plan of its own"),
        )
    set_queued_again(store, key, True)
    put_first(store, worklist, [key])
