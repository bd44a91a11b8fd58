"""What identifies a grid and a cell, and where their files lie in a store."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ingest.errors import InputError, Problems

MAIN = "main"  # the collection that lies at the store's root
LARGEST_NUMBER = 9999  # iLab's names have four digits
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_LABEL = re.compile(r"([^.]+)\.(.+)-i(\d{4})-b(\d{4})")


class Cell(NamedTuple):
    camera: int
    rotation: int
    light: int
    focus: int


def clean_name(kind: str, text: str) -> str:
    """A category or collection, in lower case so that `Car` and `car` are one folder on every disk."""
    name = text.strip().lower()
    if not _NAME.fullmatch(name):
        raise InputError(
            f"The {kind} {text[:60]!r} cannot be a folder's name. "
            "Use up to 40 letters a-z, digits, '_' and '-', and start with a letter or digit."
        )
    return name


@dataclass(frozen=True)
class GridKey:
    collection: str
    category: str
    instance: int
    background: int

    @classmethod
    def checked(cls, collection: str, category: str, instance: int, background: int) -> "GridKey":
        """The key for what a user typed."""
        problems = Problems()
        with problems:
            collection = clean_name("collection", collection)
        with problems:
            category = clean_name("category", category)
        for kind, number, least in (("instance", instance, 1), ("background", background, 0)):
            if not least <= number <= LARGEST_NUMBER:
                problems.add(f"The {kind} must be from {least} to {LARGEST_NUMBER}, not {number}.")
        problems.raise_any()
        return cls(collection, category, instance, background)

    @classmethod
    def from_label(cls, label: str) -> "GridKey | None":
        match = _LABEL.fullmatch(label)
        return cls(match[1], match[2], int(match[3]), int(match[4])) if match else None

    def __str__(self) -> str:
        return f"{self.category} {self.instance} on background {self.background}"

    @property
    def stem(self) -> str:
        return f"{self.category}-i{self.instance:04d}-b{self.background:04d}"

    @property
    def label(self) -> str:
        """A single folder name that is this grid's alone, for `pending/` and `aside/`."""
        return f"{self.collection}.{self.stem}"

    def folder(self, *, crop: bool = False) -> str:
        root = "" if self.collection == MAIN else f"collections/{self.collection}/"
        return (
            f"{root}{'crops' if crop else 'images'}/{self.category}/"
            f"{self.category}-{self.instance:04d}/background-{self.background:04d}"
        )

    def file_name(self, cell: Cell, suffix: str, *, crop: bool = False) -> str:
        ending = "-crop256x256.png" if crop else f".{suffix}"
        return f"{self.stem}-c{cell.camera:02d}-r{cell.rotation:02d}-l{cell.light}-f{cell.focus}{ending}"

    def path(self, cell: Cell, suffix: str, *, crop: bool = False) -> str:
        """Where an image lies, relative to its store."""
        return f"{self.folder(crop=crop)}/{self.file_name(cell, suffix, crop=crop)}"

    @property
    def manifest_path(self) -> str:
        return f"{self.folder()}/manifest.json"
