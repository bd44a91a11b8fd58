"""The commit protocol for one grid or scene, and its recovery after a crash. The caller holds its lock.

Files wait in `pending/LABEL/`, under names that start with their hash. Replacing the manifest commits them, and all
that follows can be done again from the manifest alone. The pending folder exists until nothing is left to do.
"""

import os
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from ingest.catalog import indexing
from ingest.model.names import CaptureKey, Cell, GridKey, from_label, is_image_of
from ingest.model.records import Captured, FrameRecord, Manifest
from ingest.model.scene_records import SceneManifest
from ingest.store import REPAIR, Busy, RecordDamaged, Store, aside, journal, layout, volumes
from ingest.store.walking import entries
from ingest.writing import placing

M = TypeVar("M", bound=Captured)


class Folders(Generic[M]):
    """The folders of one grid or scene, and the steps that change them."""

    kind: type[M]

    def __init__(self, store: Store, key: CaptureKey, *, redo: bool = False) -> None:
        """A redo is built out of the catalog's sight, in the same layout, until `swap_in`."""
        self.store = store
        self.key = key
        self.redo = redo
        self.pending = store.root / layout.PENDING.folder / key.label
        self.root = self.pending / "redo" if redo else store.root
        self._files = store.files

    def manifest(self) -> M | None:
        volumes.require_reachable(self.store, path := self.root / self.key.manifest_path)
        manifest = self.store.read(self.kind, path)
        if manifest is None and any(path.parent.glob(f"{self.key.stem}-*")):  # a capture would write over them
            raise RecordDamaged(f"{path} is missing, and its folder holds images.", REPAIR)
        return manifest

    def make_room(self, needed: int) -> None:
        """See that so many more bytes fit, on one of the store's disks."""
        if not self.redo:
            placing.make_room(self.store, self.key, needed)
        elif not self.pending.exists():
            volumes.make_folder(self.store, self.pending, volumes.choose(self.store, needed))
        elif (free := shutil.disk_usage(self.pending).free) < needed:
            raise volumes.no_room(self.pending.resolve(), free, needed)

    def make_pending(self) -> None:
        """On the series' disk, so that its files reach their places without a copy."""
        home = volumes.home_of(self.store, self.key)
        for folder in self.key.folders.values() if home else ():
            volumes.make_folder(self.store, self.store.root / folder, home)
        volumes.make_folder(self.store, self.pending, home)

    def pending_path(self, path: str, sha256: str) -> Path:
        return self.pending / _pending_name(path, sha256)

    def commit(self, manifest: M, new: Iterable[FrameRecord]) -> None:
        self._files.sync_folder(self.pending)
        self.store.write(self.root / self.key.manifest_path, manifest)
        files = [file for image in new for file in manifest.files(image)]
        self._files.move((self.pending_path(path, sha256), self.root / path) for path, sha256 in files)
        self._index(manifest)

    def reject(self, manifest: M, why: aside.Why = "rejected") -> Path:
        """Move pending images aside, with a manifest of just them that gives the reason."""
        files = [file for image in manifest.images for file in manifest.files(image)]
        return self._set_aside(why, manifest, {path: self.pending_path(path, sha256) for path, sha256 in files})

    def withdraw(self, manifest: M, cells: Collection[Cell], reason: str, kind: str = "withdrawn") -> M:
        """Move committed images aside, to be shot again. Their files go last, so that no row is without its file."""
        gone = manifest.replace(images=tuple(i for i in manifest.images if i.cell in cells), reason=reason)
        images = tuple(image for image in manifest.images if image.cell not in cells)
        left = {(image.cell.camera, image.cell.rotation) for image in images}
        kept = manifest.replace(
            images=images, findings=tuple(f for f in manifest.findings if (f.camera, f.rotation) in left)
        )
        self.make_pending()
        self.store.write(self.root / self.key.manifest_path, kept)
        self._index(kept)
        paths = [path for image in gone.images for path, _ in gone.files(image)]
        self._set_aside(kind, gone, {path: self.root / path for path in paths if (self.root / path).exists()})
        return kept

    def abandon_redo(self) -> None:
        if (self.pending / "redo").exists():
            volumes.move(self.store, self.pending / "redo", self.new_aside("abandoned"))

    def swap_in(self) -> None:
        """Put a whole redo in the place of the old grid, which goes aside."""
        root, batch, key = self.store.root, self.new_aside("superseded"), self.key
        with journal.change(self.store, key.label, "a redo") as entry:
            lift = [entry.rename(root / folder, batch / role) for role, folder in key.folders.items()]
            put_down = [entry.rename(self.pending / "redo" / folder, root / folder) for folder in key.folders.values()]
            entry.commit(phases=[lift, put_down], leaving=[key], arriving=[key])

    def settle(self) -> None:
        """Finish whatever was committed, and clear away what never was. An unfinished redo stays."""
        journal.finish(self.store, self.key.label)
        if not os.path.lexists(self.pending):
            return
        volumes.require_reachable(self.store, self.pending)
        redo = type(self)(self.store, self.key, redo=True)._roll_forward()
        type(self)(self.store, self.key)._roll_forward()
        for path in [path for path in self.pending.iterdir() if path.name != "redo"] if redo else [self.pending]:
            volumes.remove(self.store, path)

    def _roll_forward(self) -> M | None:
        manifest = self.manifest()
        if manifest is None:
            return None
        listed = dict(file for image in manifest.images for file in manifest.files(image))
        names = {entry.name for entry in entries(self.pending)}
        waiting = (file for file in listed.items() if _pending_name(*file) in names)
        self._files.move((self.pending_path(path, sha256), self.root / path) for path, sha256 in waiting)
        self._index(manifest)
        unlisted = {
            path: self.root / path
            for folder in self.key.folders.values()
            for file in entries(self.root / folder)
            if (path := f"{folder}/{file.name}") not in listed and is_image_of(self.key.stem, file.name)
        }
        if unlisted:  # a withdrawal was cut short
            note = manifest.replace(images=(), findings=(), reason="They were being withdrawn.")
            self._set_aside("withdrawn", note, unlisted)
        return manifest

    def _index(self, manifest: M) -> None:
        if not self.redo:
            with self.store.catalog.transaction(write=True) as connection:
                indexing.index(connection, manifest)

    def _set_aside(self, kind: str, manifest: M, sources: dict[str, Path]) -> Path:
        folder = self.new_aside(kind)
        self.store.write(folder / "manifest.json", manifest)
        self._files.move((source, folder / path.rpartition("/")[2]) for path, source in sources.items())
        return folder

    def new_aside(self, kind: str) -> Path:
        return aside.new_batch(self.store, self.key, kind)


class GridFolders(Folders[Manifest]):
    """The folders of a grid."""

    kind = Manifest


class SceneFolders(Folders[SceneManifest]):
    """The folder of a scene."""

    kind = SceneManifest


def _pending_name(path: str, sha256: str) -> str:
    return f"{sha256[:16]}-{path.rpartition('/')[2]}"


def folders_of(store: Store, key: CaptureKey, *, redo: bool = False) -> Folders[Any]:
    return GridFolders(store, key, redo=redo) if isinstance(key, GridKey) else SceneFolders(store, key, redo=redo)


def settle_all(store: Store) -> None:
    """Recover every grid and scene that a dead writer left."""
    journal.finish_abandoned(store)
    labels = (entry.name for entry in entries(store.root / layout.PENDING.folder))
    for key in filter(None, map(from_label, labels)):
        # One damaged grid must not keep the others from being shot. `verify` reports it.
        with suppress(Busy, RecordDamaged, volumes.Offline), store.lock_grid(key):
            folders_of(store, key).settle()
