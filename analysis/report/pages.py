"""Writes a self-contained HTML page from one of the templates, and the files of the figures on it."""

import base64
import hashlib
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from analysis.report.folders import PAGE
from analysis.studies.figures import Figure
from ingest.errors import Argument, TurnrigError
from ingest.store.files import Files

FORMATS = ("png", "svg")
_HERE = Path(__file__).parent
_LOCK_LIMIT_S = 300
_PNG_END = b"IEND\xaeB`\x82"


class PageFigure(NamedTuple):
    """A figure as a page embeds it."""

    caption: str
    data: str  # a PNG, in base 64
    width: int  # on the page


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Keeps other processes from writing a report into this folder."""
    try:
        with FileLock(out / ".lock", timeout=_LOCK_LIMIT_S):
            yield
    except Timeout:
        raise TurnrigError(
            f"Another turnrig has held {out} for {_LOCK_LIMIT_S} s. Give another", Argument("out"), "."
        ) from None


def write_page(out: Path, template: str, **values: object) -> Path:
    loader = FileSystemLoader(_HERE / "templates")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["percent"] = percent
    Files().replace(out / PAGE, environment.get_template(template).render(**values).encode(errors="replace"))
    return out / PAGE


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}%"


def slug(text: str) -> str:
    """Any text as a part of a file's name."""
    return re.sub(r"[^A-Za-z0-9-]+", "-", text).strip("-")[-80:]


def figure_files(prefix: str, figure: Figure) -> list[str]:
    """Its PNG and its SVG, relative to the report's folder."""
    return [f"figures/{slug(f'{prefix}-{figure.name}')}.{suffix}" for suffix in FORMATS]


def write_figure(out: Path, prefix: str, figure: Figure, warning: str = "", footer: str = "") -> PageFigure:
    """Writes its PNG and SVG. Each carries a hash of what it shows, so an unchanged figure is not drawn again."""
    png_path, svg_path = (out / name for name in figure_files(prefix, figure))
    shown = f"{figure.model_dump_json()}{warning}{footer}"
    digest = hashlib.sha256((_HERE / "charts.py").read_bytes() + shown.encode()).hexdigest()
    png, svg = (path.read_bytes() if path.is_file() else b"" for path in (png_path, svg_path))
    if not all(
        digest.encode() in data[:1000] and data.endswith(end) for data, end in ((png, _PNG_END), (svg, b"</svg>\n"))
    ):
        from analysis.report.charts import draw

        png, svg = draw(figure, warning, footer, digest)
        Files().replace_all({png_path: png, svg_path: svg})
    return PageFigure(figure.caption, base64.b64encode(png).decode(), round(0.8 * struct.unpack(">I", png[16:20])[0]))
