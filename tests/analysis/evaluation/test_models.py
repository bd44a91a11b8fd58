"""Every kind of model can be evaluated, and the report keeps and shows what was found."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import turnrig
from turnrig import InputError
from turnrig.cli import app

TINY = {"weights": "random", "size": 32}
NAMES = np.array(["boat", "bus", "tank"])


@pytest.fixture
def few(data):
    return data.query(camera=0, light=0, rotation="0-1")


@pytest.fixture
def undrawn(mocker):
    mocker.patch("analysis.evaluation.output.folder.figures_of", return_value={})


def test_function_may_return_names_numbers_scores_or_features(few, read_labels):
    def kinds(batch):
        return read_labels(batch)[0]

    models = {
        "names": lambda batch: [name.upper() for name in NAMES[kinds(batch)]],
        "numbers": kinds,
        "scores": lambda batch: np.eye(3)[(kinds(batch) + 1) % 3],
        "features": lambda batch: np.eye(4)[(kinds(batch) + 1) % 3],
    }
    result = turnrig.evaluate(models, few)
    assert {one.name: one.accuracy for one in result.models} == {"names": 1, "numbers": 1, "scores": 0, "features": 1}
    assert [(one.name, one.behind) for one in result.record.comparisons] == [
        ("numbers", 0),
        ("scores", 1),
        ("features", 0),
    ]
    assert turnrig.evaluate(models["scores"], few, probe=True).models[0].accuracy == 1
    assert turnrig.evaluate(models["scores"], few, labels=["tank", "boat", "bus"]).models[0].accuracy == 1
    with pytest.raises(InputError, match="Say which category each stands for"):
        turnrig.evaluate(kinds, few.query(category="bus,tank"))  # an export of these would number them 0 and 1


def test_classifier_is_limited_to_the_classes_that_have_a_category(few, tmp_path):
    import timm
    import torch

    torch.manual_seed(0)
    torch.save((module := timm.create_model("test_resnet")).state_dict(), tmp_path / "own.pth")
    (tmp_path / "labels.csv").write_text("label,category\nLifeboat,boat\nn04146614,bus\n654,bus\nsloth wagon,bus\n")
    named = turnrig.evaluate(
        "timm/test_resnet", few, labels=tmp_path / "labels.csv", weights=tmp_path / "own.pth", size=32
    )
    own = turnrig.evaluate(module, few, labels={625: "boat", 779: "bus", 654: "bus"}, size=32)
    frame = named.to_pandas()
    wanted = np.array(["boat", "bus", "bus"])[own.features()[:, [625, 779, 654]].argmax(axis=1)]
    assert list(frame.prediction.dropna()) == list(own.to_pandas().prediction.dropna()) == list(wanted[:16])
    assert set(frame.category[frame.correct.isna()]) == {"tank"}
    assert [bool(re.search("sloth wagon|for them: tank", note)) for note in named.models[0].notes] == [True, True]
    assert module.training


def test_trained_folder_answers_with_its_head_and_only_on_objects_that_it_never_saw(data, few, tmp_path):
    record = turnrig.train("category", few, tmp_path / "net", backbone="timm/test_resnet", epochs=1, **TINY)
    result = turnrig.evaluate([tmp_path / "net"], few)
    frame = result.to_pandas()
    assert sorted(set(frame.object_id)) == list(record.test.objects)
    answers = turnrig.predict(tmp_path / "net", [data.path / path for path in frame.path])
    assert list(frame.prediction) == [answer["category"].label for answer in answers]
    assert (result.models[0].name, result.models[0].accuracy) == ("net", record.scores["category"].accuracy)


def test_named_split_trains_and_probes_on_its_training_part_and_scores_its_others(data, few, read_labels, tmp_path):
    objects = data.create_split("fixed").objects
    homes = {part: sorted(name for name in objects if objects[name] == part) for part in objects.values()}
    seen = []

    def features(batch):
        kind, instance, *_ = read_labels(batch)
        seen.append(sorted({f"{name}/{number}" for name, number in zip(NAMES[kind], instance, strict=True)}))
        return np.eye(4)[kind]

    for split in ("fixed", "fixed/test"):
        assert turnrig.evaluate(features, few.query(split=split)).models[0].accuracy == 1
    assert seen == [homes["test"], homes["train"]] * 2
    record = turnrig.train(
        "category", few.query(split="fixed"), tmp_path, backbone="timm/test_resnet", epochs=1, **TINY
    )
    assert (record.train.objects, record.test.objects) == (homes["train"], homes["validation"])


def test_categories_of_one_object_are_not_scored_by_a_probe(few, read_labels):
    result = turnrig.evaluate(lambda batch: np.eye(4)[read_labels(batch)[0]], few.query(instance=1))
    assert (result.models[0].accuracy, bool(result.models[0].drift)) == (None, True)


def test_command_writes_the_contracts_keys_shows_the_weakness_and_keeps_earlier_models(data, predictions, tmp_path):
    def run(*words):
        words = ["evaluate", "--store", data.path, "--out", tmp_path / "out", "--rotation", "0-1", *words]
        told = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout
        return told, json.loads((tmp_path / "out/evaluation.json").read_text())["models"]

    told, (model,) = run("--predictions", predictions(lambda row: row.camera == 5, "<b>weak"))
    assert "is weak at camera 5 (0.0%, and 100.0% elsewhere)" in told
    assert [
        {key: entry[key] for key in ("value", "accuracy", "images", "low", "high")} for entry in model["by"]["camera"]
    ] == [
        {"value": camera, "accuracy": share, "images": 72, "low": share, "high": share}
        for camera, share in ((0, 1), (2, 1), (5, 0))
    ]
    _, models = run(
        "--predictions",
        predictions(lambda row: 0, "<b>weak"),
        "--model",
        "timm/test_resnet",
        "--weights",
        "random",
        "--size",
        32,
    )
    assert [one["name"] for one in models] == [
        "<b>weak, earlier",
        "timm/test_resnet (32 px, random weights)",
        "<b>weak",
    ]
    frames = [pd.read_csv(tmp_path / "out" / one["folder"] / "images.csv") for one in models]
    assert [frame.correct.mean() for frame in frames] == pytest.approx([one["accuracy"] for one in models])
    assert len(np.load(tmp_path / "out" / models[1]["folder"] / "features.npy")) == len(frames[1]) == 216
    page = (tmp_path / "out/index.html").read_text()
    assert ("<b>weak" in page, page.count("<img"), '<span class="tag bad">camera 5' in page) == (False, 6, True)
    assert len(list(tmp_path.glob("out/figures/*.svg"))) == 4
    with pytest.raises(InputError, match="on other images"):
        run("--predictions", predictions(lambda row: 0), "--light", 0)


def test_model_that_shares_no_category_with_the_best_is_not_called_best(few, read_labels, tmp_path, undrawn):
    def scores(batch):
        return np.eye(3)[read_labels(batch)[0]]

    for name, labels in {"one": {0: "boat", 1: "bus"}, "two": {1: "boat", 0: "bus"}, "apart": {2: "tank"}}.items():
        turnrig.evaluate({name: scores}, few, tmp_path, labels=labels)
    assert (tmp_path / "index.html").read_text().count(">best<") == 1


def test_predictions_are_scored_without_the_analysis_extra(data, predictions, tmp_path):
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'sklearn', 'matplotlib', 'safetensors', 'timm']))\n"
        "from turnrig.cli import main; main()"
    )
    words = ["evaluate", "--store", data.path, "--out", tmp_path / "out", "--predictions", predictions(lambda row: 0)]
    done = subprocess.run([sys.executable, "-c", code, *words, "--json"], capture_output=True, text=True)
    assert json.loads(done.stdout)["models"][0]["accuracy"] == 1, done.stderr


def test_predictions_file_as_people_save_it(data, few, tmp_path, undrawn):
    rows = list(few)
    paths = [f"./{rows[0].path}", rows[1].path.replace("/", "\\"), data.path / rows[2].path, "gone.png"]
    lines = [
        f'{n},"{said}", {path}'
        for n, (path, said) in enumerate(zip(paths, (" Boat ", "=1+1", "boat", "bus"), strict=True))
    ]
    (tmp_path / "p.csv").write_text("\r\n".join([",Prediction,Path", *lines, lines[0], ",,", ""]), "utf-8-sig")
    result = turnrig.evaluate(tmp_path / "p.csv", few, tmp_path / "out")
    assert result.record.model_dump(mode="json") == json.loads((tmp_path / "out/evaluation.json").read_text())
    assert list(pd.read_csv(tmp_path / "out/models/p/images.csv").prediction) == ["boat", "'=1+1", "boat"]
    notes = " ".join([*result.record.notes, *result.models[0].notes])
    assert re.search(r"21 images .* have no prediction.*1 predictions in p.csv, such as gone.png.*'=1\+1'", notes)


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (b"", "It is empty"),
        (b"path;prediction\nPATH;boat", "parted by commas"),
        (b"path,prediction\n", "no prediction under"),
        (b"path,prediction\nPATH,boat\nPATH,bus", "line 3: .* second prediction"),
        (b"path,prediction\nPATH,boat,0.9", "line 2: it has 3 cells"),
        (b'path,prediction\nPATH,"boat', "no CSV"),
        (b"path,prediction\nPATH,b\xe5t", "not UTF-8"),
        (b"path,prediction\nboat1.png,boat", "A path there is 'boat1.png', and one in the store is 'collections/"),
        (b"path,prediction\nPATH,ship", "No prediction of p is a category"),
    ],
)
def test_bad_predictions_file_is_named(few, tmp_path, content, told):
    (tmp_path / "p.csv").write_bytes(content.replace(b"PATH", next(iter(few)).path.encode()))
    with pytest.raises(InputError, match=told):
        turnrig.evaluate(tmp_path / "p.csv", few, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_wrong_arguments_are_named_at_once(data, tmp_path):
    (tmp_path / "evaluation.json").write_text("{}")
    with pytest.raises(InputError) as refused:
        turnrig.evaluate([3, "no such"], data, tmp_path, sample=0, camera="x")
    assert len(refused.value.problems) == 5
    with pytest.raises(InputError, match="`selection` takes a store's path"):
        turnrig.evaluate("alexnet", list(data.query()))
