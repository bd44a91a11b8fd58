"""What a dataset can put behind an object in place of its print."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from ingest.errors import Argument, InputError
from ingest.importing.source import IMAGE_SUFFIXES
from ingest.masks.pixels import Mask
from ingest.pictures import Pixels, Unreadable, decode

# A colour, a picture or a folder of pictures, or a function from a width and a height to a picture.
Backdrop = tuple[int, int, int] | str | PathLike[str] | Callable[[tuple[int, int]], Image.Image]


class Backdrops:
    """Replaces all but the object. From a folder, torch's random generator picks a picture each time."""

    def __init__(self, given: Backdrop) -> None:
        self._given, self._paths = given, list[Path]()
        if isinstance(given, str | PathLike):
            top = Path(given).expanduser().absolute()
            found = sorted(top.rglob("[!.]*")) if top.is_dir() else [top]
            self._paths = [path for path in found if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()]
            if not self._paths:
                raise InputError(Argument("background"), f"names {top}, which is no picture and no folder with any.")
        elif not (callable(given) or _is_colour(given)):
            wanted = "a colour such as (255, 255, 255), a picture or a folder of them, or a function"
            raise InputError(Argument("background"), f"takes {wanted}, not {given!r}.")

    def behind(self, pixels: Pixels, mask: Mask) -> Pixels:
        size = (pixels.shape[1], pixels.shape[0])
        behind = np.asarray(ImageOps.fit(self._picture(size).convert("RGB"), size))
        return np.where(mask[..., None], pixels, behind)

    def _picture(self, size: tuple[int, int]) -> Image.Image:
        if callable(self._given):
            return self._given(size)
        if not isinstance(self._given, str | PathLike):
            return Image.new("RGB", size, tuple(self._given))
        path = self._paths[int(torch.randint(len(self._paths), ()))]
        try:
            return Image.fromarray(decode(path))
        except Unreadable as error:
            raise InputError(f"The background {path} cannot be read: {error}.") from error


def _is_colour(given: object) -> bool:
    return isinstance(given, tuple | list) and len(given) == 3 and all(type(n) is int and 0 <= n < 256 for n in given)
