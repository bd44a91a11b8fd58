"""`import` and `merge`."""

import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from ingest.errors import InputError
from turnrig.cli.options import JsonOption, StoreOption, report
from turnrig.cli.verify_repair import MOST_LISTED, SchedulerOption, bulk_job
from turnrig.terminal.wording import worded

if TYPE_CHECKING:
    from ingest.importing.source import Skip
    from ingest.merging.numbers import Same

_MOST_CATEGORIES = 20


class OriginChoice(StrEnum):
    """The values of `--origin`."""

    physical = "physical"
    simulated = "simulated"


def import_(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A folder, a tar archive, or an export.")],
    store: StoreOption,
    layout: Annotated[
        str | None,
        Option(metavar="NAME", help="ilab, ilab-2m, coil20, coil100, eth80 or folders. Default: as the names show."),
    ] = None,
    pattern: Annotated[
        str | None, Option(metavar="P", help="Your own naming, such as '{category}/{instance}_{rotation}.jpg'.")
    ] = None,
    masks: Annotated[
        str | None, Option(metavar="P", help="The naming of its masks, such as 'masks/{category}/{name}.png'.")
    ] = None,
    in_place: Annotated[bool, Option("--in-place", help="Catalog the files where they are, without a copy.")] = False,
    collection: Annotated[
        str | None, Option(metavar="NAME", help="Default: the dataset's name, or else the source's.")
    ] = None,
    origin: Annotated[OriginChoice | None, Option(help="Default: what the source says, or else physical.")] = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take a dataset into a store, as a collection of its own. The same command continues, and adds only what is new.

    Example: turnrig import downloads/eth80 --store data
    """
    from ingest.importing.importer import Request, import_source
    from ingest.importing.layouts import LAYOUTS
    from ingest.importing.mask_names import mask_names
    from ingest.importing.pattern import layout_of
    from ingest.store import Store

    if layout is not None and pattern is not None:
        raise InputError("Give --layout or --pattern, not both.")
    if layout is not None and layout.lower() not in LAYOUTS:
        raise InputError(f"--layout does not know {layout!r}. It takes: {', '.join(LAYOUTS)}.")
    chosen = LAYOUTS[layout.lower()] if layout else None if pattern is None else layout_of(pattern)
    names = None if masks is None else mask_names(masks)
    request = Request(source, chosen, collection, in_place, origin.value if origin else None, names)
    listed: list[dict[str, object]] = []

    def show(skip: "Skip") -> None:
        print(f"Skipped {skip.path}: {skip.reason.rstrip('.')}.", file=sys.stderr)
        if len(listed) < MOST_LISTED:
            listed.append(skip._asdict())

    with bulk_job(store, scheduler) as workers:
        done = import_source(Store(store), request, workers, show)
    text = (
        f"Imported {done.imported:,} images into the collection {done.collection}, as {done.layout}. "
        f"Already there: {done.already_there:,}. Skipped files: {done.skipped:,}"
    )
    text += f", of which {done.refused:,} could not be taken; see above." if done.refused else "."
    more = len(done.categories) - _MOST_CATEGORIES
    text += f"\nCategories: {', '.join(done.categories[:_MOST_CATEGORIES])}{f' and {more:,} more' if more > 0 else ''}."
    if done.masks:
        text += f"\nImages with masks: {done.masks:,}."
    if done.split:
        text += f"\nIts parts are kept as a split: use --split {done.split}/train."
    if done.warning:
        done.warning = worded(done.warning)
        print(f"Warning: {done.warning}", file=sys.stderr)
    report(as_json, asdict(done) | {"skipped_files": listed}, text)
    raise Exit(1 if done.refused else 0)


def merge(
    other: Annotated[Path, Argument(metavar="OTHER", help="The store to copy from. It is only read.")],
    store: StoreOption,
    same: Annotated[
        list[str] | None,
        Option(metavar="instances|backgrounds", help="These numbers mean the same things in both stores."),
    ] = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy what another store has and this one lacks: to join two rigs' work, or as an incremental backup.

    Example: turnrig merge data --store /mnt/backup/data
    """
    from ingest.merging.merge import merge
    from ingest.model.filters import choose
    from ingest.store import Store

    kinds: tuple[Same, ...] = ("instances", "backgrounds")
    agreed = choose("same", same or None, kinds)
    with bulk_job(store, scheduler) as workers:
        done = merge(Store(other), Store(store), workers, agreed)
    done.clashes = [clash._replace(advice=worded(clash.advice)) for clash in done.clashes]
    lines = [f"Clash: {clash.kind} {clash.what} {clash.why}. {clash.advice}" for clash in done.clashes]
    lines += [f"Missing or damaged: {path}" for path in done.unreadable]
    told = {
        "What clashes was left out.": done.clashes,
        f"Run `turnrig repair --store {other}`.": done.unreadable,
        f"Backgrounds {', '.join(map(str, done.assumed_backgrounds))} are in both stores, but not registered in both. "
        "They were taken to be the same prints.": done.assumed_backgrounds,
        f"{done.busy:,} series are being written or changed, and were left out. Run the same command later. If the "
        f"change was interrupted, `turnrig repair --store {other}` finishes it.": done.busy,
        f"{done.offline:,} series are on a disk that is not mounted, and were left out.": done.offline,
    }
    sys.stderr.writelines(f"{line}\n" for line in (*lines, *(line for line, said in told.items() if said)))
    facts = asdict(done) | {"clashes": [clash._asdict() for clash in done.clashes], "whole": done.whole}
    text = f"Copied {done.copied:,} images. Already there: {done.already_there:,}."
    text += f" Followed {done.changes:,} changes of its log." * bool(done.changes)
    text += "" if done.whole else "\nThe copy is NOT whole; see above."
    if done.in_place:
        text += (
            f"\nNOT copied: {done.in_place:,} images that were imported --in-place. {store} has only their paths. "
            "To back them up, import their source again without --in-place, then merge."
        )
    report(as_json, facts, text)
    raise Exit(0 if done.whole else 1)


def register(app: Typer) -> None:
    app.command("import")(import_)
    app.command()(merge)
