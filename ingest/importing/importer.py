"""`import`: settles a source's layout and collection, hands its files to workers, and commits series by series.

Copies reach their places first, then the manifest lists them, then the catalog. A second run completes any of these.
"""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from ingest.catalog.restoring import keys_in
from ingest.errors import DropOption, InputError, Message, RunCommand, TurnrigError, UseOption
from ingest.importing.class_folders import class_folders
from ingest.importing.exported.parts import keep_parts, parts_of
from ingest.importing.exported.provenance import Provenance, provenance
from ingest.importing.exported.shards import shard_files, sharded_export
from ingest.importing.intake import Job, Piece, take_in
from ingest.importing.inventory import Inventory, SourceFile
from ingest.importing.layouts import LAYOUTS, ImportLayout, folder_name, like_ilab_2m, recognise
from ingest.importing.mask_names import ETH80_MASKS, EXPORTED_MASKS, MaskNames
from ingest.importing.masks import take_masks
from ingest.importing.source import NO_TEXT, OnSkip, Skip, archive_files, folder_files
from ingest.model.axes import Axes
from ingest.model.names import MAIN, SeriesKey, clean_name
from ingest.model.records import CollectionRecord, Identity, ImportedImage, ImportManifest, Origin
from ingest.model.splits import ALL_PARTS
from ingest.parallel.executor import Workers, in_jobs
from ingest.registry.reserved import ANOTHER_COLLECTION, ILAB_INSTANCES, with_import
from ingest.store import IMPORTS, REPAIR, RecordDamaged, Store, journal
from ingest.store import layout as kinds
from ingest.store.listing import MOST_WAITING, list_imported
from ingest.writing.placing import make_room

_SPOOL = "pending/import"  # where an archive is unpacked
_COMMIT_EVERY_S = 10.0


@dataclass(frozen=True)
class Request:
    """What to import, and how."""

    source: Path
    layout: ImportLayout | None = None  # None: recognise it
    collection: str | None = None
    in_place: bool = False
    origin: Origin | None = None  # None: what the source says, or else physical
    masks: MaskNames | None = None  # None: those of its layout, if it has any


@dataclass
class Imported:
    """What an import did."""

    collection: str = ""  # several have commas between them
    layout: str = ""
    imported: int = 0  # images that are new, or gained a frame or a crop
    already_there: int = 0
    masks: int = 0  # images that have a mask from this source
    skipped: int = 0  # files
    refused: int = 0  # those of the skipped that may be images of the dataset
    categories: list[str] = field(default_factory=list)
    split: str | None = None  # the named split that holds an export's parts
    warning: str | None = None


def import_source(store: Store, request: Request, workers: Workers, on_skip: OnSkip) -> Imported:
    source, done = Path(os.path.abspath(request.source)), Imported()  # noqa: PTH100

    def skip(skipped: Skip) -> None:
        done.skipped += 1
        done.refused += skipped.refused
        on_skip(skipped)

    _check(store, source, request)
    if (shards := sharded_export(source)) and request.in_place:
        raise InputError(f"The images of {source} lie inside its shards.", DropOption("in_place", "copy them"))
    with ExitStack() as stack:
        inventory, packed = stack.enter_context(Inventory()), bool(shards) or not source.is_dir()
        if shards:
            inventory.add(shard_files(shards, source, _take_spool(store, stack)))
        elif packed:
            inventory.add(archive_files(source, _take_spool(store, stack), skip))
        else:
            inventory.add(folder_files(source, store.root, skip))
        if request.masks and not inventory.set_masks_apart(request.masks):
            raise InputError(f"No name in {source} fits the pattern of the masks.")
        origin, targets = _targets(request, source, inventory, provenance(source, inventory, shards))
        masks = request.masks or _own_masks(inventory, targets[0])
        store.admit(origin)
        done.layout = ",".join(target.layout.name for target in targets)
        done.collection = ",".join(target.collection for target in targets)
        for collection, layout, ours in targets:
            if not (files := inventory.label(layout, skip)):
                raise InputError(f"No name in {source} fits {layout.name}. The first is {next(inventory.paths())}.")
            done.categories = sorted({*done.categories, *inventory.distinct("category")})
            if request.layout is layout is LAYOUTS["ilab"]:
                done.warning = _suspicion(source, inventory)
            if not packed and collection == targets[0].collection:
                _take_spool(store, stack)
            journal.finish_abandoned(store.create(origin))
            journal.finish(store, IMPORTS)
            record = _enrol(store, collection, layout, inventory)
            inventory.deal_photographs(store, record.name)
            entries = partial(inventory.labelled, record.name, record.axes)
            if ours and ours.export and (rule := ours.export.split):  # first, or its objects could be dealt anew
                parts = parts_of(entries(mosaics=ours.export.format == "mosaic"), source, ours.folder)
                renamed = {one.ours.collection: one.collection for one in targets if one.ours}
                if keep_parts(store, name := _split_name(request, ours), rule, parts, renamed):
                    done.split = name
                else:
                    done.warning = f"Its parts are not kept, because the store has another split named {name}."
            run = _Run(store, record, layout.axes, origin, source, request.in_place, done)
            with workers.for_files(files) as readers:
                for mosaics in (False, True):  # one after the other, since a mosaic spans the cells of many jobs
                    run.take_all(readers, run.jobs(entries(mosaics=mosaics), mosaics), skip, consume=packed)
            if masks:
                done.masks += take_masks(
                    store, inventory.with_masks(record.name, record.axes, masks, skip), workers, skip
                )
        for path in inventory.unclaimed_masks():
            skip(Skip(path, "it is the mask of no image here", refused=bool(request.masks)))
    whole = ours.export.images if ours and ours.export and ours.folder.is_relative_to(source) else 0
    if (taken := done.imported + done.already_there) < whole and not done.refused:
        done.warning = f"The export had {whole:,} images, and this copy of it has only {taken:,}."
    return done


class _Target(NamedTuple):
    """One collection to import into. Only an export of several collections has more than one."""

    collection: str
    layout: ImportLayout
    ours: Provenance | None


def _targets(
    request: Request, source: Path, inventory: Inventory, known: Sequence[Provenance]
) -> tuple[Origin, list[_Target]]:
    if next(inventory.paths(), None) is None:
        raise InputError(f"There are no images in {source} that turnrig reads.")
    origin = request.origin or (known[0].origin if known else "physical")
    if known and origin != known[0].origin:
        raise InputError(
            f"{source} says that its images are {known[0].origin}.", DropOption("origin", "import them as such")
        )
    layouts = [(_layout(request, source, inventory, ours), ours) for ours in (*known,) or (None,)]
    return origin, [_Target(_collection(request, layout, source, ours), layout, ours) for layout, ours in layouts]


def _own_masks(inventory: Inventory, target: _Target) -> MaskNames | None:
    """Sets apart the masks that a known source has."""
    names = EXPORTED_MASKS if target.ours else ETH80_MASKS if target.layout is LAYOUTS["eth80"] else None
    return names if names and inventory.set_masks_apart(names) else None


def _split_name(request: Request, ours: Provenance) -> str:
    release = ours.export and ours.export.release
    name = clean_name("split", release.name if release else request.collection or _named_after(ours.folder))
    return f"{name}-parts" if name in ALL_PARTS else name


def _check(store: Store, source: Path, request: Request) -> None:
    if not (source.is_dir() or source.is_file()):
        raise InputError(f"There is no folder or archive at {source}.")
    if NO_TEXT.search(str(source)):
        raise InputError(f"The path {str(source)!a} is not plain Unicode text. Rename it.")
    if Store(source).record_path.exists():
        raise InputError(f"{source} is a turnrig store.", RunCommand("merge", "take it in with all that it knows"))
    if source.resolve().is_relative_to(store.root.resolve()):
        raise InputError(f"{source} lies within the store. Move it out, or use another store.")
    if request.in_place and not source.is_dir():
        raise InputError(
            f"An archive cannot be catalogued in place. Unpack {source}.", DropOption("in_place", "copy its images")
        )
    store.admit(store.origin() or "physical")


def _layout(request: Request, source: Path, inventory: Inventory, ours: Provenance | None) -> ImportLayout:
    if ours:
        if request.layout and request.layout.name != ours.layout.name:
            raise InputError(f"turnrig wrote {source}, and knows its labels. Give no layout or pattern.")
        return ours.layout
    layout = request.layout or recognise(source.name, inventory.paths())
    if layout is LAYOUTS["folders"]:
        return class_folders(source.name, inventory.paths(), archive=not source.is_dir())
    return layout


def _suspicion(source: Path, inventory: Inventory) -> str | None:
    suspect = next((path for path in inventory.paths() if like_ilab_2m(source.name, path)), None)
    return suspect and Message(
        f"{suspect} looks like iLab-2M, whose instances above {ILAB_INSTANCES} are copies of those below. As ilab "
        "they count as other objects, so a split can put one object into train and test.",
        UseOption("layout", "import it as iLab-2M, into another store", "ilab-2m"),
    )


def _take_spool(store: Store, stack: ExitStack) -> Path:
    root = store.root.absolute()
    spool, lock = root / _SPOOL, root / kinds.LOCK.path(IMPORTS)
    made = [path for path in (spool.parent, lock, *lock.parents) if not path.exists()]

    def leave_no_trace(*, locked: bool) -> None:
        for path in () if store.record_path.exists() else made:
            with suppress(OSError):  # someone else has put something there
                path.unlink() if path == lock and locked else path.rmdir()

    stack.callback(leave_no_trace, locked=False)  # on Windows the lock's file goes only with the lock
    stack.enter_context(store.lock_imports())
    stack.callback(leave_no_trace, locked=True)
    store.files.remove(spool)
    store.files.make_folders(spool)
    stack.callback(store.files.remove, spool)
    return spool


def _collection(request: Request, layout: ImportLayout, source: Path, ours: Provenance | None) -> str:
    ending = f"-{ours.collection}" if ours and ours.one_of_several else ""
    if request.collection is not None:
        name = clean_name("collection", request.collection + ending)
    elif layout.name in LAYOUTS and layout.name != "folders" and (ours is None or ours.is_dataset):
        name = layout.name
    else:  # so that a lab's car 160 never joins iLab's
        try:
            name = clean_name("collection", _named_after(ours.folder if ours else source) + ending)
        except InputError as error:
            raise InputError(error.message, UseOption("collection", "name it", "NAME")) from None
    if name == MAIN:
        raise InputError(f"The collection {MAIN} is for this rig's captures.", ANOTHER_COLLECTION)
    return name


def _named_after(source: Path) -> str:
    return folder_name("collection", source.name if source.is_dir() else source.name.partition(".")[0])


def _enrol(store: Store, name: str, layout: ImportLayout, inventory: Inventory) -> CollectionRecord:
    with store.lock():
        known = store.collection(name)
        if known is None and any((store.root / folder / name).exists() for folder in ("meta/imports", "collections")):
            raise RecordDamaged(f"{store.collection_path(name)} is missing.", REPAIR)
        joined = known.axes.joined(layout.axes) if known else layout.axes
        if known and known.layout != layout.name:
            held = f"was imported as {known.layout}" if known.layout else "holds captures"
            raise InputError(f"The collection {name} {held}, and this is {layout.name}.", ANOTHER_COLLECTION)
        if joined is None:
            raise InputError(
                f"The collection {name} has other angles or focus steps than this source.", ANOTHER_COLLECTION
            )
        highest = inventory.highest(name)
        if known and known.plan and (store.root / "meta/instances" / name).exists():
            _refuse_own_numbers(known, highest)
        record = with_import(known, highest, layout.name, inventory.widened(joined))
        if record != known:
            store.write(store.collection_path(name), record)
    return record


def _refuse_own_numbers(known: CollectionRecord, highest: SeriesKey) -> None:
    if (highest.instance or 0) > known.last_instance or (highest.background or 0) > known.last_background:
        raise InputError(
            f"In the collection {known.name}, instances above {known.last_instance} and backgrounds above "
            f"{known.last_background} are your lab's own, and this source has some.",
            ANOTHER_COLLECTION,
        )


class _Run:
    def __init__(
        self,
        store: Store,
        record: CollectionRecord,
        fixed: Axes,
        origin: Origin,
        source: Path,
        in_place: bool,
        done: Imported,
    ) -> None:
        self._store = store
        self._record = record
        self._new = partial(ImportManifest, origin=origin, axes=fixed, layout=record.layout or "")
        self._source = source
        self._in_place = in_place
        self._done = done
        self._open: dict[SeriesKey, ImportManifest] = {}  # the series that have jobs under way
        self._bytes: dict[SeriesKey, int] = {}  # that each of those is about to copy
        self._changed: list[ImportManifest] = []
        self._unchanged: list[ImportManifest] = []
        self._indexed = cache(self._has_series)

    def jobs(self, files: Iterable[SourceFile], mosaics: bool) -> Iterator[Job]:
        root = str(self._store.root.absolute())
        for pieces in in_jobs(self._pieces(files, mosaics), lambda piece: (len(piece.files), piece.bytes)):
            yield Job(root, self._store.files, self._in_place, pieces)

    def _pieces(self, files: Iterable[SourceFile], mosaics: bool) -> Iterator[Piece]:
        for key, of_series in groupby(files, attrgetter("key")):
            manifest = self._open[key] = self._manifest(key)
            known = {image.identity: image for image in manifest.images}
            images = [list(one) for _, one in groupby(of_series, attrgetter("cell", "name"))]
            size = _size_of(images[0])  # one image stands for all, which saves a call for each
            if not self._in_place and (mosaics or len(images) > len(known) or manifest.roots):
                self._bytes[key] = size * len(images)
                make_room(self._store, key, sum(self._bytes.values()))
            for some in in_jobs(images, lambda image, size=size: (len(image), size)):  # type: ignore[misc]
                own = [file for image in some for file in image]
                named = known.keys() if mosaics else known.keys() & {(file.cell, file.name) for file in own}
                yield Piece(key, own, {identity: known[identity] for identity in named}, size * len(some))

    def _manifest(self, key: SeriesKey) -> ImportManifest:
        if manifest := self._store.read(ImportManifest, path := self._store.manifest_path(key)):
            return manifest
        if key in self._indexed(key.category):
            raise RecordDamaged(f"{path} is missing.", REPAIR)
        return self._new(key=key)

    def _has_series(self, category: str) -> set[SeriesKey]:
        with self._store.catalog.transaction() as connection:
            return keys_in(connection, self._record.name, category)

    def take_all(self, workers: Workers, jobs: Iterable[Job], skip: OnSkip, *, consume: bool) -> None:
        done, waiting, committed_s = self._done, 0, time.monotonic()
        try:
            for key, pieces in groupby(chain.from_iterable(workers.map(take_in, jobs)), attrgetter("key")):
                changed: dict[Identity, ImportedImage] = {}
                for taken in pieces:
                    changed |= taken.images
                    done.imported += len(taken.imported)
                    done.already_there += len(taken.already_there)
                    workers.on_progress(done.imported + done.already_there)
                    for skipped in taken.skips:
                        skip(skipped)
                    for file in taken.read if consume else ():
                        self._store.files.remove(Path(file))
                waiting += self._close(key, changed)
                if waiting >= MOST_WAITING or time.monotonic() - committed_s > _COMMIT_EVERY_S:
                    self._commit()
                    waiting, committed_s = 0, time.monotonic()
        except Exception:
            with suppress(OSError, TurnrigError):  # the first error says more
                self._commit()
            raise
        self._commit()

    def _close(self, key: SeriesKey, changed: dict[Identity, ImportedImage]) -> int:
        """Returns how many images the series has."""
        manifest = self._open.pop(key)
        self._bytes.pop(key, None)
        if changed:
            paths = (file.path for image in changed.values() for file in image.files if file.changed_ns is not None)
            folders = {os.path.dirname(path) for path in paths} if self._in_place else set()  # noqa: PTH120
            images = {image.identity: image for image in manifest.images} | changed
            roots = (_root(Path(folder), self._source) for folder in folders)
            manifest = manifest.holding(images.values(), self._record.axes, roots)
        (self._changed if changed else self._unchanged).append(manifest)
        return len(manifest.images)

    def _commit(self) -> None:
        changed, unchanged = self._changed, self._unchanged
        self._changed, self._unchanged = [], []
        list_imported(self._store, changed, unchanged)


def _size_of(files: list[SourceFile]) -> int:
    with suppress(OSError):  # which is reported when it is read
        return sum(Path(one.file).stat().st_size for one in files)
    return 0


@lru_cache
def _root(folder: Path, source: Path) -> str:
    """The folder whose absence means that a disk is not mounted: the source, or a mount or link within it."""
    if folder == source or folder.is_mount() or folder.is_symlink():
        return str(folder)
    return _root(folder.parent, source)
