import tarfile

import pytest

from ingest.export.formats.webdataset import tar_header


@pytest.mark.parametrize("name", ["a.cls", "car/car-i0001.jpg", "z" * 99, "z" * 100, "z" * 101, "café.json"])
@pytest.mark.parametrize("size", [0, 1, 13_000, 8**11 - 1, 8**11])
def test_header_is_the_one_that_tarfile_makes(name, size):
    member = tarfile.TarInfo(name)
    member.size = size
    assert tar_header(name, size) == member.tobuf()
