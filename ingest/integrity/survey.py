"""Holds each series' manifest against its folders, the catalog and the bytes of its files. Writes nothing."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Literal, NamedTuple

from ingest.catalog.database import Connection
from ingest.catalog.indexing import agrees
from ingest.catalog.restoring import UNKNOWN_HASH, all_keys, restored
from ingest.model.names import SceneKey, SeriesKey, captured_as, is_image_of
from ingest.model.records import TODAYS_START, Captured, CollectionRecord, ImportManifest, Manifest
from ingest.parallel.executor import Workers, in_jobs
from ingest.registry.reserved import is_imported
from ingest.store import IMPORTS, RecordDamaged, Store, journal, volumes
from ingest.store.files import file_sha256
from ingest.store.walking import AnyKey, contents, entries, files_under, offline, on_disk
from ingest.writing.commit import folders_of

Kind = Literal["missing", "damaged", "unreadable", "unknown", "incomplete", "unindexed", "interrupted"]


class Fault(NamedTuple):
    """What is wrong with one file or series."""

    kind: Kind
    path: str


class Expected(NamedTuple):
    """A file that a manifest lists."""

    path: str  # as the manifest has it
    at: str  # absolute, and in pending/ if a crash left it there
    sha256: str
    size: int | None


@dataclass
class Survey:
    """What was found of one series."""

    key: AnyKey | None  # None for a file that lies in no series' folder
    manifest: Captured | ImportManifest | None = None  # from the catalog, if its file is lost
    manifest_lost: bool = False
    faults: list[Fault] = field(default_factory=list)
    offline: int = 0  # images on a disk that is not mounted
    busy: bool = False  # a writer was at work on it, so nothing can be said
    looks_lost: bool = False  # the small pictures by which a capture would know the grid again
    cut_short: bool = False  # an import or a merge stopped before it had listed or indexed these files

    @property
    def unlisted_images(self) -> bool:
        """Whether some unknown file is named like an image of this series."""
        names = (Path(fault.path).name for fault in self.faults if fault.kind == "unknown")
        return any(self.key and name.startswith(self.key.stem) for name in names)


def surveys(store: Store, workers: Workers, *, quick: bool, catalog: bool) -> Iterator[Survey]:
    """`catalog` says whether the catalog can be read."""
    root = store.root.absolute()
    waiting: deque[tuple[Survey, object, bool]] = deque()

    def jobs() -> Iterator[list[Expected]]:
        for found in _everything(store, catalog):
            survey, version, chunks = Survey(None), None, list[list[Expected]]()
            if isinstance(found, str):
                survey.faults.append(Fault("unknown", found))
            else:
                survey.key, version = found, _version(store, found)
                survey.busy = _in_use(store, found)
                chunks = [] if survey.busy else list(in_jobs(_look_over(store, root, found, survey, catalog), _weight))
            for left, chunk in enumerate(chunks or [[]], 1 - max(len(chunks), 1)):
                waiting.append((survey, version, left == 0))
                yield chunk

    for faults in workers.map(partial(check_files, quick=quick), jobs()):
        survey, version, last = waiting.popleft()
        survey.faults += faults
        if last:
            if survey.key and survey.faults and (_in_use(store, survey.key) or _version(store, survey.key) != version):
                survey = Survey(survey.key, busy=True)
            yield survey


def _weight(file: Expected) -> tuple[int, int]:
    return 1, file.size or 0


def check_files(files: list[Expected], *, quick: bool = False) -> list[Fault]:
    """A file is at fault only if it fails twice, since a share can fail for a moment."""
    suspects = [file for file in files if _fault_of(file, quick)]
    return [Fault(kind, file.path) for file in suspects if (kind := _fault_of(file, quick))]


def _fault_of(expected: Expected, quick: bool) -> Kind | None:
    try:
        if quick or expected.sha256 == UNKNOWN_HASH:
            size = os.stat(expected.at).st_size  # noqa: PTH116
            return None if size and expected.size in (None, size) else "damaged"
        return None if file_sha256(expected.at) == expected.sha256 else "damaged"
    except (FileNotFoundError, NotADirectoryError):
        return "missing"
    except OSError:  # it says nothing about the content, so `repair` must not act on it
        return "unreadable"


def _everything(store: Store, catalog: bool) -> Iterator[AnyKey | str]:
    yield from contents(store.root)
    if catalog:
        yield from (key for key in all_keys(store.catalog) if not on_disk(store.root, key))


def _manifest_paths(key: AnyKey) -> list[str]:
    """An import's first, and a capture's last."""
    if isinstance(key, SceneKey):
        return [key.manifest_path]
    return [key.import_path, *([key.grid.manifest_path] if key.grid else [])]


def _version(store: Store, key: AnyKey) -> object:
    """Changes with every commit."""
    paths = (store.root / path for path in _manifest_paths(key))
    try:
        return [
            (stat.st_ino, stat.st_mtime_ns, stat.st_size) for path in paths if path.exists() and (stat := path.stat())
        ]
    except FileNotFoundError:
        return object()


def _in_use(store: Store, key: AnyKey) -> bool:
    captured = captured_as(key)
    if key in journal.claimed_keys(store):
        return True
    if captured and (store.root / captured.manifest_path).exists():
        return store.held(captured.label)
    return store.held(IMPORTS) or bool(captured and store.held(captured.label))


def read_manifest(store: Store, key: AnyKey) -> Captured | ImportManifest | None:
    """Raises RecordDamaged also for one that belongs in another folder, or contradicts itself or its collection."""
    manifest = store.manifest_of(key)
    if manifest and manifest.key not in (key, captured_as(key)):
        raise RecordDamaged(f"The manifest of {key.folder()} in {store.root} describes {manifest.key}.")
    if isinstance(manifest, Captured) and (misfit := manifest.misfit()):
        raise RecordDamaged(misfit)
    if manifest and manifest.images and not _has_checksum(store, manifest):
        record = store.read_either(CollectionRecord, store.collection_path(key.collection))
        if record and record.axes.contradicts(manifest.places):
            raise RecordDamaged(f"The manifest of {key.folder()} in {store.root} has other axes than its collection.")
    return manifest


def _has_checksum(store: Store, manifest: Captured | ImportManifest) -> bool:
    with store.manifest_path(manifest.key).open("rb") as file:
        return file.read(len(TODAYS_START)) == TODAYS_START


def _is_changed(store: Store, connection: Connection, key: AnyKey, manifest: Captured | ImportManifest) -> bool:
    """Whether an older format's manifest, which has no checksum, differs from the catalog as no crash explains."""
    if not isinstance(manifest, Captured) or _has_checksum(store, manifest):
        return False
    known = restored(connection, key)
    return (
        known is not None
        and len(known.images) == len(manifest.images)
        and not folders_of(store, manifest.key).pending.exists()
    )


def _with_originals(root: Path, manifest: Captured | ImportManifest | None) -> Captured | ImportManifest | None:
    """The catalog does not list a still camera's own files, so a restored manifest takes those that lie there."""
    if not isinstance(manifest, Manifest):
        return manifest
    found: dict[str, dict[str, str]] = {}
    for path in sorted((root / manifest.key.folder()).glob("*-original.*")):
        if is_image_of(manifest.key.stem, path.name):
            found.setdefault(f"{path.stem}.", {})[path.suffix[1:]] = file_sha256(path)
    names = (manifest.key.original_path(image.cell, "").rpartition("/")[2] for image in manifest.images)
    pairs = zip(manifest.images, names, strict=True)
    return manifest.replace(images=tuple(i.model_copy(update={"originals": found.get(name, {})}) for i, name in pairs))


def _note_offline(store: Store, key: AnyKey, survey: Survey, catalog: bool) -> None:
    if catalog:
        with store.catalog.transaction() as connection:
            survey.manifest = restored(connection, key)
    if survey.manifest:
        survey.offline = len(survey.manifest.images)
    else:  # the catalog was rebuilt without it
        survey.faults.append(Fault("unreadable", key.folder()))


def _look_over(store: Store, root: Path, key: AnyKey, survey: Survey, catalog: bool) -> list[Expected]:
    """Notes what shows without reading an image, and returns the files to read."""
    if volumes.is_offline(store, key):
        _note_offline(store, key, survey, catalog)
        return []
    damaged = [Fault("damaged", path) for path in _manifest_paths(key) if (root / path).exists()][:1]
    try:
        manifest = read_manifest(store, key)
    except RecordDamaged:
        manifest = None
        survey.faults += damaged
    survey.manifest_lost = manifest is None
    if catalog:
        with store.catalog.transaction() as connection:
            if manifest and not agrees(connection, manifest):
                survey.manifest_lost = _is_changed(store, connection, key, manifest)
                survey.faults += damaged if survey.manifest_lost else [Fault("unindexed", key.folder())]
            if survey.manifest_lost:
                manifest = _with_originals(root, restored(connection, key))
    survey.manifest = manifest
    own = _manifest_paths(key)[0 if isinstance(manifest, ImportManifest) else -1]
    if manifest and survey.manifest_lost and not survey.faults:
        survey.faults.append(Fault("missing", own))
    expected: list[Expected] = []
    if isinstance(manifest, Captured):
        expected = _captured_files(store, root, manifest)
        survey.faults += [] if manifest.complete or manifest.all_discarded else [Fault("incomplete", key.folder())]
    elif manifest:
        expected = _imported_files(root, manifest, survey)
    if isinstance(manifest, Manifest) and manifest.images:
        survey.looks_lost = not store.references_path(manifest.uuid, 0).exists()
    listed = {own, *(file.path for file in expected)}
    for folder in key.folders.values():
        survey.faults += [Fault("unknown", path) for path in files_under(root, folder) if path not in listed]
    if isinstance(manifest, ImportManifest):
        survey.cut_short = any(fault.kind == "unindexed" for fault in survey.faults)
    elif catalog and manifest is None and isinstance(key, SeriesKey) and survey.unlisted_images:
        with suppress(RecordDamaged):
            lost = any(fault.kind == "damaged" for fault in survey.faults)
            survey.cut_short = not lost and is_imported(store.collection(key.collection), key)
    return expected


def _captured_files(store: Store, root: Path, manifest: Captured) -> list[Expected]:
    folders = folders_of(store, manifest.key)
    pending = {entry.name for entry in entries(folders.pending)}
    expected = []
    for image in manifest.images:
        for (path, sha256), size in zip(manifest.files(image), chain([image.bytes], repeat(None)), strict=False):
            staged = pending and folders.pending_path(path, sha256).name in pending
            at = str(folders.pending_path(path, sha256).absolute()) if staged else f"{root}/{path}"
            expected.append(Expected(path, at, sha256, size))
    return expected


def _imported_files(root: Path, manifest: ImportManifest, survey: Survey) -> list[Expected]:
    unmounted = tuple(os.path.join(top, "") for top in manifest.roots if offline(top))  # noqa: PTH118
    expected = {}
    for image in manifest.images:
        online = [file for file in image.files if not file.path.startswith(unmounted)]
        survey.offline += len(online) < len(image.files)
        for file in online:
            at = os.path.join(root, file.path)  # noqa: PTH118
            expected[file.path] = Expected(file.path, at, file.sha256, file.bytes)
    return list(expected.values())
