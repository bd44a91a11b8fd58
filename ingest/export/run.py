"""An export from start to end: survey the selection, claim the folder, write the shards, describe them."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ingest.errors import InputError
from ingest.executor import open_workers
from ingest.export import card, croissant, folders, mosaic, nerf, parquet, target, webdataset
from ingest.export.index import Index, label_files_for
from ingest.export.options import Format, Options
from ingest.export.shards import Draft, Job, Writer, ensure_shard
from ingest.export.sources import Source, by_series
from ingest.export.survey import Survey
from ingest.query import Selection
from ingest.records import Origin
from ingest.splits import Part, Split
from ingest.store import RecordDamaged, Store
from ingest.verdicts import Doubt

_WRITERS: dict[Format, Writer] = {
    "folders": folders.write,
    "webdataset": webdataset.write,
    "parquet": parquet.write,
    "mosaic": mosaic.write,
    "nerf": nerf.write,
}


@dataclass(frozen=True)
class ExportResult:
    out: str
    format: Format
    origin: Origin
    images: int
    written: int  # by this run
    already_there: int
    shards: int
    parts: dict[Part, int]
    doubts: dict[Doubt, int]


def export(
    selection: Selection,
    out: str | Path,
    format: Format,
    *,
    crops: bool = False,
    split: Split | None = None,
    sample: int | None = None,
    seed: int = 0,
    by: str | Sequence[str] = (),
    shard_size: int = Options.shard_size,
    scheduler: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> ExportResult:
    """Write what `out` lacks of the export. `on_progress` hears how many images are done, and of how many."""
    if selection.filters.split:  # the part that it chose keeps its name
        split = split or selection.rule
        selection = Selection(selection.store, selection.filters, split)
    factors = tuple(factor.strip().lower() for factor in (by.split(",") if isinstance(by, str) else by))
    options = Options(format, crops or format == "mosaic", split, sample, seed, shard_size, factors)
    root, out, typed = (
        selection.store.root.resolve(),
        Path(out).expanduser().resolve(),
        options.typed(selection.filters),
    )
    if options.format == "parquet":
        parquet.require_pyarrow("--format parquet")
    target.inspect(out, root, typed)
    with open_workers(scheduler) as workers, tempfile.TemporaryFile(dir=target.nearest_existing(out)) as spool:
        survey = Survey(_admitted(selection, options), options, options.format in ("mosaic", "nerf"), spool)
        origin = selection.store.origin()
        if not survey.images or not origin:
            raise InputError(f"No image in {root} matches, so there is nothing to export.")
        label_files = label_files_for(options.format, survey)
        wanted = target.ExportRecord(
            origin=origin,
            options=typed,
            store=target.store_name(root),
            images=survey.images,
            digest=survey.digest,
            tag=survey.digest[:8],
            angles_deg=survey.angles_deg,
            collections=tuple(_collection(selection.store, name) for name in sorted(survey.collections)),
        )
        with target.claim(out, root, wanted) as record:
            job = Job(root, out, options.crops, record.tag, survey.classes, survey.columns, len(survey.collections) > 1)
            target.drop_other_shards(out, [job.receipt_path(digest) for digest in survey.digests])
            index = Index(job, label_files, lambda done: on_progress(done, survey.images))
            index.write(workers.map(partial(ensure_shard, _WRITERS[options.format], job), survey.shards()))
            _describe(job, record, options, survey, index)
    counts = (survey.images, index.written, survey.images - index.written, len(survey.digests))
    return ExportResult(str(out), options.format, origin, *counts, survey.parts, dict(survey.doubted))


def _collection(store: Store, name: str) -> target.ExportedCollection:
    if (record := store.collection(name)) is None:
        raise RecordDamaged(f"{store.collection_path(name)} is missing. Run `turnrig repair`.")
    return target.ExportedCollection(name=name, layout=record.layout, axes=record.axes)


def _admitted(selection: Selection, options: Options) -> Iterator[list[Source]]:
    rows = selection if options.sample is None else selection.sample(options.sample, options.seed, options.by)
    for series in by_series(selection.store, rows, options.crops):
        if options.format == "nerf":
            yield nerf.admit(selection.store, series, options.crops)
        else:
            yield mosaic.admit(series) if options.format == "mosaic" else series.sources


def _describe(job: Job, record: target.ExportRecord, options: Options, survey: Survey, index: Index) -> None:
    labels = next(iter(index.label_files.values()))
    if options.format == "folders":
        labels = f"*/{Path(labels).name}"
        # ImageFolder numbers the folders that it finds, so every part needs them all.
        for part in survey.parts:
            for category in survey.classes:
                (job.out / part / category).mkdir(exist_ok=True)
    described = croissant.describe(job, options.format, card.summary(record, survey), labels, index.archives)
    texts = {"README.md": card.card(record, options, survey), "croissant.json": json.dumps(described, indent=1)}
    with Draft(job.out) as draft:
        for name, text in texts.items():
            if not (record.complete and (job.out / name).exists()):  # its maker adds a licence and credits
                draft.write(name, text.encode())
        draft.publish()
