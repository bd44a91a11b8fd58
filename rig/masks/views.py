"""A grid's views as the segmentation uses them: without lens distortion, and all at one scale."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ingest.calibration import Geometry, Matrix
from ingest.errors import RunCommand, TurnrigError, describe_os_error
from ingest.masks.solid import Array as Array

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # `map`, or that of a pool of threads
BACKWARDS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP  # a warp whose matrix leads from its result to its source
_MOST_ZOOM = 1.5
_LEAST_PX = 16


class ViewFiles(NamedTuple):
    """The frames of one camera at one angle of the table, one for each light."""

    camera: int
    angle_deg: float
    geometry: Geometry
    size: tuple[int, int]
    paths: tuple[Path, ...]


class WorkingView(NamedTuple):
    """Where one camera at one angle of the table has each point of the object in its working picture."""

    camera: int
    projection: Matrix  # 3x4, from the object's frame
    size: tuple[int, int]
    corner: tuple[int, int] = (0, 0)  # of this picture, in that of its camera's `WorkingLens`

    def project(self, points_mm: Array) -> Array:
        return cv2.perspectiveTransform(points_mm[:, None], self.projection)[:, 0]

    def from_plane(self, height_mm: float = 0) -> Matrix:
        """The homography from a level plane to the picture."""
        x, y, z, origin = self.projection.T
        return np.column_stack([x, y, origin + height_mm * z])

    def around(self, points_mm: Array, margin_px: float) -> "WorkingView":
        """The part of the picture that shows these points."""
        corner, size = _box(self.project(points_mm), margin_px, self.size)
        return WorkingView(self.camera, _window(*corner, 1) @ self.projection, size, corner)

    def cut(self, picture: Array) -> Array:
        """This view's part of its lens's picture."""
        (left, top), (width, height) = self.corner, self.size
        return picture[top : top + height, left : left + width].copy()


class WorkingLens:
    """Converts between one camera's frames and its working pictures.

    These have `scale` pixels for a millimetre at the table's centre. With `points_mm` they show only those points, at
    every angle of the table, and a margin.
    """

    def __init__(
        self, files: Sequence[ViewFiles], scale: float, points_mm: Array | None = None, margin_px: int = 0
    ) -> None:
        geometry, self._frame_size = files[0].geometry, files[0].size
        intrinsics = geometry.intrinsics(self._frame_size)
        assert intrinsics is not None
        self._frame_matrix, self._distortion = intrinsics.matrix, np.array(intrinsics.distortion)
        zoom = scale * geometry.distance_mm / intrinsics.matrix[0, 0]
        self._matrix = _window(0, 0, zoom) @ intrinsics.matrix
        self.size = (
            max(round(self._frame_size[0] * zoom), _LEAST_PX),
            max(round(self._frame_size[1] * zoom), _LEAST_PX),
        )
        if points_mm is not None:
            corner, self.size = _box(
                np.concatenate([self.view(one).project(points_mm) for one in files]), margin_px, self.size
            )
            self._matrix = _window(*corner, 1) @ self._matrix
        self._halvings = max(int(np.log2(1.1 / zoom)), 0)
        halved = _window(0, 0, 0.5**self._halvings) @ intrinsics.matrix
        self._maps = cv2.initUndistortRectifyMap(
            halved, self._distortion, np.eye(3), self._matrix, self.size, cv2.CV_16SC2
        )

    def view(self, files: ViewFiles) -> WorkingView:
        return WorkingView(files.camera, self._matrix @ files.geometry.pose(files.angle_deg)[:3], self.size)

    def pictures(self, files: ViewFiles) -> Array:
        """Of lights x rows x columns x colours."""
        return np.stack([self.from_frame(_read(path, files.size)) for path in files.paths])

    def from_frame(self, frame: Array) -> Array:
        for _ in range(self._halvings):
            frame = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return cv2.remap(frame, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def to_frames(self, views: Iterable[WorkingView], pictures: Iterable[Array]) -> Iterator[Array]:
        """Each working picture where it lies in the frame. The rest is 0."""
        # The lens is smooth, so a few points tell where each pixel of the frame is.
        nodes = np.stack(np.meshgrid(*(np.arange(0.5, 160) * side / 160 - 0.5 for side in self._frame_size)), axis=-1)
        places = cv2.undistortPoints(nodes.reshape(-1, 1, 2), self._frame_matrix, self._distortion, P=self._matrix)
        columns, rows = cv2.split(cv2.resize(places.reshape(nodes.shape).astype(np.float32), self._frame_size))
        for view, picture in zip(views, pictures, strict=True):
            yield cv2.remap(picture, columns - view.corner[0], rows - view.corner[1], cv2.INTER_LINEAR)


def reach_mm(files: Sequence[ViewFiles]) -> float:
    """How far from the table's axis a usual camera sees, across its frame's short side. All lengths scale with it."""
    cameras = (one.geometry for one in files)
    return float(np.median([min(camera.size) / 2 / camera.focal_px * camera.distance_mm for camera in cameras]))


def finest_scale(files: Sequence[ViewFiles]) -> float:
    """The most pixels for a millimetre that are worth working with."""
    return _MOST_ZOOM * min(files[0].size) / 2 / reach_mm(files)


def by_camera(views: Sequence[WorkingView | ViewFiles]) -> dict[int, list[int]]:
    """The places in `views` of each camera's."""
    cameras: dict[int, list[int]] = {}
    for number, view in enumerate(views):
        cameras.setdefault(view.camera, []).append(number)
    return cameras


def _read(path: Path, size: tuple[int, int]) -> Array:
    """OpenCV reads our PNGs much faster than Pillow. It gives BGR, and nothing here depends on the order."""
    try:
        data = np.frombuffer(path.read_bytes(), np.uint8)
    except FileNotFoundError:
        data = np.empty(0, np.uint8)
    except OSError as error:
        raise TurnrigError(describe_os_error(error)) from error
    frame = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION) if len(data) else None
    if frame is None or frame.shape[1::-1] != size:
        raise TurnrigError(f"{path} is missing or damaged.", RunCommand("repair", "set such files aside"))
    return frame


def _box(points: Array, margin_px: float, size: tuple[int, int]) -> tuple[tuple[int, int], tuple[int, int]]:
    """The corner and the size of the box around some points, as far as it lies within a picture."""
    low = (points.min(axis=0) - margin_px).clip(0, np.subtract(size, _LEAST_PX)).astype(int)
    sides = (points.max(axis=0) + margin_px).clip(low + _LEAST_PX, size).astype(int) - low
    return (int(low[0]), int(low[1])), (int(sides[0]), int(sides[1]))


def _window(left: float, top: float, zoom: float) -> Matrix:
    """From a picture's pixels to those of a part that starts at (left, top) and is then enlarged."""
    return np.array([[zoom, 0, (0.5 - left) * zoom - 0.5], [0, zoom, (0.5 - top) * zoom - 0.5], [0, 0, 1]])
