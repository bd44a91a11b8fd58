"""Gives the features of images: from the cache where it has them, and otherwise from the workers."""

import hashlib
import os
import platform
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np

from analysis.backbones.choice import Backbone
from analysis.features.cache import FeatureCache, Features
from analysis.features.images import Image, content_key, file_sha256
from analysis.features.jobs import ExtractionJob, NetworkFacts, NetworkRequest
from analysis.progress import Progress, ignore
from ingest.errors import InputError
from ingest.parallel.executor import Workers

_REVISION = 1  # raise it when a change to the code changes features
_IMAGES_A_TASK = 32  # a multiple of every batch size


class Extractor:
    """Computes and caches the features of named backbones.

    With `main_layers`, the spatial and pooled layers are cached whichever are asked for, as the next study will want
    them.
    """

    def __init__(
        self,
        root: Path,
        cache: Path,
        workers: Workers,
        device: str = "auto",
        progress: Progress = ignore,
        *,
        main_layers: bool = True,
    ) -> None:
        self.device = device
        self._root = root.absolute()
        self._cache = cache
        self._main_layers = main_layers
        self._workers = workers
        self._progress = progress
        self.probe_cache = FeatureCache(cache / "probes.sqlite")  # for what probes make of these features
        self._loaded: dict[NetworkRequest, NetworkFacts] = {}

    def facts(self, backbone: Backbone) -> NetworkFacts:
        """The network's hash, layers and input. An earlier run's note of them saves importing torch."""
        request = self._request(backbone)
        with suppress(OSError, ValueError):
            return self._loaded.get(request) or NetworkFacts.model_validate_json(self._note(request).read_bytes())
        return self._load(request)

    def features(
        self, backbone: Backbone, images: Sequence[Image], layers: Sequence[str], side: int | None = None
    ) -> dict[str, Features]:
        """For each layer, a row for each image. `side` first scales the images down to that many pixels."""
        facts = self.facts(backbone)
        if unknown := [layer for layer in layers if layer not in facts.layers]:
            raise InputError(f"{backbone.name} has no layer {unknown[0]!r}. It has: {', '.join(facts.layers)}.")
        images = [image.absolute() if isinstance(image, Path) else image for image in images]
        places = defaultdict(list)
        for place, image in enumerate(images):
            places[content_key(self._root, image)].append(place)
        features = {layer: np.empty((len(images), 0), np.float32) for layer in layers}

        def keep(key: str, layer: str, vector: Features) -> None:
            if not features[layer].size:
                features[layer] = np.empty((len(images), len(vector)), np.float32)
            features[layer][places[key]] = vector

        # Processors differ in the last bits, and a result must not depend on which of them filled the cache.
        name = _digest(backbone.name, facts.sha256, facts.preprocessing, side, facts.device)
        cache = FeatureCache(self._cache / f"{name}.sqlite")
        absent = {layer: set(places) for layer in layers}
        for layer in layers:
            for key, vector in cache.read(places, layer):
                keep(key, layer, vector)
                absent[layer].remove(key)
        due = [(key, images[at[0]]) for key, at in places.items() if any(key in keys for keys in absent.values())]
        if not due:
            return features
        request = self._request(backbone)
        if self._load(request) != facts:  # the publisher has changed the weights, or the machine its GPU
            return self.features(backbone, images, layers, side)
        also = (backbone.spatial, backbone.pooled) if self._main_layers else ()
        made = tuple(dict.fromkeys((*layers, *also)))
        job = ExtractionJob(request, facts, self._root, made, side)
        tasks = [due[first : first + _IMAGES_A_TASK] for first in range(0, len(due), _IMAGES_A_TASK)]
        done = 0
        self._progress(title := f"Running {backbone.name}", done, len(due))
        for task, extracted in zip(tasks, self._workers.map(partial(_extract, job), tasks), strict=True):
            cache.write([key for key, _ in task], extracted)
            for layer in layers:
                for (key, _), vector in zip(task, extracted[layer], strict=True):
                    keep(key, layer, vector)
            done += len(task)
            self._progress(title, done, len(due))
        return features

    def _request(self, backbone: Backbone) -> NetworkRequest:
        return NetworkRequest(backbone, tuple(map(file_sha256, backbone.files)), self.device)

    def _load(self, request: NetworkRequest) -> NetworkFacts:
        if request not in self._loaded:
            (self._loaded[request],) = self._workers.map(_describe, [request])
            # A note that is cut short is no JSON, so it needs no lock.
            with suppress(OSError):
                self._note(request).write_text(self._loaded[request].model_dump_json())
        return self._loaded[request]

    def _note(self, request: NetworkRequest) -> Path:
        machine = (self._workers.address or platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"))
        libraries = [version(library) for library in ("torch", "torchvision", "timm")]
        if request.backbone.from_hugging_face:
            with suppress(PackageNotFoundError):  # loading the network says that it is missing
                libraries.append(version("transformers"))
        name = _digest(
            replace(request.backbone, weights=None), request.files_sha256, request.device, machine, libraries
        )
        return self._cache / f"{name}.json"


# These two import torch where they run: not at all from a full cache, and on a cluster only in its workers.
def _describe(request: NetworkRequest) -> NetworkFacts:
    from analysis.features.extraction import facts_of

    return facts_of(request)


def _extract(job: ExtractionJob, images: Sequence[tuple[str, Image]]) -> dict[str, Features]:
    from analysis.features.extraction import extract

    return extract(job, images)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr((_REVISION, *parts)).encode()).hexdigest()[:32]
