"""`volume`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from turnrig.cli.options import JsonOption, StoreOption, report, with_filters
from turnrig.cli.resuming import resumable
from turnrig.cli.status_query import SceneOption
from turnrig.cli.store_options import group, lab_store

NameArgument = Annotated[str, Argument(metavar="NAME", help="As `volume list` shows it.")]


def add(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder, or where a volume is mounted now.")],
    store: StoreOption,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: disk2, disk3 and so on.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Let a store use another disk. New grids go there once the store's own disk is nearly full.

    Example: turnrig volume add /mnt/disk2/turnrig --store data
    """
    from ingest.writing.placing import add_volume

    volume = add_volume(lab_store(store), folder, name)
    report(as_json, {"name": volume.name, "path": volume.path}, f"The volume {volume.name} is at {volume.path}.")


def list_all(store: StoreOption, as_json: JsonOption = False) -> None:
    """List a store's disks, with what each holds and its free space.

    Example: turnrig volume list --store data
    """
    from ingest.writing.placing import disks
    from turnrig.terminal.text_table import text_table

    listed = disks(lab_store(store))
    rows = (
        (one.name, f"{one.series:,}", "offline" if one.free_bytes is None else f"{one.free_bytes / 1e9:,.1f}", one.path)
        for one in listed
    )
    table = text_table(("volume", "series", "GB free", "path"), rows, left=(0, 3))
    report(as_json, {"volumes": list(map(asdict, listed))}, table)


@with_filters
def move(
    name: Annotated[str, Argument(metavar="NAME", help="Of a volume, or `home` for the store's own disk.")],
    store: StoreOption,
    source: Annotated[str | None, Option("--from", metavar="NAME", help="Only what is on this disk.")] = None,
    scene: SceneOption = None,
    as_json: JsonOption = False,
    **filters: list[str] | None,
) -> None:
    """Move the grids and scenes that have a matching image to another disk. Their paths in the store stay the same.

    Example: turnrig volume move disk2 --store data --category car
    """
    from turnrig.api.dataset import open_store

    with resumable(as_json):
        moved = open_store(store).move_to_volume(name, source=source, scene=scene, **filters)
    report(as_json, {"moved": moved}, f"Moved {moved:,} series to {name}.")


def remove(
    name: NameArgument,
    store: StoreOption,
    lost: Annotated[bool, Option("--lost", help="Its disk has failed, with what was on it.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Stop using a volume that holds no more grids. What was set aside on it is copied home, and nothing is deleted.

    Example: turnrig volume remove disk2 --store data
    """
    from ingest.writing.placing import remove_volume

    gone = remove_volume(lab_store(store), name, lost=lost)
    rest = f" {gone:,} series were on it. Run `turnrig repair`, and then merge a backup into the store." * bool(gone)
    report(as_json, {"name": name, "lost": gone}, f"The store no longer uses {name}.{rest}")


def register(app: Typer) -> None:
    purpose, example = "Spread a store over several disks.", "add /mnt/disk2/turnrig --store data"
    group(app, "volume", purpose, example, add=add, list=list_all, move=move, remove=remove)
