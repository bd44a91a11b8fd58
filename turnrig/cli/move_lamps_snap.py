"""`move`, `lamps` and `snap`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from turnrig.cli.options import JsonOption, RigOption, report, require_output


def move(
    rig: RigOption,
    angle: Annotated[float, Option(metavar="DEGREES", help="Clockwise, seen from above.")],
    as_json: JsonOption = False,
) -> None:
    """Turn the table. The angle counts from the index switch, or without one from where the table stands.

    Example: turnrig move --rig sim --angle 135
    """
    from rig.control import by_hand
    from turnrig.api.rig_file import open_rig

    with open_rig(rig) as opened:
        by_hand.move(opened, angle)
        start = "the index switch" if opened.has_index else "where it stood"
    report(as_json, {"angle_deg": angle % 360}, f"The table is {angle % 360:g} degrees from {start}.")


def lamps(
    rig: RigOption,
    lit: Annotated[list[int] | None, Argument(metavar="[LAMP]...", help="From 1. None switches all off.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Switch these lamps on and the others off, and leave them so.

    Example: turnrig lamps --rig sim 1 3
    """
    from rig.control import by_hand
    from turnrig.api.rig_file import open_rig

    on = sorted(set(lit or ()))
    with open_rig(rig) as opened:
        by_hand.light(opened, frozenset(on))
        opened.leave_lamps_on()
    report(as_json, {"lamps": on}, f"Lamps on: {', '.join(map(str, on))}." if on else "All lamps are off.")


def snap(
    rig: RigOption,
    camera: Annotated[int, Option(metavar="N", help="Its position on the arch, from 0.")],
    out: Annotated[Path, Argument(metavar="OUT.png", help="A .png or .jpg file.")],
    light: Annotated[
        int | None,
        Option(min=0, max=14, help="Switch this light on for the picture. Default: 0 if the rig has lamps."),
    ] = None,
    keep_lamps: Annotated[bool, Option("--keep-lamps", help="Leave the lamp board alone.")] = False,
    focus_steps: Annotated[int, Option(metavar="N", help="From the camera's base focus.")] = 0,
    plan: Annotated[str | None, Option(metavar="FILE", help="Take the size from this plan.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Take one picture, with the settings of a capture.

    Example: turnrig snap --rig sim --camera 5 overhead.png
    """
    from PIL import Image

    from ingest.model.axes import LIGHTS
    from rig.config.plan import Plan, load_plan
    from rig.control import by_hand
    from turnrig.api.rig_file import open_rig

    require_output(out, ".png", ".jpg", ".jpeg")
    with open_rig(rig) as opened:
        wanted = opened.all_lamps if light is None else LIGHTS[light]
        sized = load_plan(plan) if plan else Plan(size=opened.shared_size([camera], Plan().size))
        rgb = by_hand.snap(opened, camera, sized, None if keep_lamps else wanted or None, focus_steps)
    Image.fromarray(rgb).save(out, quality=95, compress_level=1)
    report(as_json, {"path": str(out), "camera": camera}, f"Wrote {out}.")


def register(app: Typer) -> None:
    for command in (move, lamps, snap):
        app.command()(command)
