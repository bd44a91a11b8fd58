import json
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from typer.testing import CliRunner

from ingest.errors import InputError, TurnrigError
from turnrig.api.training import predict, train
from turnrig.cli import app
from turnrig.terminal.wording import worded

TINY = {"backbone": "timm/test_resnet", "weights": "random", "size": 32, "device": "cpu"}
SHORT = TINY | {"category": "boat,bus", "light": 0, "epochs": 2, "batch": 8}  # 6 steps


def turnrig(*words):
    done = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture(scope="module")
def model(striped_store, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "model"
    options = [word for name, value in TINY.items() for word in (f"--{name}", value)]
    options += ["--rate", 0.05, "--head-rate", 0.05, "--epochs", 10, "--json"]
    told = turnrig("train", "--target", "camera,category", "--store", striped_store, "--out", out, *options)
    return out, json.loads(told)


def objects_in(paths):
    return {f"{name[0]}/{int(name[1][1:])}" for path in paths for name in [Path(path).name.split("-")]}


def test_training_learns_each_head_and_scores_it_on_other_objects(model):
    out, told = model
    assert told["classes"] == {"category": ["boat", "bus", "tank", "train"], "camera": [0, 1]}
    assert {name: score["chance"] for name, score in told["scores"].items()} == {"category": 0.25, "camera": 0.5}
    assert min(score["accuracy"] for score in told["scores"].values()) >= 0.9
    split = json.loads((out / "split.json").read_text())
    taught, tested = objects_in(split["train"]), objects_in(split["test"])
    assert (len(taught), len(tested), taught & tested) == (12, 4, set())
    assert (set(told["train"]["objects"]), set(told["test"]["objects"])) == (taught, tested)
    assert {path.name for path in out.glob("[!.]*")} == {"split.json", "training.json", "weights.safetensors"}


def test_predict_gives_the_held_out_score_from_a_moved_folder(model, striped_store, tmp_path):
    out, told = model
    moved = shutil.copytree(out, tmp_path / "moved")
    paths = [striped_store / path for path in json.loads((out / "split.json").read_text())["test"]]
    answers = json.loads(turnrig("predict", moved, *paths, "--json"))["predictions"]
    assert [answer["path"] for answer in answers] == list(map(str, paths))
    right = [path.name.startswith(answer["category"]["label"]) for path, answer in zip(paths, answers, strict=True)]
    assert sum(right) / len(right) == told["scores"]["category"]["accuracy"]
    assert sum(answers[0]["camera"]["probabilities"].values()) == pytest.approx(1)
    assert turnrig("predict", moved, paths[0]).splitlines()[1].split()[1] == "boat"


def test_predict_reads_the_crop_of_a_frame_in_a_store(model, striped_store, tmp_path):
    boat, bus = (next(striped_store.rglob(f"{category}-*.jpg")) for category in ("boat", "bus"))
    frame = tmp_path / "images/bus/bus-0001/background-0001/bus-i0001-b0001-c00-r00-l0-f1.jpg"
    crop = tmp_path / "crops/bus/bus-0001/background-0001/bus-i0001-b0001-c00-r00-l0-f1-crop256x256.png"
    for source, copy, label in ((boat, frame, "boat"), (bus, crop, "bus")):
        copy.parent.mkdir(parents=True)
        shutil.copy(source, copy)
        assert turnrig("predict", model[0], frame).splitlines()[1].split()[:2] == [str(frame), label]


def test_predict_names_every_file_that_is_no_image(model, tmp_path):
    (tmp_path / "notes.png").write_text("no picture")
    with pytest.raises(InputError, match=r"(?s)notes.png cannot be read: it is no image.*gone.png cannot be read"):
        turnrig("predict", model[0], tmp_path / "notes.png", tmp_path / "gone.png")
    with pytest.raises(InputError, match=r"has no training\.json"):
        turnrig("predict", tmp_path, tmp_path / "notes.png")


def test_training_on_from_a_folder_never_tests_an_object_that_it_has_seen(model, striped_store, tmp_path):
    out, told = model
    card = train("light", striped_store, tmp_path, weights=out, epochs=0.3, seed=5, hold_out=0.5, device="cpu")
    assert card.test.objects == told["test"]["objects"]
    assert (card.backbone, card.preprocessing.size, card.random_start) == ("timm/test_resnet", 32, True)


class Killed(BaseException):
    pass


def kill():
    raise Killed


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("stop", "raised", "every_s", "kept"), [(ctrl_c, KeyboardInterrupt, 1e9, 3), (kill, Killed, 0, 2)]
)
def test_a_stopped_training_resumes_to_the_same_bytes(
    striped_store, tmp_path, monkeypatch, stop, raised, every_s, kept
):
    whole = train("category", striped_store, tmp_path / "whole", **SHORT)
    monkeypatch.setattr("analysis.training.fitting.CHECKPOINT_EVERY_S", every_s)
    out, steps = tmp_path / "stopped", []
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        with pytest.raises(raised):
            train("category", striped_store, out, progress=lambda _, done, __: done == 3 and stop(), **SHORT)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    with pytest.raises(InputError, match="unfinished"):
        turnrig("predict", out, "any.png")
    with pytest.raises(InputError, match=r"an unfinished training that differs in: head_rate \(0.01, now 0.1\)"):
        train("category", striped_store, out, head_rate=0.1, **SHORT)

    def note(label, done, total):
        steps.extend([done] * label.startswith("Training"))

    assert train("category", striped_store, out, progress=note, **SHORT) == whole
    assert steps == list(range(kept + 1, 7))
    assert (out / "weights.safetensors").read_bytes() == (tmp_path / "whole/weights.safetensors").read_bytes()


def test_a_finished_folder_is_never_changed(striped_store, tmp_path):
    card = train("category", striped_store, tmp_path, **SHORT)
    held = {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    assert train("category", striped_store, tmp_path, progress=lambda *_: kill(), **SHORT) == card
    for other, named in (({"light": 1}, "training images"), ({"seed": 1}, "starting weights")):
        with pytest.raises(InputError, match=f"a finished training that differs in: .*{named}"):
            train("category", striped_store, tmp_path, **SHORT | other)
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another turnrig"):
        train("category", striped_store, tmp_path, **SHORT)
    assert {path: path.read_bytes() for path in tmp_path.glob("[!.]*")} == held


def test_a_folder_of_other_files_is_refused(striped_store, tmp_path):
    (tmp_path / "weights.safetensors").write_text("mine")
    for out, told in (
        (tmp_path, "other files"),
        (tmp_path / "weights.safetensors", "a file"),
        (striped_store / "m", "inside"),
    ):
        with pytest.raises(InputError, match=told):
            train("category", striped_store, out, **SHORT)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_numbers_may_come_from_numpy(striped_store, tmp_path):
    numbers = {"size": 32, "seed": 1, "batch": 8, "sample": 16, "epochs": 1}
    said = []
    card = train(
        "category", striped_store, tmp_path, say=said.append, **SHORT | {k: np.int64(n) for k, n in numbers.items()}
    )
    assert (card.complete, card.preprocessing.size, card.recipe.seed) == (True, 32, 1)
    assert said[0] == "16 of the 32 images are drawn. `sample` sets how many."


def test_instances_are_learnt_from_a_split_by_image(striped_store, tmp_path):
    card = train("instance", striped_store, tmp_path, split_by="image", **SHORT | {"instance": "1-2"})
    assert card.classes["instance"] == ["boat/1", "boat/2", "bus/1", "bus/2"]
    assert (card.train.images, card.test.images) == (12, 4)


@pytest.mark.parametrize(
    ("target", "options", "told"),
    [
        ("colour", {}, "--target does not know 'colour'"),
        ("instance", {}, "add --split-by image"),
        ("focus", {}, "at least 2 values of focus, and the selection has only one"),
        ("category", {"instance": 1}, "No object can be held out"),
        ("category", {"category": "ufo"}, "No grid or photograph of .* passes"),
        ("category", {"rate": float("nan")}, "--rate takes a number"),
        ("category", {"batch": 1, "sample": 10**9}, r"(?s)--sample takes.*--batch takes"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(striped_store, tmp_path, target, options, told):
    with pytest.raises(InputError) as refusal:
        train(target, striped_store, tmp_path / "out", **SHORT | options)
    assert re.search(told, worded(refusal.value.message))
    assert not (tmp_path / "out").exists()


def test_predict_from_python_takes_one_path_or_several(model, striped_store):
    boat, bus = (next(striped_store.rglob(f"{category}-*.jpg")) for category in ("boat", "bus"))
    assert [answer["category"].label for answer in predict(model[0], [boat, bus])] == ["boat", "bus"]
    assert [answer["category"].label for answer in predict(str(model[0]), str(bus))] == ["bus"]


@pytest.mark.parametrize("text", ["CUDA out of memory. Tried to allocate 2 GiB", "MPS backend out of memory"])
def test_a_full_gpu_is_an_error_that_says_what_to_do(model, striped_store, tmp_path, mocker, text):
    mocker.patch("analysis.backbones.network.Network.forward", side_effect=RuntimeError(text))
    with pytest.raises(TurnrigError) as failure:
        train("category", striped_store, tmp_path, **SHORT)
    assert re.search(r"memory is full.*--device cpu", worded(failure.value.message))
    with pytest.raises(TurnrigError, match="memory is full"):
        predict(model[0], next(striped_store.rglob("boat-*.jpg")))
