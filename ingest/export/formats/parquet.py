"""`parquet`: tables that hold each image's bytes beside its labels, as Hugging Face stores images."""

import json
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from ingest.export.describing.labels import COLUMNS, Labels
from ingest.export.reading.sources import ExportSource, SourceReader
from ingest.export.sharding.shards import Draft, Shard, ShardJob

_IMAGES_A_GROUP = 64  # a reader holds a whole row group in memory
_BYTES_A_GROUP = 128 << 20  # Arrow's binary arrays end at 2 GB, and photographs can be large
_LABELS_A_GROUP = 10_000


def write(job: ShardJob, shard: Shard[ExportSource], reader: SourceReader, draft: Draft) -> list[Labels]:
    path = f"data/{shard.split}-{shard.number:06d}.parquet"
    places = []

    def records() -> Iterator[Labels]:
        for source, labels in zip(shard.sources, job.labels(shard), strict=True):
            data, suffix = reader.encoded(source)
            name = f"{job.stem(source)}.{suffix}"
            places.append({"file_name": name, "shard": path})
            yield {"image": {"bytes": data, "path": name}} | labels

    with draft.open(path) as file:
        write_table(file, job, records(), images=True)
    return places


def write_table(file: BinaryIO, job: ShardJob, records: Iterable[Labels], *, images: bool) -> None:
    """The first column is `image`, or else `file_name`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {int: pa.int64(), float: pa.float64(), str: pa.string(), list: pa.list_(pa.int64())}
    labels = [(name, types[COLUMNS[name].kind]) for name in job.columns]
    if images:
        features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": job.classes}}
        image = ("image", pa.struct([("bytes", pa.binary()), ("path", pa.string())]))
        schema = pa.schema([image, *labels], {"huggingface": json.dumps({"info": {"features": features}})})
    else:
        schema = pa.schema([("file_name", pa.string()), *labels])
    # Images are compressed already, and no two are alike.
    compression = "none" if images else "snappy"
    with pq.ParquetWriter(file, schema, compression=compression, use_dictionary=list(job.columns)) as writer:
        for group in _groups(records, _IMAGES_A_GROUP if images else _LABELS_A_GROUP):
            writer.write_table(pa.Table.from_pylist(group, schema))


def _groups(records: Iterable[Labels], most: int) -> Iterator[list[Labels]]:
    group, size = [], 0
    for record in records:
        group.append(record)
        size += len(record["image"]["bytes"]) if "image" in record else 0
        if len(group) == most or size >= _BYTES_A_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group
