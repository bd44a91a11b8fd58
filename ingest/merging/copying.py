"""Copies a merge's images. It checks each hash, and never writes over a file."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from ingest.merging.outcome import Clash, Merged
from ingest.parallel.executor import Workers, in_jobs
from ingest.store.files import FileBatch, Files, read_file

_Failure = tuple["Copy", Literal["unreadable", "occupied"]]


class Copy(NamedTuple):
    """One file to copy. Its paths are absolute."""

    source: str
    sha256: str
    size: int  # roughly
    target: str
    bound_for: Path | None = None  # where a commit will move it from `target`


def copy_all(copies: Sequence[Copy], files: Files, workers: Workers, done: Merged) -> set[str]:
    """Returns the sources that were not copied, and notes why in `done`."""
    jobs = in_jobs(copies, lambda copy: (1, copy.size))
    failed = [failure for failures in workers.map(partial(_copy_files, files), jobs) for failure in failures]
    for copy, reason in failed:
        if reason == "unreadable":
            done.unreadable.append(copy.source)
        else:
            why = "is here already, with other content"
            advice = "`turnrig repair` on this store sets unknown files aside. Then merge again."
            done.clashes.append(Clash("file", str(copy.bound_for or copy.target), why, advice))
    return {copy.source for copy, _ in failed}


def _copy_files(files: Files, copies: list[Copy]) -> list[_Failure]:
    failed: list[_Failure] = []
    with FileBatch(files) as batch:
        for copy in copies:
            try:
                data = read_file(copy.source, copy.size)
            except OSError:
                data = b""
            if hashlib.sha256(data).hexdigest() != copy.sha256:
                failed.append((copy, "unreadable"))
            elif _holds_other(copy.bound_for, data) or not batch.create(copy.target, data):
                failed.append((copy, "occupied"))
    return failed


def _holds_other(path: Path | None, data: bytes) -> bool:
    return bool(path and path.exists() and path.read_bytes() != data)
