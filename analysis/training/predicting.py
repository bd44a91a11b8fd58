"""Applies a trained folder's network to image files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from analysis.backbones.choice import WEIGHTS_FILE, Backbone
from analysis.training.heads import Heads
from analysis.training.record import RECORD_FILE, Label, TrainingRecord, read_record
from ingest.errors import InputError
from ingest.pictures import CROP_SIZE


@dataclass(frozen=True)
class Answer:
    """One head's likeliest label for one image."""

    label: Label
    probability: float
    probabilities: dict[str, float]  # of every class


class Predictor:
    """A finished training's network and heads."""

    def __init__(self, folder: Path) -> None:
        record = read_record(folder)
        if record is None:
            raise InputError(
                f"{folder} has no {RECORD_FILE}. Name a folder that `turnrig train` wrote, then the images."
            )
        if not record.complete:
            raise InputError(f"The training in {folder} is unfinished. Run its `turnrig train` command again.")
        self.record: TrainingRecord = record
        self.heads = Heads(folder, record)
        self.backbone = Backbone(record.backbone).with_weights(folder / WEIGHTS_FILE)

    def source(self, image: Path) -> Path:
        """The file to read: for a store's frame its crop, if the network learnt from crops."""
        folders = image.absolute().parents
        if self.record.crops and len(folders) > 4 and folders[3].name == "images" and image.is_file():
            beside = folders[4] / "crops" / folders[0].relative_to(folders[3])
            crops = (beside / f"{image.stem}-crop256x256.{suffix}" for suffix in ("png", "jpg"))
            return next(filter(Path.is_file, crops), image)
        return image

    def predict(self, images: Sequence[Path], device: str = "auto") -> Iterator[dict[str, Answer]]:
        """For each image, an answer for each target. It sees the image's central square."""
        from analysis.backbones.devices import open_device, out_of_memory_explained
        from analysis.backbones.loading import load_network
        from analysis.training.feeding import pooled_vectors

        processor = open_device(device)
        side = self.record.side or CROP_SIZE  # a store's images all reach the network by way of a crop's size
        with out_of_memory_explained():
            network = load_network(self.backbone).to(processor)
            for pooled in pooled_vectors(network, Path(), list(map(self.source, images)), side):
                shares = {target: self.heads.probabilities(pooled, target).tolist() for target in self.record.classes}
                for index in range(len(pooled)):
                    yield {target: _answer(self.record.classes[target], shares[target][index]) for target in shares}


def _answer(classes: Sequence[Label], shares: list[float]) -> Answer:
    best = max(shares)
    return Answer(classes[shares.index(best)], best, dict(zip(map(str, classes), shares, strict=True)))
