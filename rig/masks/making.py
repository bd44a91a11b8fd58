"""`turnrig masks`: makes the masks that the grids of a selection lack. Each grid is one job for the workers."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ingest.calibration import CALIBRATE, CATEGORY
from ingest.errors import InputError, TurnrigError
from ingest.masks.pixels import Mask, describe_mask
from ingest.masks.sets import read_masks, unsound_files, write_masks
from ingest.masks.solid import Voxels, encode_solid
from ingest.model.names import GridKey
from ingest.model.records.masks import MaskSet, SolidSize, ViewMask
from ingest.parallel.executor import Workers, cores
from ingest.query.images import Selection
from ingest.store import Store, layout
from rig.masks.quality import POOR_BELOW
from rig.masks.segmentation import segment
from rig.masks.sources import NO_POSES, MaskSources, Unfit, sources_of
from rig.masks.views import ViewFiles

_LOW_DEG = 45  # seen only from higher up, any object could be a spire
_MOST_THREADS = 4  # within one grid


@dataclass(frozen=True)
class GridMasks:
    """One grid's masks, or why it has none."""

    collection: str
    category: str
    instance: int
    background: int
    views: int = 0
    quality: float | None = None
    poor: bool = False
    size_mm: SolidSize | None = None
    problem: str | None = None

    @property
    def key(self) -> GridKey:
        return GridKey(self.collection, self.category, self.instance, self.background)


@dataclass
class MasksResult:
    """What `make_masks` did, in counts of grids, and how each grid stands now."""

    made: int = 0
    already_there: int = 0
    poor: int = 0  # of those two
    skipped: int = 0  # they lack poses, or enough views
    failed: int = 0  # a file could not be read
    grids: list[GridMasks] = field(default_factory=list)

    def add(self, key: GridKey, record: MaskSet | None, problem: str | None = None) -> None:
        grid = GridMasks(key.collection, key.category, key.instance, key.background, problem=problem)
        if record:
            grid = replace(
                grid, views=len(record.masks), quality=record.quality, poor=record.poor, size_mm=record.size_mm
            )
        self.grids.append(grid)
        self.poor += grid.poor


class _Made(NamedTuple):
    key: GridKey
    record: MaskSet | None
    files: dict[str, bytes]
    problem: str | None = None


def make_missing(selection: Selection, workers: Workers, *, redo: bool = False) -> MasksResult:
    """The selection chooses grids. Each gets a mask for every one of its views."""
    store, done = selection.store, MasksResult()
    series = [one for one in selection.series() if one.category != CATEGORY]
    if not series:
        raise InputError(f"No grid in {store.root} matches, so there are no masks to make.")
    keys = [GridKey(one[0], one[1], one.instance or 0, one.background or 0) for one in series if not one.imported]
    images = 0
    for key, record, files, problem in workers.map(_make, _due(store, keys, done, redo)):
        if record:
            with store.lock_masks(record.uuid):
                write_masks(store, record, files)
            workers.on_progress(images := images + len(record.masks))
        done.made, done.failed = done.made + bool(record), done.failed + (not record)
        done.add(key, record, problem)
    if all(grid.problem == NO_POSES for grid in done.grids):
        raise InputError("Masks need camera poses, and none of these grids has any.", CALIBRATE)
    order = {key: number for number, key in enumerate(keys)}
    done.grids.sort(key=lambda grid: order[grid.key])
    return done


def _due(store: Store, keys: list[GridKey], done: MasksResult, redo: bool) -> Iterator[MaskSources]:
    """The grids whose masks are missing, damaged or out of date. The others are noted in `done`."""
    for key in keys:
        try:
            sources = sources_of(store, key)
        except Unfit as reason:
            done.skipped += 1
            done.add(key, None, str(reason))
        except TurnrigError as error:
            done.failed += 1
            done.add(key, None, error.message)
        else:
            old = read_masks(store, sources.uuid)
            if redo or old is None or old.made_from != sources.digest or any(unsound_files(store, old)):
                yield sources
            else:
                done.already_there += 1
                done.add(key, old)


def _make(sources: MaskSources) -> _Made:
    uuid, names = sources.uuid, {view: name for name, view in sources.views.items()}
    masks: dict[str, ViewMask] = {}
    files: dict[str, bytes] = {}

    def keep(view: ViewFiles, mask: Mask) -> None:
        masks[names[view]], files[layout.MASK.path(uuid, names[view])] = describe_mask(mask)

    try:
        with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
            solid, quality = segment(list(names), keep, pool.map)
    except TurnrigError as error:
        return _Made(sources.key, None, {}, error.message)
    if solid:
        files[layout.SOLID.path(uuid)] = encode_solid(solid)
    record = MaskSet(
        uuid=uuid,
        masks=dict(sorted(masks.items())),
        made_from=sources.digest,
        quality=round(quality, 3),
        poor=quality < POOR_BELOW,
        size_mm=_size_of(solid, list(names)) if solid else None,
        solid_sha256=hashlib.sha256(files[layout.SOLID.path(uuid)]).hexdigest() if solid else None,
    )
    return _Made(sources.key, record, files)


def _size_of(solid: Voxels, views: list[ViewFiles]) -> SolidSize:
    length, width, height = solid.size_mm()
    from_low = any(abs(view.geometry.elevation_deg - 90) > 90 - _LOW_DEG for view in views)
    return length, width, height if from_low else None
