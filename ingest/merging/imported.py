"""Merges imported series, many at a time: copies reach their places, then the manifests list them, then the catalog."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Self

from ingest.catalog.scratch import Scratch
from ingest.merging.copying import Copy, copy_all
from ingest.merging.outcome import Clash, Merged
from ingest.model.axes import Axes, Places
from ingest.model.names import LooseCell, SeriesKey, cell_tag
from ingest.model.records import Identity, ImportedFile, ImportedImage, ImportManifest
from ingest.parallel.executor import Workers
from ingest.store import Store
from ingest.store.listing import MOST_WAITING, list_imported
from ingest.store.parts import manifests_of
from ingest.writing.placing import make_room

_ROLES = ("frame", "crop")
_IMPORT_APART = "Each store keeps its own. To have both, import the other's source here into another collection."


class _Wanted(NamedTuple):
    image: ImportedImage  # as this store is to have it
    copies: list[Copy]
    news: bool


@dataclass
class _Planned:
    manifest: ImportManifest  # this store's, or one without images
    roots: tuple[str, ...]
    masks: str | None
    wanted: list[_Wanted]


class _Degrees:
    """Imports number degrees in the order in which they meet them, which two stores need not share."""

    def __init__(self, store: Store, collection: str) -> None:
        record = store.collection(collection)
        self.axes = record.axes if record else Axes()
        self._cameras = {degrees: index for index, degrees in enumerate(self.axes.elevations_deg)}
        self._rotations = {degrees: index for index, degrees in enumerate(self.axes.angles_deg)}

    def renumbered(self, cell: LooseCell, theirs: Places) -> LooseCell:
        camera, rotation, light, focus = cell
        if camera in theirs["elevations_deg"]:
            camera = self._cameras.get(theirs["elevations_deg"][camera], camera)
        if rotation in theirs["angles_deg"]:
            rotation = self._rotations.get(theirs["angles_deg"][rotation], rotation)
        return camera, rotation, light, focus


class ImportedSeries:
    """Takes in the other store's imported series. All are in at the end of its `with` block."""

    def __init__(self, source: Store, target: Store, workers: Workers, done: Merged) -> None:
        self._source, self._target, self._workers, self._done = source, target, workers, done
        self._from, self._to = str(source.root.absolute()), str(target.root.absolute())
        self._degrees = cache(partial(_Degrees, target))
        self._waiting: dict[SeriesKey, _Planned] = {}
        self._images = self._bytes = 0  # that are waiting
        self._named: object = None  # the set of photographs whose names are in the scratch table

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        self._names = self._stack.enter_context(Scratch())
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: None) -> None:
        if error:
            self._stack.__exit__(kind, error, traceback)
        else:
            with self._stack:
                self._flush()

    def take(self, theirs: ImportManifest) -> None:
        for part, images in self._by_part(theirs).items():
            if (key := theirs.key._replace(part=part)) in self._waiting:
                self._flush()
            self._plan(key, theirs, images)
        if self._images >= MOST_WAITING:
            self._flush()

    def _by_part(self, theirs: ImportManifest) -> dict[int, list[ImportedImage]]:
        """Two stores may have dealt one photograph into different parts."""
        key, parts = theirs.key, defaultdict(list)
        if self._named != key.labels and any(image.name for image in theirs.images):
            self._named, held = key.labels, manifests_of(self._target, key)
            self._names.set_names((one.identity[1], part.key.part) for part in held for one in part.images)
        for image in theirs.images:
            known = self._names.part_of(image.identity[1]) if image.name else None
            parts[key.part if known is None else known].append(image)
        return parts

    def _plan(self, key: SeriesKey, theirs: ImportManifest, images: list[ImportedImage]) -> None:
        degrees, places = self._degrees(key.collection), theirs.places
        ours = self._target.read(ImportManifest, self._target.manifest_path(key))
        held, wanted = {image.identity: image for image in ours.images} if ours else {}, []
        for image in images:
            cell = degrees.renumbered(image.cell, places)
            old = held.get((cell, image.identity[1])) if held else None
            if old and (clash := _clash(self._source, self._target, image, old)):
                if not image.name:
                    self._done.clashes.append(Clash("grid", key.folder(), *clash))
                    return
                self._done.clashes.append(
                    Clash("photograph", f"{image.name} in {key.collection}/{key.category}", *clash)
                )
            else:
                wanted.append(self._wanted(key, theirs.key, image, cell, old))
        if size := sum(copy.size for one in wanted for copy in one.copies):
            make_room(self._target, key, self._bytes + size)
        if ours is None:
            axes = theirs.axes if degrees.axes.joined(theirs.axes) else Axes(focus_steps=theirs.axes.focus_steps)
            ours = theirs.model_copy(update={"key": key, "images": (), "axes": axes, "masks": None})
        self._waiting[key] = _Planned(
            ours, theirs.roots, ours.masks or (theirs.masks if key == theirs.key else None), wanted
        )
        self._images, self._bytes = self._images + len(wanted) + len(held), self._bytes + size

    def _wanted(
        self, key: SeriesKey, their_key: SeriesKey, image: ImportedImage, cell: LooseCell, old: ImportedImage | None
    ) -> _Wanted:
        files, copies, moved = dict[str, object](), [], cell != image.cell or key != their_key
        for role in _ROLES:
            if _is_better(file := getattr(image, role), getattr(old, role, None)):
                files[role] = own = file
                if _in_place(file):
                    continue
                if moved:
                    crop, name = role == "crop", file.path.rpartition("/")[2]
                    path = key.path(cell_tag(cell), name.rpartition(".")[2], crop=crop)
                    path = f"{key.folder(crop=crop)}/{name}" if image.name else path
                    files[role] = own = file.model_copy(update={"path": path})
                copies.append(Copy(f"{self._from}/{file.path}", file.sha256, file.bytes, f"{self._to}/{own.path}"))
        kept = (old or image).model_copy(update=files | {"cell": cell}) if moved or (old and files) else old or image
        return _Wanted(kept, copies, bool(files))

    def _flush(self) -> None:
        target, done, planned = self._target, self._done, list(self._waiting.values())
        self._waiting, self._images, self._bytes = {}, 0, 0
        copies = [copy for plan in planned for one in plan.wanted for copy in one.copies]
        failed = copy_all(copies, target.files, self._workers, done)
        changed, unchanged = [], []
        for plan in planned:
            taken: dict[Identity, ImportedImage] = {}
            for image, own, news in plan.wanted:
                if failed and any(copy.source in failed for copy in own):
                    continue
                taken |= {image.identity: image} if news else {}
                if any(map(_in_place, image.files)):
                    done.in_place += 1
                elif news:
                    done.copied += 1
                else:
                    done.already_there += 1
            if taken or (plan.manifest.images and plan.masks != plan.manifest.masks):
                images = {image.identity: image for image in plan.manifest.images} | taken
                axes = self._degrees(plan.manifest.key.collection).axes
                masked = plan.manifest.model_copy(update={"masks": plan.masks})
                changed.append(masked.holding(images.values(), axes, plan.roots))
            else:
                unchanged.append(plan.manifest)
        list_imported(target, changed, unchanged)


def _in_place(file: ImportedFile) -> bool:
    return not file.path.startswith("collections/")  # which is where all copies are


def _is_better(file: ImportedFile | None, old: ImportedFile | None) -> bool:
    """A copy is better than a path, and a path that leads to a file is better than one that no longer does."""
    if file is None or old is None:
        return file is not None
    if not _in_place(old) or file.path == old.path:
        return False
    return not _in_place(file) or (not Path(old.path).exists() and Path(file.path).exists())


def _clash(source: Store, target: Store, image: ImportedImage, old: ImportedImage) -> tuple[str, str] | None:
    """Why they are not one image, and what to do. Equal pixels in other bytes are one, as a tile and its copy are."""
    for theirs, ours in ((image.frame, old.frame), (image.crop, old.crop)):
        if not (theirs and ours) or (theirs.sha256, theirs.tile) == (ours.sha256, ours.tile):
            continue
        import numpy as np

        from ingest.pictures import Unreadable, read_pixels

        one, other = source.root / theirs.path, target.root / ours.path
        try:
            # A file in place that has changed would be compared with itself.
            if one == other or not np.array_equal(read_pixels(one, theirs.tile), read_pixels(other, ours.tile)):
                return "has other pixels under the same labels here", _IMPORT_APART
        except Unreadable:
            why = f"cannot be compared, since {one} or {other} cannot be read"
            return why, "Mount its disk, or run `turnrig repair` on the store that lost it. Then merge again."
    return None
