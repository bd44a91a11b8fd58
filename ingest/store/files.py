"""Every change to a store's files goes through here, so that it is durable and tests can drop what was not synced."""

import errno
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from ingest.mounts import on_network_share

_IS_LOCAL: dict[int, bool] = {}
_BINARY = getattr(os, "O_BINARY", 0)
_MANY = 16  # files, from which on a batch is quicker than syncing each
_BLOCK_BYTES = 1 << 18
_WAITS_S = (0.01, 0.03, 0.1, 0.3, 0.5, *[1.0] * 9)
_T = TypeVar("_T")


def patiently(action: Callable[[], _T]) -> _T:
    """Windows refuses to replace a file that another program has open, as a virus scanner may for a moment."""
    for wait_s in _WAITS_S if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return action()
        time.sleep(wait_s)
    return action()


def sync(descriptor: int) -> None:
    """On macOS `fsync` leaves the data in the drive's cache, and only F_FULLFSYNC empties that."""
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):  # as on network shares
                raise
    os.fsync(descriptor)


def syncs_whole_disk(folder: str | Path) -> int | None:
    """The number of the folder's disk, if one call can sync all of it: a local disk, on Linux."""
    if sys.platform != "linux":
        return None
    disk = os.stat(folder).st_dev  # noqa: PTH116
    if disk not in _IS_LOCAL:
        _IS_LOCAL[disk] = not on_network_share(Path(folder))
    return disk if _IS_LOCAL[disk] else None


def read_file(path: str, size: int | None = None) -> bytes:
    """With as few system calls as can be, which are most of a small file's cost. A guess at its `size` saves one."""
    descriptor = os.open(path, os.O_RDONLY | _BINARY)
    try:
        size = os.fstat(descriptor).st_size if size is None else size
        data = os.read(descriptor, size + 1)  # the extra byte shows whether the file goes on
        return data if len(data) == size else data + b"".join(_blocks(descriptor))
    finally:
        os.close(descriptor)


def file_sha256(path: str | Path) -> str:
    """Unlike `hashlib.file_digest` it clears no buffer first, which takes as long as hashing a small file."""
    digest, descriptor = hashlib.sha256(), os.open(path, os.O_RDONLY | _BINARY)
    try:
        for block in _blocks(descriptor):
            digest.update(block)
    finally:
        os.close(descriptor)
    return digest.hexdigest()


def _blocks(descriptor: int) -> Iterator[bytes]:
    return iter(partial(os.read, descriptor, _BLOCK_BYTES), b"")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """The error of a failed write names no file."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


class Files:
    """Durable file operations. Only those down to `sync_folder` touch the disk."""

    def write(self, path: Path, data: bytes) -> None:
        """The content is durable on return. The name is not, until its folder is synced."""
        with _naming(path), patiently(lambda: path.open("wb")) as file:
            file.write(data)
            file.flush()
            sync(file.fileno())
            if sys.platform == "linux":  # or gigabytes that nobody reads would push all else out of the cache
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def create(self, path: str, data: bytes) -> bool:
        """A new file, of which nothing is durable yet. False if the name is taken."""
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o666)
        except FileExistsError:
            return False
        try:
            done = os.write(descriptor, data)
            while done < len(data):
                done += os.write(descriptor, data[done:])
        except OSError as error:
            error.filename = path
            raise
        finally:
            os.close(descriptor)
        return True

    def sync_file(self, path: str) -> None:
        with _naming(Path(path)), patiently(lambda: Path(path).open("r+b")) as file:
            sync(file.fileno())

    def sync_disk(self, folder: Path) -> None:
        """Every file and name on the folder's disk, where `syncs_whole_disk` allows it."""
        import ctypes

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))
        finally:
            os.close(descriptor)

    def rename(self, source: Path, target: Path) -> None:
        patiently(partial(source.replace, target))

    def create_folder(self, path: Path) -> None:
        path.mkdir(exist_ok=True)

    def link(self, path: Path, target: Path) -> None:
        """A symbolic link to a folder."""
        path.symlink_to(target, target_is_directory=True)

    def remove(self, path: Path) -> None:
        """Of a link, only the link."""
        if path.is_dir() and not path.is_symlink():
            patiently(partial(shutil.rmtree, path))
        else:
            patiently(partial(path.unlink, missing_ok=True))

    def sync_folder(self, path: Path) -> None:
        if sys.platform != "win32":  # which cannot open a folder
            descriptor = os.open(path, os.O_RDONLY)
            try:
                with _naming(path):
                    sync(descriptor)
            except OSError as error:
                if error.errno != errno.EINVAL:  # how SMB shares and some FUSE disks say that they cannot
                    raise
            finally:
                os.close(descriptor)

    def make_folders(self, path: Path) -> None:
        if not path.is_dir():
            self.make_folders(path.parent)
            self.create_folder(path)
            self.sync_folder(path.parent)

    def replace(self, path: Path, data: bytes) -> None:
        """After any crash the file is the old one or the new one, whole."""
        self.replace_all({path: data})

    def replace_all(self, contents: Mapping[Path, bytes]) -> None:
        """The same for each."""
        drafts = {_draft_of(path): path for path in contents}
        if len(drafts) < _MANY:
            for draft, data in zip(drafts, contents.values(), strict=True):
                self.make_folders(draft.parent)
                self.write(draft, data)
            self.move(drafts.items())
            return
        with FileBatch(self) as batch:
            for draft, data in zip(drafts, contents.values(), strict=True):
                if not batch.create(str(draft.absolute()), data):
                    self.write(draft, data)
        for draft, path in drafts.items():
            self.rename(draft, path)
        batch.sync()

    def remove_all(self, paths: Iterable[Path]) -> None:
        """Durably. Those that are not there are passed over."""
        folders: dict[Path, None] = {}
        for path in filter(os.path.lexists, paths):
            self.remove(path)
            folders[path.parent] = None
        for folder in filter(Path.is_dir, folders):
            self.sync_folder(folder)

    def move(self, pairs: Iterable[tuple[Path, Path]]) -> None:
        """Rename each source to its target, durably. To another disk it is copied, and then removed."""
        sources: dict[Path, None] = {}
        targets: dict[Path, None] = {}
        copied = []
        for source, target in pairs:
            if target.parent not in targets:
                self.make_folders(target.parent)
            try:
                self.rename(source, target)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                self.copy(source, target)
                copied.append(source)
            sources[source.parent] = targets[target.parent] = None
        for folder in targets | sources:  # targets first, so that a file is never in neither
            self.sync_folder(folder)
        self.remove_all(copied)

    def copy(self, source: Path, target: Path) -> None:
        """A file, or a folder into one that may exist. Once the target's folder is synced, the copy is durable."""
        if source.is_dir():
            self.make_folders(target)
            for path in sorted(source.iterdir()):
                self.copy(path, target / path.name)
            self.sync_folder(target)
        else:
            self.write(_draft_of(target), source.read_bytes())
            self.rename(_draft_of(target), target)


class FileBatch:
    """New files under their final names. A crash can leave some cut short, so nothing may list them before its end."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._folders: dict[str, int | None] = {}  # each with its disk, or None where files are synced one by one
        self._made: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not error:
            self.sync()

    def sync(self) -> None:
        for folder in {disk: folder for folder, disk in self._folders.items() if disk is not None}.values():
            self._files.sync_disk(Path(folder))
        one_by_one = [Path(folder) for folder, disk in self._folders.items() if disk is None]
        for path in dict.fromkeys([*one_by_one, *(made.parent for made in self._made)] if one_by_one else ()):
            self._files.sync_folder(path)

    def create(self, path: str, data: bytes) -> bool:
        """`path` is absolute. False, with nothing written, if another file lies there. A cut copy is completed."""
        if (folder := path[: max(path.rfind("/"), path.rfind(os.sep))]) not in self._folders:
            self._make(Path(folder))
            self._folders[folder] = syncs_whole_disk(folder)
        if not self._files.create(path, data):
            if not _is_part_of(Path(path).read_bytes(), data):
                return False
            self._files.write(Path(path), data)
        elif self._folders[folder] is None:
            self._files.sync_file(path)
        return True

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make(folder.parent)
            self._files.create_folder(folder)
            self._made.append(folder)


def _is_part_of(held: bytes, data: bytes) -> bool:
    """A power cut can also leave blocks of zeros."""
    blocks = ((first, held[first : first + 512]) for first in range(0, len(held), 512))
    return len(held) <= len(data) and all(data.startswith(block, first) or not any(block) for first, block in blocks)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")
