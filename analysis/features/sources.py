"""Chooses where a model's features come from: the cache and its workers, or the caller's own code."""

from dataclasses import dataclass, replace
from pathlib import Path

from analysis.backbones.choice import PYTHON, Backbone, choose_backbone
from analysis.features.cache import cache_folder
from analysis.features.callables import CallableRunner, Function, Transform, name_of
from analysis.features.extractor import Extractor
from analysis.progress import Progress, Say
from ingest.errors import Argument, DropOption, InputError
from ingest.parallel.executor import Workers

FeatureSource = Extractor | CallableRunner


def backbone_of(
    model: str | Path | Function | None,
    weights: str | Path | None,
    seed: int,
    size: int | None,
    transform: Transform | None = None,
) -> Backbone:
    """As `choose_backbone`, but a torch module or a function can be given too."""
    if not callable(model):
        if transform is not None:
            raise InputError(Argument("transform"), f"is for a torch module or a function, and {model} is neither.")
        return choose_backbone(model, weights, seed, size)
    if weights is not None:
        raise InputError(f"{name_of(model)} is run with the weights that it has.", DropOption("weights", "run it"))
    return replace(choose_backbone(size=size), name=PYTHON + name_of(model))


@dataclass(frozen=True)
class FeatureSources:
    """What all the models of one run share: the store's folder, the cache, the workers and the device."""

    root: Path
    cache: Path | None
    workers: Workers
    device: str
    progress: Progress
    say: Say

    def extractor(self, *, main_layers: bool = True) -> Extractor:
        folder = cache_folder(self.root, self.cache, self.say)
        return Extractor(self.root, folder, self.workers, self.device, self.progress, main_layers=main_layers)

    def runner(self, model: Function, size: int | None, transform: Transform | None) -> CallableRunner:
        if self.workers.address:
            raise InputError(f"{name_of(model)} runs only in this process.", DropOption("scheduler", "run it here"))
        return CallableRunner(model, self.root, self.workers, self.progress, size, transform)
