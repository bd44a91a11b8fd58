"""A series as the catalog knows it, to compare with its manifest or to stand in for a lost one."""

import zlib

from sqlalchemy import Connection

from ingest import verdicts
from ingest.indexing import path_from, series_id
from ingest.names import Cell, SeriesKey
from ingest.records import Finding, ImageRecord, ImportedFile, ImportedImage, ImportManifest, Manifest

UNKNOWN_HASH = ""  # of a captured crop, which the catalog does not keep
_CELL = "camera, rotation, light, focus"
_IMAGES = (
    "FROM image JOIN series ON series.id = image.series "
    "LEFT JOIN slot ON slot.collection = series.collection AND slot.slot = image.slot "
)


def agrees(connection: Connection, key: SeriesKey, manifest: Manifest | ImportManifest) -> bool:
    """Whether the catalog has the manifest's images under the manifest's labels, and no others."""
    query = f"SELECT {_CELL}, sha256, complete {_IMAGES} WHERE series.id = ?"
    held = [row[:] for row in connection.exec_driver_sql(query, (series_id(connection, key),)).all()]
    if isinstance(manifest, Manifest):
        complete = manifest.complete
        listed = [(*image.cell, bytes.fromhex(image.sha256), complete) for image in manifest.images]
        return set(held) == set(listed)
    imported = [(*image.cell, bytes.fromhex(image.files[0].sha256), True) for image in manifest.images]
    return len(held) == len(imported) and set(held) == set(imported)


def restored(connection: Connection, key: SeriesKey) -> Manifest | ImportManifest | None:
    series = series_id(connection, key)
    query = "SELECT kind, header, frames, crops FROM series JOIN detail ON series = id WHERE id = ?"
    if (row := connection.exec_driver_sql(query, (series,)).first()) is None:
        return None
    header = zlib.decompress(row.header)
    images = connection.exec_driver_sql(
        f"SELECT {_CELL}, image.*, name, frame, crop, tile {_IMAGES} "
        "LEFT JOIN source ON source.series = series.id AND source.slot = image.slot "
        "WHERE series.id = ? ORDER BY time_ms, image.slot",
        (series,),
    ).all()
    if row.kind == "grid":
        figures = connection.exec_driver_sql("SELECT * FROM figure WHERE series = ?", (series,)).mappings()
        records = (
            ImageRecord(
                cell=Cell(*image[:4]),
                sha256=image.sha256.hex(),
                bytes=image.size,
                crop_sha256=UNKNOWN_HASH,
                time_ms=image.time_ms,
                brightness=image.brightness,
                sharpness=image.sharpness,
                doubts=verdicts.unpack(image.doubts),
            )
            for image in images
        )
        findings = tuple(Finding.model_validate(dict(figure)) for figure in figures)
        return Manifest.model_validate_json(header).replace(images=tuple(records), findings=findings)
    imported = []
    for image in images:
        frame, crop = image.frame, image.crop
        if image.name is None:
            frame, crop = path_from(row.frames, image[:4]), path_from(row.crops, image[:4])
        sha256, size = (image.crop_sha256, image.crop_size) if frame else (image.sha256, image.size)
        imported.append(
            ImportedImage(
                cell=image[:4],
                name=image.name or "",
                frame=frame and ImportedFile(path=frame, sha256=image.sha256.hex(), bytes=image.size),
                crop=crop and ImportedFile(path=crop, sha256=sha256.hex(), bytes=size, tile=image.tile),
            )
        )
    return ImportManifest.model_validate_json(header).model_copy(update={"images": tuple(imported)})
