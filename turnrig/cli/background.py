"""`background`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ingest.errors import InputError
from turnrig.cli.options import JsonOption, StoreOption, report, require_output
from turnrig.cli.store_options import NotesOption, group, lab_store

if TYPE_CHECKING:
    from ingest.registry.backgrounds import BackgroundRecord

TagsOption = Annotated[list[str] | None, Option(metavar="LIST", help="Such as road, rail, water or plain.")]
CreditOption = Annotated[
    str | None, Option(metavar="TEXT", help="Whose picture it is, and its licence. A release's card states this.")
]
OnHandOption = Annotated[
    bool | None,
    Option("--on-hand/--not-on-hand", help="Whether the print is there. Worklists use only those that are."),
]


def _report(as_json: bool, records: "list[BackgroundRecord]", advice: str = "") -> None:
    from turnrig.terminal.text_table import text_table

    facts = [{"background": record.number, **record.model_dump(exclude={"number"})} for record in records]
    rows = ((r.number, "yes" if r.on_hand else "no", ",".join(r.tags), r.notes) for r in records)
    report(
        as_json,
        {"backgrounds": facts},
        text_table(("background", "on hand", "tags", "notes"), rows, (1, 2, 3)) + advice,
    )


def add(
    store: StoreOption,
    image: Annotated[Path | None, Argument(metavar="[IMAGE]", help="An aerial image to print from.")] = None,
    tags: TagsOption = None,
    background: Annotated[
        str | None, Option(metavar="LIST", help="Its number, or several such as 7-26. Default: the next free.")
    ] = None,
    metres_per_pixel: Annotated[float | None, Option(metavar="M", help="The ground that one pixel shows.")] = None,
    centre: Annotated[
        tuple[float, float] | None, Option(metavar="X Y", help="The pixel to stand on. Default: the middle.")
    ] = None,
    heading: Annotated[float, Option(metavar="DEGREES", help="Where objects face, clockwise from the top.")] = 0,
    colour: Annotated[str | None, Option(metavar="NAME", help="For a plain one, such as red or #c81e1e.")] = None,
    notes: NotesOption = None,
    credit: CreditOption = None,
    on_hand: OnHandOption = None,
    as_json: JsonOption = False,
) -> None:
    """Register prints that you have, or one to be printed from an image or a colour.

    Example: turnrig background add harbour.jpg --store data --tags water --metres-per-pixel 0.05
    """
    from ingest.registry.backgrounds import add_backgrounds, background_numbers

    if (image is None) != (metres_per_pixel is None) or (image is None and (centre or heading)):
        raise InputError("An image needs --metres-per-pixel; and that, --centre and --heading need an image.")
    rgb = picture = None
    target, numbers = lab_store(store, make=True), [] if background is None else background_numbers(background)
    if colour is not None or image is not None:
        from ingest.printing.print_pdf import read_colour, read_picture

        rgb = None if colour is None else read_colour(colour)
        picture = None if image is None else read_picture(image, metres_per_pixel or 0, centre, heading)
    records = add_backgrounds(
        target,
        numbers,
        tags or (),
        notes=notes or "",
        credit=credit or "",
        on_hand=on_hand,
        colour=rgb,
        picture=picture,
    )
    advice = f"\nNext: turnrig background print {records[0].number} OUT.pdf"
    _report(as_json, records, advice if (image or colour) and not records[0].on_hand else "")


def list_all(store: StoreOption, as_json: JsonOption = False) -> None:
    """List the backgrounds, and which are on hand.

    Example: turnrig background list --store data
    """
    from ingest.registry.backgrounds import list_backgrounds

    _report(as_json, list_backgrounds(lab_store(store)))


def edit(
    numbers: Annotated[str, Argument(metavar="LIST", help="Such as 7 or 7-26.")],
    store: StoreOption,
    tags: TagsOption = None,
    notes: NotesOption = None,
    credit: CreditOption = None,
    on_hand: OnHandOption = None,
    as_json: JsonOption = False,
) -> None:
    """Mark prints as on hand or not, or change their tags, notes or credit.

    Example: turnrig background edit 7 --store data --on-hand
    """
    from ingest.registry.backgrounds import background_numbers, edit_backgrounds

    chosen = background_numbers(numbers)
    edited = edit_backgrounds(lab_store(store), chosen, tags=tags or (), notes=notes, credit=credit, on_hand=on_hand)
    _report(as_json, edited)


def print_one(
    number: Annotated[int, Argument(metavar="N", help="The background's number.")],
    out: Annotated[Path, Argument(metavar="OUT.pdf")],
    store: StoreOption,
    paper: Annotated[
        str, Option(metavar="SIZE", help="a2, a3, a4, letter or tabloid. The plate fits one sheet of a2.")
    ] = "a2",
    map_mm: Annotated[
        tuple[float, float] | None,
        Option("--map", metavar="WIDTH HEIGHT", help="Print a scene's map of this size in mm, with markers."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a background as a PDF at 1:160, for the 14-inch plate or as a scene's map.

    Example: turnrig background print 7 harbour.pdf --store data --paper a3
    """
    from ingest.printing.print_pdf import background_pdf, require_printable
    from ingest.registry.backgrounds import background

    require_output(out, ".pdf")
    target = lab_store(store)
    record = background(target, number)
    if map_mm:
        from ingest.printing.map_pdf import map_pdf
        from ingest.printing.map_sheet import map_sheet

        require_printable(record)
        data, pages = map_pdf(map_sheet(target, number, map_mm), paper)
        advice = "The first page shows how to join the others."
    else:
        data, pages = background_pdf(target, record, paper)
        advice = f"Cut round the circle and its tab.\nThen: turnrig background edit {number} --on-hand"
    out.write_bytes(data)
    text = f"Wrote {out}, {pages} page{'s' * (pages > 1)}. Print it at 100%, and check that its bar is 100 mm long. "
    report(as_json, {"path": str(out), "background": number, "pages": pages}, text + advice)


def register(app: Typer) -> None:
    purpose, example = "Register and print backgrounds.", "add --store data --tags road"
    group(app, "background", purpose, example, add=add, list=list_all, edit=edit, print=print_one)
