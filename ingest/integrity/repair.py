"""`repair`: mends what `verify` finds, as far as the store's other files allow. It deletes no image."""

import hashlib
import io
import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

from ingest.catalog import indexing
from ingest.catalog.database import Catalog, CatalogDamaged
from ingest.catalog.restoring import UNKNOWN_HASH
from ingest.catalog.totals import any_origin
from ingest.curation.applying import crop_of
from ingest.errors import TurnrigError
from ingest.integrity.masks import unsound_masks
from ingest.integrity.records import unsound_records
from ingest.integrity.survey import Fault, Survey, read_manifest, surveys
from ingest.integrity.verify import Tally, catalog_fault, idle_redos, interrupted_changes, lost_records, require_store
from ingest.masks.sets import remove_masks
from ingest.model.axes import Axes
from ingest.model.names import Cell
from ingest.model.records import (
    PLAN_AXES,
    Captured,
    CollectionRecord,
    ImageRecord,
    ImportManifest,
    InstanceRecord,
    Manifest,
    Origin,
    StoreRecord,
    Window,
)
from ingest.parallel.executor import Workers
from ingest.registry.reserved import with_import
from ingest.store import STORE_LOCK, Busy, RecordDamaged, Store, aside, journal, layout
from ingest.store.walking import contents, entries
from ingest.writing.commit import GridFolders, folders_of, settle_all
from ingest.writing.placing import relink

_MOST_WAITING_BYTES = 16 << 20  # in memory


@dataclass
class Repaired(Tally):
    """What was found, and what was done about it."""

    catalog_rebuilt: bool = False
    restored: int = 0  # manifests and records
    crops_remade: int = 0
    masks_removed: int = 0  # series whose masks were at fault
    to_reshoot: int = 0  # cells
    to_import: int = 0  # images
    set_aside: int = 0  # files that are unknown, or damaged and not reshot
    beyond_repair: int = 0  # series with images but neither a manifest nor rows
    lost: dict[str, str] = field(default_factory=dict)  # what each file held that could not be restored, by its path


def repair(store: Store, workers: Workers, on_fault: Callable[[Fault], None], *, quick: bool = False) -> Repaired:
    if not store.unshot():
        require_store(store)
        with suppress(CatalogDamaged):
            store.catalog.revision()  # a newer one is refused before a lock file is made
    with store.lock():  # which every writer needs in order to start
        names = (entry.name.removesuffix(".lock") for entry in entries(store.root / layout.LOCK.folder))
        if any(store.held(name) for name in names if name != STORE_LOCK):
            raise Busy(f"Another turnrig is writing to {store.root}. Wait for it to end, then repair.")
        return _Repair(store, workers, on_fault).run(quick)


class _Repair:
    def __init__(self, store: Store, workers: Workers, on_fault: Callable[[Fault], None]) -> None:
        self._store = store
        self._workers = workers
        self._on_fault = on_fault
        self._done = Repaired()

    def run(self, quick: bool) -> Repaired:
        store, done = self._store, self._done
        noted = self._restore_from_spares()
        self._note(interrupted := interrupted_changes(store))
        if store.unshot():
            self._finish(interrupted)
            return done
        self._relink()
        if broken := catalog_fault(store, quick=False):
            self._note([broken])
            self._rebuild_catalog()
        if not store.record_path.exists():
            self._note([] if layout.STORE.pattern in noted else [Fault("missing", layout.STORE.pattern)])
            store.write(store.record_path, StoreRecord(origin=self._origin()))
            done.lost.pop(layout.STORE.pattern, None)
            done.restored += 1
        self._finish(interrupted)
        self._relink()
        settle_all(store)
        self._mend_series(noted, quick)
        for uuid, faults in list(unsound_masks(store, self._workers, quick=quick)):
            self._note(faults)
            if faults[0].kind != "unreadable":
                remove_masks(store, uuid)
                done.masks_removed += 1
        done.unfinished_redos = idle_redos(store)
        return done

    def _mend_series(self, noted: set[str], quick: bool) -> None:
        """Faulty ones are mended after the walk, so that no folder changes under it. Until then they wait on disk."""
        store, done, faulty = self._store, self._done, 0
        collections: dict[str, CollectionRecord] = {}
        with SpooledTemporaryFile(_MOST_WAITING_BYTES) as spool:
            for survey in surveys(store, self._workers, quick=quick, catalog=True):
                done.add(survey)
                self._workers.on_progress(done.checked)
                self._note(survey.faults)
                self._restore_records(survey, collections, noted)
                if any(fault.kind not in ("incomplete", "unreadable") for fault in survey.faults):
                    pickle.dump(survey, spool)
                    faulty += 1
            for name, record in collections.items():
                store.write(store.collection_path(name), record)
            spool.seek(0)
            for _ in range(faulty):
                self._mend(pickle.load(spool))

    def _relink(self) -> None:
        made = relink(self._store)
        self._note(Fault("missing", self._store.relative(path)) for path in made)
        self._done.restored += len(made)

    def _finish(self, interrupted: list[Fault]) -> None:
        for fault in interrupted:
            if not self._store.paths(layout.INTENT, owner := Path(fault.path).stem):
                self._done.lost[fault.path] = layout.INTENT.what
            journal.finish(self._store, owner)

    def _restore_from_spares(self) -> set[str]:
        """Returns the paths that were at fault."""
        store, noted = self._store, set()
        for kind, path, fault, content in list(unsound_records(store)):
            spare = store.spare_of(path)
            if fault is None:
                assert spare and content
                self._done.spares_lacking += 1
                store.files.replace(spare, content)
                continue
            self._note([fault])
            noted.add(fault.path)
            if fault.kind != "unreadable":
                self._set_aside(map(store.relative, [path, spare] if spare and not content else [path]))
                if content:
                    store.write_all({path: content})
                    self._done.restored += 1
                else:
                    self._done.lost[fault.path] = kind.what
        return noted

    def _note(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            self._done.note(fault)
            self._on_fault(fault)

    @cached_property
    def _aside(self) -> Path:
        return aside.new_batch(self._store, "repair", "found")

    def _set_aside(self, paths: Iterable[str]) -> None:
        root = self._store.root
        moves = [(root / path, self._aside / path) for path in paths if (root / path).exists()]
        self._store.files.move(moves)
        self._done.set_aside += len(moves)

    def _manifests(self) -> Iterator[Captured | ImportManifest]:
        for key in contents(self._store.root):
            with suppress(RecordDamaged):
                if not isinstance(key, str) and (manifest := read_manifest(self._store, key)):
                    yield manifest

    def _rebuild_catalog(self) -> None:
        """The new one takes its place only when whole, so that no reader takes a part for all."""
        store = self._store
        draft = store.root / ".catalog.draft"
        for ending in ("", "-wal", "-shm"):
            store.files.remove(Path(f"{draft}{ending}"))
        catalog = Catalog(draft)
        catalog.create()
        indexing.index_all(catalog, self._manifests())
        self._set_aside(f"{store.catalog.path.name}{ending}" for ending in ("-wal", "-shm", ""))
        store.files.move([(draft, store.catalog.path)])
        self._done.catalog_rebuilt = True

    def _origin(self) -> Origin:
        with self._store.catalog.transaction() as connection:
            origin = any_origin(connection) or next((manifest.origin for manifest in self._manifests()), None)
        if origin is None:
            raise TurnrigError(f"{self._store.root} has lost meta/store.json and holds no images. Start a new store.")
        return origin

    def _restore_records(self, survey: Survey, collections: dict[str, CollectionRecord], noted: set[str]) -> None:
        """Those without a spare, as far as the manifests tell. A collection's needs all, and grows in `collections`."""
        store, manifest, done = self._store, survey.manifest, self._done
        for path in lost_records(store, survey):
            assert manifest
            name, kind = manifest.key.collection, layout.kind_of(path)
            assert kind
            self._note([] if path in noted else [Fault("missing", path)])
            noted.add(path)
            if kind is layout.COLLECTION:
                done.restored += name not in collections
                done.lost.pop(path, None)
                collections[name] = _with_series(collections.get(name), manifest)
                continue
            done.lost[path] = kind.what
            if kind is layout.INSTANCE:  # its number stays taken
                side = manifest.crop_side if isinstance(manifest, Manifest) else None
                lost = store.root / path
                store.write(lost, InstanceRecord(category=lost.parent.name, number=int(lost.stem), crop_side=side))
                done.restored += 1

    def _mend(self, survey: Survey) -> None:
        manifest, faults = survey.manifest, survey.faults
        bad = {fault.path for fault in faults if fault.kind in ("missing", "damaged")}
        self._set_aside(fault.path for fault in faults if fault.kind == "unknown")
        if manifest is None:
            self._set_aside(bad)
            # With the catalog lost too, nothing shows that the manifest never existed.
            unfinished = survey.cut_short and not self._done.catalog_rebuilt
            self._done.beyond_repair += bool(bad) or (survey.unlisted_images and not unfinished)
        elif isinstance(manifest, Captured):
            with self._store.lock_grid(manifest.key):
                self._mend_captured(manifest, bad)
        else:
            self._mend_import(manifest, bad)
        self._done.restored += bool(manifest and survey.manifest_lost)

    def _mend_captured(self, manifest: Captured, bad: set[str]) -> None:
        folders = folders_of(self._store, manifest.key)
        folders.make_pending()
        files = {image.cell: manifest.files(image) for image in manifest.images}
        # Only the second file, a crop, can be made again.
        spoilt = {cell for cell, own in files.items() if any(path in bad for path, _ in (own[0], *own[2:]))}
        if isinstance(manifest, Manifest):
            manifest = self._with_crops_remade(manifest, bad, spoilt)
        self._set_aside(bad & {manifest.key.manifest_path})
        folders.commit(manifest, ())
        if spoilt:
            folders.withdraw(manifest, spoilt, "`repair` found them missing or damaged.", "damaged")
        folders.settle()
        self._done.to_reshoot += len(spoilt)

    def _with_crops_remade(self, manifest: Manifest, bad: set[str], spoilt: set[Cell]) -> Manifest:
        """They wait in `pending/`. A frame that turns out to be damaged joins `spoilt`."""
        store, folders = self._store, GridFolders(self._store, manifest.key)
        paths = {image.cell: [path for path, _ in manifest.files(image)] for image in manifest.images}
        uncropped = [
            image
            for image in manifest.images
            if image.cell not in spoilt and (paths[image.cell][1] in bad or image.crop_sha256 == UNKNOWN_HASH)
        ]
        root = store.root.absolute()
        jobs = [
            (root / paths[i.cell][0], root / paths[i.cell][1], i, manifest.windows[i.cell.camera]) for i in uncropped
        ]
        remade, replaced = {}, []
        for image, (crop, differs) in zip(uncropped, self._workers.map(_remake_crop, jobs), strict=True):
            if crop is None:
                spoilt.add(image.cell)
                continue
            sha256 = hashlib.sha256(crop).hexdigest()
            remade[image.cell] = image.model_copy(update={"crop_sha256": sha256})
            if differs:
                replaced.append(paths[image.cell][1])
                self._set_aside(replaced[-1:])  # first, or after a crash the new one would be moved over it
                store.files.write(folders.pending_path(replaced[-1], sha256), crop)
        self._done.crops_remade += len(replaced)
        return manifest.replace(images=tuple(remade.get(image.cell, image) for image in manifest.images))

    def _mend_import(self, manifest: ImportManifest, bad: set[str]) -> None:
        """A file in place is only forgotten, since a source is never changed."""
        store, path = self._store, manifest.key.import_path
        images = []
        for image in manifest.images:
            lost = {name: None for name in ("frame", "crop") if (file := getattr(image, name)) and file.path in bad}
            self._done.to_import += bool(lost)
            images += [image.model_copy(update=lost)] if len(lost) < len(image.files) else []
        manifest = manifest.model_copy(update={"images": tuple(images)})
        self._set_aside(bad & {path})
        store.write(store.root / path, manifest)
        indexing.index_all(store.catalog, [manifest])
        self._set_aside(file for file in bad - {path} if not Path(file).is_absolute())


def _with_series(record: CollectionRecord | None, manifest: Captured | ImportManifest) -> CollectionRecord:
    if isinstance(manifest, ImportManifest):
        axes = record.axes if record else Axes()
        record = record and record.model_copy(update={"axes": Axes()})
        return with_import(record, manifest.key, manifest.layout, axes.overlaid(manifest.places))
    if not isinstance(manifest, Manifest):
        record = record or CollectionRecord(name=manifest.key.collection, axes=manifest.axes, plan={})
        return record.model_copy(update={"axes": record.axes.extended(manifest.axes)})
    plan = manifest.settings["plan"]
    record = record or CollectionRecord(name=manifest.key.collection, axes=manifest.axes, plan=plan)
    widest = record.plan if record.layout else max(record.plan, plan, key=_cells_in)
    return record.model_copy(update={"axes": record.axes.extended(manifest.axes), "plan": widest})


def _cells_in(plan: dict[str, Any]) -> int:
    return math.prod(len(plan.get(axis) or ()) for axis in PLAN_AXES)


def _remake_crop(job: tuple[Path, Path, ImageRecord, Window]) -> tuple[bytes | None, bool]:
    """The crop, or None if its frame is damaged, and whether it must replace the file."""
    import numpy as np

    from ingest.pictures import Unreadable, decode

    frame, old, image, window = job
    if (crop := crop_of(frame, image.sha256, window)) is None:  # which --quick has not checked
        return None, True
    with suppress(Unreadable):
        if image.crop_sha256 == UNKNOWN_HASH and np.array_equal(decode(old), decode(io.BytesIO(crop))):
            return old.read_bytes(), False
    return crop, True
