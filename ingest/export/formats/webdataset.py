"""`webdataset`: tar files in which each image is followed by its class and its labels."""

import json
import tarfile
from collections.abc import Iterator

from ingest.export.describing.labels import Labels
from ingest.export.reading.sources import ExportSource, SourceReader
from ingest.export.sharding.shards import Draft, Shard, ShardJob

_NAME, _SIZE, _CHECKSUM = slice(0, 100), slice(124, 135), slice(148, 154)  # fields of a tar header
_BLANK = tarfile.TarInfo().tobuf()
_BLANK_SUM = int(_BLANK[_CHECKSUM], 8) - sum(_BLANK[_SIZE])


def write(job: ShardJob, shard: Shard[ExportSource], reader: SourceReader, draft: Draft) -> Iterator[Labels]:
    # mlcroissant caches an unpacked archive by its name alone, so the tag keeps two exports apart.
    path = f"data/{shard.split}-{job.tag}-{shard.number:06d}.tar"
    with draft.open(path) as file:
        for source, labels in zip(shard.sources, job.labels(shard), strict=True):
            (data, suffix), key = reader.encoded(source), job.stem(source)
            for ending, content in (
                (suffix, data),
                ("cls", b"%d" % labels["label"]),
                ("json", json.dumps(labels).encode()),
            ):
                file.write(tar_header(f"{key}.{ending}", len(content)))
                file.write(content)
                file.write(bytes(-len(content) % tarfile.BLOCKSIZE))
            yield {"file_name": f"{key}.{suffix}", "shard": path}
        # As TarFile ends an archive. It is not used, because it is several times slower for small members.
        file.write(bytes(2 * tarfile.BLOCKSIZE))
        file.write(bytes(-file.tell() % tarfile.RECORDSIZE))


def tar_header(name: str, size: int) -> bytes:
    """What `TarInfo.tobuf` gives, in a tenth of its time: only the name, the size and the checksum are filled in."""
    if len(name) > _NAME.stop or not name.isascii() or size >= 8**11:  # these need an extended header
        member = tarfile.TarInfo(name)
        member.size = size
        return member.tobuf()
    header, own, digits = bytearray(_BLANK), name.encode(), b"%011o" % size
    header[: len(own)], header[_SIZE] = own, digits
    header[_CHECKSUM] = b"%06o" % (_BLANK_SUM + sum(own + digits))
    return bytes(header)
