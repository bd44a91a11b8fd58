"""Draws natural images, from a folder for each category, to compare with a store's images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

import numpy as np

from analysis.errors import InsufficientData
from analysis.features.images import file_sha256, image_sizes
from analysis.probes import FOLDS, Labels
from analysis.selecting.pool import Pool
from analysis.studies.context import Study
from ingest.errors import Argument
from ingest.importing.source import IMAGE_SUFFIXES
from ingest.pictures import CROP_SIZE
from ingest.store.walking import entries, files_under

PAPER_TWO = ("boat", "tank")


@dataclass(frozen=True)
class Natural:
    """A sample of natural images with their categories."""

    paths: list[Path]
    labels: Labels
    side: int | None  # what all images must be scaled down to, where the natural ones are small


def _by_category(study: Study, categories: Iterable[str] | None = None) -> dict[str, list[Path]]:
    """The image files of each category that has any."""
    if study.natural is None:
        raise InsufficientData(
            "natural images: give", Argument("natural"), "a folder with a folder in it for each category"
        )
    wanted = None if categories is None else set(categories)
    found: dict[str, list[Path]] = {}
    for folder in entries(study.natural):
        if folder.is_dir() and (wanted is None or folder.name.lower() in wanted):
            for path in files_under(study.natural, folder.name):
                if path.lower().endswith(IMAGE_SUFFIXES):
                    found.setdefault(folder.name.lower(), []).append(study.natural / path)
    return found


def shared_categories(study: Study, pool: Pool, wanted: Sequence[str]) -> Pool:
    """The store's images of as many categories as `wanted` has, all of which have natural images too."""
    natural, held = _by_category(study), pool.levels("category")
    shared = sorted(natural.keys() & held.keys(), key=lambda name: (name not in wanted, name))
    if len(shared) < len(wanted):
        raise InsufficientData(
            f"{len(wanted)} categories that are both in the selection ({', '.join(held)}) "
            f"and among the natural images ({', '.join(natural) or 'none'})"
        )
    return study.categories(wanted, len(wanted), among=pool.where(category=shared[: len(wanted)]))


def draw_natural(study: Study, categories: Sequence[str], each: int) -> Natural:
    """Equal numbers of each category, and at most `each`. Copies of a file count once."""
    seen: set[str] = set()
    drawn: dict[str, list[Path]] = {}
    for category, paths in sorted(_by_category(study, categories).items()):
        own = drawn[category] = []
        for index in study.rng("natural", category).permutation(len(paths)):
            if len(own) < each and (digest := file_sha256(paths[index])) not in seen:
                seen.add(digest)
                own.append(paths[index])
        if len(own) < FOLDS:
            raise InsufficientData(
                f"at least {FOLDS} different natural images of each category, and {category} has {len(own)}"
            )
    if (fewest := min(map(len, drawn.values()))) < each:
        study.depart(f"There are only {fewest:,} natural images for each category.")
    paths = [path for own in drawn.values() for path in own[:fewest]]
    side = median_low(map(min, image_sizes(paths)))
    study.depart("The natural images are the user's; the paper's are ImageNet's.")
    if side < CROP_SIZE:
        study.depart(
            f"The natural images are about {side} pixels wide, so every image of both domains is first scaled down "
            f"to {side} x {side}. Otherwise sharpness alone would tell the domains apart."
        )
    return Natural(paths, np.repeat(list(drawn), fewest), side if side < CROP_SIZE else None)
