"""Names a network and its weights, without loading it."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ingest.errors import Argument, DropOption, InputError
from ingest.mounts import local_path

ALEXNET = "alexnet"
TIMM = "timm/"
PYTHON = "python:"  # before the name of a module or function that a Python caller passed in
RANDOM = "random"
SCORES = "scores"  # the layer that holds a classifier's outputs
SIZES = (32, 1024)  # the least and most pixels across an input
WEIGHTS_FILE = "weights.safetensors"
NOTE = "turnrig"  # the key of what `save_weights` writes in a file's metadata
_MODEL_SUFFIXES = (".json", ".safetensors", ".bin")
ClassNames = tuple[tuple[str, ...], ...]  # for each output of a classifier, the names that it goes by, if any


@dataclass(frozen=True)
class WeightsNote:
    """The metadata in a file of fine-tuned weights."""

    backbone: str
    random: bool
    trained_on: tuple[str, ...]
    size: int


@dataclass(frozen=True)
class Backbone:
    """A network's name, weights and input size. With neither `weights` nor `random_seed` it is pretrained."""

    name: str = ALEXNET
    weights: Path | None = None
    random_seed: int | None = None
    size: int | None = None  # of its input, in pixels; by default what its weights were trained at
    classifier: bool = False  # whether it keeps its classifier, if it has one

    @property
    def from_python(self) -> bool:
        return self.name.startswith(PYTHON)

    @property
    def from_hugging_face(self) -> bool:
        return self.name != ALEXNET and not self.name.startswith((TIMM, PYTHON))

    @property
    def weights_text(self) -> str:
        """Where its weights come from, for a report."""
        return "its own" if self.from_python else str(self.weights or (RANDOM if self.random else "pretrained"))

    @property
    def files(self) -> list[Path]:
        """The user's own files that it is loaded from."""
        folder = Path(self.name)
        held = [path for path in folder.glob("*") if path.suffix in _MODEL_SUFFIXES] if folder.is_absolute() else []
        return sorted(held) + ([self.weights] if self.weights else [])

    @property
    def spatial(self) -> str:
        """The name of its last layer that is still a map."""
        return "pool5" if self.name == ALEXNET else "spatial"

    @property
    def pooled(self) -> str:
        """The name of the layer that its classifier reads."""
        return "fc7" if self.name == ALEXNET else "pooled"

    @property
    def random(self) -> bool:
        """Whether its weights are random, or were tuned from random ones."""
        note = read_note(self.weights)
        return note.random if note else self.random_seed is not None

    @property
    def trained_on(self) -> frozenset[str]:
        """The objects that its weights were fine-tuned on."""
        note = read_note(self.weights)
        return frozenset(note.trained_on if note else ())

    def with_weights(self, path: Path) -> "Backbone":
        return replace(self, weights=path.absolute(), random_seed=None)

    def with_size(self, size: int) -> "Backbone":
        return replace(self, size=size)


def choose_backbone(
    name: str | Path | None = None, weights: str | Path | None = None, seed: int = 0, size: int | None = None
) -> Backbone:
    """The backbone that a user names.

    `name` is alexnet, timm/NAME, a Hugging Face name, or the folder of a Hugging Face model or of `turnrig train`.
    `weights` is a file, a folder of `turnrig train`, or the word `random`.
    """
    size = None if size is None else int(size)  # a NumPy integer could not be saved as JSON
    if size is not None and not SIZES[0] <= size <= SIZES[1]:
        raise InputError(Argument("size"), f"takes a number from {SIZES[0]} to {SIZES[1]:,}, not {size}.")
    if name is not None and is_trained_folder(name):
        if weights is not None:
            raise InputError(f"{name} has weights of its own.", DropOption("weights", "use them"))
        weights, name = Path(name), None
    name = None if name is None else _full_name(name)
    if weights is None or weights == RANDOM:
        return Backbone(name or ALEXNET, random_seed=seed if weights else None, size=size)
    path = local_path(weights)
    if path.is_dir():
        path /= WEIGHTS_FILE
    if not path.is_file():
        raise InputError(
            f"There are no weights at {path}.",
            Argument("weights"),
            "takes a file, a folder of `turnrig train`, or random.",
        )
    note = read_note(path)
    if note and name not in (None, note.backbone):
        raise InputError(f"The weights {path} are for {note.backbone}, not {name}. Name that network instead.")
    return Backbone(note.backbone if note else name or ALEXNET, size=size).with_weights(path)


def is_trained_folder(name: str | Path) -> bool:
    """Whether this names a folder that `turnrig train` wrote."""
    return os.path.isfile(local_path(name) / WEIGHTS_FILE)  # noqa: PTH113 (Path's raises for a very long name)


def _full_name(given: str | Path) -> str:
    name = str(given).strip()
    if re.fullmatch(rf"{ALEXNET}|{TIMM}[\w.-]{{1,200}}", name.lower(), re.ASCII):
        return name.lower()
    if os.path.isdir(folder := local_path(name)):  # noqa: PTH112
        if not (folder / "config.json").is_file():
            raise InputError(
                f"{folder} holds no model. It has neither the {WEIGHTS_FILE} of a finished `turnrig train` nor the "
                "config.json of a Hugging Face model."
            )
        return str(folder.resolve())
    if isinstance(given, str) and re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", name, re.ASCII):
        return name
    raise InputError(
        f"There is no model {name[:80]!r}. Name {ALEXNET} or {TIMM}NAME, such as {TIMM}resnet18.a1_in1k, a Hugging "
        "Face model, such as facebook/dinov2-small, or a model's folder."
    )


def class_names(descriptions: Iterable[str]) -> ClassNames:
    """From one description for each class, in which commas part its synonyms."""
    return tuple(tuple(name.strip() for name in text.split(",")) for text in descriptions)


def read_note(path: Path | None) -> WeightsNote | None:
    """The metadata of weights that turnrig wrote, and None for any others."""
    if path is None:
        return None
    from safetensors import SafetensorError, safe_open  # here, as scoring a predictions file needs no extra

    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(NOTE)
    except SafetensorError:
        return None
    try:
        return WeightsNote(**json.loads(text)) if text else None
    except (ValueError, TypeError) as error:
        raise InputError(f"The weights {path} are damaged, or from a newer turnrig ({error}).") from error
