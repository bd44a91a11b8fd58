"""Makes the catalog's rows for a grid equal to its manifest."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from sqlalchemy import Connection
from sqlmodel import SQLModel, col, delete, insert, select, update

from ingest import verdicts
from ingest.axes import Axes
from ingest.names import Cell, GridKey
from ingest.records import Manifest
from ingest.tables import Collection, Figure, Image, Instance, Series, Slot


def index(connection: Connection, manifest: Manifest) -> None:
    forget(connection, manifest.key)
    if not manifest.images:
        return
    collection = _collection(connection, manifest)
    slots = _slots(connection, collection, manifest.planned)
    doubts = [verdicts.pack(image.doubts) for image in manifest.images]
    present = sum(1 << slots[image.cell] for image in manifest.images)
    series = _add(
        connection,
        Series,
        uuid=manifest.uuid,
        kind="grid",
        collection=collection,
        instance=_instance(connection, collection, manifest.key),
        background=manifest.key.background,
        suffix=manifest.suffix,
        planned=len(manifest.planned),
        stored=len(manifest.images),
        complete=manifest.complete,
        doubts=reduce(or_, doubts),
        present=present.to_bytes((present.bit_length() + 7) // 8, "little"),
    )
    images = [
        (series, slots[i.cell], bytes.fromhex(i.sha256), i.bytes, i.time_ms, i.brightness, i.sharpness, bits)
        for i, bits in zip(manifest.images, doubts, strict=True)
    ]
    _add_all(connection, Image, sorted(images))
    figures = [(series, f.camera, f.rotation, f.check, f.verdict, f.figure) for f in manifest.findings]
    _add_all(connection, Figure, sorted(figures))


def forget(connection: Connection, key: GridKey) -> None:
    series = connection.scalar(
        select(Series.id)
        .join(Instance, col(Instance.id) == Series.instance)
        .join(Collection, col(Collection.id) == Instance.collection)
        .where(Collection.name == key.collection, Instance.category == key.category)
        .where(Instance.number == key.instance, Series.background == key.background)
    )
    if series is not None:
        for table, column in ((Image, Image.series), (Figure, Figure.series), (Series, Series.id)):
            connection.execute(delete(table).where(col(column) == series))


def _collection(connection: Connection, manifest: Manifest) -> int:
    name = manifest.key.collection
    row = connection.execute(select(Collection.id, Collection.axes).where(Collection.name == name)).first()
    if row is None:
        return _add(connection, Collection, name=name, origin=manifest.origin, axes=manifest.axes.model_dump_json())
    axes = Axes.model_validate_json(row.axes).extended(manifest.axes).model_dump_json()
    if axes != row.axes:
        connection.execute(update(Collection).where(col(Collection.id) == row.id).values(axes=axes))
    return int(row.id)


def _instance(connection: Connection, collection: int, key: GridKey) -> int:
    fields = {"collection": collection, "category": key.category, "number": key.instance}
    return connection.scalar(select(Instance.id).filter_by(**fields)) or _add(connection, Instance, **fields)


def _slots(connection: Connection, collection: int, cells: Iterable[Cell]) -> dict[Cell, int]:
    slots = {cell: slot for slot, cell in enumerate(cells_by_slot(connection, collection))}
    new = {cell: slot for slot, cell in enumerate(sorted(set(cells) - slots.keys()), len(slots))}
    _add_all(connection, Slot, [(collection, slot, *cell) for cell, slot in new.items()])
    return slots | new


def cells_by_slot(connection: Connection, collection: int) -> list[Cell]:
    query = select(Slot.camera, Slot.rotation, Slot.light, Slot.focus).where(Slot.collection == collection)
    return [Cell(*row) for row in connection.execute(query.order_by(col(Slot.slot)))]


def _add(connection: Connection, table: type[SQLModel], **fields: object) -> int:
    return int(connection.execute(insert(table), fields).lastrowid)


def _add_all(connection: Connection, table: type[SQLModel], rows: Sequence[tuple[object, ...]]) -> None:
    """Rows in the order of the table's fields. They go straight to the driver, which is several times faster."""
    if rows:
        names = ", ".join(f'"{name}"' for name in table.model_fields)
        marks = ", ".join("?" * len(table.model_fields))
        connection.exec_driver_sql(f"INSERT INTO {table.__tablename__} ({names}) VALUES ({marks})", list(rows))
