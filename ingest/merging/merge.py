"""`merge`: copies what another store has and this one lacks. Run again, it is an incremental backup.

Each grid is committed like a capture's batch, or swapped in like a redo. The other store is only read.
"""

import hashlib
import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ingest import indexing
from ingest.claim import claimed
from ingest.commit import GridFolders, settle_all
from ingest.errors import InputError
from ingest.executor import Workers
from ingest.files import Files
from ingest.integrity.restoring import agrees
from ingest.integrity.survey import read_manifest
from ingest.merging.numbers import Clash, Numbers, Same, carry, set_aside, superseded
from ingest.names import SeriesKey
from ingest.records import ImageRecord, ImportedImage, ImportManifest, Manifest
from ingest.store import Busy, RecordDamaged, Store
from ingest.walking import contents, files_under

_FILES_A_JOB = 32
_Copy = tuple[Path, str, Path]  # from where, its hash, and to where


@dataclass
class Merged:
    copied: int = 0  # images
    already_there: int = 0
    in_place: int = 0  # those of the copied whose files stay where an import catalogued them
    busy: int = 0  # grids that a writer was at
    clashes: list[Clash] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # files of the other store that are missing or damaged
    assumed_backgrounds: list[int] = field(default_factory=list)


def merge(source: Store, target: Store, workers: Workers, same: Collection[Same] = ()) -> Merged:
    """`same` names the numbers that the user knows to mean the same in both."""
    if (origin := source.origin()) is None:
        raise InputError(f"There is no store at {source.root}. `turnrig import` takes in other folders.")
    first, second = source.root.resolve(), target.root.resolve()
    if first.is_relative_to(second) or second.is_relative_to(first):
        raise InputError(f"{source.root} and {target.root} are one store, or one lies within the other.")
    target.admit(origin)
    with target.lock_imports():
        settle_all(target.create(origin))
        job = _Merge(source, target, workers, same)
        job.numbers.carry_records()
        for key in contents(source.root):
            if isinstance(key, SeriesKey):
                job.take(key)
                workers.on_progress(job.done.copied + job.done.already_there)
    job.done.assumed_backgrounds = sorted(job.numbers.assumed)
    return job.done


class _Merge:
    def __init__(self, source: Store, target: Store, workers: Workers, same: Collection[Same]) -> None:
        self._source = source
        self._target = target
        self._workers = workers
        self.done = Merged()
        self.numbers = Numbers(source, target, same, self.done.clashes.append)

    def take(self, key: SeriesKey) -> None:
        try:
            theirs = read_manifest(self._source, key)
        except RecordDamaged:
            theirs = None
        if key.grid and self._source.held(key.grid.label):
            self.done.busy += 1
        elif theirs is None:
            if (self._source.root / key.import_path).exists() or any(files_under(self._source.root, key.folder())):
                self.done.unreadable.append(f"the manifest of {key.folder()}")
        elif isinstance(theirs, ImportManifest):
            if self.numbers.collection(key.collection):
                self._take_imported(theirs)
        elif theirs.images and self.numbers.allow(theirs):
            try:
                with claimed(self._target, theirs.key):
                    self._take_grid(theirs)
            except Busy:
                self.done.busy += 1

    def _take_grid(self, theirs: Manifest) -> None:
        source, target, key = self._source, self._target, theirs.key
        folders = GridFolders(target, key)
        ours = folders.manifest()
        if ours == theirs or theirs.uuid in superseded(target, key):
            self.done.already_there += len(theirs.images)
            return
        with target.catalog.transaction() as connection:
            label = indexing.key_of(connection, theirs.uuid)
        if label not in (None, key.series):
            why = f"is here as {label and label.grid}; one store has relabelled it, so do the same in the other"
            self.done.clashes.append(Clash("grid", str(key), why))
            return
        if ours and ours.images and ours.uuid != theirs.uuid:
            folders = GridFolders(target, key, redo=True)
            begun = folders.manifest()
            if ours.uuid not in superseded(source, key) or (begun and begun.uuid != theirs.uuid):
                self.done.clashes.append(Clash("grid", str(key), "was shot in both stores"))
                return
            ours = begun
        whole = self._fill(folders, ours if ours and ours.uuid == theirs.uuid else None, theirs)
        if folders.redo and whole:
            folders.swap_in()

    def _fill(self, folders: GridFolders, ours: Manifest | None, theirs: Manifest) -> bool:
        """Two states of one grid. Returns whether every file could be copied."""
        source, target = self._source, self._target
        doubted = {
            (image.cell, image.time_ms)
            for store in (source, target)
            for batch in set_aside(store, theirs.key, "*-withdrawn")
            for image in batch.images
        }
        held = {image.cell: image for image in ours.images} if ours else {}
        dropped = {cell for cell, image in held.items() if (cell, image.time_ms) in doubted}
        dropped -= {i.cell for i in theirs.images if i == held.get(i.cell) and "accepted" in i.doubts.values()}
        wanted = [image for image in theirs.images if _is_news(image, held.get(image.cell), doubted)]
        self.done.already_there += len(theirs.images) - len(wanted)
        target.files.make_folders(folders.pending)
        failed = self._copy(
            (source.root / path, sha256, folders.pending_path(path, sha256))
            for image in wanted
            for path, sha256 in theirs.files(image)
        )
        new = [image for image in wanted if not any(source.root / path in failed for path, _ in theirs.files(image))]
        if ours and (gone := dropped | (held.keys() & {image.cell for image in new})):
            ours = folders.withdraw(ours, gone, f"{source.root} has withdrawn them, or shot them again.")
        merged = _joined(ours, theirs, new)
        for path in files_under(source.root, f"meta/looks/{theirs.uuid}") if merged != ours else ():
            carry(source, target, source.root / path, if_newer=True)
        if merged != ours:
            folders.commit(merged, new)
        self.done.copied += len(new)
        return not failed

    def _take_imported(self, theirs: ImportManifest) -> None:
        source, target, key = self._source, self._target, theirs.key
        ours = target.read(ImportManifest, target.root / key.import_path)
        held = {(image.cell, image.name): image for image in ours.images} if ours else {}
        pairs = [(image, held.get((image.cell, image.name))) for image in theirs.images]
        if any(old and _differ(image, old) for image, old in pairs):
            self.done.clashes.append(Clash("grid", key.folder(), "has other images under the same labels here"))
            return
        news = [(image, lacking) for image, old in pairs if (lacking := _lacking(image, old))]
        self.done.already_there += len(pairs) - len(news)
        files = [getattr(image, role) for image, roles in news for role in roles]
        copies = [
            (source.root / f.path, f.sha256, target.root / f.path) for f in files if not Path(f.path).is_absolute()
        ]
        for folder in {path.parent for _, _, path in copies}:
            target.files.make_folders(folder)
        failed = self._copy(copies)
        for image, roles in news:
            taken = {role: getattr(image, role) for role in roles}
            if not any(source.root / file.path in failed for file in taken.values()):
                held[image.cell, image.name] = held.get((image.cell, image.name), image).model_copy(update=taken)
                self.done.copied += 1
                self.done.in_place += any(Path(file.path).is_absolute() for file in taken.values())
        roots = tuple(sorted({*theirs.roots, *(ours.roots if ours else ())}))
        axes = ours.axes.extended(theirs.axes) if ours else theirs.axes
        merged = theirs.model_copy(update={"images": tuple(held.values()), "roots": roots, "axes": axes})
        if merged != ours:
            target.write(target.root / key.import_path, merged)
        with target.catalog.transaction(write=True) as connection:
            if not agrees(connection, key, merged):
                indexing.index(connection, merged)

    def _copy(self, copies: Iterable[_Copy]) -> set[Path]:
        """Returns the sources that are not what their manifest says."""
        named = {source.absolute(): (source, sha256, target.absolute()) for source, sha256, target in copies}
        listed = [(source, sha256, target) for source, (_, sha256, target) in named.items()]
        jobs = (listed[first : first + _FILES_A_JOB] for first in range(0, len(listed), _FILES_A_JOB))
        failed = [path for paths in self._workers.map(partial(_copy_files, self._target.files), jobs) for path in paths]
        self.done.unreadable += map(str, failed)
        return {named[path][0] for path in failed}


def _copy_files(files: Files, copies: list[_Copy]) -> list[Path]:
    failed, drafts = [], []
    for source, sha256, target in copies:
        try:
            data = source.read_bytes()
        except OSError:
            data = b""
        if hashlib.sha256(data).hexdigest() != sha256:
            failed.append(source)
            continue
        drafts.append((target.with_name(f".{uuid.uuid4().hex}.draft"), target))
        files.write(drafts[-1][0], data)
    files.move(drafts)
    return failed


def _is_news(image: ImageRecord, old: ImageRecord | None, doubted: Collection[object]) -> bool:
    if (image.cell, image.time_ms) in doubted and "accepted" not in image.doubts.values():
        return False
    return old is None or (image.sha256 != old.sha256 and image.time_ms > old.time_ms)


def _joined(ours: Manifest | None, theirs: Manifest, new: list[ImageRecord]) -> Manifest:
    """The checks' verdicts are those of the store that got further."""
    if ours is None:
        return theirs.replace(images=tuple(new))
    if not new and (ours.closed or not theirs.closed):
        return ours
    checked = {(image.cell, image.sha256): image for image in theirs.images}
    images = [
        image.model_copy(update={"doubts": checked.get((image.cell, image.sha256), image).doubts})
        for image in ours.images
    ]
    only_ours = any((image.cell, image.sha256) not in checked for image in ours.images)
    return theirs.replace(
        images=(*images, *new),
        axes=ours.axes.extended(theirs.axes),
        windows=theirs.windows | ours.windows,
        planned=tuple(dict.fromkeys([*theirs.planned, *ours.planned])),
        findings=ours.with_findings(theirs.findings).findings,
        closed=theirs.closed and (ours.closed or not only_ours),
    )


def _differ(image: ImportedImage, old: ImportedImage) -> bool:
    pairs = ((image.frame, old.frame), (image.crop, old.crop))
    return any(one and other and (one.sha256, one.tile) != (other.sha256, other.tile) for one, other in pairs)


def _lacking(image: ImportedImage, old: ImportedImage | None) -> list[str]:
    return [role for role in ("frame", "crop") if getattr(image, role) and not (old and getattr(old, role))]
