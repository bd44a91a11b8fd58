"""The frame of all studies, and `selectivity`, on drawn images whose labels can be read only where they were put."""

import json
import re
import subprocess
import sys
from collections import Counter
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from analysis import study_runner
from analysis.backbones.choice import Backbone
from analysis.errors import InsufficientData
from analysis.selecting import traps
from analysis.selecting.eligible import of_one_kind, without_objects
from analysis.selecting.pool import PAPER_FOUR, Pool, labels
from analysis.studies import STUDIES
from analysis.studies.context import Study, StudySettings, folds_of
from analysis.studies.result import Result
from ingest.errors import InputError, TurnrigError
from ingest.model.rows import Row
from turnrig import open_store
from turnrig.api.studying import study
from turnrig.cli import app
from turnrig.terminal.wording import worded


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def draw(category, instance, rotation, seed):
    """The object shows as a pattern unrelated to its category, the rotation as a bar, and the light not at all."""
    pixels = np.random.default_rng(seed).normal(128, 4, (32, 32, 3))
    pixels[16:] = (
        np.random.default_rng([ord(category[1]), instance]).integers(256, size=(4, 8, 3)).repeat(4, 0).repeat(4, 1)
    )
    pixels[4:12, 4 + 12 * rotation : 16 + 12 * rotation] = 255
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def imported(folder, names, *options):
    source = folder / f"source{len(list(folder.iterdir()))}"
    for seed, name in enumerate(names):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (seed, len(source.name), 0)).save(source / name)
    assert command("import", source, "--store", folder / "store", *options).exit_code == 0
    return open_store(folder / "store")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Boats stand on backgrounds 1 and 20, and buses on 1 and 30."""
    folder = tmp_path_factory.mktemp("drawn")
    (folder / "source").mkdir()
    cells = product(("boat", "bus"), range(1, 11), (0, 1), (0, 1), (0, 1))
    for seed, (category, instance, plain, rotation, light) in enumerate(cells):
        background = 1 if plain else {"boat": 20, "bus": 30}[category]
        name = f"{category}-i{instance:04d}-b{background:04d}-c02-r{2 * rotation:02d}-l{light}-f1-crop256x256.png"
        draw(category, instance, rotation, seed).save(folder / "source" / name)
    command("import", folder / "source", "--store", folder / "store", "--in-place")
    return folder / "store"


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    from analysis.backbones.loading import load_network, save_weights

    path = tmp_path_factory.mktemp("weights") / "tiny"
    network = load_network(Backbone("timm/test_resnet", None, 0, 64))
    next(network.parameters()).data *= 30  # random features are too faint for an SVM with C = 1
    save_weights(network, path, ["tank/1"])
    return path


@pytest.fixture(scope="module")
def first(store, weights, tmp_path_factory):
    out = tmp_path_factory.mktemp("first")
    ended = command("study", "selectivity", "--store", store, "--out", out, "--weights", weights, "--json")
    assert json.loads(ended.stdout)["done"] == ["selectivity"]
    return out


@pytest.fixture
def undrawn(mocker):
    mocker.patch("analysis.studies.selectivity._figures", return_value=[])


def context(store, seed=0, **filters):
    pool = Pool(open_store(store).query(**filters))
    return Study(StudySettings(pool, store, Backbone(), SimpleNamespace(device="cpu"), seed))


def test_probes_find_what_was_planted_and_only_random_folds_leak_the_object(first):
    record = json.loads((first / "selectivity.json").read_text())
    found = {(row["target"], row["folds"]): row for row in record["results"] if row["layer"] == "spatial"}
    assert len(record["results"]) == 12
    assert {row["chance"] for row in record["results"]} == {0.5}
    assert found["rotation", "object"]["accuracy"] > 0.95
    assert found["light", "object"]["accuracy"] < 0.65
    # Each of the 20 objects is one toss of a coin, and 17 or more come right once in 800 times.
    assert found["category", "object"]["accuracy"] < 17 / 20 < 0.95 < found["category", "random"]["accuracy"]
    assert list(record["skipped"]) == ["camera"]
    conditions = {row["condition"]: row["tested"] for row in record["details"]["conditions"]}
    assert conditions == {"only light varies": 80, "only rotation varies": 80, "plain backgrounds": 80}
    assert (record["selection"]["images"], record["selection"]["objects"], record["seed"]) == (160, 20, 0)
    assert "from the print" in record["traps"][0]
    assert "background alone predicts the category with an accuracy of 75%" in record["traps"][1]
    plain = [row["target"] for row in record["details"]["conditions"] if row["condition"] == "plain backgrounds"]
    assert set(plain) == {"category", "rotation"}
    assert "RANDOM" in record["departures"][0]


def test_cached_run_repeats_exactly_imports_no_torch_and_leaves_the_store_sound(first, store, weights):
    before = (first / "selectivity.json").read_bytes()
    (first / "selectivity.json").unlink()
    code = "import sys, turnrig.api.studying as s; s.study(*sys.argv[1:4], weights=sys.argv[4]); print(*sys.modules)"
    ended = subprocess.run(
        [sys.executable, "-c", code, "selectivity", store, first, weights], capture_output=True, check=True
    )
    assert b"torch" not in ended.stdout.split()
    assert (first / "selectivity.json").read_bytes() == before
    assert command("verify", "--store", store).exit_code == 0


def test_shuffled_labels_fall_to_chance(store, weights, tmp_path, undrawn):
    (record,) = study("selectivity", store, tmp_path, weights=weights, shuffle_labels=True)
    assert record.shuffled
    assert all(abs(row["accuracy"] - 0.5) < 0.15 for row in record.results)


def test_shuffling_training_and_test_labels_does_not_line_them_up(store):
    control = context(store)
    truth = np.arange(200) % 2
    features = np.c_[np.eye(200), truth]
    assert control.train_tests(features, truth, [(features, truth)])[0].accuracy == 1
    control.shuffled = True
    assert control.train_tests(features, truth, [(features, truth)])[0].accuracy == pytest.approx(0.5, abs=0.12)


def test_objects_that_the_weights_were_trained_on_are_not_evaluated(store, weights, tmp_path, undrawn):
    from analysis.backbones.loading import load_network, save_weights

    save_weights(load_network(Backbone("timm/test_resnet", weights)), tmp_path / "tuned", ["boat/1", "bus/1", "bus/2"])
    (record,) = study("selectivity", store, tmp_path, weights=tmp_path / "tuned", instance=range(1, 5))
    assert (record.selection.objects, record.selection.filters) == (5, {"instance": "1,2,3,4"})
    with pytest.raises(InputError, match="trained on every object"):
        study("selectivity", store, tmp_path, weights=tmp_path / "tuned", instance=1)


def test_all_goes_on_past_studies_that_cannot_run_and_a_later_run_keeps_the_others(store, weights, tmp_path, mocker):
    errors = {"transfer": InsufficientData("an f1car"), "domain": TurnrigError("A file is unreadable.")}

    def module(path):
        def run(_):
            if (name := path.rpartition(".")[2]) in errors:
                raise errors[name]
            return Result(findings=[f"The finding of {name}."])

        return SimpleNamespace(run=run)

    mocker.patch.object(study_runner, "import_module", module)
    words = ("--store", store, "--out", tmp_path, "--weights", weights)
    ended = command("study", "all", *words, "--json")
    facts = json.loads(ended.stdout)
    assert (ended.exit_code, facts["lacking"], facts["failed"], len(facts["done"])) == (1, ["transfer"], ["domain"], 9)
    assert "It needs an f1car." in (tmp_path / "index.html").read_text()
    errors = {"order": InsufficientData("more")}
    assert command("study", "transfer,domain,order", *words).exit_code == 0
    assert all(f"The finding of {name}." in (tmp_path / "index.html").read_text() for name in STUDIES)


def test_bad_input_is_named_at_once_and_nothing_is_written(store, tmp_path, mocker):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError) as refusal:
        study("selectivty", store, tmp_path, weights=tmp_path / "none", natural=tmp_path / "no", seed=-1, camera="x")
    assert len(refusal.value.problems) == 6
    assert worded(refusal.value.problems[0]).startswith("There is no study 'selectivty'. Name all, or some of: sel")
    with pytest.raises(InputError, match="There is no study ''"):
        study(" ,", store, tmp_path / "out")
    with pytest.raises(InputError, match="passes the filters"):
        study("all", store, tmp_path / "out", category="ufo")
    mocker.patch("ingest.extras.find_spec", return_value=None)
    with pytest.raises(InputError, match=r"pip install 'turnrig\[analysis\]'"):
        study("all", store, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["index.html"]


def test_split_is_by_object_and_the_same_for_any_part_of_the_selection(store):
    whole = context(store)
    tuning, evaluation = ({row.object_id for row in part} for part in whole.split(whole.pool))
    assert (len(tuning), len(evaluation), tuning & evaluation) == (10, 10, set())
    buses, _ = whole.split(whole.pool.where(category="bus", light=1))
    assert {row.object_id for row in buses} == {name for name in tuning if name.startswith("bus")}
    other = context(store, seed=1)
    assert other.split(other.pool)[0].levels("instance").keys() != tuning
    alone = context(store, instance=1)
    with pytest.raises(InsufficientData, match="boat has too few"):
        alone.split(alone.pool)


def test_named_split_says_which_objects_are_tuned_on_and_which_are_tested(store):
    open_store(store).create_split("kept", hold_out="category=bus light=1")
    named = context(store, split="kept")
    tuning, evaluation = named.split(named.pool.where(background=1))
    for pool, part in ((tuning, "train"), (evaluation, "test")):
        assert list(pool) == list(open_store(store).query(split=f"kept/{part}", background=1))
    assert (tuning.count(), evaluation.count()) == (48, 8)


def test_one_object_is_in_one_fold_with_its_variants_and_its_images_in_other_collections():
    rows = [
        Row("", category, instance, *[None] * 6, "", collection, variant=variant)
        for category, instance, collection, variant in product(("bus", "van"), range(1, 6), ("a", "b"), (0, 1))
    ]
    for fold in folds_of(rows, labels(rows, "category"), "object", seed=0):
        assert sorted(Counter((rows[n].category, rows[n].instance) for n in fold).values()) == [4, 4]


@pytest.mark.parametrize("objects", [2, 3, 4, 5])
def test_few_objects_do_not_push_a_blind_probe_below_chance(store, objects):
    few = context(store, instance=f"1-{objects}")
    rows = list(few.pool)
    assert few.cross_validate(np.zeros((len(rows), len(rows))), rows, "category").accuracy == 0.5
    assert any(f"{objects} folds instead" in text for text in few.departures) == (objects < 5)


def test_samples_are_balanced_seeded_and_say_when_they_fall_short(store):
    one = context(store)
    pool = one.categories(PAPER_FOUR)
    rows = one.sample(pool, 40, by="instance")
    assert set(np.unique(labels(rows, "instance"), return_counts=True)[1]) == {2}
    assert rows == context(store).sample(pool, 40, by="instance") != context(store, seed=1).sample(pool, 40, "instance")
    assert len(one.sample(pool, 500)) == 160
    assert "boat, bus; the paper's are" in one.departures[0]
    assert "all 160" in one.departures[1]


def test_collections_are_compared_by_degrees_and_unknown_labels_are_left_out(tmp_path):
    imported(tmp_path, [f"car1-068-{angle:03d}.jpg" for angle in (0, 90, 180)], "--layout", "eth80")
    names = [f"bus-i0001-b0001-c00-r{index:02d}-l0-f0.png" for index in (1, 4)]
    pool = Pool(imported(tmp_path, names, "--layout", "ilab").query())
    assert pool.levels("rotation") == {0: 1, 22.5: 1, 90: 2, 180: 1}
    assert sorted(row.category for row in pool.where(rotation=90)) == ["bus", "car"]
    assert [row.category for row in pool.known("light")] == ["bus"] * 2
    assert pool.known("camera").levels("category") == {"car": 3}  # an elevation is no position on the arch
    with pytest.raises(InsufficientData, match="2 values of light"):
        pool.varying("light")


@pytest.mark.parametrize("cropped", [(0, 1, 2), (1, 2, 3), (0,), (3,)])
def test_crops_frames_and_photographs_are_never_mixed(tmp_path, cropped):
    imported(tmp_path, ["boat/one.png", "bus/two.png"], "--layout", "folders")
    names = [f"bus-i0001-b0001-c00-r{r:02d}-l0-f0{'-crop256x256' * (r in cropped)}.png" for r in range(4)]
    said = []
    pool = of_one_kind(imported(tmp_path, names, "--layout", "ilab").query(), said.append)
    assert [row.crop_path is not None for row in pool] == [len(cropped) == 3] * 3
    assert "2 photographs" in said[0]
    assert "never mixed" in said[1]


@pytest.mark.parametrize(("step_deg", "share"), [(45, 10 / 11), (22.5, 0)])
def test_twin_views_are_found_under_the_papers_plan_alone(step_deg, share):
    rows = [Row("", "bus", 1, 1, camera, r, 0, 0, r * step_deg, "", "main") for camera in range(11) for r in range(8)]
    assert traps.twin_share(rows) == pytest.approx(share)
    assert ("near 55%" in (traps.twin_views(rows) or "")) == bool(share)


def ilab(categories, instances=(1, 2), tail="c00-r00-l0-f1"):
    return [f"{name}-i{n:04d}-b0001-{tail}-crop256x256.jpg" for name in categories for n in instances]


def test_categories_are_the_papers_only_if_all_are_there_and_the_user_named_none(tmp_path):
    store = imported(tmp_path, ilab([*PAPER_FOUR, "car", "van"]) + ilab(["heli"], [1]), "--layout", "ilab").path

    def chosen(wanted, **filters):
        return " ".join(context(store, **filters).categories(wanted).levels("category"))

    assert chosen(PAPER_FOUR) == "boat bus tank ufo"
    assert chosen(PAPER_FOUR, category="boat,bus,car,van") == "boat bus car van"
    assert chosen(PAPER_FOUR, category="boat,bus,tank,ufo,van") == "boat bus tank ufo van"
    assert chosen(("boat", "plane")) == "boat bus car tank ufo van"  # the one helicopter could not be tested


def test_the_calibration_board_is_no_category_unless_it_is_named(tmp_path):
    data, said = imported(tmp_path, ilab(["bus", "calibration"]), "--layout", "ilab"), []
    assert list(of_one_kind(data.query(), said.append).levels("category")) == ["bus"]
    assert "2 images of the category calibration" in said[0]
    assert of_one_kind(data.query(category="bus,calibration"), said.append).count() == 4


def test_photographs_that_the_weights_were_trained_on_are_not_evaluated(tmp_path):
    data = imported(tmp_path, [f"{name}/{n}.png" for name in ("boat", "bus") for n in range(3)], "--layout", "folders")
    rows = list(data.query())
    assert list(without_objects(Pool(data.query()), {row.object_id for row in rows[1:5]}, [].append)) == [
        rows[0],
        rows[5],
    ]


def test_copies_and_namesakes_in_other_collections_are_stated_as_traps(tmp_path):
    data = imported(tmp_path, ilab(["bus"], (1, 2)), "--layout", "ilab")
    assert not list(traps.of_objects(Pool(data.query())))
    imported(tmp_path, ilab(["bus"], (2, 202, 402), "c01-r00-l0-f1"), "--layout", "ilab-2m", "--collection", "small")
    namesakes, copies = traps.of_objects(Pool(data.query()))
    assert "several collections" in namesakes and copies.startswith("2 images are augmented")


def test_a_result_states_only_the_traps_of_its_own_targets():
    found = {"twins": "t", "print": "p", "background": "b", "any other": "o"}
    assert traps.bearing_on([{"target": "camera"}], found) == ["t", "o"]
    assert traps.bearing_on([{"accuracy": 1}], found) == ["b", "o"]


def test_fewer_values_of_a_parameter_than_the_papers_are_a_departure(first):
    told = " ".join(json.loads((first / "selectivity.json").read_text())["departures"])
    assert "2 of light instead of 5, 1 of camera instead of 11, 2 of rotation instead of 8" in told


def test_a_users_file_with_a_studys_name_is_never_overwritten(store, weights, tmp_path):
    (tmp_path / "order.json").write_text('{"pizzas": 2}')
    with pytest.raises(InputError, match=r"order\.json is no report"):
        study("order", store, tmp_path, weights=weights)


def test_alexnet_without_its_weights_says_what_to_do_and_writes_no_report(store, tmp_path, mocker):
    mocker.patch("analysis.backbones.alexnet.alexnet")
    mocker.patch("torchvision.models.WeightsEnum.get_state_dict", side_effect=OSError("no route"))
    with pytest.raises(InputError) as refusal:
        study("all", store, tmp_path / "out", cache=tmp_path / "cache")
    assert re.search(
        r"alexnet cannot be had.*no route.*\.pth elsewhere.*--weights.*timm/", worded(refusal.value.message)
    )
    assert not (tmp_path / "out").exists()


def test_an_interrupted_study_says_so_in_its_json(store, tmp_path, mocker):
    mocker.patch("turnrig.api.studying.study", side_effect=KeyboardInterrupt)
    ended = command("study", "all", "--store", store, "--out", tmp_path, "--json")
    assert (ended.exit_code, json.loads(ended.stdout)["error"]) == (130, "Interrupted.")


def test_a_second_backbone_leaves_the_firsts_result_in_the_report(store, weights, tmp_path, mocker):
    def run(study):
        return Result(results=[{"accuracy": 1}], findings=[f"Found at {study.backbone.size}."])

    mocker.patch.object(study_runner, "import_module", return_value=SimpleNamespace(run=run))
    said = []
    for size in (32, 48, 48, 32):
        study("order", store, tmp_path, weights=weights, size=size, say=said.append)
    (earlier,) = tmp_path.glob("earlier/*.json")
    sizes = [json.loads(path.read_text())["backbone"]["size"] for path in (tmp_path / "order.json", earlier)]
    assert (sizes, len(said), str(earlier) in said[1]) == ([32, 48], 2, True)
    assert re.findall(r"Found at (\d+)", (tmp_path / "index.html").read_text()) == ["32", "48"]


def test_a_function_can_be_studied_but_not_fine_tuned(store, tmp_path, undrawn):
    def top_half(images):
        return images[:, 64:65, ::32].transpose(0, 3, 1, 2) / 50

    probed, tuned = study("selectivity,finetune", open_store(store).query(light=0), tmp_path, backbone=top_half)
    found = {row["layer"]: row["accuracy"] for row in probed.results if row["target"] == "rotation"}
    assert found["spatial"] == 1 and found["pooled"] < 0.7  # the mean over the map loses where the bar is
    assert (probed.backbone.name, tuned.status) == ("python:top_half", "lacking")


def test_arguments_of_the_wrong_type_are_all_named(store, tmp_path):
    with pytest.raises(InputError) as refusal:
        study(3, [store], None, backbone=18, device=0, seed="1", size=22.4)
    named = [problem.split("`")[1] for problem in refusal.value.problems]
    assert named == ["name", "store", "out", "backbone", "size", "device", "seed"]
    with pytest.raises(InputError, match="has its filters already"):
        study("order", open_store(store).query(), tmp_path, light=0)
