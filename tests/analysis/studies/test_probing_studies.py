"""`transfer`, `sampling`, `invariance` and `embedding`, on features into which the answers are planted."""

from collections import Counter
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from analysis.backbones.choice import Backbone
from analysis.errors import InsufficientData
from analysis.probes import score_of
from analysis.selecting.pool import Pool
from analysis.studies import embedding, invariance, sampling, transfer, unseen
from analysis.studies.context import Study, StudySettings
from turnrig import open_store
from turnrig.cli import app

CATEGORIES = ("boat", "bus", "f1car", "tank", "ufo")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """4 objects of each category, on a plain background and a print, from 2 cameras at 3 angles under 2 lights."""
    source = tmp_path_factory.mktemp("planted")
    for n, name in enumerate(product(CATEGORIES, range(1, 5), (1, 20), (0, 2), range(3), range(2))):
        path = source / "{}-i{:04}-b{:04}-c{:02}-r{:02}-l{}-f1-crop256x256.png".format(*name)
        Image.new("RGB", (4, 4), (n % 256, n // 256, 0)).save(path)
    root = tmp_path_factory.mktemp("store")
    assert CliRunner().invoke(app, ["import", str(source), "--store", str(root), "--in-place"]).exit_code == 0
    return open_store(root)


def hot(*places):
    vector = np.zeros(100, np.float32)
    vector[list(places)] = 5
    return vector


def kind(row):
    return CATEGORIES.index(row.category)


def whole_pose(row):
    return hot(row.light, 10 + row.camera, 20 + row.rotation)


def planted(store, spatial, pooled, *, shuffled=False, asked=None, **filters):
    def features(backbone, rows, layers, side):
        if asked is not None:
            asked.append(list(rows))
        noise = np.array([np.random.default_rng(int(row.sha256[:8], 16)).normal(0, 0.02, 100) for row in rows])
        makers = {"spatial": spatial, "pooled": pooled}
        return {layer: (np.array([*map(makers[layer], rows)]) + noise).astype(np.float32) for layer in layers}

    facts = SimpleNamespace(layers=("spatial", "pooled"))
    extractor = SimpleNamespace(features=features, device="cpu", facts=lambda backbone: facts)
    pool = Pool(store.query(**filters))
    return Study(StudySettings(pool, store.path, Backbone("timm/planted"), extractor, scale="small", shuffled=shuffled))


def accuracy(result, **wanted):
    (row,) = [row for row in result.results if wanted.items() <= row.items()]
    return row["accuracy"]


def test_transfer_fails_only_for_the_parameter_that_the_unseen_category_shows_otherwise(store):
    def spatial(row):
        return hot(1 - row.light if row.category == "f1car" else row.light, 10 + row.camera, 20 + row.rotation)

    asked = []
    result = transfer.run(planted(store, spatial, lambda row: hot(kind(row)), asked=asked))
    found = {
        (target, test): accuracy(result, layer="spatial", target=target, test=test)
        for target, test in product(("light", "camera", "rotation"), ("new objects", "new category"))
    }
    assert found == dict.fromkeys(found, 1) | {("light", "new category"): 0}
    varied = [[len({getattr(row, name) for row in rows}) for name in ("light", "camera", "rotation")] for rows in asked]
    assert varied == [[2, 1, 1], [1, 2, 1], [1, 1, 3]]


def test_transfer_gives_no_credit_for_what_holds_only_for_one_object(store):
    def own_code(row):
        return hot(8 * kind(row) + 2 * (row.instance - 1) + row.light)

    result = transfer.run(planted(store, own_code, own_code))
    assert accuracy(result, layer="spatial", target="light", test="new objects") < 0.7


def test_transfer_shows_on_plain_backgrounds_that_the_rotation_was_read_from_the_print(store):
    study = planted(store, lambda row: hot(row.rotation) if row.background == 20 else hot(9), whole_pose)
    result = transfer.run(study)
    assert accuracy(result, layer="spatial", target="rotation", test="new category") > 0.6
    assert accuracy(result, layer="spatial", target="rotation", test="new category, plain backgrounds") < 0.5
    assert any("print turns" in trap for trap in study.traps.values())


def test_transfer_without_f1car_keeps_another_category_unseen_and_says_so(store):
    study = planted(store, whole_pose, whole_pose, category="boat,bus", light=0)
    details = transfer.run(study).details
    assert sorted([*details["seen"], details["unseen"]]) == ["boat", "bus"]
    assert any(f"unseen category is {details['unseen']}" in text for text in study.departures)
    assert list(study.skipped) == ["light"]


def test_sampling_keeps_its_test_images_out_and_scans_one_object_at_a_time(store):
    asked = []
    result = sampling.run(planted(store, whole_pose, lambda row: hot(kind(row)), asked=asked))
    tests, *sets = asked
    trained = {(row.category, row.instance) for rows in sets for row in rows}
    assert not {row.path for row in tests} & {row.path for rows in sets for row in rows}
    new = [row for row in tests if (row.category, row.instance) not in trained]
    assert {row["tested"] for row in result.results if row["test"] == "new objects"} == {len(new)} == {4 * 2 * 24}
    assert all(len(set(Counter(row.category for row in rows).values())) == 1 for rows in sets)
    objects = {row["strategy"]: row["objects"] for row in result.results if row["samples"] == 24}
    assert objects["systematic"] == 4 < objects["random"]
    camera = {"target": "camera", "test": "new objects", "samples": 12}
    assert accuracy(result, strategy="systematic", **camera) == 0.5  # it has met one camera
    assert accuracy(result, strategy="random", **camera) > 0.9


def test_invariance_finds_the_layer_whose_category_code_changes_with_the_view(store):
    def spatial(row):
        """Neighbouring angles share a part of the code, and those further apart have it swapped."""
        codes = ([kind(row)], [kind(row), 10 + kind(row)], [10 + kind(row), {0: 1, 1: 3, 3: 4, 4: 0}[kind(row)]])
        return hot(*codes[row.rotation], 50 + row.light)

    study = planted(store, spatial, lambda row: hot(kind(row)))
    result = invariance.run(study)
    curve = {"kind": "distance", "factor": "rotation"}
    assert [accuracy(result, layer="pooled", distance=far, **curve) for far in (0, 22.5, 45)] == [1, 1, 1]
    assert accuracy(result, layer="spatial", distance=0, **curve) == 1
    assert accuracy(result, layer="spatial", distance=45, **curve) == 0
    assert accuracy(result, layer="spatial", kind="change", factor="light", test="other values") == 1
    assert accuracy(result, layer="spatial", target="light") == 1
    assert accuracy(result, layer="pooled", target="light") < 0.65
    assert "at least 2 values of focus" in study.skipped["focus"]


def test_distance_in_rotation_goes_the_short_way_round():
    assert invariance.distance(np.array([0, 90, 180, 315]), 350, circular=True).tolist() == [10, 100, 170, 35]


def test_elevations_that_were_rounded_give_one_point_for_each_step():
    assert invariance._steps(np.array([0, 22, 45, 68]), 1, circular=False) == [[0], [22, 23], [45, 46], [68]]


@pytest.fixture
def no_tuning(monkeypatch):
    def lacking(study):
        raise InsufficientData("more objects")

    monkeypatch.setattr(embedding, "category_network", lacking)


def test_embedding_maps_planted_clusters_apart_and_does_so_again(store, no_tuning):
    studies = [planted(store, whole_pose, lambda row: hot(kind(row)), instance=1, background=1) for _ in range(2)]
    result, again = map(embedding.run, studies)
    assert result == again
    assert any("only one object" in trap for trap in studies[0].traps.values())
    assert set(studies[0].skipped) == {"with fine-tuning", "instance"}
    assert accuracy(result, target="category", layer="pooled") == 1
    assert accuracy(result, target="category", layer="spatial") < 0.5
    panel = result.figures[0].panels[1]
    points, names = np.array(panel.points), np.array(panel.labels)
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    assert apart[names[:, None] == names].max() < apart[names[:, None] != names].min()


def test_an_image_of_the_same_object_is_no_neighbour_for_the_category():
    features = np.array([[0.0], [0.1], [1], [1.1], [9], [9.1], [10], [10.1]])
    truth, objects = np.repeat(["boat", "bus", "boat", "bus"], 2), np.repeat(list("abcd"), 2)
    assert embedding.neighbours(features @ features.T, truth, None).accuracy == 1
    assert embedding.neighbours(features @ features.T, truth, objects).accuracy == 0


@pytest.mark.parametrize("module", [transfer, sampling, invariance])
def test_shuffled_labels_bring_a_study_to_chance(store, module):
    def telling(row):
        return whole_pose(row) + hot(30 + kind(row))

    result = module.run(planted(store, telling, telling, shuffled=True, instance="1-2", rotation="0,1"))
    assert np.mean([row["accuracy"] - row["chance"] for row in result.results]) < 0.02


@pytest.mark.parametrize("module", [transfer, sampling, invariance, embedding])
def test_one_image_is_too_little_for_a_study_and_it_says_what_it_needs(store, module, no_tuning):
    one = {"category": "bus", "instance": 1, "background": 1, "camera": 0, "rotation": 0, "light": 0}
    with pytest.raises(InsufficientData, match=r"at least \d+ (categories|objects|images)"):
        module.run(planted(store, whole_pose, whole_pose, **one))


@pytest.mark.parametrize("seed", range(12))
def test_any_narrow_selection_gives_results_or_says_what_it_lacks(store, seed):
    rng = np.random.default_rng(seed)
    axes = {"category": CATEGORIES, "instance": (1, 2, 3), "background": (1, 20), "camera": (0, 2), "rotation": (0, 1)}
    filters = {name: rng.choice(own, rng.integers(1, 3), replace=False).tolist() for name, own in axes.items()}
    for module in (transfer, sampling, invariance):
        try:
            result = module.run(planted(store, whole_pose, whole_pose, **filters))
        except InsufficientData as lacking:
            assert "at least" in str(lacking) or "too few" in str(lacking)
        else:
            assert result.figures and all(0 <= row["accuracy"] <= 1 and row["chance"] > 0 for row in result.results)


def test_sampling_reduces_each_training_set_once_for_all_parameters(store, mocker):
    reduce = mocker.spy(sampling, "reduce")
    asked = []
    sampling.run(planted(store, whole_pose, whole_pose, asked=asked, instance="1-2", background=1))
    assert reduce.call_count == len(asked) - 1


def test_sampling_claims_no_lead_within_the_deviations_and_its_bands_hold_both_errors():
    facts = {"target": "light", "layer": "spatial", "test": "new objects", "chance": 0.2, "std": 0.02, "tested": 100}
    table = [
        facts | {"strategy": strategy, "samples": size, "draws": draws, "accuracy": score}
        for size, draws, scores in ((12, 5, (0.3, 0.4)), (24, 2, (0.51, 0.5)), (100, 1, (0.9, 0.6)))
        for strategy, score in zip(("random", "systematic"), scores, strict=True)
    ]
    assert "at 1 of 3 sizes, and trails at 1." in sampling._findings(table)[1]
    assert sampling._figures(table)[0].panels[0].series[0].errors == pytest.approx([0.05, 0.0538, 0.03], abs=1e-4)


def test_unseen_never_trains_on_a_held_out_combination_and_scores_those_apart(store, mocker):
    trained, generalising = [], [1]

    def tune(study, start, rows, targets):
        """Its heads are right on the combinations that it saw. Elsewhere only a network for one target is."""
        seen = {(row.category, row.angle_deg) for row in rows}
        trained.append((rows, seen))

        def score(study, pooled, tested, target):
            assert not {row.object_id for row in tested} & {row.object_id for row in rows}
            right = [len(targets) in generalising or (row.category, row.angle_deg) in seen for row in tested]
            return score_of([True] * len(tested), right)

        return SimpleNamespace(backbone=start, score=score, facts=lambda: {"folder": ""})

    mocker.patch.object(unseen, "tune", tune)
    mocker.patch.object(unseen, "untuned", lambda study: study.backbone)
    result = unseen.run(planted(store, whole_pose, whole_pose))
    held_out = set(result.details["held_out"])
    assert len({name for name, _ in held_out}) == len({angle for _, angle in held_out}) == 3
    assert [(len(rows), len(seen), seen & held_out) for rows, seen in trained[::3]] == [(48, 3, set()), (48, 6, set())]
    found = {
        (networks, test): accuracy(result, target="geometric mean", combinations=6, networks=networks, test=test)
        for networks, test in product(("one network", "two networks"), ("seen", "unseen"))
    }
    assert found == dict.fromkeys(found, 1) | {("one network", "unseen"): 0}
    assert "guess it from the category" not in result.findings[-1]
    generalising.clear()
    assert "guess it from the category" in unseen.run(planted(store, whole_pose, whole_pose)).findings[-1]
    with pytest.raises(InsufficientData, match="3 rotations"):
        unseen.run(planted(store, whole_pose, whole_pose, rotation="0,1"))
