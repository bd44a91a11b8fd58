"""Turns what a model says, which may be names or class numbers, into a store's categories."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from analysis.backbones.choice import ClassNames
from analysis.evaluation.models.csv_files import read_columns
from ingest.errors import Argument, InputError, Message, Problems
from ingest.mounts import local_path

GivenLabels = str | Path | Mapping[str, str] | Mapping[int, str] | Sequence[str]
_ADVICE = Message("Say which category each stands for, with", Argument("labels"), ".")


@dataclass(frozen=True)
class LabelMap:
    """The category of each of a model's labels."""

    given: Mapping[str, str]  # by the user; labels are in lower case
    categories: Sequence[str]  # all of the store's, sorted: `ImageDataset` and exports number them so
    renumbered: bool  # whether an export of this selection would number them otherwise

    def of_labels(self, labels: Iterable[object], model: str) -> dict[object, str]:
        """Each label's category. One that stands for none stays as it is, and is always wrong."""
        texts = {label: _text(label) for label in labels}
        known = {name: name for name in self.categories} | dict(self.given)
        if known.keys().isdisjoint(texts.values()) and all(text.isdigit() for text in texts.values()):
            known |= {} if self.given or self.renumbered else {str(n): name for n, name in enumerate(self.categories)}
        if known.keys().isdisjoint(texts.values()):
            examples = ", ".join(repr(text[:30]) for text in sorted(texts.values())[:3])
            raise InputError(f"No prediction of {model} is a category of the store. It gives {examples}.", _ADVICE)
        return {label: known.get(text, text) for label, text in texts.items()}

    def of_outputs(self, classes: ClassNames) -> dict[int, str]:
        """The category of each of a classifier's outputs that has one, by its number or by any of its names."""
        found = ((n, self.given.get(_text(name))) for n, names in enumerate(classes) for name in (*names, n))
        return {number: category for number, category in found if category}

    def unused_by(self, classes: ClassNames) -> list[str]:
        return sorted(self.given.keys() - {_text(name) for n, names in enumerate(classes) for name in (*names, n)})


def best_of(scores: NDArray[np.floating], outputs: Mapping[int, str]) -> list[str]:
    """The category of each image's highest score, among the outputs that have one."""
    categories = list(outputs.values())
    return [categories[place] for place in scores[:, list(outputs)].argmax(axis=1).tolist()]


def read_labels(given: GivenLabels | None, categories: Sequence[str]) -> dict[str, str]:
    """From a CSV file of `label,category`, a dict, or a list of the categories in the order of their numbers."""
    pairs: Iterable[tuple[object, object]]
    if isinstance(given, str | PathLike):
        lines = read_columns(local_path(given), ("label", "category"))
        pairs = [(label, category) for _, (label, category) in lines]
    else:
        pairs = given.items() if isinstance(given, Mapping) else enumerate(() if given is None else given)
    labels: dict[str, str] = {}
    problems = Problems()
    for label, category in ((_text(label), _text(category)) for label, category in pairs):
        if labels.setdefault(label, category) != category:
            problems.add(f"The label {label[:40]!r} stands for both {labels[label][:40]!r} and {category[:40]!r}.")
    if given is not None and set(labels.values()).isdisjoint(categories):
        problems.add(Argument("labels"), f"names none of the store's categories, which are: {', '.join(categories)}.")
    problems.raise_any()
    return labels


def _text(label: object) -> str:
    """A label in lower case, and 3 for 3.0, which pandas writes in a column of whole numbers with gaps."""
    text = str(label).strip().lower()
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text
