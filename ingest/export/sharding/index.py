"""The lists of an export: every image's labels, and every file's checksum."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from ingest.export.formats import parquet
from ingest.export.sharding.shards import DRAFTS, Draft, FinishedShard, ShardJob
from ingest.export.sharding.survey import GridSurvey
from ingest.extras import need_extra
from ingest.model.splits import Part


def folders_label_files(survey: GridSurvey) -> dict[Part, str]:
    # Hugging Face guesses a JSON column's type from its first lines, and fails where those are all null.
    if survey.patchy:
        need_extra("parquet", f"Only some of these images have the label {survey.patchy[0]}, and their metadata")
    return {part: f"{part}/metadata.{'parquet' if survey.patchy else 'jsonl'}" for part in survey.parts}


def write_labels(job: ShardJob, draft: Draft, path: str, lines: IO[bytes]) -> None:
    with draft.open(path) as file:
        if path.endswith(".parquet"):
            parquet.write_table(file, job, map(json.loads, lines), images=False)
        else:
            shutil.copyfileobj(lines, file)


class ExportIndex:
    """Writes the label files and SHA256SUMS, as the shards come in."""

    def __init__(self, out: Path, label_files: dict[Part, str], on_progress: Callable[[int], None]) -> None:
        self._out = out
        self._on_progress = on_progress
        self.label_files = label_files
        self.archives: dict[str, str] = {}
        self.written = 0

    def write(self, shards: Iterable[FinishedShard], write_labels: Callable[[Draft, str, IO[bytes]], None]) -> None:
        """`write_labels` gets each label file's path, and its images as lines of JSON."""
        out, count = self._out, 0
        with Draft(out) as draft, ExitStack() as stack:
            paths = dict.fromkeys(self.label_files.values())
            lines = {path: stack.enter_context(tempfile.TemporaryFile(dir=out / DRAFTS)) for path in paths}
            with draft.open("SHA256SUMS") as sums:
                self._on_progress(0)
                for done in shards:
                    sums.write(_sums(done.files))
                    lines[self.label_files[done.split]].write(done.lines)
                    self.archives |= {path: sha256 for path, sha256 in done.files.items() if path.endswith(".tar")}
                    self.written += done.images * done.written
                    self._on_progress(count := count + done.images)
                for path, spooled in lines.items():
                    spooled.seek(0)
                    write_labels(draft, path, spooled)
                sums.write(_sums(draft.hashes))
            draft.publish()


def _sums(hashes: dict[str, str]) -> bytes:
    return "".join(f"{sha256}  {path}\n" for path, sha256 in hashes.items()).encode()
