"""Draws the images for a fine-tuning from a selection, and holds some of them out."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence

from analysis.errors import InsufficientData
from analysis.progress import Say
from analysis.selecting.eligible import of_one_kind
from analysis.selecting.pool import labels
from analysis.training.job import Examples
from analysis.training.record import SplitBy
from ingest.errors import Argument, InputError, Message, UseOption
from ingest.model.rows import Row
from ingest.query.factors import value_of
from ingest.query.images import Selection

TARGETS = ("category", "instance", "background", "camera", "rotation", "light", "focus")


def draw(selection: Selection, targets: Sequence[str], most: int, seed: int, say: Say) -> list[Row]:
    """Images whose targets are all known, with equal numbers of each category if there are more than `most`."""
    pool = of_one_kind(selection, say)
    matching = pool.count()
    for target in targets:
        try:
            pool = pool.varying(target)
        except InsufficientData as lacking:
            raise InputError("Training needs", lacking.message, ".") from None
    if (count := pool.count()) < matching:
        say(f"{matching - count:,} images are left out: their {' or '.join(targets)} is unknown, or in another unit.")
    if count > most:
        say(Message(f"{most:,} of the {count:,} images are drawn.", Argument("sample"), "sets how many."))
    return list(pool.sample(min(most, count), seed, "category"))


def hold_out(
    rows: Sequence[Row], by: SplitBy, share: float, seed: int, seen: Collection[str] = ()
) -> tuple[list[Row], list[Row]]:
    """The images to train on, and those to test on: `share` of each category's objects or images.

    A category with two or more has some in both parts. The objects in `seen`, which the starting weights were trained
    on, are never tested.
    """

    def unit(row: Row) -> str:
        return row.object_id if by == "object" else f"{row.sha256}/{row.tile}"

    units: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        units[row.category].add(unit(row))
    fresh = {unit(row) for row in rows if row.object_id not in seen}
    tested: set[str] = set()
    for names in units.values():
        order = sorted(names & fresh, key=lambda name: hashlib.sha256(f"{seed}/{name}".encode()).digest())
        tested.update(order[: min(max(1, round(share * len(names))), len(names) - 1)])
    return [row for row in rows if unit(row) not in tested], [row for row in rows if unit(row) in tested]


def labelled(train: Sequence[Row], test: Sequence[Row], targets: Sequence[str], say: Say) -> tuple[Examples, Examples]:
    """Both parts with their labels. It raises InputError if they cannot give a score."""
    if not test:
        raise InputError(
            "No object can be held out: that needs a category with 2 objects, and one that the weights have not seen.",
            UseOption("split_by", "hold out images of the training objects instead", "image"),
        )
    if untested := sorted({row.category for row in train} - {row.category for row in test}):
        say(f"The scores leave out {', '.join(untested)}, which had no object to hold out.")
    for target in targets:
        taught = {value_of(row, target) for row in train}
        if len(taught) < 2:
            raise InputError(f"The {len(train):,} training images have only one {target}. Select more images.")
        if untaught := sum(value_of(row, target) not in taught for row in test):
            say(f"{untaught:,} held-out images have a {target} that no training image has. They count as errors.")
    train_part, test_part = (Examples(rows, {name: labels(rows, name) for name in targets}) for rows in (train, test))
    return train_part, test_part
