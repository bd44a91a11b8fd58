"""The exports of scenes, `coco` and `yolo`: which views go where, their shards, and their data card."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from ingest.errors import Message, RunCommand, TurnrigError, UseOption
from ingest.export.describing import card
from ingest.export.formats import yolo
from ingest.export.options import ExportOptions, Format
from ingest.export.reading.sources import read_checked
from ingest.export.sharding.shards import Draft, FinishedShard, Shard, ensure_files, receipt_path
from ingest.export.sharding.survey import ShardCutter
from ingest.export.target import ExportRecord
from ingest.model.names import SceneKey
from ingest.model.splits import Part
from ingest.query.views import ViewRow, Views

_APART = {
    "objects": "No physical object is in two parts, so scenes that share one are in the same part.",
    "layouts": "No layout is in two parts. A physical object can be, in different places.",
}


class ViewSurvey(ShardCutter[ViewRow]):
    """The shards of an export of scenes, and what its data card counts."""

    angles_deg = None

    def __init__(self, views: Views, options: ExportOptions, spool: IO[bytes]) -> None:
        super().__init__(spool)
        layouts, wanted = views.layouts(), views.filters.category
        # Those of all the store's scenes, so that parts and scenes that are exported one by one number them alike.
        placed = {one.category for layout in layouts.values() for one in layout.objects}
        self.classes = tuple(sorted(placed & wanted if wanted else placed))
        self.boxes: Counter[tuple[str, Part]] = Counter()
        self.sources: Counter[str] = Counter()
        self.scenes: set[SceneKey] = set()
        parts = views.parts() if options.split else dict.fromkeys(layouts)
        asked = Views(views.store, replace(views.filters, split=frozenset())).scenes() if options.split else ()
        self.left_out = [scene.name for scene in asked if SceneKey(scene.collection, scene.name) not in parts]
        rows = views if options.sample is None else views.sample(options.sample, options.seed, options.by)
        dealt = ((parts[key], self._narrowed(row)) for row in rows if (key := _key(row)) in parts)
        self._cut([dealt], options.shard_size)

    @property
    def categories(self) -> set[str]:
        return {category for category, _ in self.boxes}

    def _narrowed(self, row: ViewRow) -> ViewRow:
        """The filter `instance` drops no box, since a detector would learn to overlook the cars that had none."""
        return row._replace(boxes=tuple(box for box in row.boxes if box.category in self.classes))

    def _note(self, part: Part | None, sources: list[ViewRow]) -> list[ViewRow]:
        self._count(part, sources)
        self.boxes.update((box.category, part or "train") for row in sources for box in row.boxes)
        self.sources.update(row.shot.source for row in sources)
        self.scenes.update(map(_key, sources))
        return sources


def why_left_out(scenes: list[str]) -> Message:
    names = ", ".join(scenes[:5]) + (f" and {len(scenes) - 5:,} more" if scenes[5:] else "")
    return Message(
        f"These scenes are in no part, because the split has their objects in different ones: {names}.",
        RunCommand("split create NAME", "make a split that keeps each scene's objects together"),
        UseOption("apart", "let objects recur in other layouts", "layouts"),
    )


def _key(row: ViewRow) -> SceneKey:
    return SceneKey(row.collection, row.scene)


@dataclass(frozen=True)
class ViewJob:
    """What all the shards of an export of scenes share."""

    root: Path
    out: Path
    format: Format
    classes: tuple[str, ...]
    several_collections: bool

    def receipt_path(self, digest: str) -> Path:
        return receipt_path(self.out, digest, self.classes, self.several_collections)

    def ensure(self, shard: Shard[ViewRow]) -> FinishedShard:
        receipt, written = ensure_files(self.out, self.receipt_path(shard.digest), lambda to: self._write(shard, to))
        labels = [{"split": shard.split} | row.labels() for row in shard.sources]
        for own in labels:
            del own["path"]
        return FinishedShard.of(shard.split, receipt, labels, written)

    def _write(self, shard: Shard[ViewRow], draft: Draft) -> Iterator[dict[str, str]]:
        for row in shard.sources:
            name = Path((f"{row.collection}+" if self.several_collections else "") + Path(row.path).name)
            try:
                data = read_checked(self.root / row.path, row.sha256)
            except ValueError as error:
                raise TurnrigError(f"{self.root / row.path} {error}.", RunCommand("repair", "set it aside")) from error
            if self.format == "yolo":
                data = yolo.without_padding(data) if name.suffix == ".jpg" else data
                draft.write(f"labels/{shard.split}/{name.stem}.txt", yolo.label_lines(row, self.classes).encode())
            draft.write(path := f"images/{shard.split}/{name}", data)
            yield {"file_name": path}


def summary(record: ExportRecord, survey: ViewSurvey) -> str:
    counts = f"Scenes: {len(survey.scenes):,}. Images: {survey.images:,}. Boxes: {survey.boxes.total():,}."
    return f"{card.origin(record)} {counts}"


def data_card(record: ExportRecord, options: ExportOptions, survey: ViewSurvey) -> str:
    sections = [
        f"---\ntags: {json.dumps(['turnrig', 'object-detection', record.origin])}\n---",
        *card.opening(record, options, summary(record, survey), next(iter(survey.parts))),
        "`sha256sum -c SHA256SUMS` checks the data. `metadata.jsonl` has each image's pose, intrinsics and boxes.",
        "## Contents",
        "Images: " + ", ".join(f"{part} {count:,}" for part, count in survey.parts.items()) + ".",
        *([_APART[options.apart]] if options.split else []),
        card.table(
            ["number", "category", *(f"boxes in {part}" for part in survey.parts)],
            (
                [number, f"`{category}`", *(f"{survey.boxes[category, part]:,}" for part in survey.parts)]
                for number, category in enumerate(survey.classes, options.format == "coco")
            ),
        ),
        "## Labels",
        "No box was drawn by hand. Each was computed from the scene's layout and the camera's pose, which came from "
        f"printed markers in {survey.sources['markers']:,} images and from the arm's joints in "
        f"{survey.sources['joints']:,}. A box's `truncation` is the share of its object outside the frame, and its "
        "`occlusion` the share of the rest that other objects hide.",
        "## Checks",
        "The table counts the images that did not simply pass turnrig's picture checks.",
        card.doubts_table(survey),
    ]
    return "\n\n".join(sections) + "\n"
