"""The store's files that an export reads, each checked against its hash."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ingest.errors import Resume, RunCommand, TurnrigError
from ingest.export.reading.contents import ListedSeries
from ingest.export.reading.plain_png import is_plain_png
from ingest.masks.pixels import Mask, MaskReader
from ingest.masks.sets import mask_of, set_of
from ingest.model.headers import jpeg_header
from ingest.model.names import NO_CELL, cell_tag
from ingest.model.rows import Row
from ingest.model.splits import Part
from ingest.pictures import CROP_SIZE, Pixels, Unreadable, load_pixels, opened, plainly_upright, remedy
from ingest.store import Store
from ingest.store.files import read_file
from ingest.writing.encoding import encode_png

_PNG_DEPTH_AT = 24
_SUFFIXES = {"PNG": "png", "JPEG": "jpg"}


class ExportSource(NamedTuple):
    """One image of an export: the file to read, and the name that it gets."""

    row: Row
    part: Part | None  # None without a split
    name: str  # iLab's, as far as its factors are known; unique in its collection
    path: str  # of the file to read
    sha256: str  # of that file
    imported: bool
    view: dict[str, Any] | None = None  # its camera, for a NeRF scene
    mask_sha256: str | None = None  # only in an export that holds masks


def sources_of(series: ListedSeries, crops: bool) -> Iterator[ExportSource]:
    stem = series.key.stem
    for image in series.images:
        (row, part, _, twin), (path, sha256) = image, image.file(crops=crops)
        cell = (row.camera, row.rotation, row.light, row.focus)
        tag = f"-{row.sha256[:16]}" + (f"-{twin}" if twin > 1 else "") if cell == NO_CELL else cell_tag(cell)
        ending = f"-crop{CROP_SIZE}x{CROP_SIZE}" if crops or not row.has_frame else ""
        yield ExportSource(row, part, stem + tag + ending, path, sha256, series.grid is None)


def with_mask_hashes(store: Store, sources: Iterable[ExportSource]) -> Iterator[ExportSource]:
    """`sources` are those of one series."""
    record = None
    for source in sources:
        if source.row.mask_path:
            record = record or set_of(store, source.row)
            if (mask := mask_of(record, source.row) if record else None) is None:
                raise TurnrigError(f"The masks of {source.row.path} are being replaced.", Resume())
            source = source._replace(mask_sha256=mask.sha256)
        yield source


def read_checked(path: Path | str, sha256: str) -> bytes:
    """Raises ValueError with the rest of a sentence about the file."""
    try:
        data = read_file(str(path))
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from error
    if hashlib.sha256(data).hexdigest() != sha256:
        raise ValueError("is damaged: its SHA-256 is not the one in its manifest")
    return data


class SourceReader:
    """Reads the images of one shard, on one thread."""

    def __init__(self, root: Path, crops: bool) -> None:
        self._root = root
        self._crops = crops
        self._masks = MaskReader(root)
        self._last = ("", b"")  # the tiles of a mosaic follow one another, and it is hashed once
        self._plain_jpegs: set[bytes] = set()  # their headers
        self._header: bytes | None = None  # of the last image

    def pixels(self, source: ExportSource) -> Pixels:
        self._checked(source)
        return load_pixels(self._root, source.row, crop=self._crops)

    def mask(self, source: ExportSource) -> Mask:
        assert source.row.mask_path and source.mask_sha256
        try:
            read_checked(path := self._root / source.row.mask_path, source.mask_sha256)
        except ValueError as error:
            raise TurnrigError(f"{path} {error}.", RunCommand("repair", "remove damaged masks")) from error
        return self._masks.load(source.row, crop=self._crops)

    def encoded(self, source: ExportSource) -> tuple[bytes, str]:
        """Bytes and suffix: the file's own where every reader would see the same in them, and else a PNG."""
        data = self._checked(source)
        is_tile = source.row.tile is not None and source.path == source.row.crop_path
        header = self._header = jpeg_header(data, self._header) if source.imported and not is_tile else None
        if header in self._plain_jpegs:
            return data, "jpg"
        try:
            suffix = None if is_tile else self._plain_suffix(data, source.imported)
            self._plain_jpegs.update([header] if header and suffix else ())
        except Unreadable as error:
            raise self._failure(source, f"cannot be exported: {error}") from error
        return (data, suffix) if suffix else (encode_png(self.pixels(source)), "png")

    def sha256_of(self, source: ExportSource, data: bytes) -> str | None:
        """The hash of what `encoded` gave, where that is the file itself and need not be hashed again."""
        return source.sha256 if data is self._last[1] else None

    def _plain_suffix(self, data: bytes, imported: bool) -> str | None:
        with opened(io.BytesIO(data)) as image:
            plain = image.mode == "RGB" and (not self._crops or image.size == (CROP_SIZE, CROP_SIZE))
            if plain and imported and not (image.format == "PNG" and is_plain_png(data, image.size)):
                image.draft(None, (1, 1))  # a JPEG is still read to its end, but drawn at an eighth of its size
                image.load()  # it may have been damaged before it was hashed
                plain = (
                    not image.has_transparency_data
                    and plainly_upright(image)
                    and (image.format != "PNG" or data[_PNG_DEPTH_AT] == 8)
                )
            return _SUFFIXES.get(image.format or "") if plain else None

    def _checked(self, source: ExportSource) -> bytes:
        if self._last[0] != source.path:
            try:
                path = os.path.join(self._root, source.path)  # noqa: PTH118
                self._last = (source.path, read_checked(path, source.sha256))
            except ValueError as error:
                raise self._failure(source, str(error)) from error
        return self._last[1]

    def _failure(self, source: ExportSource, what: str) -> TurnrigError:
        path = self._root / source.path
        return TurnrigError(f"{path} {what}. {remedy(self._root, source.row, path)}")
