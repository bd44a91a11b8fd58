"""Taking a grid for writing: its lock, its instance's number, and its place in a collection."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from ingest.axes import Axes
from ingest.commit import GridFolders
from ingest.encoding import DEFAULT_CROP_SIDE
from ingest.errors import InputError, TurnrigError
from ingest.names import LARGEST_NUMBER, GridKey
from ingest.records import CollectionRecord, InstanceRecord
from ingest.store import Busy, Store

SPARE_BYTES = 8 << 20  # for the catalog and manifests


@contextmanager
def claimed(store: Store, key: GridKey, *, new: bool = False) -> Iterator[GridKey]:
    """Hold a grid's lock, with its folders settled before and after. `new` chooses the instance."""
    with ExitStack() as stack:
        if new:
            with store.lock():
                key = _lock_new(store, key, stack)
        else:
            stack.enter_context(store.lock_grid(key))
        folders = GridFolders(store, key)
        folders.settle()
        try:
            yield key
        except BaseException:
            with suppress(OSError, TurnrigError):  # the first error says more, and the next writer settles too
                folders.settle()
            raise
        folders.settle()


def _lock_new(store: Store, key: GridKey, stack: ExitStack) -> GridKey:
    """A toy whose first grid is unfinished keeps the number that it was given."""
    known = store.instances(key.collection, key.category)
    for record in reversed(known):
        earlier = replace(key, instance=record.number)
        if record.numbered_for == key.background and not ((grid := store.manifest(earlier)) and grid.complete):
            with suppress(Busy):
                stack.enter_context(store.lock_grid(earlier))
                return earlier
    number = max((record.number for record in known), default=0) + 1
    if number > LARGEST_NUMBER:
        raise InputError(
            f"The category {key.category} already has instance {LARGEST_NUMBER}, the largest there can be."
        )
    key = replace(key, instance=number)
    stack.enter_context(store.lock_grid(key))
    record = InstanceRecord(category=key.category, number=number, numbered_for=key.background)
    store.write(store.instance_path(key.collection, key.category, number), record)
    return key


def axes_with(store: Store, collection: str, axes: Axes) -> Axes:
    """The collection's axes once it has these too. Writes nothing."""
    record = store.collection(collection)
    return record.axes.extended(axes) if record else axes


def enrol(store: Store, key: GridKey, axes: Axes, plan: dict[str, Any]) -> tuple[Axes, float]:
    """Put the plan and the instance on record. Returns the collection's axes and the instance's crop side."""
    with store.lock():
        known = store.collection(key.collection)
        axes = axes_with(store, key.collection, axes)
        # A plan that holds all of the collection's replaces it, so that a trial run does not set the default.
        keep = known and not all(item in plan[name] for name in _LISTS for item in known.plan.get(name, ()))
        widened = known and any(len(plan[name]) > len(known.plan.get(name, ())) for name in _LISTS)
        record = CollectionRecord(
            name=key.collection, axes=axes, plan=known.plan if known and (keep or not widened) else plan
        )
        if record != known:
            store.write(store.collection_path(key.collection), record)
        instance = store.instance(key) or InstanceRecord(category=key.category, number=key.instance)
        if instance.crop_side is None:
            instance = instance.model_copy(update={"crop_side": DEFAULT_CROP_SIDE})
            store.write(store.instance_path(key.collection, key.category, key.instance), instance)
    return axes, instance.crop_side or DEFAULT_CROP_SIDE


_LISTS = ("angles_deg", "cameras", "lights", "focus_steps")


def bytes_needed(cells: int, size: tuple[int, int], suffix: str) -> int:
    """On the high side: a noisy photograph as PNG takes two thirds of its raw size, and MJPEG a sixth of that."""
    image = size[0] * size[1] * (2 if suffix == "png" else 0.4)
    return round(cells * (image + 150_000)) + SPARE_BYTES


def require_room(store: Store, needed: int) -> None:
    nearest = next(path for path in (store.root, *store.root.absolute().parents) if path.exists())
    free = shutil.disk_usage(nearest).free
    if free < needed:
        raise TurnrigError(
            f"The disk of {store.root} has {free / 1e6:,.0f} MB of free space, and this grid needs about "
            f"{needed / 1e6:,.0f} MB. Make room, then run the same command."
        )
