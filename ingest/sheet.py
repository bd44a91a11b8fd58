"""Contact sheets."""

from collections.abc import Iterable
from pathlib import Path

from PIL import Image, ImageDraw

from ingest.query import Row

_TILE, _GAP, _CAPTION = 112, 2, 16


def draw_overview(root: Path, grid: Iterable[Row], out: Path) -> None:
    """One grid: every camera at every angle, then every light and focus of one view."""
    rows = list(grid)
    focus = min({row.focus_steps for row in rows}, key=abs)
    light = min(row.light for row in rows)
    poses = [row for row in rows if (row.light, row.focus_steps) == (light, focus)]
    lines = [
        [(row, f"camera {row.camera}, {row.angle_deg:g} deg") for row in poses if row.rotation == rotation]
        for rotation in sorted({row.rotation for row in poses})
    ]
    shown = lines[min(1, len(lines) - 1)]
    pose = shown[min(1, len(shown) - 1)][0]
    view = [row for row in rows if (row.camera, row.rotation) == (pose.camera, pose.rotation)]
    lines.append(
        [(row, f"light {row.light}") for row in view if row.focus_steps == focus]
        + [(row, f"focus {row.focus_steps:+d}") for row in view if row.light == light]
    )
    across, down = _TILE + _GAP, _TILE + _CAPTION
    sheet = Image.new("RGB", (across * max(map(len, lines)) + _GAP, down * len(lines) + _GAP), "white")
    pen = ImageDraw.Draw(sheet)
    for y, line in enumerate(lines):
        for x, (row, caption) in enumerate(line):
            with Image.open(root / row.crop_path) as crop:
                sheet.paste(crop.resize((_TILE, _TILE)), (_GAP + x * across, _GAP + y * down))
            pen.text((2 * _GAP + x * across, _GAP + y * down + _TILE + 1), caption, fill="black")
    sheet.save(out)
