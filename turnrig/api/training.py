"""`turnrig.train` and `turnrig.predict`: fine-tuning on a selection, and using the result, from Python."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.progress import Progress, Say, ignore
from ingest.errors import Argument, InputError, Problems, UseOption
from ingest.extras import need_extra
from ingest.model.filters import Term, choose
from ingest.mounts import local_path
from turnrig.api.arguments import LARGEST_SEED, Images, check_range, select, types_checked

if TYPE_CHECKING:
    from analysis.training.predicting import Answer
    from analysis.training.record import SplitBy, TrainingRecord

SAMPLE = 25_000  # with a fifth held out, the paper's 20,000
_MOST_IMAGES = 2_000_000  # their rows take about 1.5 GB


@types_checked
def train(
    target: str | Sequence[str],
    store: Images,
    out: str | Path,
    *,
    backbone: str | Path | None = None,
    weights: str | Path | None = None,
    device: str = "auto",
    size: int | None = None,
    sample: int = SAMPLE,
    hold_out: float = 0.2,
    split_by: "SplitBy" = "object",
    epochs: float | None = None,
    batch: int = 16,
    rate: float = 0.001,
    head_rate: float = 0.01,
    seed: int = 0,
    progress: Progress = ignore,
    say: Say = ignore,
    **filters: Term,
) -> "TrainingRecord":
    """Fine-tune into the folder `out`, or continue there, as `turnrig train` does."""
    need_extra("analysis")
    from analysis.backbones.choice import choose_backbone
    from analysis.training import folder
    from analysis.training.examples import TARGETS
    from analysis.training.pipeline import TrainingOptions, train_on

    out, seed = local_path(out), int(seed)
    problems = Problems()
    with problems:
        targets = sorted(choose("target", target, TARGETS), key=TARGETS.index)
        if "instance" in targets and split_by == "object":
            raise InputError(
                "A held-out object cannot be named by a network that never saw it.",
                UseOption("split_by", "hold out images instead", "image"),
            )
    with problems:
        if callable(backbone):
            raise InputError(
                Argument("backbone"),
                "takes a model's name or folder here. Save a module's state_dict() as its weights.",
            )
        start = choose_backbone(backbone, weights, seed, size)
    with problems:
        selection = select(store, filters)
        if out.resolve().is_relative_to(selection.store.root.resolve()):
            raise InputError(f"{out} is inside the store. Train into a folder outside it.")
    with problems:
        folder.inspect(out)
    if split_by not in ("object", "image"):
        problems.add(Argument("split_by"), f"takes object or image, not {split_by!r}.")
    for name, value, least, most in (
        ("sample", sample, 4, _MOST_IMAGES),
        ("hold_out", hold_out, 0.01, 0.9),
        ("epochs", epochs, 0.001, 1000),
        ("batch", batch, 2, 1024),
        ("rate", rate, 0, 10),
        ("head_rate", head_rate, 0.00001, 10),
        ("seed", seed, 0, LARGEST_SEED),
    ):
        check_range(problems, name, value, least, most)
    problems.raise_any()

    options = TrainingOptions(targets, sample, hold_out, split_by, epochs, batch, rate, head_rate, seed, device.lower())
    return train_on(selection, start, out, options, progress, say)


@types_checked
def predict(
    folder: str | Path,
    images: str | Path | Iterable[str | Path],
    *,
    device: str = "auto",
    progress: Progress = ignore,
    say: Say = ignore,
) -> list[dict[str, "Answer"]]:
    """For each image, an answer for each target that `folder` was trained for, as `turnrig predict` gives."""
    need_extra("analysis")
    from analysis.features.images import image_sizes
    from analysis.training.predicting import Predictor

    predictor = Predictor(local_path(folder))
    given: list[object] = [images] if isinstance(images, str | PathLike) else list(images)
    paths = [local_path(image) for image in given if isinstance(image, str | PathLike)]
    if len(paths) < len(given):
        raise InputError(Argument("images"), "takes the paths of image files. To score a selection, use `evaluate`.")
    sizes = image_sizes(list(map(predictor.source, paths)))
    if predictor.record.crops and (oblong := sum(width != height for width, height in sizes)):
        say(f"The network learnt from square crops about the object. It sees the central square of {oblong:,} images.")
    answers = []
    for answer in predictor.predict(paths, device.lower()):
        answers.append(answer)
        progress("Predicting", len(answers), len(paths))
    return answers
