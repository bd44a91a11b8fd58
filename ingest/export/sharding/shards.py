"""The unit of an export's work: one shard, written whole or not at all, by any worker, any number of times."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import BinaryIO, Generic, NamedTuple, Self, TypeVar

from pydantic import ValidationError

from ingest.export.describing.labels import Labels, label_columns
from ingest.export.reading.sources import ExportSource, SourceReader
from ingest.model.records import Record
from ingest.model.splits import Part
from ingest.store.files import FileBatch, Files, file_sha256, patiently, sync

DRAFTS = ".turnrig/drafts"
RECEIPTS = ".turnrig/receipts"
_BUFFER_BYTES = 1 << 20
S = TypeVar("S")


class Shard(NamedTuple, Generic[S]):
    """The images that one unit of work writes."""

    part: Part | None  # None without a split
    number: int  # within its part
    digest: str  # of its images and their labels
    sources: list[S]

    @property
    def split(self) -> Part:
        """Hugging Face calls a dataset that is not split `train`."""
        return self.part or "train"


@dataclass(frozen=True)
class ShardJob:
    """What all the shards of an export share."""

    root: Path
    out: Path
    crops: bool
    tag: str
    classes: tuple[str, ...]
    columns: tuple[str, ...]
    several_collections: bool

    def labels(self, shard: Shard[ExportSource]) -> list[Labels]:
        """Of each of its images."""
        labels = label_columns([source.row for source in shard.sources], shard.part)
        numbers = {category: number for number, category in enumerate(self.classes)}
        labels["label"] = [numbers[category] for category in labels["category"]]
        values = zip(*(labels[name] for name in self.columns), strict=True)
        return [dict(zip(self.columns, own, strict=True)) for own in values]

    def stem(self, source: ExportSource, name: str | None = None) -> str:
        """`CATEGORY/NAME`. No name holds a `+`, so two collections never meet in one."""
        collection = f"{source.row.collection}+" if self.several_collections else ""
        return f"{source.row.category}/{collection}{name or source.name}"

    def receipt_path(self, digest: str) -> Path:
        return receipt_path(self.out, digest, self.classes, self.columns, self.several_collections)


def receipt_path(out: Path, *traits: object) -> Path:
    """`traits` is all that a shard's files depend on."""
    return out / RECEIPTS / f"{hashlib.sha256(repr(traits).encode()).hexdigest()[:32]}.json"


class Receipt(Record):
    """The record of a shard that is written, by which a second run knows it."""

    files: dict[str, str]  # the SHA-256 for each path in the export
    places: tuple[Labels, ...]  # where each image went


class Draft:
    """Files that wait in a folder of their own until all of them are written."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self._folder = out / DRAFTS / uuid.uuid4().hex
        self._folder.mkdir(parents=True)
        self._waiting: dict[str, str] = {}
        self._batch, self._numbers = FileBatch(Files()), count()
        self.hashes: dict[str, str] = {}

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        with Path(draft := self._draft_of(path)).open("wb", _BUFFER_BYTES) as file:
            yield file
            file.flush()
            sync(file.fileno())
        self.hashes[path] = file_sha256(draft)

    def write(self, path: str, data: bytes, sha256: str | None = None) -> None:
        self._batch.create(self._draft_of(path), data)
        self.hashes[path] = sha256 or hashlib.sha256(data).hexdigest()

    def _draft_of(self, path: str) -> str:
        draft = self._waiting[path] = f"{self._folder}/{next(self._numbers)}"
        return draft

    def publish(self) -> None:
        """The files are durable before they get their names, and those are durable on return."""
        self._batch.sync()
        files, folders = Files(), [self.out / folder for folder in {path.rpartition("/")[0] for path in self._waiting}]
        for folder in folders:
            files.make_folders(folder)
        for path, draft in self._waiting.items():
            patiently(partial(os.replace, draft, f"{self.out}/{path}"))
        for folder in folders:
            files.sync_folder(folder)


# Writes a shard's files, and yields where each of its images went.
ShardWriter = Callable[[ShardJob, Shard[ExportSource], SourceReader, Draft], Iterable[Labels]]


class FinishedShard(NamedTuple):
    """A shard that is on disk, with its files' hashes and its images' labels."""

    split: Part
    files: dict[str, str]
    images: int
    lines: bytes  # of JSON, one for each image
    written: bool  # False if an earlier run had written it

    @classmethod
    def of(cls, split: Part, receipt: Receipt, labels: Iterable[Labels], written: bool) -> Self:
        lines = "".join(f"{json.dumps(place | own)}\n" for place, own in zip(receipt.places, labels, strict=True))
        return cls(split, receipt.files, len(receipt.places), lines.encode(), written)


def ensure_shard(write: ShardWriter, job: ShardJob, shard: Shard[ExportSource]) -> FinishedShard:
    path, reader = job.receipt_path(shard.digest), SourceReader(job.root, job.crops)
    receipt, written = ensure_files(job.out, path, lambda draft: write(job, shard, reader, draft))
    return FinishedShard.of(shard.split, receipt, job.labels(shard), written)


def ensure_files(out: Path, path: Path, write: Callable[[Draft], Iterable[Labels]]) -> tuple[Receipt, bool]:
    """The receipt at `path`, and whether its files had to be written."""
    receipt = read_receipt(path)
    if receipt and all(_holds(out / name, sha256) for name, sha256 in receipt.files.items()):
        return receipt, False
    with Draft(out) as draft, Draft(out) as first:
        places = tuple(write(draft))
        receipt = Receipt(files=draft.hashes, places=places)
        # The receipt goes first, so that the export never holds a file that no receipt lists.
        with first.open(f"{RECEIPTS}/{path.name}") as file:
            file.write(receipt.model_dump_json().encode())
        first.publish()
        draft.publish()
    return receipt, True


def read_receipt(path: Path) -> Receipt | None:
    try:
        return Receipt.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _holds(path: Path, sha256: str) -> bool:
    try:
        return file_sha256(path) == sha256
    except FileNotFoundError:
        return False
