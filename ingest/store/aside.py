"""The folder `aside/`, which keeps every picture that has left a grid or scene, in numbered batches."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from ingest.model.names import CaptureKey, from_label
from ingest.model.records import Record
from ingest.store import RecordDamaged, Store, layout
from ingest.store.walking import entries

Why = Literal[
    "rejected",
    "interrupted",
    "unreadable",
    "withdrawn",
    "damaged",
    "superseded",
    "abandoned",
    "recropped",
    "found",
    "replaced",
]
Owner = CaptureKey | Literal["repair", "merge"]
WITH_MANIFEST: tuple[Why, ...] = ("rejected", "interrupted", "withdrawn", "damaged")
_R = TypeVar("_R", bound=Record)


def folder_of(store: Store, owner: Owner) -> Path:
    return store.root / layout.ASIDE.folder / (owner if isinstance(owner, str) else owner.label)


def owners(store: Store) -> list[CaptureKey]:
    """The grids and scenes that have a batch."""
    return [key for entry in entries(store.root / layout.ASIDE.folder) if (key := from_label(entry.name))]


def batches(store: Store, owner: Owner, *whys: Why) -> list[Path]:
    """The folders of its batches that were set aside for these reasons, or for any. The oldest is first."""
    folder = folder_of(store, owner)
    return [folder / entry.name for entry in entries(folder) if not whys or entry.name.partition("-")[2] in whys]


def new_batch(store: Store, owner: Owner, why: str, later: int = 0) -> Path:
    """The next unused folder, or with `later` one of those that follow it."""
    taken = (folder.name.partition("-")[0] for folder in batches(store, owner))
    number = max((int(name) for name in taken if name.isdigit()), default=0) + 1 + later
    return folder_of(store, owner) / f"{number:04d}-{why}"


def manifests(store: Store, model: type[_R], key: CaptureKey, *whys: Why) -> Iterator[tuple[Path, _R]]:
    """Each batch's folder and manifest, the oldest first. A damaged one is passed over, and left to `verify`."""
    for folder in batches(store, key, *whys):
        within = "images/" * folder.name.endswith("-superseded")
        with suppress(RecordDamaged):
            if manifest := store.read(model, folder / f"{within}manifest.json"):
                yield folder, manifest
