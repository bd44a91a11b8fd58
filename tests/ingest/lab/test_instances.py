from pathlib import Path

import pytest

from ingest.files import Files

CLEAN = 'category,number,notes,size_mm\ncar,4,"red, chipped",38.5\ncar,,Citroën,41\nboat,12,tug,\n'
TOYS = [("boat", 12, "tug", None), ("car", 4, "red, chipped", 38.5), ("car", 5, "Citroën", 41)]
SEMICOLONS = "Category;No.;Name;Size (mm);\r\nCAR;4;red, chipped;38,5;\r\n;;;;\r\nCar;;Citroën;41;\r\nboat;12;tug;;\r\n"


def listed(turnrig):
    return [(i["category"], i["instance"], i["notes"], i["size_mm"]) for i in turnrig("instance list")["instances"]]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r").encode(),
        SEMICOLONS.encode("utf-8-sig"),
        f"sep=;\r\nToys, by category;;;;\r\n\r\n{SEMICOLONS}".encode(),
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        'Length in cm,name,no,class\n3.85,"red,\nchipped",4.0,car\n41 mm, Citroën ,,car\n-,tug,0012,boat'.encode(),
    ],
)
def test_list_as_a_spreadsheet_saves_it_gives_the_clean_result(turnrig, data):
    Path("toys.csv").write_bytes(data)
    assert turnrig("instance import toys.csv")["added"] == 3
    assert listed(turnrig) == TOYS


def test_legacy_encoding_is_named_and_not_guessed(turnrig):
    Path("toys.csv").write_bytes(CLEAN.encode("cp1252"))
    assert "line 3" in turnrig("instance import toys.csv", 2)["error"]
    turnrig("instance import toys.csv --encoding cp1252")
    assert listed(turnrig) == TOYS


def test_every_faulty_row_is_reported_and_nothing_is_imported(turnrig):
    turnrig("instance add --category van --notes white")
    rows = [
        "cars,,,",
        "car,4,,",
        "car,x,,big",
        ",,stray,",
        "van,1,blue,",
        "car,,red, chipped,40",
        "Total,,,",
        "car,0,,",
    ]
    Path("toys.csv").write_text(CLEAN + "\n".join(rows))
    error = turnrig("instance import toys.csv", 2)["error"]
    causes = ["mean car?", "twice", "not 'x'", "no category", "'white' already", "more cells", "'total'", "from 1"]
    for line, cause in [*enumerate(causes, 5), (7, "not 'big'")]:
        assert any(f"line {line}:" in told and cause in told for told in error.splitlines()), (cause, error)
    assert listed(turnrig) == [("van", 1, "white", None)]


def test_importing_a_longer_list_adds_only_its_new_rows(turnrig):
    Path("toys.csv").write_text(CLEAN)
    turnrig("instance import toys.csv")
    Path("toys.csv").write_text(CLEAN.replace("tug,", "tug,50") + "car,,Citroën,41\n")
    outcome = turnrig("instance import toys.csv")
    assert [outcome[key] for key in ("added", "updated", "already_there")] == [1, 1, 2]
    assert listed(turnrig) == [("boat", 12, "tug", 50), *TOYS[1:], ("car", 6, "Citroën", 41)]


def test_import_cut_short_is_completed_by_the_next_command(turnrig, monkeypatch):
    Path("toys.csv").write_text(CLEAN)
    write = Files.write

    def full(files, path, data):
        if "0005" in path.name:
            raise OSError("No space left")
        write(files, path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Files, "write", full)
        turnrig("instance import toys.csv", 1)
    assert turnrig("instance add --category boat")["instance"] == 13
    assert listed(turnrig) == [TOYS[0], ("boat", 13, "", None), *TOYS[1:]]


def test_retired_instance_keeps_its_number_and_is_refused_by_capture(turnrig):
    capture = "capture --rig sim --plan tiny.toml --category car --background 7 --instance"
    turnrig("instance add --category Car --notes red")
    turnrig("instance edit --category car --instance 1 --size-mm 40")
    turnrig("instance retire --category car --instance 1")
    assert "car 1 is retired" in turnrig(f"{capture} 1", 2)["error"]
    assert turnrig("status")["origin"] is None
    assert turnrig(f"{capture} new")["instance"] == 2
    assert turnrig("status")["origin"] == "simulated"
    turnrig("instance retire --category car --instance 1 --undo")
    assert turnrig(f"{capture} 1")["complete"]
    assert listed(turnrig)[0] == ("car", 1, "red", 40)


def test_name_close_to_a_category_must_be_added_on_purpose(turnrig):
    assert "Did you mean car?" in turnrig("instance add --category cart", 2)["error"]
    turnrig("category add cart --suits Road,field")
    assert turnrig("instance add --category cart")["instance"] == 1
    assert {"name": "cart", "suits": ["field", "road"]} in turnrig("category list")["categories"]
