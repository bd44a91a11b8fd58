"""`status` and `query`."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from ingest.errors import InputError
from turnrig.cli.options import JsonOption, StoreOption, report, with_filters
from turnrig.cli.split_release import PartsOption, SplitSeedOption, lacking_lines, split_rule
from turnrig.cli.verify_repair import redo_lines

if TYPE_CHECKING:
    from ingest.query.images import Row, Status
    from ingest.query.views import ViewRow

SceneOption = Annotated[
    list[str] | None, Option("--scene", metavar="LIST", help="Only these scenes; or `all` scenes, or `none`.")
]
ViewOption = Annotated[list[str] | None, Option("--view", metavar="LIST", help="A scene's views, such as 0-49.")]
_OF_VIEWS = ("scene", "view", "pose_source", "error_mm", "error_deg", "pose", "intrinsics", "joints_deg", "boxes")


class RowFormat(StrEnum):
    """How `query` prints its rows."""

    paths = "paths"
    csv = "csv"
    jsonl = "jsonl"


def status(store: StoreOption, as_json: JsonOption = False) -> None:
    """Say how much a store holds.

    Example: turnrig status --store data
    """
    from ingest.curation.coverage import coverage, summary
    from ingest.query import images as query
    from ingest.store import Store
    from turnrig.terminal.coverage_table import coverage_table

    opened = Store(store)
    held = query.Status(0, 0, 0, 0, None) if opened.unshot() else query.status(opened.open())
    covered = coverage(opened)
    facts = asdict(held) | {"coverage": [asdict(row) for row in covered], "summary": asdict(summary(covered))}
    report(as_json, facts, "\n".join(_status_lines(held)) + coverage_table(covered))


def _status_lines(held: "Status") -> Iterator[str]:
    yield f"images     {held.images:,} ({held.origin or 'none shot yet'})"
    yield f"grids      {held.grids:,} ({held.complete_grids:,} complete)"
    if held.scenes:
        yield f"scenes     {held.scenes:,} ({held.complete_scenes:,} complete, {held.views:,} images)"
    yield f"instances  {held.instances:,}"
    if held.owed:
        yield f"owed       {held.owed:,} more images wait for an audit. Finish their captures, or see `--verdict owed`."
    if held.discarded:
        yield f"discarded  {held.discarded:,} more images; see `turnrig log`."
    yield from redo_lines(held.unfinished_redos)


@with_filters
def query(
    store: StoreOption,
    count: Annotated[bool, Option("--count", help="Print only how many match.")] = False,
    sample: Annotated[int | None, Option(metavar="N", min=0, help="Draw this many at random.")] = None,
    seed: Annotated[int, Option(metavar="K", help="The same seed draws the same sample.")] = 0,
    by: Annotated[
        str | None,
        Option(
            metavar="FACTORS", help="Such as category,camera: count each combination, or sample all of them equally."
        ),
    ] = None,
    shape: Annotated[
        RowFormat, Option("--format", case_sensitive=False, help="Paths are relative to the store.")
    ] = RowFormat.paths,
    scene: SceneOption = None,
    view: ViewOption = None,
    parts: PartsOption = None,
    split_seed: SplitSeedOption = 0,
    as_json: JsonOption = False,
    **filters: list[str] | None,
) -> None:
    """List, count or sample the images that match.

    Example: turnrig query --store data --category car --camera 0,5 --light 0 --format csv
    """
    from ingest.model.filters import Filters
    from ingest.query.images import Selection, lacking_categories
    from ingest.query.views import Images
    from turnrig.api.dataset import open_store

    if count and sample is not None:
        raise InputError("Give --count or --sample, not both.")
    if by is not None and not count and sample is None:
        raise InputError("--by needs --count or --sample.")
    factors = (
        [] if by is None else list(dict.fromkeys(factor.strip().lower().replace("-", "_") for factor in by.split(",")))
    )
    if (parts or split_seed) and not filters["split"]:
        raise InputError("--parts and --split-seed need --split, as in --split train.")
    split = split_rule(parts, split_seed) if parts or split_seed else None
    selection = Images(open_store(store).store, Filters.parse(scene=scene, view=view, **filters), split)
    if split and not selection.filters.only_scenes:
        lacking = lacking_categories(Selection(selection.store, selection.filters, split), split)
        print(*lacking_lines(lacking, named=False), sep="\n", end="\n" * bool(lacking), file=sys.stderr)
    if count and factors:
        _print_groups(factors, selection.count_by(*factors), as_json)
        return
    if count:
        total = selection.count()
        report(as_json, {"count": total}, str(total))
        return
    rows = selection if sample is None else selection.sample(sample, seed, factors)
    if as_json:
        _print_object(rows)
    elif shape == RowFormat.csv:
        _print_csv(rows, selection.has_views())
    else:
        sys.stdout.writelines(
            f"{row.path if shape == RowFormat.paths else json.dumps(row.as_json())}\n" for row in rows
        )


def _print_groups(factors: list[str], counts: dict[tuple[object, ...], int], as_json: bool) -> None:
    header, lines = [*factors, "count"], [(*labels, count) for labels, count in counts.items()]
    if as_json:
        groups = [dict(zip(header, line, strict=True)) for line in lines]
        print(json.dumps({"count": sum(counts.values()), "groups": groups}))
    else:
        csv.writer(sys.stdout, lineterminator="\n").writerows([header, *lines])


def _print_object(rows: Iterable["Row | ViewRow"]) -> None:
    count, opening = 0, '{"rows": ['
    for count, row in enumerate(rows, 1):
        sys.stdout.write((opening if count == 1 else ", ") + json.dumps(row.as_json()))
    print(f'{"" if count else opening}], "count": {count}}}')


def _print_csv(rows: Iterable["Row | ViewRow"], with_views: bool) -> None:
    """The columns of scenes follow the others, where there is a view to fill them."""
    from ingest.model.verdicts import as_text
    from ingest.query.images import Row

    own = _OF_VIEWS if with_views else ()

    def line(row: "Row | ViewRow") -> list[object]:
        labels = row.as_json() | {"doubts": as_text(row.doubts)}
        cells = (labels.get(name) for name in (*Row._fields, *own))
        return [
            json.dumps(cell, ensure_ascii=False) if isinstance(cell, dict | list | tuple) else cell for cell in cells
        ]

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow((*Row._fields, *own))
    writer.writerows(map(line, rows))


def register(app: Typer) -> None:
    for command in (status, query):
        app.command()(command)
