"""`folders`: PART/CATEGORY/NAME, as torchvision's ImageFolder and Hugging Face's `imagefolder` read it."""

from collections.abc import Iterator

from ingest.export.describing.labels import Labels
from ingest.export.reading.sources import ExportSource, SourceReader
from ingest.export.sharding.shards import Draft, Shard, ShardJob


def write(job: ShardJob, shard: Shard[ExportSource], reader: SourceReader, draft: Draft) -> Iterator[Labels]:
    # Even one part has its folder: without it Hugging Face would take iLab's category `train` for the whole dataset.
    for source in shard.sources:
        data, suffix = reader.encoded(source)
        name = f"{job.stem(source)}.{suffix}"
        draft.write(f"{shard.split}/{name}", data, reader.sha256_of(source, data))
        yield {"file_name": name}
