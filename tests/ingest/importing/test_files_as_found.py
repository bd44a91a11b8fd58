"""Sources as people have them: on NAS boxes, from Macs, with odd tags, with measured angles, and very large."""

import struct
import unicodedata

import numpy as np
import pytest
from PIL import Image

from ingest.model.headers import jpeg_header
from ingest.model.names import SeriesKey
from ingest.pictures import decode
from ingest.query.browsing import image_at, images_of
from ingest.store.files import read_file
from turnrig import open_store


def test_folders_of_nas_boxes_are_passed_over_and_raw_files_are_refused(tmp_path, turnrig, draw):
    for n, name in enumerate(
        ("cat/a.png", "cat/@eaDir/a.png/SYNOFILE_THUMB_M.jpg", "#recycle/b.png", "@Recycle/c.png")
    ):
        draw(tmp_path / "photos" / name, n)
    for suffix in ("CR3", "raf", "ORF", "RW2", "HIF"):
        (tmp_path / f"photos/cat/a.{suffix}").write_bytes(b"raw")
    status, told = turnrig("import", tmp_path / "photos", "--store", tmp_path / "store")
    assert (status, told["imported"], told["categories"], told["skipped"], told["refused"]) == (1, 1, ["cat"], 5, 5)


def test_name_whose_accents_were_decomposed_is_the_same_photograph(tmp_path, turnrig, draw):
    for form in ("NFD", "NFC"):
        draw(tmp_path / form / "photos" / unicodedata.normalize(form, "café/crème.png"))
        assert turnrig("import", tmp_path / form / "photos", "--store", tmp_path / "store")[0] == 0
    assert open_store(tmp_path / "store").query().count() == 1


def test_number_in_a_text_tag_does_not_keep_a_photograph_from_being_turned(tmp_path):
    turned = struct.pack("<H HHIHH HHII I", 2, 0x0112, 3, 1, 6, 0, 0x8825, 4, 1, 38, 0)
    place = struct.pack("<H HHII I II", 1, 3, 5, 1, 56, 0, 1, 2)  # east-or-west holds a fraction
    Image.new("RGB", (90, 60)).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + turned + place)
    assert decode(tmp_path / "a.jpg").shape == (90, 60, 3)


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("white_is_zero", [False, True])
def test_grey_tiff_is_upright_and_no_negative(tmp_path, depth, white_is_zero):
    grey = np.arange(12, dtype=np.uint8).reshape(3, 4) * 20
    pixels = ((255 - grey if white_is_zero else grey).astype(f"<u{depth // 8}") * (1 if depth == 8 else 257)).tobytes()
    tags = {256: 4, 257: 3, 258: depth, 259: 1, 262: int(not white_is_zero), 273: 8, 274: 6, 278: 3, 279: len(pixels)}
    entries = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    header = struct.pack("<2sHI", b"II", 42, 8 + len(pixels))
    (tmp_path / "a.tif").write_bytes(header + pixels + struct.pack("<H", len(tags)) + entries + bytes(4))
    assert np.array_equal(decode(tmp_path / "a.tif")[..., 0], np.rot90(grey, -1))


def test_jpeg_is_known_by_its_header_only_if_its_scan_is_unbroken(tmp_path, draw):
    for seed in (0, 1):
        draw(tmp_path / f"{seed}.jpg", seed, (64, 64))
    one, other = ((tmp_path / f"{seed}.jpg").read_bytes() for seed in (0, 1))
    assert one.startswith(jpeg_header(other))
    broken = (one[:-9], one[:300], one + b"more", one[:-99] + b"\xff\xc4" + one[-97:], b"\xff\xd8", b"")
    assert set(map(jpeg_header, broken)) == {None}
    assert {jpeg_header(data, likely=jpeg_header(one)) for data in broken} == {None}


@pytest.mark.parametrize("guess", [None, 0, 2999, 3000, 3001])
def test_file_is_read_whole_whatever_the_guess_at_its_size(tmp_path, guess):
    (tmp_path / "file").write_bytes(data := b"a\r\n\x1a\0z" * 500)
    assert read_file(str(tmp_path / "file"), guess) == data


def test_manifest_holds_only_its_own_measured_angles(tmp_path, turnrig, draw, faults):
    for folder, names in (("one", ("1_30.5", "2_10.25", "2_99")), ("other", ("3_99", "3_5.5"))):
        for n, name in enumerate(names):
            draw(tmp_path / folder / f"{name}.png", n)
        words = ("--pattern", "{instance}_{angle}.png", "--collection", "mugs", "--store", tmp_path / f"{folder}-store")
        turnrig("import", tmp_path / folder, *words)
    root = tmp_path / "one-store"
    assert turnrig("merge", tmp_path / "other-store", "--store", root)[0] == 0
    assert "30.5" not in (root / SeriesKey("mugs", "unknown", 2, None).import_path).read_text()
    for _ in ("as indexed", "rebuilt"):
        found = sorted((row.instance, row.angle_deg) for row in open_store(root).query())
        assert (found, faults(root)) == ([(1, 30.5), (2, 10.25), (2, 99), (3, 5.5), (3, 99)], [])
        for lost in ("catalog.sqlite", "meta/collections/mugs.json", "spare/meta/collections/mugs.json"):
            (root / lost).unlink()
        assert turnrig("repair", "--store", root)[0] == 0


def test_large_set_of_photographs_is_kept_in_parts_and_is_still_one_set(tmp_path, turnrig, draw, faults, monkeypatch):
    monkeypatch.setattr("ingest.store.parts.PHOTOGRAPHS_A_PART", 3)
    for name, batches in (("one", ("cdef", "abcdefg")), ("other", ("ghab",))):
        for letters in batches:
            for letter in letters:
                draw(tmp_path / name / f"photos/cat/{letter}.png", ord(letter) % 7)  # a and h are twins
            assert turnrig("import", tmp_path / name / "photos", "--store", tmp_path / name / "store")[0] == 0
    root = tmp_path / "one/store"
    assert [len(list(folder.iterdir())) for folder in sorted(root.glob("collections/*/images/*/*/*"))] == [3, 3, 1]
    told = turnrig("merge", tmp_path / "other/store", "--store", root)[1]
    data, key = open_store(root), SeriesKey("photos", "cat", None, None)
    assert (told["copied"], told["already_there"], data.query().count(), faults(root)) == (1, 3, 8, [])
    shown = images_of(data.store, key, 2, 5)
    assert (
        [image_at(data.store, key, one.slot) for one in shown] == [one.row for one in shown] == list(data.query())[2:7]
    )
    assert turnrig("export", tmp_path / "out", "--store", root, "--format", "folders")[0] == 0
    assert (len(list(tmp_path.glob("out/train/cat/*"))), data.discard("all", category="cat").images) == (8, 8)
