"""Finds a release's files by their hashes, after a relabel, a redo, a recrop or a discard has moved them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from ingest.catalog.restoring import key_of
from ingest.model.names import GridKey
from ingest.releases.lists import FrozenSeries
from ingest.store import Store, layout
from ingest.store.files import file_sha256
from ingest.store.parts import manifests_of


class FileFinder:
    """Looks where a file was, then wherever its series is now, and last in `aside/`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._series: tuple[object, dict[str, str]] = (None, {})
        self._hashed: dict[str, str] = {}  # the files in aside/ that have been read, by their hashes

    def find(self, series: FrozenSeries, path: str, sha256: str, size: int) -> str | None:
        """Where the file is now. A grid's old path proves nothing, since a swap or a redo puts another file there."""
        if series.grid is None and self._has(path, size):
            return path
        if self._series[0] != series.key:
            self._series = series.key, dict(self._listed(series))
        if (now := self._series[1].get(sha256)) and self._has(now, size):
            return now
        while sha256 not in self._hashed and (candidates := self._aside.get(size)):
            with suppress(OSError):
                candidate = candidates.pop()
                self._hashed[file_sha256(self._store.root / candidate)] = candidate
        return self._hashed.get(sha256)

    def _has(self, path: str, size: int) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            return file_size(self._store, path) == size
        return False

    def _listed(self, series: FrozenSeries) -> Iterator[tuple[str, str]]:
        """The hash and the path of each file that the series' manifest lists now. A grid is known by its UUID."""
        store = self._store
        if series.grid is None:
            for image in (image for part in manifests_of(store, series.key) for image in part.images):
                yield from ((file.sha256, file.path) for file in image.files)
            return
        with store.catalog.transaction() as connection:
            key = key_of(connection, series.grid.uuid)
        if grid := store.manifest(key if isinstance(key, GridKey) else series.grid.key):
            yield from ((sha256, path) for image in grid.images for path, sha256 in grid.files(image))

    @cached_property
    def _aside(self) -> dict[int, list[str]]:
        """The files in aside/ by their sizes, so that few need be read. Links lead to the store's other disks."""
        sizes = defaultdict(list)
        for folder, _, names in os.walk(self._store.root / layout.ASIDE.folder, followlinks=True):
            for path in (os.path.relpath(f"{folder}/{name}", self._store.root) for name in names):
                with suppress(OSError):
                    sizes[file_size(self._store, path)].append(path)
        return sizes


def file_size(store: Store, path: str) -> int:
    """Without pathlib, which would take most of the time for a million files."""
    return os.stat(os.path.join(store.root, path)).st_size  # noqa: PTH116, PTH118
