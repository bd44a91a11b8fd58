"""Decides whether a name or a number means the same in two stores, and carries its record over if it does."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from ingest.backgrounds import BackgroundRecord, background_path
from ingest.names import GridKey, SeriesKey
from ingest.records import InstanceRecord, Manifest
from ingest.store import RecordDamaged, Store
from ingest.walking import entries, files_under

Same = Literal["instances", "backgrounds"]


class Clash(NamedTuple):
    kind: Literal["collection", "instance", "background", "calibration", "grid"]
    what: str
    why: str


def set_aside(store: Store, key: GridKey, pattern: str) -> Iterator[Manifest]:
    for path in sorted((store.root / "aside" / key.label).glob(f"{pattern}/manifest.json")):
        with suppress(RecordDamaged):
            yield from filter(None, [store.read(Manifest, path)])


def superseded(store: Store, key: GridKey) -> set[str]:
    """The grids that a redo has replaced, by uuid."""
    return {manifest.uuid for manifest in set_aside(store, key, "*-superseded/images")}


def carry(source: Store, target: Store, path: Path, *, if_newer: bool = False) -> None:
    """Copy a file of the source that the target lacks."""
    there = target.root / path.relative_to(source.root)
    if not path.is_file():
        return
    newer = if_newer and there.exists() and path.stat().st_mtime_ns > there.stat().st_mtime_ns
    if not there.exists() or (newer and path.read_bytes() != there.read_bytes()):
        with target.lock():
            target.files.replace(there, path.read_bytes())


class Numbers:
    """Each question is answered, and each clash reported, once."""

    def __init__(self, source: Store, target: Store, same: Collection[Same], on_clash: Callable[[Clash], None]) -> None:
        self._source = source
        self._target = target
        self._same = same
        self._on_clash = on_clash
        self.assumed: list[int] = []  # backgrounds that both have used, and that nothing tells apart
        self.collection = cache(self._collection)
        self.instance = cache(self._instance)
        self.background = cache(self._background)
        self.calibration = cache(self._calibration)
        self._in_both = lru_cache(self._grid_in_both)

    def allow(self, manifest: Manifest) -> bool:
        key = manifest.key
        return self.collection(key.collection) and all(
            [
                self.instance(key.collection, key.category, key.instance),
                self.background(key.background),
                manifest.calibration is None or self.calibration(manifest.calibration),
            ]
        )

    def carry_records(self) -> None:
        """Also those that no grid uses yet."""
        root = self._source.root
        for entry in entries(root / "meta/collections"):
            self.collection(entry.name.removesuffix(".json"))
        for path in sorted(root.glob("meta/instances/*/*/[0-9][0-9][0-9][0-9].json")):
            if self.collection(path.parts[-3]):
                self.instance(path.parts[-3], path.parts[-2], int(path.stem))
        for path in sorted(root.glob("meta/backgrounds/[0-9][0-9][0-9][0-9].json")):
            self.background(int(path.stem))
        for path in sorted(root.glob("meta/calibrations/[!.]*.json")):
            self.calibration(path.stem)
        for folder in ("meta/categories", "meta/worklists"):
            for name in files_under(root, folder):
                carry(self._source, self._target, root / name)

    def _clash(self, clash: Clash) -> bool:
        self._on_clash(clash)
        return False

    def _collection(self, name: str) -> bool:
        theirs = self._source.collection(name)
        with self._target.lock():
            ours = self._target.collection(name)
            if ours and theirs:
                axes = ours.axes.joined(theirs.axes)
                if axes is None or ours.layout != theirs.layout:
                    return self._clash(Clash("collection", name, "has other angles, focus steps or layout here"))
                last = {n: max(getattr(ours, n), getattr(theirs, n)) for n in ("last_instance", "last_background")}
                theirs = ours.model_copy(update={"axes": axes, **last})
            if theirs and theirs != ours:
                self._target.write(self._target.collection_path(name), theirs)
        return True

    def _instance(self, collection: str, category: str, number: int) -> bool:
        source, target = self._source, self._target
        path = source.instance_path(collection, category, number)
        theirs = source.read(InstanceRecord, path)
        ours = target.read(InstanceRecord, target.instance_path(collection, category, number))
        grids = self._grids(f"{GridKey(collection, category, number, 0).folder().rpartition('/')[0]}/*")
        copy = any(map(self._in_both, grids))
        if not copy and "instances" not in self._same:
            described = [(record.notes, record.size_mm) if record else ("", None) for record in (ours, theirs)]
            alike = described[0] == described[1]
            if not (alike and described[0][0]) if grids else ours and theirs and not alike:
                what = f"{category} {number} of the collection {collection}"
                return self._clash(Clash("instance", what, "is in both stores, and nothing shows it to be one object"))
        carry(source, target, path, if_newer=copy or bool(ours and ours.crop_side is None))
        return True

    def _background(self, number: int) -> bool:
        source, target = self._source, self._target
        theirs, ours = (store.read(BackgroundRecord, background_path(store, number)) for store in (source, target))
        folder = f"images/*/*/background-{number:04d}"
        grids = self._grids(folder) + self._grids(f"collections/*/{folder}")
        copy = any(map(self._in_both, grids))
        files = [background_path(source, number, theirs.picture.suffix)] if theirs and theirs.picture else []
        if not copy and "backgrounds" not in self._same:
            if ours and theirs:
                alike = ours.model_copy(update={"on_hand": theirs.on_hand}) == theirs
                if not alike or not all(map(self._same_file, files)):
                    return self._clash(Clash("background", str(number), "is registered as another print here"))
            elif grids or ours:
                self.assumed.append(number)
        for path in (*files, background_path(source, number)):
            carry(source, target, path, if_newer=copy)
        return True

    def _calibration(self, name: str) -> bool:
        path = self._source.root / f"meta/calibrations/{name}.json"
        if not self._same_file(path):
            return self._clash(Clash("calibration", name, "is another calibration here"))
        carry(self._source, self._target, path)
        return True

    def _same_file(self, path: Path) -> bool:
        """True also where either store lacks it."""
        there = self._target.root / path.relative_to(self._source.root)
        return not (path.exists() and there.exists()) or path.read_bytes() == there.read_bytes()

    def _grids(self, pattern: str) -> list[GridKey]:
        """The target's captured grids in these folders."""
        root = self._target.root
        folders = (path.parent.relative_to(root).as_posix() for path in root.glob(f"{pattern}/manifest.json"))
        return [key.grid for key in map(SeriesKey.from_folder, folders) if key and key.grid]

    def _grid_in_both(self, key: GridKey) -> bool:
        """Whether one store has it from the other, which shows that they number its object and its print alike."""
        known = []
        for store in (self._source, self._target):
            uuids = superseded(store, key)
            with suppress(RecordDamaged):
                uuids.update(manifest.uuid for manifest in [store.manifest(key)] if manifest)
            known.append(uuids)
        return bool(known[0] & known[1])
