"""Writes one grid or scene: stages frames from any thread, and commits them in batches behind the caller's back."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from ingest.model.names import Cell
from ingest.model.records import Finding, FrameRecord, ImageRecord, Manifest, StopReason
from ingest.model.scene_records import SceneManifest, ViewRecord
from ingest.model.verdicts import Check
from ingest.store.aside import Why
from ingest.writing.claim import enrol, enrol_scene
from ingest.writing.commit import Folders, M
from ingest.writing.encoding import encode_crop, encode_png

F = TypeVar("F", bound=FrameRecord)
AngleReferences = tuple[float, bytes]  # an angle, and its reference pictures: the thumbnails that audits compare with


class Writer(ABC, Generic[M, F]):
    """The caller holds the lock, and settles the folders afterwards."""

    def __init__(self, folders: Folders[M], manifest: M) -> None:
        self.folders = folders
        self._manifest = manifest
        self._enrolled = False
        self._store = folders.store
        self._committer = ThreadPoolExecutor(1, thread_name_prefix="turnrig-commit")
        self._last: Future[None] | None = None
        folders.make_pending()

    @property
    def manifest(self) -> M:
        """With every batch and change handed over so far, whether or not it has reached the disk."""
        return self._manifest

    def amend(self, **fields: object) -> None:
        """Change fields of the manifest. The next commit writes them."""
        if unknown := fields.keys() - type(self._manifest).model_fields.keys():
            raise TypeError(f"A manifest has no field {min(unknown)}.")
        self._manifest = self._manifest.replace(**fields)

    def resolve(
        self,
        checks: Collection[Check],
        verdict: Literal["passed", "unverified"],
        *,
        cameras: Collection[int] | None = None,
        cells: Collection[Cell] | None = None,
    ) -> None:
        """Give an audit's verdict to the images that were owed it. The next commit writes it."""
        self._manifest = self._manifest.resolved(checks, verdict, cameras=cameras, cells=cells)

    def note_stop(self, cause: str, message: str, cameras: Collection[int] = ()) -> None:
        """Commit the reason why the capture stops, and with it all that was amended or resolved."""
        now_ms = time.time_ns() // 1_000_000
        self.amend(stopped=StopReason(cause=cause, message=message, cameras=tuple(sorted(cameras)), time_ms=now_ms))
        self.commit(self._manifest)

    @abstractmethod
    def _record(self, fields: dict[str, Any], rgb: NDArray[np.uint8]) -> tuple[F, list[bytes]]:
        """An image's record, and the files that go beside it."""

    @abstractmethod
    def _enrol(self, manifest: M) -> None:
        """Put on record in `meta/` what the first image binds."""

    def _binding(self) -> M:
        return self.manifest

    def stage(
        self,
        cell: Cell,
        rgb: NDArray[np.uint8],
        jpeg: bytes | None,
        time_ms: int,
        brightness: int,
        sharpness: int,
        originals: Mapping[str, bytes] | None = None,
    ) -> F:
        """Write and sync an image in `pending/`. A grid's also has a crop, and can have `originals` by suffix."""
        image = jpeg or encode_png(rgb)
        fields = {"cell": cell, "sha256": hashlib.sha256(image).hexdigest(), "bytes": len(image), "time_ms": time_ms}
        if originals:
            fields["originals"] = {suffix: hashlib.sha256(data).hexdigest() for suffix, data in originals.items()}
        record, beside = self._record(fields | {"brightness": brightness, "sharpness": sharpness}, rgb)
        beside += (originals or {}).values()
        for file, data in zip(self.manifest.files(record), (image, *beside), strict=True):
            self._store.files.write(self.folders.pending_path(*file), data)
        return record

    def commit(self, manifest: M, new: Sequence[F] = (), references: AngleReferences | None = None) -> None:
        """Make staged images final, and `manifest` with them. Returns before the disk has them."""
        if new and not self._enrolled:
            self._enrol(manifest)
            self._enrolled = True
        self._manifest = manifest.with_images(new)
        manifest = self._binding()

        def work() -> None:
            if references:
                self._store.files.replace(self._store.references_path(manifest.uuid, references[0]), references[1])
            self.folders.commit(manifest, new)

        self.flush()  # a batch never follows one that failed
        self._last = self._committer.submit(work)

    def reject(
        self,
        images: Sequence[F],
        findings: Sequence[Finding],
        reason: str,
        references: AngleReferences | None,
        why: Why = "rejected",
    ) -> list[Path]:
        """Keep staged images aside, where `accept` can find them. Returns where each now lies."""
        rejected = self.manifest.replace(images=tuple(images), findings=tuple(findings), reason=reason)
        folder = self.folders.reject(rejected, why)
        if references:
            self._store.files.replace(
                folder / self._store.references_path(self.manifest.uuid, references[0]).name, references[1]
            )
        return [folder / Path(rejected.files(image)[0][0]).name for image in images]

    def keep_damaged(self, frames: Mapping[str, bytes], reason: str) -> None:
        """Keep the bytes of frames that are no picture, by file name."""
        folder = self.folders.new_aside("unreadable")
        for name, data in {**frames, "reason.txt": reason.encode()}.items():
            self._store.files.replace(folder / name, data)

    def withdraw(self, cells: Collection[Cell], reason: str) -> None:
        self.flush()
        kept = self.folders.withdraw(self._binding(), cells, reason)
        self.amend(images=kept.images, findings=kept.findings)

    def flush(self) -> None:
        if self._last:
            self._last.result()

    def close(self) -> None:
        self._committer.shutdown()
        self.flush()


class GridWriter(Writer[Manifest, ImageRecord]):
    """Writes a grid's frames, each with its crop."""

    def __init__(self, folders: Folders[Manifest], manifest: Manifest, before: Manifest | None) -> None:
        """`before` is the grid as it stands, which a larger plan extends only once it adds an image."""
        super().__init__(folders, manifest)
        self._before = before

    def _record(self, fields: dict[str, Any], rgb: NDArray[np.uint8]) -> tuple[ImageRecord, list[bytes]]:
        crop = encode_crop(rgb, self.manifest.windows[fields["cell"].camera])
        return ImageRecord(**fields, crop_sha256=hashlib.sha256(crop).hexdigest()), [crop]

    def _enrol(self, manifest: Manifest) -> None:
        enrol(self._store, manifest)

    def _binding(self) -> Manifest:
        if self._enrolled or not (before := self._before):
            return self.manifest
        return self.manifest.replace(axes=before.axes, planned=before.planned, settings=before.settings)


class SceneWriter(Writer[SceneManifest, ViewRecord]):
    """Writes a scene's frames, each with its pose and boxes."""

    def _record(self, fields: dict[str, Any], rgb: NDArray[np.uint8]) -> tuple[ViewRecord, list[bytes]]:
        return ViewRecord(**fields), []

    def _enrol(self, manifest: SceneManifest) -> None:
        enrol_scene(self._store, manifest)

    def commit(
        self, manifest: SceneManifest, new: Sequence[ViewRecord] = (), references: AngleReferences | None = None
    ) -> None:
        """Raises ValueError, and commits nothing, if an image's labels do not fit the scene."""
        if misfit := manifest.replace(images=(*manifest.images, *new)).misfit():
            raise ValueError(misfit)
        super().commit(manifest, new, references)
