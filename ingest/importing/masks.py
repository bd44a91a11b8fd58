"""Takes in a source's own masks, once its images are in. They are always copied, as PNGs of 0 and 255."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, ImageOps

from ingest.importing.inventory import SourceFile
from ingest.importing.source import OnSkip, Skip
from ingest.masks.pixels import Mask, describe_mask
from ingest.masks.sets import read_masks, unsound_files, write_masks
from ingest.model.records import ImportManifest
from ingest.model.records.masks import MaskSet, ViewMask, image_name
from ingest.parallel.executor import Workers
from ingest.pictures import Unreadable, opened, plainly_upright
from ingest.store import Store, layout
from ingest.store.listing import list_imported

_MOST_LABELS = 16  # a file with more levels than these is a grey picture of a mask


class _Pair(NamedTuple):
    name: str  # of the mask in the store
    image: Path
    path: str  # of the mask, within the source
    file: str


def take_masks(store: Store, pairs: Iterable[tuple[SourceFile, str, str]], workers: Workers, skip: OnSkip) -> int:
    """Each pair is an image, and its mask's path and file. Returns how many images have their masks now."""
    count = 0
    for manifest, masks, skips in workers.map(_read_all, _by_series(store, pairs)):
        list(map(skip, skips))
        if masks:
            _keep(store, manifest, masks)
        count += len(masks)
    return count


def _by_series(
    store: Store, pairs: Iterable[tuple[SourceFile, str, str]]
) -> Iterator[tuple[ImportManifest, list[_Pair]]]:
    for key, own in groupby(pairs, lambda pair: pair[0].key):
        if manifest := store.read(ImportManifest, store.manifest_path(key)):
            held, root = {image.identity: image.files[0] for image in manifest.images}, store.root.absolute()
            found = ((held.get((image.cell, image.name)), path, file) for image, path, file in own)
            yield (
                manifest,
                [
                    _Pair(image_name(one.sha256), root / one.path, path, file)
                    for one, path, file in found
                    if one and one.tile is None
                ],
            )


def _read_all(
    job: tuple[ImportManifest, list[_Pair]],
) -> tuple[ImportManifest, dict[str, tuple[ViewMask, bytes]], list[Skip]]:
    masks, skips = {}, []
    for pair in job[1]:
        try:
            mask, size = _read_mask(pair.file), _upright_size(pair.image)
            if mask.shape[::-1] != size:
                raise Unreadable(f"it has {mask.shape[1]}x{mask.shape[0]} pixels, and its image {size[0]}x{size[1]}")
            masks[pair.name] = describe_mask(mask)
        except Unreadable as reason:
            skips.append(Skip(pair.path, str(reason), refused=True))
    return job[0], masks, skips


def _read_mask(file: str) -> Mask:
    """The object is what is opaque, if anything is transparent. Otherwise it is what is not black, or not label 0."""
    with opened(Path(file)) as image:
        lossy, upright = image.format == "JPEG", image if plainly_upright(image) else ImageOps.exif_transpose(image)
        if upright.has_transparency_data and not (opaque := np.asarray(upright.convert("RGBA"))[..., 3] > 127).all():
            return np.asarray(opaque)
        plain = len(upright.getbands()) == 1 and (upright.mode != "P" or not any((upright.getpalette() or [0])[:3]))
        levels = np.asarray(upright) if plain else np.asarray(upright.convert("RGB")).max(axis=2)
    soft = lossy or len(np.unique(levels)) > _MOST_LABELS
    return np.asarray(levels > (levels.max() / 2 if soft else 0))


def _upright_size(path: Path) -> tuple[int, int]:
    with opened(path) as image:
        on_its_side = not plainly_upright(image) and image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        return (image.height, image.width) if on_its_side else image.size


def _keep(store: Store, manifest: ImportManifest, masks: dict[str, tuple[ViewMask, bytes]]) -> None:
    """A mask replaces an earlier one of the same image."""
    uuid = manifest.masks or hashlib.sha256(manifest.key.import_path.encode()).hexdigest()[:32]
    with store.lock_masks(uuid):
        old = read_masks(store, uuid) or MaskSet(uuid=uuid, masks={}, imported=True)
        unsound = set(unsound_files(store, old))
        record = old.model_copy(update={"masks": old.masks | {name: mask for name, (mask, _) in masks.items()}})
        files = {
            path: data
            for name, (mask, data) in masks.items()
            if (path := layout.MASK.path(uuid, name)) in unsound or old.masks.get(name) != mask
        }
        if files:
            write_masks(store, record, files)
    if manifest.masks is None:
        list_imported(store, [manifest.model_copy(update={"masks": uuid})])
