"""`relabel`, `relabel-scene`, `recrop`, `discard`, `restore` and `log`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from ingest.errors import InputError
from turnrig.cli.options import (
    CategoryOption,
    CollectionOption,
    InstanceOption,
    JsonOption,
    StoreOption,
    report,
    with_filters,
)
from turnrig.cli.status_query import SceneOption, ViewOption
from turnrig.cli.store_options import lab_store

if TYPE_CHECKING:
    from ingest.model.records.changes import Change
    from turnrig.api.dataset import Dataset

ToCategoryOption = Annotated[str | None, Option(metavar="NAME", help="The category that it really is.")]
ToInstanceOption = Annotated[int | None, Option(metavar="N", help="The instance that it really is.")]
ToBackgroundOption = Annotated[int | None, Option(metavar="N", help="The background that it really shows.")]
SwapOption = Annotated[bool, Option("--swap", help="What has the right label now takes this one's.")]


def _opened(store: Path) -> "Dataset":
    """Takes a store without captures too, since an object can be renumbered before its first."""
    from turnrig.api.dataset import Dataset

    target = lab_store(store)
    return Dataset(target if target.unshot() else target.open())


def _report(as_json: bool, change: "Change", count: str, more: str = "", **facts: object) -> None:
    text = f"{change.summary} Images: {change.images:,}. {more}".strip()
    report(as_json, {count: change.images, "change": change.as_json(), **facts}, text)


def relabel(
    store: StoreOption,
    category: CategoryOption,
    instance: InstanceOption,
    background: Annotated[int | None, Option(metavar="N", help="Only this grid. Default: the whole instance.")] = None,
    to_category: ToCategoryOption = None,
    to_instance: ToInstanceOption = None,
    to_background: ToBackgroundOption = None,
    swap: SwapOption = False,
    collection: CollectionOption = "main",
    as_json: JsonOption = False,
) -> None:
    """Give a grid, or all the grids and boxes of an instance, the right label.

    Example: turnrig relabel --store data --category car --instance 3 --background 7 --to-instance 4
    """
    change = _opened(store).relabel(
        category,
        instance,
        background,
        to_category=to_category,
        to_instance=to_instance,
        to_background=to_background,
        swap=swap,
        collection=collection,
    )
    old = {
        "collection": collection.lower(),
        "category": category.lower(),
        "instance": instance,
        "background": background,
    }
    given = {"category": to_category and to_category.lower(), "instance": to_instance, "background": to_background}
    new = old | {name: label for name, label in given.items() if label is not None}
    _report(as_json, change, "relabelled", "", **{"from": old, "to": new, "swapped": swap})


def relabel_scene(
    store: StoreOption,
    scene: Annotated[str, Option(metavar="NAME", help="A scene, or `all` that have the object.")],
    category: Annotated[str | None, Option(metavar="NAME", help="Of the object that has the wrong label.")] = None,
    instance: Annotated[int | None, Option(metavar="N", help="Its number.")] = None,
    to_category: ToCategoryOption = None,
    to_instance: ToInstanceOption = None,
    swap: SwapOption = False,
    to_background: ToBackgroundOption = None,
    to_scene: Annotated[str | None, Option(metavar="NAME", help="A new name for the scene.")] = None,
    collection: CollectionOption = "main",
    as_json: JsonOption = False,
) -> None:
    """Renumber an object or the map of a scene, in every box too, or rename the scene.

    Example: turnrig relabel-scene --store data --scene crossing --category car --instance 1 --to-instance 4
    """
    from ingest.curation.relabel import relabel_scenes
    from ingest.model.names import SceneKey

    objects = None
    if category is not None and instance is not None:
        objects = (category, instance), (to_category or category, instance if to_instance is None else to_instance)
    elif swap or (category, instance, to_category, to_instance) != (None,) * 4:
        raise InputError("Name the object that has the wrong label, with both --category and --instance.")
    change = relabel_scenes(
        _opened(store).store,
        collection,
        scene,
        to_scene=to_scene,
        objects=objects,
        swap=swap,
        to_background=to_background,
    )
    names = [key.name for edit in change.series if isinstance(key := edit.to or edit.key, SceneKey)]
    text = f"{change.summary} Change the scene file too, to add views later."
    report(as_json, {"relabelled": change.images, "scenes": names}, text)


def recrop(
    store: StoreOption,
    category: CategoryOption,
    instance: InstanceOption,
    size_mm: Annotated[
        float | None, Option(metavar="MM", help="Its true longest side. Default: as registered.")
    ] = None,
    side: Annotated[
        float | None, Option(metavar="SHARE", help="Or the window, as a share of the frame's height.")
    ] = None,
    measured: Annotated[bool, Option("--measured", help="Or the size that `turnrig masks` measured.")] = False,
    collection: CollectionOption = "main",
    as_json: JsonOption = False,
) -> None:
    """Make an instance's crops again from its frames, with a window that fits it. Its later grids get it too.

    Example: turnrig recrop --store data --category car --instance 3 --size-mm 75
    """
    change = _opened(store).recrop(
        category, instance, size_mm=size_mm, side=side, measured=measured, collection=collection
    )
    _report(as_json, change, "recropped")


@with_filters
def discard(
    store: StoreOption,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the log.")],
    reshoot: Annotated[
        bool, Option("--reshoot", help="Put their grids first on the worklist, to be shot anew.")
    ] = False,
    scene: SceneOption = None,
    view: ViewOption = None,
    as_json: JsonOption = False,
    **filters: list[str] | None,
) -> None:
    """Take the images that match out of every query. No file is deleted, and `restore` brings them back.

    Example: turnrig discard --store data --category car --instance 3 --background 7 --reason "hand in the picture"
    """
    change = _opened(store).discard(reason, reshoot=reshoot, scene=scene, view=view, **filters)
    _report(as_json, change, "discarded", "`turnrig query --verdict discarded` lists them.")


@with_filters
def restore(
    store: StoreOption,
    scene: SceneOption = None,
    view: ViewOption = None,
    as_json: JsonOption = False,
    **filters: list[str] | None,
) -> None:
    """Bring back the discarded images that match.

    Example: turnrig restore --store data --category car --instance 3
    """
    _report(as_json, _opened(store).restore(scene=scene, view=view, **filters), "restored")


def log(
    store: StoreOption,
    last: Annotated[int | None, Option(metavar="N", min=1, help="Only the newest.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the changes to a store, the oldest first: when, who, what and why.

    Example: turnrig log --store data --last 10
    """
    from ingest.store.journal.log import changes
    from turnrig.terminal.text_table import text_table

    listed = changes(lab_store(store))[-(last or 0) :]
    rows = (
        (
            one.time[:16].replace("T", " "),
            one.operator,
            f"{one.images:,}",
            one.summary + f" Reason: {one.reason}" * bool(one.reason),
        )
        for one in listed
    )
    text = (
        text_table(("time", "operator", "images", "change"), rows, left=(0, 1, 3))
        if listed
        else "Nothing has been changed."
    )
    report(as_json, {"changes": [one.as_json() for one in listed]}, text)


def register(app: Typer) -> None:
    for command in (relabel, relabel_scene, recrop, discard, restore, log):
        app.command()(command)
