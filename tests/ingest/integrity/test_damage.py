"""Each kind of file in the layout table is damaged in each way. `verify` must notice, and `repair` must cope.

TURNRIG_DAMAGE_SEEDS=N tries N seeds of each way. By default each kind meets one way besides its loss.
"""

import errno
import hashlib
import json
import os
import random
import shutil

import pytest

from ingest.calibration import Calibration, keep_calibration
from ingest.catalog.indexing import index_all
from ingest.integrity.repair import repair
from ingest.integrity.verify import verify
from ingest.masks.sets import read_masks, write_masks
from ingest.model.names import GridKey
from ingest.model.records.registers import Picture
from ingest.parallel.executor import open_workers
from ingest.registry.backgrounds import add_backgrounds
from ingest.registry.categories import add_category
from ingest.store import Store, layout
from ingest.store.layout import Recovery
from ingest.writing.claim import claimed
from ingest.writing.commit import GridFolders
from turnrig import open_store
from turnrig.cli import app

KINDS = {name: kind for name, kind in vars(layout).items() if isinstance(kind, layout.FileKind)}
CHECKED = [name for name, kind in KINDS.items() if kind.recovery is not Recovery.NONE]
SEEDS = int(os.environ.get("TURNRIG_DAMAGE_SEEDS", "0"))
CAR_1, CAR_2 = GridKey("main", "car", 1, 7), GridKey("main", "car", 2, 7)


def lost(data, chance):
    return None


def cut(data, chance):
    return data[: chance.randrange(len(data))]


def of_the_wrong_shape(data, chance):
    if not data.startswith(b"{") or chance.random() < 0.3:
        return b"[]"
    record = json.loads(data)
    key = chance.choice([key for key in record if key != "checksum"])
    return json.dumps(record | {key: [[]] if isinstance(record[key], str | None) else "road"}).encode()


def changed_in_one_character(data, chance):
    """Of the catalog, whose pages are mostly empty, it is one of a row. Of an archive, one of its content."""
    places = range(len(data))
    if data.startswith(b"SQLite"):
        places = range(first := data.index(b"images/car/car-0002"), first + 19)
    elif data.startswith(b"PK"):
        places = range(100, 120)
    place = chance.choice(places)
    return data[:place] + (b"7" if data[place] != ord("7") else b"3") + data[place + 1 :]


@pytest.fixture(scope="module")
def full(tmp_path_factory, shoot, tiny, film, draw, give_masks, module_mocker, has_links):
    """A store with a file of every kind. Only `interrupted`, a copy of it, has an intent."""
    top, plan = tmp_path_factory.mktemp("damage"), tiny.model_copy(update={"angles_deg": (0,), "cameras": (5,)})
    for instance in (1, 2):
        shoot(root := top / "store", instance=instance, plan=plan)
    store, data = Store(film(root, views=2)), open_store(root)
    give_masks(root)
    masks = read_masks(store, (grid := store.manifest(CAR_1)).uuid)
    masks = masks.model_copy(update={"solid_sha256": hashlib.sha256(b"solid").hexdigest()})
    write_masks(store, masks, {layout.SOLID.path(masks.uuid): b"solid"})
    grid = grid.replace(calibration=keep_calibration(store, Calibration(origin="simulated", lamps=4, cameras=())))
    store.write(store.manifest_path(CAR_1), grid)
    index_all(store.catalog, [grid])
    with claimed(store, CAR_2):
        GridFolders(store, CAR_2).withdraw(store.manifest(CAR_2), [grid.images[0].cell], "In doubt.")
    shoot(root, instance=2, plan=plan)
    draw(top / "photos/cat/a.png")
    app(["import", str(top / "photos"), "--store", str(root), "--origin", "simulated"], standalone_mode=False)
    picture = Picture(suffix=".png", metres_per_pixel=1, centre=(1, 1), heading_deg=0)
    add_backgrounds(store, [9], ["road"], picture=(picture, (top / "photos/cat/a.png").read_bytes()))
    add_category(store, "tractor")
    data.discard("glare", instance=2, light=0, reshoot=True)
    data.create_split("main")
    data.create_release("first")
    if has_links:
        data.add_volume(top / "disk2")
    interrupted = shutil.copytree(root, top / "interrupted", symlinks=True)
    stop = module_mocker.patch("ingest.store.journal._take", side_effect=KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        open_store(interrupted).relabel("car", 1, 7, to_background=8)
    module_mocker.stop(stop)
    return top


def seen(root):
    data = open_store(root)
    return [*data.query(verdict="all,discarded"), *data.views()], data.log()


def files_of(root, kind):
    paths = sorted(path for path in root.rglob("*") if path.is_file() or path.is_symlink())
    return [path for path in paths if layout.kind_of(path.relative_to(root).as_posix()) is kind]


def cases():
    ways = (cut, of_the_wrong_shape, changed_in_one_character)
    for number, name in enumerate(CHECKED):
        yield name, lost, 0
        if name != "VOLUME_LINK":  # it has no content
            every = [(name, way, seed) for way in ways for seed in range(SEEDS)]
            yield from every or [(name, ways[number % len(ways)], 0)]


@pytest.mark.parametrize(("name", "harm", "seed"), list(cases()))
def test_damage_is_noticed_and_then_mended_or_named(
    full, tmp_path, faults, hashes, monkeypatch, request, name, harm, seed
):
    if "VOLUME" in name:
        request.getfixturevalue("links")
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    kind, chance, source = (
        KINDS[name],
        random.Random(f"{name} {seed}"),
        full / ("interrupted" if name == "INTENT" else "store"),
    )
    root, sound = (shutil.copytree(source, tmp_path / copy, symlinks=True) for copy in ("damaged", "sound"))
    path = chance.choice(files_of(root, kind))
    if (data := harm(b"" if path.is_symlink() else path.read_bytes(), chance)) is None:
        path.unlink()
    else:
        path.write_bytes(data)
    pictures = set(hashes(root, "[acis]*/**/*.png").values())
    with open_workers() as workers:
        found, before = (verify(Store(one), workers, lambda fault: None) for one in (root, sound))
        done = repair(Store(root), workers, lambda fault: None)
    assert found.missing + found.damaged + found.unindexed + found.looks_lost > before.missing + before.damaged == 0
    assert pictures <= set(hashes(root).values())
    assert {fault.kind for fault in faults(root)} <= ({"incomplete"} if done.to_reshoot else set())
    (rows, log), (all_rows, whole_log) = seen(root), seen(sound)
    assert (len(rows), log) == (len(all_rows) - done.to_reshoot - done.to_import, whole_log)
    if kind.recovery is Recovery.SET_ASIDE:
        assert list(done.lost) == [path.relative_to(root).as_posix()] or done.looks_lost
    elif kind.recovery is not Recovery.REMAKE:
        assert (done.lost, [row for row in rows if row not in all_rows]) == ({}, [])
    if kind.recovery is Recovery.SPARE and name != "INTENT":
        assert path.read_bytes() == (sound / path.relative_to(root)).read_bytes()


@pytest.mark.parametrize("harm", [lost, cut])
def test_intent_that_is_gone_with_its_spare_costs_no_picture_and_blocks_nothing(store, turnrig, mocker, hashes, harm):
    pictures = set(hashes(store, "**/*.png").values())
    stop = mocker.patch("ingest.store.journal.entries", side_effect=KeyboardInterrupt)  # once the grid is lifted
    with pytest.raises(KeyboardInterrupt):
        open_store(store).relabel("car", 1, 7, to_instance=2)
    mocker.stop(stop)
    for path in (store / "journal/changes.json", store / "spare/journal/changes.json"):
        path.unlink() if harm is lost else path.write_bytes(cut(path.read_bytes(), random.Random(0)))
    assert turnrig("verify", "--store", store)[0] == 1
    status, told = turnrig("repair", "--store", store)
    assert (status, list(told["lost"]), told["to_reshoot"]) == (1, ["journal/changes.json"], 8)
    assert pictures == set(hashes(store / "aside", "**/*.png").values())
    assert turnrig("category", "rename", "car", "coupe", "--store", store)[0] == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"angles_deg":[0.0]', '"angles_deg":[5.0]'),
        ('"cell":[5,', '"cell":[6,'),
        ('"sha256":"', '"sha256":"x'),
        (None, None),
    ],
)
def test_changed_manifest_of_an_older_format_is_restored_though_it_has_no_checksum(older, turnrig, faults, old, new):
    rows, path = list(open_store(root := older(2)).query()), root / CAR_1.manifest_path
    if old is None:
        old = json.loads(path.read_text())["images"][0]["sha256"]
        new = f"{int(old, 16) ^ 1:064x}"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert faults(root) == [("damaged", CAR_1.manifest_path)]
    assert turnrig("repair", "--store", root)[1]["to_reshoot"] == 0
    assert (list(open_store(root).query()), faults(root)) == (rows, [])


def test_passing_read_error_sets_nothing_aside(store, turnrig, hashes, mocker):
    before = hashes(store)
    mocker.patch("ingest.integrity.survey.file_sha256", side_effect=OSError(errno.ESTALE, "Stale file handle"))
    status, told = turnrig("repair", "--store", store)
    assert (status, told["unreadable"], told["damaged"], hashes(store)) == (1, 16, 0, before)


def test_number_of_an_instance_whose_record_is_gone_is_not_given_again(store, turnrig):
    for top in ("", "spare"):
        (store / top / "meta/instances/main/car/0001.json").unlink()
    assert turnrig("instance", "add", "--store", store, "--category", "car")[1]["instance"] == 2
