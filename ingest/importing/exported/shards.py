"""Unpacks the tar or parquet files of an export, whose images have the names that they would have in folders."""

import re
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ingest.errors import InputError
from ingest.export.options import MIXED
from ingest.export.target import RECORD, ExportRecord, read_record
from ingest.extras import need_extra
from ingest.importing.source import MOST_BYTES, NO_TEXT
from ingest.store.files import file_sha256

_SHARD = re.compile(r"(train|validation|test|held_out)-([0-9a-f]{8}-\d{6}\.tar|\d{6}\.parquet)")
_IMAGE = re.compile(r"[\w-]+/[\w+-]+\.(png|jpg)", re.ASCII)


class ShardedExport(NamedTuple):
    """A `webdataset` or `parquet` export."""

    folder: Path
    record: ExportRecord


def sharded_export(source: Path) -> ShardedExport | None:
    """The export that the source is, or whose `data` folder or one of whose shards it is."""
    for folder in (source, *source.parents[:2]):
        if (record := read_record(folder / RECORD)) and record.format in MIXED:
            return ShardedExport(folder, record)
    if source.is_file() and _SHARD.fullmatch(source.name):
        raise InputError(
            f"{source} is from a turnrig export, but lacks the {RECORD} that tells its origin and degrees. "
            "Import the whole export."
        )
    return None


def shard_files(export: ShardedExport, source: Path, spool: Path) -> Iterator[tuple[str, str]]:
    """Each image's path within the source, as if its shard were a folder, and the file that it is unpacked to."""
    sums, number = _sums(export.folder), 0
    for shard in sorted(export.folder.glob("data/*")):
        if shard.is_relative_to(source) and _SHARD.fullmatch(shard.name):
            if file_sha256(shard) != sums.get(f"data/{shard.name}"):
                raise InputError(f"{shard} is not the file that SHA256SUMS lists. Get the export again.")
            for name, data in _images(shard):
                if NO_TEXT.search(name) or not (match := _IMAGE.fullmatch(name)):
                    raise InputError(f"{shard} holds {name[:80]!a}, which turnrig did not write.")
                (unpacked := spool / f"{(number := number + 1)}.{match[1]}").write_bytes(data)
                yield (shard.relative_to(source) / name).as_posix(), str(unpacked)


def _sums(folder: Path) -> dict[str, str]:
    try:
        lines = (folder / "SHA256SUMS").read_text(encoding="utf-8", errors="replace").splitlines()
    except FileNotFoundError:
        raise InputError(f"{folder} lacks its SHA256SUMS. Get the whole export.") from None
    return {line[66:]: line[:64] for line in lines}


def _images(shard: Path) -> Iterator[tuple[str, bytes]]:
    try:
        yield from _of_tar(shard) if shard.suffix == ".tar" else _of_parquet(shard)
    except (tarfile.TarError, ValueError, KeyError, TypeError) as error:  # Arrow's errors derive from these
        raise InputError(f"{shard} is no shard of a turnrig export ({error}).") from error


def _of_tar(shard: Path) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(shard, "r:") as archive:
        for member in archive:
            if not member.name.endswith((".cls", ".json")):
                if not (member.isfile() and member.size <= MOST_BYTES and (content := archive.extractfile(member))):
                    raise ValueError(f"{member.name[:80]!a} is no image")
                yield member.name, content.read()


def _of_parquet(shard: Path) -> Iterator[tuple[str, bytes]]:
    need_extra("parquet", "Importing a parquet export")
    import pyarrow.parquet as pq

    with pq.ParquetFile(shard) as table:
        for group in range(table.num_row_groups):
            for image in table.read_row_group(group, ["image"])["image"].to_pylist():
                yield image["path"], image["bytes"]
