"""`instance` and `category`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ingest.model.names import read_attributes
from turnrig.cli.options import CategoryOption, CollectionOption, InstanceOption, JsonOption, StoreOption, report
from turnrig.cli.store_options import NotesOption, group, lab_store

if TYPE_CHECKING:
    from ingest.model.records import InstanceRecord

SizeOption = Annotated[float | None, Option(metavar="MM", help="Its longest side. It sets the crop at its first grid.")]


AttributeOption = Annotated[
    list[str] | None, Option("--attribute", metavar="NAME=VALUE", help="Such as colour=red. No value removes one.")
]


def _facts(record: "InstanceRecord") -> dict[str, object]:
    described = record.model_dump(include={"notes", "size_mm", "retired"}) | {"attributes": record.attributes}
    return {"category": record.category, "instance": record.number, **described}


def add(
    store: StoreOption,
    category: CategoryOption,
    instance: Annotated[int | None, Option(metavar="N", help="Default: the next free number.")] = None,
    notes: NotesOption = None,
    size_mm: SizeOption = None,
    attribute: AttributeOption = None,
    collection: CollectionOption = "main",
    as_json: JsonOption = False,
) -> None:
    """Register one object, and give it its number.

    Example: turnrig instance add --store data --category car --notes "red coupe" --size-mm 38
    """
    from ingest.registry.instances import InstanceEntry, add_instance

    attributes = {name: value for name, value in read_attributes(attribute or ()).items() if value}
    entry = InstanceEntry(category, instance, notes or "", size_mm, attributes=attributes)
    record = add_instance(lab_store(store, make=True), collection, entry)
    report(as_json, _facts(record), f"Added {record.category} {record.number}.")


def import_list(
    file: Annotated[
        Path,
        Argument(metavar="FILE.csv", help="Columns: category, number, notes, size_mm; any others become attributes."),
    ],
    store: StoreOption,
    category: Annotated[str | None, Option(metavar="NAME", help="For the rows that name none.")] = None,
    new_categories: Annotated[bool, Option("--new-categories", help="Take categories that are not known.")] = False,
    update: Annotated[bool, Option("--update", help="Replace the notes and sizes of known instances.")] = False,
    encoding: Annotated[str | None, Option(metavar="NAME", help="If it is not Unicode, such as cp1252.")] = None,
    collection: CollectionOption = "main",
    as_json: JsonOption = False,
) -> None:
    """Register every object of a spreadsheet's list, or none if any row is at fault.

    Example: turnrig instance import toys.csv --store data
    """
    from ingest.errors import Problems
    from ingest.registry.instance_csv import read_instances
    from ingest.registry.instances import add_instances

    target, problems = lab_store(store, make=True), Problems()
    entries, kept = read_instances(file, problems, category=category, encoding=encoding)
    outcome = add_instances(target, collection, entries, problems, new_categories=new_categories, update=update)
    counts = {name: len(records) for name, records in vars(outcome).items()}
    changed = [*outcome.added, *outcome.updated]
    lines = [_table(changed)] if changed else []
    lines.append("Added {added}, updated {updated}; {already_there} were there already.".format_map(counts))
    lines += [f"Attributes: {', '.join(kept)}."] if kept else []
    report(as_json, counts | {"instances": list(map(_facts, changed)), "attributes": kept}, "\n".join(lines))


def _table(records: "list[InstanceRecord]", grids: Counter[tuple[str, int | None]] | None = None) -> str:
    from turnrig.terminal.text_table import text_table

    rows = (
        (
            record.category,
            record.number,
            f"{record.size_mm:g}" if record.size_mm else "",
            *([] if grids is None else [grids[record.category, record.number]]),
            "(retired) " * record.retired
            + "; ".join(filter(None, [record.notes, *map("=".join, record.attributes.items())])),
        )
        for record in records
    )
    headings = ("category", "instance", "size_mm", *([] if grids is None else ["grids"]), "notes")
    return text_table(headings, rows, left=(0, len(headings) - 1))


def list_all(
    store: StoreOption,
    category: Annotated[str | None, Option(metavar="LIST", help="Only these, such as boat,bus.")] = None,
    collection: CollectionOption = "main",
    as_json: JsonOption = False,
) -> None:
    """List the objects, each with its number of complete grids.

    Example: turnrig instance list --store data --category car
    """
    from ingest.model.filters import Filters
    from ingest.query.shot_grids import grids_shot
    from ingest.registry.instances import list_instances

    target, wanted = lab_store(store), Filters.parse(category=category).category
    records = [record for record in list_instances(target, collection) if not wanted or record.category in wanted]
    grids = Counter((row.category, row.instance) for row in grids_shot(target, collection=collection) if row.complete)
    facts = [_facts(record) | {"grids": grids[record.category, record.number]} for record in records]
    report(as_json, {"instances": facts}, _table(records, grids))


def edit(
    store: StoreOption,
    category: CategoryOption,
    instance: InstanceOption,
    notes: NotesOption = None,
    size_mm: SizeOption = None,
    attribute: AttributeOption = None,
    collection: CollectionOption = "main",
    as_json: JsonOption = False,
) -> None:
    """Change an object's notes, size or attributes.

    Example: turnrig instance edit --store data --category car --instance 3 --notes "left mirror missing"
    """
    from ingest.registry.instances import edit_instance

    record = edit_instance(
        lab_store(store),
        collection,
        category,
        instance,
        notes=notes,
        size_mm=size_mm,
        attributes=read_attributes(attribute or ()),
    )
    kept = "\nIts crops keep their window. `turnrig recrop` fits them." * bool(size_mm and record.crop_side)
    report(as_json, _facts(record), _table([record]) + kept)


def retire(
    store: StoreOption,
    category: CategoryOption,
    instance: InstanceOption,
    undo: Annotated[bool, Option("--undo", help="Bring it back.")] = False,
    collection: CollectionOption = "main",
    as_json: JsonOption = False,
) -> None:
    """Shoot a lost or broken object no more. Its images and its number stay.

    Example: turnrig instance retire --store data --category car --instance 3
    """
    from ingest.registry.instances import edit_instance

    record = edit_instance(lab_store(store), collection, category, instance, retired=not undo)
    report(as_json, _facts(record), f"{record.category} {record.number} is {'in use' if undo else 'retired'}.")


def add_category(
    name: Annotated[str, Argument(metavar="NAME", help="Such as tractor.")],
    store: StoreOption,
    suits: Annotated[list[str] | None, Option(metavar="TAGS", help="Of backgrounds. Default: any suits it.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Add a category, or change which backgrounds suit one.

    Example: turnrig category add tractor --store data --suits field,road
    """
    from ingest.registry import categories

    record = categories.add_category(lab_store(store, make=True), name, suits or ())
    report(as_json, record.model_dump(), f"{record.name} goes on {' or '.join(record.suits) or 'any'} backgrounds.")


def rename_category(
    old: Annotated[str, Argument(metavar="OLD", help="Its name now.")],
    new: Annotated[str, Argument(metavar="NEW", help="A new name, or that of a category whose numbers differ.")],
    store: StoreOption,
    as_json: JsonOption = False,
) -> None:
    """Rename a category, in its files, boxes, records and worklists. Imported images keep their source's name.

    Example: turnrig category rename lorry truck --store data
    """
    from ingest.curation.relabel import rename_category

    change = rename_category(lab_store(store), old, new)
    text = f"{change.summary} Images: {change.images:,}."
    report(as_json, {"renamed": change.images, "change": change.as_json()}, text)


def list_categories(store: StoreOption, as_json: JsonOption = False) -> None:
    """List the categories, and the backgrounds that suit each.

    Example: turnrig category list --store data
    """
    from ingest.registry.categories import categories
    from turnrig.terminal.text_table import text_table

    records = categories(lab_store(store, make=True)).values()
    table = text_table(("category", "suits"), ((r.name, ", ".join(r.suits) or "any") for r in records), left=(0, 1))
    report(as_json, {"categories": [record.model_dump() for record in records]}, table)


def register(app: Typer) -> None:
    purpose, example = "Register the objects.", "add --store data --category car"
    group(app, "instance", purpose, example, add=add, import_=import_list, list=list_all, edit=edit, retire=retire)
    purpose, example = "Add and rename kinds of object.", "add tractor --store data --suits road"
    group(app, "category", purpose, example, add=add_category, list=list_categories, rename=rename_category)
