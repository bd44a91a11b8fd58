"""`status` and `query`."""

import csv
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from ingest.errors import InputError
from turnrig.cli.options import JsonOption, StoreOption, report, with_filters

if TYPE_CHECKING:
    from ingest.query import Row


class Format(StrEnum):
    paths = "paths"
    csv = "csv"
    jsonl = "jsonl"


def status(store: StoreOption, as_json: JsonOption = False) -> None:
    """Say how much a store holds.

    Example: turnrig status --store data
    """
    from ingest import query
    from ingest.coverage import coverage
    from ingest.store import Store
    from turnrig.coverage_table import coverage_table

    opened = Store(store.expanduser())
    held = query.Status(0, 0, 0, 0, None) if opened.unshot() else query.status(opened.open())
    covered = coverage(opened)
    text = (
        f"images     {held.images:,} ({held.origin or 'none shot yet'})\n"
        f"grids      {held.grids:,} ({held.complete_grids:,} complete)\n"
        f"instances  {held.instances:,}"
    )
    report(as_json, asdict(held) | {"coverage": [asdict(row) for row in covered]}, text + coverage_table(covered))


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
        Format, Option("--format", case_sensitive=False, help="Paths are relative to the store.")
    ] = Format.paths,
    as_json: JsonOption = False,
    **filters: list[str] | None,
) -> None:
    """List, count or sample the images that match.

    Example: turnrig query --store data --category car --camera 0,5 --light 0 --format csv
    """
    from turnrig.dataset import open_store

    if count and sample is not None:
        raise InputError("Give --count or --sample, not both.")
    if by is not None and not count and sample is None:
        raise InputError("--by needs --count or --sample.")
    factors = [] if by is None else list(dict.fromkeys(factor.strip().lower() for factor in by.split(",")))
    selection = open_store(store).query(**filters)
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
    elif shape == Format.csv:
        _print_csv(rows)
    else:
        sys.stdout.writelines(f"{row.path if shape == Format.paths else json.dumps(row._asdict())}\n" for row in rows)


def _print_groups(factors: list[str], counts: dict[tuple[object, ...], int], as_json: bool) -> None:
    header, lines = [*factors, "count"], [(*labels, count) for labels, count in counts.items()]
    if as_json:
        groups = [dict(zip(header, line, strict=True)) for line in lines]
        print(json.dumps({"count": sum(counts.values()), "groups": groups}))
    else:
        csv.writer(sys.stdout, lineterminator="\n").writerows([header, *lines])


def _print_object(rows: Iterable["Row"]) -> None:
    count, opening = 0, '{"rows": ['
    for count, row in enumerate(rows, 1):
        sys.stdout.write((opening if count == 1 else ", ") + json.dumps(row._asdict()))
    print(f'{"" if count else opening}], "count": {count}}}')


def _print_csv(rows: Iterable["Row"]) -> None:
    from ingest.query import Row

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(Row._fields)
    writer.writerows([*row[:-1], " ".join(f"{check}:{doubt}" for check, doubt in row.doubts.items())] for row in rows)


def register(app: Typer) -> None:
    for command in (status, query):
        app.command()(command)
