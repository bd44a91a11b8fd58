"""Reference pictures: the small pictures that a grid keeps of each angle, to recognise its setup later."""

import io
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ingest.model.axes import LIGHTS
from rig.imaging.summary import FrameSummary, Grey

Lamps = frozenset[int]
Thumbs = dict[int, dict[Lamps, Grey]]  # by camera, then lamps


def unshadowed(frames: Sequence[FrameSummary]) -> Grey:
    """Each pixel under the lamp that lights it best. Shadows do not turn with the table, so they must go."""
    singles = {frame.lamps: frame.view for frame in frames if len(frame.lamps) == 1 and not frame.stops}
    return np.asarray(np.maximum.reduce(list(singles.values()) or [frames[0].view]), np.uint8)


def at_reference_focus(frames: Sequence[FrameSummary], focus_steps: int | None) -> list[FrameSummary]:
    return [frame for frame in frames if frame.focus_steps == focus_steps and not frame.stops] or list(frames)


def first_thumbs(frames: Mapping[int, Sequence[FrameSummary]]) -> Thumbs:
    """Each camera's first under each light."""
    return {n: {frame.lamps: frame.thumb for frame in reversed(seen) if not frame.stops} for n, seen in frames.items()}


@dataclass
class Reference:
    """What the cameras saw at one angle."""

    thumbs: Thumbs = field(default_factory=dict)
    views: dict[int, Grey] = field(default_factory=dict)  # finer, under the widest light
    focus_steps: int | None = None  # that they were taken at
    first: frozenset[int] = frozenset()  # the cameras that shot first, and so saw the setup as it was placed
    watcher: int | None = None  # the camera that measures the table's angle
    overhead: Grey | None = None  # its view without shadows
    earliest: Thumbs = field(default_factory=dict)  # of a try given up: its first, before a lamp may have faded

    @classmethod
    def of(
        cls,
        frames: Mapping[int, Sequence[FrameSummary]],
        watcher: int | None,
        focus_steps: int | None = None,
        first: frozenset[int] = frozenset(),
    ) -> "Reference":
        chosen = {camera: at_reference_focus(seen, focus_steps) for camera, seen in frames.items()}
        thumbs = {camera: {frame.lamps: frame.thumb for frame in reversed(seen)} for camera, seen in chosen.items()}
        views = {camera: max(seen, key=lambda frame: len(frame.lamps)).view for camera, seen in chosen.items()}
        if watcher is None or watcher not in chosen:
            return cls(thumbs, views, focus_steps, first)
        return cls(thumbs, views, focus_steps, first, watcher, unshadowed(chosen[watcher]))

    def over(self, other: "Reference") -> "Reference":
        """This one, with the cameras that only the other has."""
        if not self.thumbs:
            return other
        views = {camera: view for camera, view in other.views.items() if camera not in self.thumbs} | self.views
        watching = other if self.overhead is None else self
        thumbs = other.thumbs | self.thumbs
        return Reference(thumbs, views, self.focus_steps, self.first, watching.watcher, watching.overhead)

    def without(self, cameras: Collection[int]) -> "Reference":
        thumbs = {camera: seen for camera, seen in self.thumbs.items() if camera not in cameras}
        views = {camera: view for camera, view in self.views.items() if camera in thumbs}
        rest = Reference(thumbs, views, self.focus_steps, self.first.intersection(thumbs))
        return rest if self.watcher in cameras else replace(rest, watcher=self.watcher, overhead=self.overhead)

    @property
    def lights(self) -> list[Lamps]:
        """The widest first."""
        return sorted({lamps for seen in self.thumbs.values() for lamps in seen}, key=lambda s: (-len(s), sorted(s)))

    def to_bytes(self) -> bytes:
        arrays: dict[str, object] = {"first": sorted(self.first)}
        for kind, thumbs in (("c", self.thumbs), ("e", self.earliest)):
            for camera, seen in thumbs.items():
                arrays |= {f"{kind}{camera}-n{'_'.join(map(str, sorted(on)))}": thumb for on, thumb in seen.items()}
        arrays |= {f"v{camera}": view for camera, view in self.views.items()}
        single = {"focus_steps": self.focus_steps, "watcher": self.watcher, "overhead": self.overhead}
        arrays |= {name: value for name, value in single.items() if value is not None}
        file = io.BytesIO()
        np.savez(file, **arrays)  # type: ignore[arg-type]
        return file.getvalue()

    @classmethod
    def load(cls, path: Path) -> "Reference":
        """Empty if the file is lost or damaged."""
        try:
            with path.open("rb") as file, np.load(file) as stored:
                arrays = dict(stored)
        except (FileNotFoundError, ValueError, EOFError, zipfile.BadZipFile):
            return cls()
        focus_steps, watcher = (
            int(arrays.pop(name)) if name in arrays else None for name in ("focus_steps", "watcher")
        )
        first = frozenset(map(int, arrays.pop("first", ())))
        reference = cls({}, {}, focus_steps, first, watcher, arrays.pop("overhead", None))
        for name, picture in arrays.items():
            camera, _, light = name[1:].partition("-")
            if not light:
                reference.views[int(camera)] = picture
            else:  # stores of formats 1 and 2 name a light by its code
                lamps = LIGHTS[int(light[1:])] if light[0] == "l" else frozenset(map(int, light[1:].split("_")))
                thumbs = reference.earliest if name[0] == "e" else reference.thumbs
                thumbs.setdefault(int(camera), {})[lamps] = picture
        return reference
