"""An export from start to end: survey the images, claim the folder, write the shards, describe them."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from ingest.errors import DropOption, InputError, Message, RunCommand, UseOption
from ingest.export import detection, target
from ingest.export.describing import card, croissant
from ingest.export.formats import coco, colmap, folders, mosaic, nerf, parquet, segmented, webdataset
from ingest.export.options import MIXED, OF_SCENES, POSED, ExportOptions, Format
from ingest.export.reading.contents import Contents, SelectedContents, export_rule, exported_collection
from ingest.export.reading.sources import ExportSource, sources_of, with_mask_hashes
from ingest.export.sharding.index import ExportIndex, folders_label_files, write_labels
from ingest.export.sharding.mixing import mixed
from ingest.export.sharding.shards import Draft, FinishedShard, ShardJob, ShardWriter, ensure_shard
from ingest.export.sharding.survey import GridSurvey
from ingest.extras import need_extra
from ingest.model.arguments import NAMES, PATH, WHOLE, Wanted, require_types
from ingest.model.records import Origin
from ingest.model.records.datasets import NamedSplit, SplitRule, settings_of
from ingest.model.splits import PARTS, Part, Split
from ingest.model.verdicts import Doubt
from ingest.mounts import local_path
from ingest.parallel.executor import Workers, open_workers
from ingest.query.images import Selection, lacking_categories
from ingest.query.views import Views
from ingest.splits.scenes import Apart

_WRITERS: dict[Format, ShardWriter] = {
    "folders": folders.write,
    "webdataset": webdataset.write,
    "parquet": parquet.write,
    "mosaic": mosaic.write,
    "nerf": nerf.write,
    "colmap": colmap.write,
    **{shape: partial(segmented.write, shape) for shape in OF_SCENES},
}
_IMAGES = Wanted(Selection | Views | Contents, "a selection, such as open_store(path).query(), or a release")
_GRIDS = UseOption("scene", "export grids with their masks instead", "none")
_Survey = GridSurvey | detection.ViewSurvey


@dataclass(frozen=True)
class ExportResult:
    """What an export holds, and how much of it this run wrote."""

    out: str
    format: Format
    origin: Origin
    images: int
    written: int  # by this run
    already_there: int
    shards: int
    parts: dict[Part, int]
    doubts: dict[Doubt, int]
    lacking: dict[Part, list[str]]  # the categories that the split leaves out of each part
    scenes_left_out: list[str]  # because their objects are in different parts


def export(
    selection: Selection | Views | Contents,
    out: str | Path,
    format: Format,
    *,
    crops: bool = False,
    split: Split | str | None = None,
    apart: Apart = "objects",
    sample: int | None = None,
    seed: int = 0,
    by: str | Sequence[str] = (),
    shard_size: int = ExportOptions.shard_size,
    poor_masks: bool = False,
    scheduler: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> ExportResult:
    """Write what `out` lacks of the export of a selection or a release. `split` is a `Split`, or a named split's name.

    `coco` and `yolo` take the scenes that pass the selection's filters, or if there are none, its images with masks.
    `on_progress` hears how many images are done, and of how many.
    """
    require_types(selection=(selection, _IMAGES), out=(out, PATH), by=(by, NAMES), seed=(seed, WHOLE))
    store, rule = selection.store, _rule(selection, split)
    factors = tuple(factor.strip().lower() for factor in (by.split(",") if isinstance(by, str) else by))
    options = ExportOptions(
        format, crops or format == "mosaic", rule, sample, seed, shard_size, factors, apart, poor_masks
    )
    chosen, command = _chosen(selection, options)
    root, out = store.root.resolve(), local_path(out).resolve()
    if options.format == "parquet":
        need_extra("parquet", "The format parquet")
    earlier = target.inspect(out, root, command)
    with open_workers(scheduler) as workers, ExitStack() as stack:
        survey = _survey(chosen, options, lambda: stack.enter_context(target.scratch_file(out)))
        if not survey.images or not (origin := store.origin()):
            raise InputError(_nothing_matches(chosen, survey, options.format))
        if earlier and earlier.complete and set(survey.categories) <= set(earlier.classes):
            survey.classes = earlier.classes  # a category that the store has gained since must not renumber them
        index = ExportIndex(out, _label_files(options.format, survey), lambda done: on_progress(done, survey.images))
        collection = partial(exported_collection, store) if isinstance(chosen, Views) else chosen.collection
        wanted = target.ExportRecord(
            origin=origin,
            options=command,
            store=target.store_name(root),
            images=survey.images,
            digest=survey.digest,
            tag=survey.digest[:8],
            classes=survey.classes,
            angles_deg=survey.angles_deg,
            collections=tuple(map(collection, sorted(survey.collections))),
            segmented=options.format in OF_SCENES and not isinstance(chosen, Views),
            split=settings_of(rule),
            release=None if isinstance(chosen, Views) else chosen.publication,
        )
        with target.claim(out, root, wanted) as record, workers.for_files(survey.images) as writers:
            if isinstance(survey, GridSurvey):
                texts = _write_grids(root, out, record, options, survey, index, writers)
            else:
                texts = _write_views(root, out, record, options, survey, index, writers)
            with Draft(out) as draft:
                for name, text in texts.items():
                    if not (record.complete and (out / name).exists()):  # its maker may have edited it
                        draft.write(name, text.encode())
                draft.publish()
    counts = (survey.images, index.written, survey.images - index.written, len(survey.digests))
    lacking = lacking_categories(chosen.selection, rule) if rule and isinstance(chosen, SelectedContents) else {}
    left_out = survey.left_out if isinstance(survey, detection.ViewSurvey) else []
    return ExportResult(
        str(out), options.format, origin, *counts, survey.parts, dict(survey.doubted), lacking, left_out
    )


def _rule(selection: Selection | Views | Contents, split: Split | str | None) -> SplitRule | None:
    if not isinstance(selection, Contents):
        return export_rule(selection, split)
    if split is not None:
        raise InputError("A release has the split that it was created with, and takes no other.")
    return selection.split


def _chosen(selection: Selection | Views | Contents, options: ExportOptions) -> tuple[Views | Contents, str]:
    """The images, and the options of the command that exports them."""
    if isinstance(selection, Contents):
        if options.format in OF_SCENES or options.sample is not None or selection.publication is None:
            raise InputError("A release holds grids and photographs, and is exported whole, in one of their formats.")
        return selection, replace(options, split=None).as_command({"release": selection.publication.name})
    texts = selection.filters.texts()
    if isinstance(options.split, NamedSplit):
        texts.setdefault("split", options.split.name)
    command = f"{options.as_command(texts)} {selection.beyond_filters}".strip()
    if options.format in OF_SCENES:
        views = Views(selection.store, selection.filters, options.split, options.apart)
        if isinstance(selection, Views) or _has_scenes(selection):
            if options.crops:
                raise InputError(
                    "Scenes have no crops.", DropOption("crops", f"export them as {options.format}"), _GRIDS
                )
            return views, command
        selection = selection.with_masks(poor=options.poor_masks)
    if isinstance(selection, Views):
        raise InputError(
            f"Images of scenes have boxes, which {options.format} cannot hold. Export them as coco or yolo."
        )
    if options.poor_masks and options.format in POSED:
        selection = selection.with_masks(poor=True)
    return SelectedContents(selection, options.split, options.sample, options.seed, options.by), command


def _has_scenes(selection: Selection) -> bool:
    """Whether a scene passes its filters, in whichever part of a split."""
    unsplit = replace(selection.filters, split=frozenset())
    return not selection.beyond_filters and bool(Views(selection.store, unsplit).count())


def _survey(chosen: Views | Contents, options: ExportOptions, spool: Callable[[], IO[bytes]]) -> _Survey:
    if isinstance(chosen, Views):
        return detection.ViewSurvey(chosen, options, spool())
    series: Iterable[Iterable[ExportSource]] = _admitted(chosen, options)
    if options.format in MIXED:  # by the file's hash, which keeps the tiles of a mosaic together to be decoded once
        series = [mixed(chain.from_iterable(series), lambda source: source.sha256, options.seed, spool())]
    shard_size = None if options.format in ("mosaic", *POSED) else options.shard_size
    return GridSurvey(series, chosen.classes(), shard_size, spool())


def _admitted(contents: Contents, options: ExportOptions) -> Iterator[Iterable[ExportSource]]:
    for series in contents.series(crops=options.crops):
        sources = sources_of(series, options.crops)
        if options.format in (*POSED, *OF_SCENES):
            sources = with_mask_hashes(contents.store, sources)
        if options.format in POSED:
            yield nerf.admit(contents.store, series, sources, options.crops)
        else:
            yield mosaic.admit(series.key, sources) if options.format == "mosaic" else sources


def _label_files(shape: Format, survey: _Survey) -> dict[Part, str]:
    if isinstance(survey, GridSurvey) and shape == "folders":
        return folders_label_files(survey)
    return dict.fromkeys(survey.parts, "metadata.jsonl")


def _nothing_matches(chosen: Views | Contents, survey: _Survey, shape: Format) -> str:
    root = chosen.store.root
    if isinstance(survey, detection.ViewSurvey):
        if survey.left_out:
            return detection.why_left_out(survey.left_out)
        return f"No image of a scene in {root} matches."
    if shape in OF_SCENES:
        lacking = f"No image of a scene in {root} matches, and no other that has a mask."
        return Message(lacking, RunCommand("masks", "give masks and boxes to grids"))
    scenes = isinstance(chosen, SelectedContents) and Views(chosen.store, chosen.selection.filters).count()
    hint = " Its scenes are exported as coco or yolo." if scenes else ""
    return f"No image {'of a grid ' if hint else ''}in {root} matches, so there is nothing to export.{hint}"


def _write_grids(
    root: Path,
    out: Path,
    record: target.ExportRecord,
    options: ExportOptions,
    survey: GridSurvey,
    index: ExportIndex,
    workers: Workers,
) -> dict[str, str]:
    """Gives the texts that describe it, by file name."""
    job = ShardJob(root, out, options.crops, record.tag, survey.classes, survey.columns, len(survey.collections) > 1)
    target.drop_other_shards(out, [job.receipt_path(digest) for digest in survey.digests])
    done = workers.map(partial(ensure_shard, _WRITERS[options.format], job), survey.shards())
    if options.format in OF_SCENES:
        _write_boxes(done, options.format, survey, card.summary(record, survey), index, out)
        return {"README.md": card.card(record, options, survey)}
    index.write(done, partial(write_labels, job))
    labels = next(iter(index.label_files.values()))
    if options.format == "folders":
        labels = f"*/{Path(labels).name}"
        # ImageFolder numbers the folders that it finds, so every part needs them all.
        for part in survey.parts:
            for category in survey.classes:
                (out / part / category).mkdir(exist_ok=True)
    summary = card.summary(record, survey)
    described = croissant.describe(job, options.format, summary, labels, index.archives, record.release)
    return {"README.md": card.card(record, options, survey), "croissant.json": json.dumps(described, indent=1)}


def _write_views(
    root: Path,
    out: Path,
    record: target.ExportRecord,
    options: ExportOptions,
    survey: detection.ViewSurvey,
    index: ExportIndex,
    workers: Workers,
) -> dict[str, str]:
    job = detection.ViewJob(root, out, options.format, survey.classes, len(survey.collections) > 1)
    target.drop_other_shards(out, [job.receipt_path(digest) for digest in survey.digests])
    done = workers.map(job.ensure, survey.shards())
    _write_boxes(done, options.format, survey, detection.summary(record, survey), index, out)
    return {"README.md": detection.data_card(record, options, survey)}


def _write_boxes(
    shards: Iterable[FinishedShard], shape: Format, survey: _Survey, about: str, index: ExportIndex, out: Path
) -> None:
    for part in set(PARTS) - set(survey.parts):  # an unfinished run may have had it
        (out / coco.annotations_path(part)).unlink(missing_ok=True)
    index.write(shards, partial(segmented.write_labels, shape, survey.classes, survey.parts, about))
