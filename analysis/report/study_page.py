"""The HTML page of the studies in a folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from analysis.report.folders import STUDY
from analysis.report.pages import percent, write_figure, write_page
from analysis.studies import STUDIES
from analysis.studies.result import StudyRecord

_SHARES = ("accuracy", "std", "chance", "paper", "low", "high")


class _Table(NamedTuple):
    head: list[str]
    numeric: set[str]  # the headings of the columns of numbers
    rows: list[list[str]]


def write_report(out: Path, records: Sequence[StudyRecord], earlier: Mapping[str, StudyRecord] = {}) -> Path:
    """Writes the page, and the figures that have changed. `earlier` has replaced results, by their files' stems."""
    every = {record.study: record for record in records} | dict(earlier)
    done = {key: record for key, record in every.items() if record.status == "done"}
    settings = {key: _settings(record) for key, record in every.items()}
    shared = {
        name: value
        for name, value in next(iter(settings.values()), {}).items()
        if all(own.get(name) == value for own in settings.values())
    }
    return write_page(
        out,
        "study_page.html",
        generator=STUDY,
        studies=STUDIES,
        records={record.study: record for record in records},
        earlier=earlier,
        done=done,
        settings=settings,
        shared=shared,
        everywhere=_in_all([record.departures for record in done.values()]),
        warnings={key: _warning(record) for key, record in every.items()},
        pictures={
            key: [write_figure(out, key, figure, _warning(record), _footer(record)) for figure in record.figures]
            for key, record in done.items()
        },
        tables={key: _tables(record) for key, record in done.items()},
    )


def _settings(record: StudyRecord) -> dict[str, str]:
    selection = record.selection
    return {
        "store": selection.store,
        "images": selection.origin or "none",
        "filters": "; ".join(f"{name} {value}" for name, value in selection.filters.items()) or "none",
        "backbone": record.backbone.name,
        "weights": record.backbone.weights,
        "input": f"{record.backbone.size} pixels" if record.backbone.size else "the backbone's",
        "scale": record.scale,
        "seed": str(record.seed),
    }


def _in_all(lists: Sequence[Sequence[str]]) -> list[str]:
    """The sentences that all of several studies have, which the page says only once."""
    return [text for text in lists[0] if all(text in other for other in lists)] if len(lists) > 1 else []


def _warning(record: StudyRecord) -> str:
    flags = (("Random weights", record.backbone.random), ("Shuffled labels", record.shuffled))
    return ", ".join(text for text, raised in flags if raised).capitalize()


def _footer(record: StudyRecord) -> str:
    return f"backbone: {record.backbone.name}, weights: {Path(record.backbone.weights).name}"


def _tables(record: StudyRecord) -> dict[str, _Table]:
    """Its results, and each of its details that is a list of rows."""
    return {
        name: _table(rows)
        for name, rows in {"results": record.results, **record.details}.items()
        if rows and isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows)
    }


def _table(rows: Sequence[Mapping[str, Any]]) -> _Table:
    """Labels come first, and scores last."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    keys.sort(key=lambda key: _is_share(key) or key == "tested")
    head = {key: "deviation" if key == "std" else key.replace("_", " ") for key in keys}
    numeric = {head[key] for key in keys if all(isinstance(row.get(key), int | float | None) for row in rows)}
    return _Table(list(head.values()), numeric, [[_cell(key, row.get(key)) for key in keys] for row in rows])


def _is_share(key: str) -> bool:
    return key.rpartition("_")[2] in _SHARES


def _cell(key: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return percent(value) if _is_share(key) else f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)
