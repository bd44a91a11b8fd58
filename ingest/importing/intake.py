"""The repeatable work of an import: reads some files, and copies them unless they stay in place."""

import hashlib
import io
import os
import re
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np

from ingest.importing.inventory import SourceFile
from ingest.importing.source import JPEG_SUFFIXES, MOST_BYTES, Skip
from ingest.model.headers import jpeg_header, png_header
from ingest.model.names import SeriesKey, cell_tag
from ingest.model.records import Identity, ImportedFile, ImportedImage
from ingest.pictures import Pixels, Unreadable, decode, opened, read_pixels, tile_of
from ingest.store.files import FileBatch, Files, read_file

_MOSAIC_CELLS = list(product(range(11), range(8), range(5), range(3)))  # in the order of the tiles
_UNSAFE = re.compile(r"[^a-z0-9]+")
_ENDINGS = {"PNG": b"IEND\xaeB`\x82", "JPEG": b"\xff\xd9"}


@dataclass(frozen=True)
class Piece:
    """Some files of one series. All files of one image are in one piece."""

    key: SeriesKey
    files: list[SourceFile]
    known: dict[Identity, ImportedImage]  # what the store has of these
    bytes: int  # roughly


@dataclass(frozen=True)
class Job:
    """What one worker takes in at a time, and syncs together."""

    root: str
    files: Files
    in_place: bool
    pieces: list[Piece]


@dataclass
class Taken:
    """What came of a piece."""

    key: SeriesKey
    images: dict[Identity, ImportedImage] = field(default_factory=dict)  # new or changed
    imported: set[Identity] = field(default_factory=set)
    already_there: set[Identity] = field(default_factory=set)
    skips: list[Skip] = field(default_factory=list)
    read: list[str] = field(default_factory=list)


class _Different(Exception):
    pass


class _Edited(Exception):
    """It holds for the whole file, and so for every tile of a mosaic."""


class _Wholeness:
    """Refuses files that are no whole image. Of those that share a header, Pillow need open only the first."""

    def __init__(self) -> None:
        self._sound_headers: set[bytes] = set()
        self._last_jpeg: bytes | None = None

    def require(self, data: bytes) -> None:
        self._last_jpeg = jpeg_header(data, self._last_jpeg)
        if (header := self._last_jpeg or png_header(data)) in self._sound_headers:
            return
        with opened(io.BytesIO(data)) as image:
            # Decoding costs many times more than hashing, so it is kept for files that do not end as their format does.
            if not data.endswith(_ENDINGS.get(image.format or "", ())):
                image.load()
        self._sound_headers.update([header] if header else ())


def take_in(job: Job) -> list[Taken]:
    wholeness = _Wholeness()
    with FileBatch(job.files) as batch:
        return [_Intake(job, piece, batch, wholeness).take_all() for piece in job.pieces]


class _Intake:
    def __init__(self, job: Job, piece: Piece, batch: FileBatch, wholeness: _Wholeness) -> None:
        self._wholeness = wholeness
        self._job = job
        self._piece = piece
        self._batch = batch
        self.taken = Taken(piece.key)

    def take_all(self) -> Taken:
        for entry in self._piece.files:
            try:
                self.take(entry)
            except (Unreadable, _Different, _Edited) as reason:
                self.taken.skips.append(Skip(entry.path, str(reason), refused=True))
            self.taken.read.append(entry.file)
        self.taken.already_there -= self.taken.imported
        return self.taken

    def take(self, entry: SourceFile) -> None:
        identity = (entry.cell, entry.name)
        old = self._file(identity, entry.role) if entry.role != "mosaic" else None
        try:
            stat = os.stat(entry.file)  # noqa: PTH116
            unchanged = old and (old.path, old.bytes, old.changed_ns) == (entry.file, stat.st_size, stat.st_mtime_ns)
            if unchanged and self._job.in_place:
                self.taken.already_there.add(identity)
                return
            if stat.st_size > MOST_BYTES:
                raise Unreadable(f"it has more than {MOST_BYTES:,} bytes")
            data = read_file(entry.file, stat.st_size)
        except OSError as error:
            raise Unreadable(error.strerror) from error
        sha256 = hashlib.sha256(data).hexdigest()
        found = ImportedFile(path=entry.file, sha256=sha256, bytes=len(data), changed_ns=stat.st_mtime_ns)
        if entry.role == "mosaic":
            self._take_mosaic(entry, found, decode(io.BytesIO(data)))
        else:
            self._wholeness.require(data)
            self._place(identity, entry.role, found, found, data)

    def _take_mosaic(self, entry: SourceFile, found: ImportedFile, mosaic: Pixels) -> None:
        import cv2

        for tile, cell in enumerate(_MOSAIC_CELLS):
            if not (pixels := tile_of(mosaic, tile)).any():
                continue  # a gap in the grid
            source = found.model_copy(update={"tile": tile})
            try:
                if self._job.in_place:
                    self._place((cell, ""), "crop", source, source, b"", pixels)
                else:
                    # A second run must make the same bytes, which OpenCV does and ISA-L does not always.
                    data = cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()
                    cut = ImportedFile(path=".png", sha256=hashlib.sha256(data).hexdigest(), bytes=len(data))
                    self._place((cell, ""), "crop", source, cut, data, pixels)
            except _Different as reason:
                self.taken.skips.append(Skip(f"{entry.path}, tile {tile}", str(reason), refused=True))

    def _image(self, identity: Identity) -> ImportedImage | None:
        return self.taken.images.get(identity) or self._piece.known.get(identity)

    def _file(self, identity: Identity, role: str) -> ImportedFile | None:
        image = self._image(identity)
        return None if image is None else image.frame if role == "frame" else image.crop

    def _place(
        self,
        identity: Identity,
        role: str,
        source: ImportedFile,
        found: ImportedFile,
        data: bytes,
        pixels: Pixels | None = None,
    ) -> None:
        """`found` and `data` are what to keep of `source`. They differ from it for a tile that is cut out."""
        job, old = self._job, self._file(identity, role)
        if old:
            at = Path(job.root, old.path)
            copied = not Path(old.path).is_absolute()
            if copied and at.exists() and hashlib.sha256(held := at.read_bytes()).hexdigest() != old.sha256:
                if old.sha256 != found.sha256 or not data.startswith(held):
                    raise _Different(f"its copy {old.path} is damaged; run `turnrig repair`, then import it again")
                job.files.replace(at, data)  # it was only cut short, so nothing is lost
                self.taken.imported.add(identity)
                return
            same_file = (old.sha256, old.tile) in {(file.sha256, file.tile) for file in (source, found)}
            if not same_file and old.path == source.path:
                raise _Edited(
                    "it has changed since it was catalogued in place; put the original back, or run "
                    "`turnrig repair` and import it again"
                )
            if not same_file and not _shows(at, old.tile, decode(io.BytesIO(data)) if pixels is None else pixels):
                raise _Different(f"a different image has these labels: {old.path}")
            if at.exists() and (job.in_place or copied):
                self.taken.already_there.add(identity)
                return
        if not job.in_place:
            found = self._copy(identity, role, found, data)
        if image := self._image(identity):
            self.taken.images[identity] = image.model_copy(update={role: found})
        else:
            self.taken.images[identity] = ImportedImage(cell=identity[0], name=identity[1], **{role: found})  # type: ignore[arg-type]
        self.taken.imported.add(identity)

    def _copy(self, identity: Identity, role: str, found: ImportedFile, data: bytes) -> ImportedFile:
        cell, name = identity
        stem, _, suffix = (name or found.path).rpartition("/")[2].lower().rpartition(".")
        # A name's hash keeps apart names that differ only in what a file name cannot hold.
        tag = (
            f"-{_UNSAFE.sub('_', stem)[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
            if name
            else cell_tag(cell)
        )
        path = self._piece.key.path(tag, "jpg" if f".{suffix}" in JPEG_SUFFIXES else suffix, crop=role == "crop")
        if not self._batch.create(f"{self._job.root}/{path}", data):
            raise _Different(f"a file that the store does not list lies at {path}; `turnrig repair` sets it aside")
        return ImportedFile(path=path, sha256=found.sha256, bytes=found.bytes)


def _shows(path: Path, tile: int | None, pixels: Pixels) -> bool:
    try:
        return np.array_equal(read_pixels(path, tile), pixels)
    except Unreadable:
        return False
