"""Makes the catalog's rows for a series equal to its manifest."""

import zlib
from collections import defaultdict
from collections.abc import Collection as Several
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain
from operator import or_

from sqlalchemy import Connection
from sqlmodel import SQLModel, col, insert, select, update

from ingest import verdicts
from ingest.axes import Axes
from ingest.catalog import Catalog
from ingest.names import NO_CELL, GridKey, LooseCell, SeriesKey, cell_tag, label_order
from ingest.records import ImportedFile, ImportManifest, Manifest
from ingest.tables import Collection, Detail, Doubted, Figure, Image, Series, Slot, Source

_ROWS_A_TRANSACTION = 50_000
_SERIES_ID = (
    "SELECT series.id FROM series JOIN collection ON collection.id = series.collection "
    "WHERE name = ? AND category = ? AND instance IS ? AND background IS ? AND variant = ?"
)


def index(connection: Connection, manifest: Manifest | ImportManifest) -> None:
    forget(connection, manifest.key)
    if not manifest.images:
        return
    if isinstance(manifest, Manifest):
        _index_captured(connection, manifest)
    else:
        _index_imported(connection, manifest)


def index_all(catalog: Catalog, manifests: Iterable[Manifest | ImportManifest]) -> None:
    """Many to a transaction, since each transaction waits for the disk."""
    manifests = iter(manifests)
    for first in manifests:
        with catalog.transaction(write=True) as connection:
            rows = 0
            for manifest in chain([first], manifests):
                index(connection, manifest)
                if (rows := rows + len(manifest.images)) >= _ROWS_A_TRANSACTION:
                    break


def _index_captured(connection: Connection, manifest: Manifest) -> None:
    collection, key = _collection(connection, manifest), manifest.key.series
    slot_of = _slots(connection, collection, manifest.planned)
    slots = [slot_of[image.cell] for image in manifest.images]
    doubts = [verdicts.pack(image.doubts) for image in manifest.images]
    series = _add_series(
        connection,
        collection,
        key,
        slots,
        kind="grid",
        size=sum(image.bytes for image in manifest.images),
        calibration=manifest.calibration,
        planned=len(manifest.planned),
        complete=manifest.complete,
        doubts=reduce(or_, doubts),
    )
    paths = key.path("*", manifest.suffix), key.path("*", "png", crop=True)
    _add_all(connection, Detail, [(series, manifest.uuid, *paths, _header(manifest))])
    images = [
        (series, slot, bytes.fromhex(i.sha256), i.bytes, i.time_ms, i.brightness, i.sharpness, bits, None, None)
        for i, slot, bits in zip(manifest.images, slots, doubts, strict=True)
    ]
    _add_all(connection, Image, sorted(images))
    doubted = defaultdict(list)
    for slot, bits in zip(slots, doubts, strict=True):
        doubted[bits].append(slot)
    _add_all(connection, Doubted, [(series, bits, bitmap(alike)) for bits, alike in sorted(doubted.items()) if bits])
    figures = [(series, f.camera, f.rotation, f.check, f.verdict, f.figure) for f in manifest.findings]
    _add_all(connection, Figure, sorted(figures))


def _index_imported(connection: Connection, manifest: ImportManifest) -> None:
    collection, first = _collection(connection, manifest), manifest.images[0]
    if photos := first.cell == NO_CELL:
        slots = list(range(len(manifest.images)))
    else:
        slot_of = _slots(connection, collection, [image.cell for image in manifest.images])
        slots = [slot_of[image.cell] for image in manifest.images]
    kind = "photos" if photos else "imported"
    size = sum(file.bytes for file in {image.files[0].path: image.files[0] for image in manifest.images}.values())
    series = _add_series(
        connection, collection, manifest.key, slots, kind=kind, size=size, planned=len(slots), complete=True, doubts=0
    )
    frames, crops = (None if photos else _template(file, first.cell) for file in (first.frame, first.crop))
    _add_all(connection, Detail, [(series, None, frames, crops, _header(manifest))])
    images, sources = [], []
    for image, slot in zip(manifest.images, slots, strict=True):
        main, *crop = image.files
        beside = (bytes.fromhex(crop[0].sha256), crop[0].bytes) if crop else (None, None)
        images.append((series, slot, bytes.fromhex(main.sha256), main.bytes, None, None, None, 0, *beside))
        paths = tuple(file.path if file else None for file in (image.frame, image.crop))
        tile = image.crop.tile if image.crop else None
        if tile is not None or paths != (path_from(frames, image.cell), path_from(crops, image.cell)):
            sources.append((series, slot, image.name, *paths, tile))
    _add_all(connection, Image, sorted(images))
    _add_all(connection, Source, sorted(sources))


def _template(file: ImportedFile | None, cell: LooseCell) -> str | None:
    head, tag, tail = (file.path if file else "").rpartition(cell_tag(cell))
    return f"{head}*{tail}" if tag else None


def path_from(template: str | None, cell: LooseCell) -> str | None:
    return template and cell_tag(cell).join(template.rsplit("*", 1))


def _header(manifest: Manifest | ImportManifest) -> bytes:
    return zlib.compress(manifest.model_dump_json(exclude={"images", "findings"}).encode(), 1)


def bitmap(slots: Several[int]) -> bytes:
    bits = bytearray(max(slots, default=-1) // 8 + 1)
    for slot in slots:
        bits[slot >> 3] |= 1 << (slot & 7)
    return bytes(bits)


def series_id(connection: Connection, key: SeriesKey) -> int | None:
    return connection.exec_driver_sql(_SERIES_ID, tuple(key)).scalar()


def key_of(connection: Connection, uuid: str) -> SeriesKey | None:
    query = (
        "SELECT name, category, instance, background, variant FROM detail JOIN series ON series.id = detail.series "
        "JOIN collection ON collection.id = series.collection WHERE uuid = ?"
    )
    row = connection.exec_driver_sql(query, (uuid,)).first()
    return SeriesKey(*row) if row else None


def forget(connection: Connection, key: GridKey | SeriesKey) -> None:
    series = series_id(connection, key.series if isinstance(key, GridKey) else key)
    if series is not None:
        for table in (Image, Figure, Source, Doubted, Detail):
            connection.exec_driver_sql(f"DELETE FROM {table.__tablename__} WHERE series = ?", (series,))
        connection.exec_driver_sql("DELETE FROM series WHERE id = ?", (series,))


def _add_series(connection: Connection, collection: int, key: SeriesKey, slots: list[int], **fields: object) -> int:
    labels = key._asdict() | {"collection": collection}
    return _add(connection, Series, **labels, stored=len(slots), present=bitmap(slots), **fields)


def _collection(connection: Connection, manifest: Manifest | ImportManifest) -> int:
    name = manifest.key.collection
    row = connection.execute(select(Collection.id, Collection.axes).where(Collection.name == name)).first()
    if row is None:
        return _add(connection, Collection, name=name, origin=manifest.origin, axes=manifest.axes.model_dump_json())
    axes = Axes.model_validate_json(row.axes).extended(manifest.axes).model_dump_json()
    if axes != row.axes:
        connection.execute(update(Collection).where(col(Collection.id) == row.id).values(axes=axes))
    return int(row.id)


def _slots(connection: Connection, collection: int, cells: Iterable[LooseCell]) -> dict[LooseCell, int]:
    slots = {cell: slot for slot, cell in enumerate(cells_by_slot(connection, collection))}
    new = {cell: slot for slot, cell in enumerate(sorted(set(cells) - slots.keys(), key=label_order), len(slots))}
    _add_all(connection, Slot, [(collection, slot, *cell) for cell, slot in new.items()])
    return slots | new


def cells_by_slot(connection: Connection, collection: int) -> list[LooseCell]:
    """Empty for a collection of photographs."""
    query = "SELECT camera, rotation, light, focus FROM slot WHERE collection = ? ORDER BY slot"
    return [row[:] for row in connection.exec_driver_sql(query, (collection,)).all()]


def _add(connection: Connection, table: type[SQLModel], **fields: object) -> int:
    return int(connection.execute(insert(table), fields).lastrowid)


def _add_all(connection: Connection, table: type[SQLModel], rows: Sequence[tuple[object, ...]]) -> None:
    """Rows in the order of the table's fields. They go straight to the driver, which is several times faster."""
    if rows:
        names = ", ".join(f'"{name}"' for name in table.model_fields)
        marks = ", ".join("?" * len(table.model_fields))
        connection.exec_driver_sql(f"INSERT INTO {table.__tablename__} ({names}) VALUES ({marks})", list(rows))
