"""The labels that every format gives an image."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from ingest.model.rows import Row
from ingest.model.verdicts import as_text

Labels = dict[str, Any]


class LabelColumn(NamedTuple):
    """A label's type, and its meaning as the data card states it."""

    kind: type
    meaning: str


COLUMNS = {
    "label": LabelColumn(int, "The category's place in the card's list of categories, from 0."),
    "split": LabelColumn(str, "Its part. No physical object is in two of train, validation and test."),
    "category": LabelColumn(str, "What kind of object it shows."),
    "instance": LabelColumn(int, "The physical object, numbered within its category."),
    "variant": LabelColumn(int, "Which augmented copy of the object it is. 0 is the original."),
    "background": LabelColumn(int, "The print that the object stands on."),
    "camera": LabelColumn(int, "The camera's position, from 0."),
    "elevation_deg": LabelColumn(
        float, "The camera's elevation, as its calibration measured it or its source states it."
    ),
    "rotation": LabelColumn(int, "Index of the table's angle. Its meaning differs between collections."),
    "angle_deg": LabelColumn(float, "The table's angle. On a turnrig it grows clockwise seen from above."),
    "light": LabelColumn(int, "0 is all four lamps, 1-4 one lamp, 5 and up other sets."),
    "lamps": LabelColumn(list, "The lamps that were on, by number."),
    "stops": LabelColumn(float, "How many stops the exposure differs from the calibrated one."),
    "focus": LabelColumn(int, "Index of the lens position."),
    "focus_steps": LabelColumn(int, "Steps of the lens control from the camera's base focus."),
    "collection": LabelColumn(str, "The capture series or imported dataset that it is from."),
    "origin": LabelColumn(str, "physical or simulated."),
    "doubts": LabelColumn(str, "The picture checks that it did not simply pass, as in angle:unverified."),
    "attributes": LabelColumn(str, "What the lab has noted of the object, such as its colour, as a JSON object."),
    "source_sha256": LabelColumn(str, "Its SHA-256 in the store's catalog."),
}
_OF_ROW = [name for name in COLUMNS if name in Row._fields]


def label_columns(rows: Sequence[Row], split: str | None) -> dict[str, Sequence[Any]]:
    """Each label's values for these images, which is several times quicker than each image's labels.

    It lacks `label`, which depends on the rest of the selection. An export's digest depends on the order.
    """
    fields = dict(zip(Row._fields, zip(*rows, strict=True), strict=True))
    return {
        **{name: fields[name] for name in _OF_ROW},
        "attributes": [json.dumps(own, ensure_ascii=False) if own else None for own in fields["attributes"]],
        "doubts": [as_text(own) if own else "" for own in fields["doubts"]],
        "split": [split] * len(rows),
        "source_sha256": fields["sha256"],
    }
