"""Tells where a path leads: to a local disk, to a network share, or to no disk at all because it is a URL."""

import os
import re
from os import PathLike
from pathlib import Path

from ingest.errors import InputError

_REMOTE = re.compile(r"[A-Za-z][\w.@+-]+:")  # longer than the letter of a drive
_NETWORK_DISKS = re.compile(r"nfs\d?|cifs|smb\w*|afpfs|afs|webdav|9p|drvfs|ceph|lustre|gpfs|fuse\.\w+")


def local_path(given: str | PathLike[str]) -> Path:
    """A user's path, with ~ expanded. Refuses a URL, and rclone's and scp's `host:folder/path`."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111  Path's own raises for a name such as ~$toys.csv
    if (
        path.parts[1:]
        and _REMOTE.match(path.parts[0])
        and (path.parts[0].endswith(":") or not Path(path.parts[0]).exists())
    ):
        shown = re.sub(":/+", "://", path.as_posix(), count=1)
        raise InputError(
            f"{shown} is an address on a network, and turnrig works only with files and folders. "
            "Mount it, or use a local folder and copy that with a tool such as rclone."
        )
    return path


def on_network_share(path: Path) -> bool:
    import psutil

    real = path.resolve()
    disks = [disk for disk in psutil.disk_partitions(all=True) if real.is_relative_to(disk.mountpoint)]
    if not disks:  # Windows turns a mapped drive into its server's name
        return real.drive.startswith("\\\\")
    disk = max(reversed(disks), key=lambda disk: len(disk.mountpoint))
    return bool(_NETWORK_DISKS.fullmatch(disk.fstype)) or "remote" in disk.opts.split(",")
