"""Gets each model's answers for the images: a category for each, and its features where it has any."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.backbones.choice import SCORES, ClassNames
from analysis.evaluation.models import probing
from analysis.evaluation.models.choosing import NetworkModel
from analysis.evaluation.models.labels import LabelMap, best_of
from analysis.evaluation.table import Codes, Column, Mask, ScoredImages
from analysis.features.cache import FeatureCache, Features
from analysis.features.callables import Transform, pooled
from analysis.features.extractor import Extractor
from analysis.features.sources import FeatureSources
from ingest.errors import Argument, InputError, Message, UseOption
from ingest.model.rows import Row


@dataclass
class Answers:
    """One model's prediction for each image of a table. The predictions' values begin with the table's categories."""

    method: str
    predictions: Column  # an image without one is not scored
    features: Features | None = None
    folds: Codes | None = None
    notes: list[str] = field(default_factory=list)
    input_px: int | None = None  # this and the next are known for a network that turnrig loads
    weights_sha256: str | None = None

    @property
    def scored(self) -> Mask:
        return self.predictions.codes >= 0

    def right(self, table: ScoredImages) -> Mask:
        return np.asarray(self.predictions.codes == table.categories.codes)

    @property
    def sha256(self) -> str:
        digest = hashlib.sha256(self.predictions.codes.tobytes())
        digest.update(b"" if self.features is None else np.ascontiguousarray(self.features).data)
        return digest.hexdigest()


def labelled(table: ScoredImages, said: Sequence[object], labels: LabelMap, name: str, method: str) -> Answers:
    """The answers of a model that `said` one label for each image."""
    meant = labels.of_labels(set(said), name)
    values = [*table.categories.values, *sorted(set(meant.values()) - set(table.categories.values))]
    places = {value: place for place, value in enumerate(values)}
    code_of = {label: places[category] for label, category in meant.items()}
    codes = np.fromiter(map(code_of.__getitem__, said), np.intp, len(said))
    answers = Answers(method, Column("prediction", values, values, codes))
    if strange := [place for place, value in enumerate(values) if value not in labels.categories]:
        answers.notes.append(
            f"{np.isin(codes, strange).sum():,} predictions, such as {values[strange[0]][:40]!r}, are no category of "
            "the store. They count as errors."
        )
    return answers


@dataclass(frozen=True)
class NetworkRunner:
    """Runs networks and functions on the images of one evaluation."""

    table: ScoredImages
    rows: Sequence[Row]
    probe_rows: Sequence[Row] | None  # what a probe learns from; None for folds within the images
    labels: LabelMap
    sources: FeatureSources
    transform: Transform | None
    always_probe: bool
    seed: int

    def answers(self, model: NetworkModel) -> Answers:
        if model.function is None:
            extractor = self.sources.extractor(main_layers=False)
            answers = self._of_network(model, extractor)
            facts = extractor.facts(replace(model.backbone, classifier=self._asks_classifier(model)))
            answers.input_px, answers.weights_sha256 = facts.preprocessing.size, facts.sha256
        else:
            answers = self._of_function(model)
        if model.backbone.random:
            answers.notes.append("Its weights are RANDOM, or were tuned from random ones.")
        return answers

    def _asks_classifier(self, model: NetworkModel) -> bool:
        return bool(self.labels.given) and not (self.always_probe or model.trained)

    def _of_network(self, model: NetworkModel, extractor: Extractor) -> Answers:
        backbone, trained = model.backbone, model.trained
        side = trained.record.side if trained else None
        if self._asks_classifier(model):
            with_classifier = replace(backbone, classifier=True)
            if classes := extractor.facts(with_classifier).classes:
                found = extractor.features(with_classifier, self.rows, (backbone.pooled, SCORES))
                return self._classified(model, found[SCORES], classes, found[backbone.pooled])

        def features(rows: Sequence[Row]) -> Features:
            return extractor.features(backbone, rows, [backbone.pooled], side)[backbone.pooled]

        own = features(self.rows)
        if trained and "category" in trained.record.classes and not self.always_probe:
            said = trained.heads.answers(own, "category").tolist()
            answers = labelled(self.table, said, replace(self.labels, given={}), model.name, "its own category head")
            return self._only_for(replace(answers, features=own), trained.record.classes["category"])
        return self._probed(own, None if self.probe_rows is None else features(self.probe_rows), extractor.probe_cache)

    def _of_function(self, model: NetworkModel) -> Answers:
        assert model.function is not None
        runner = self.sources.runner(model.function, model.backbone.size, self.transform)

        def outputs(rows: Sequence[Row]) -> NDArray[Any]:
            return np.concatenate([batch if batch.ndim == 1 else pooled(batch) for batch in runner.outputs(rows)])

        own = outputs(self.rows)
        if own.ndim == 1:
            return labelled(self.table, own.tolist(), self.labels, model.name, "the labels that it returns")
        if self.labels.given and not self.always_probe:
            return self._classified(model, own, runner.class_names(own.shape[1]), own)
        if own.shape[1] == len(names := self.labels.categories) and not (self.always_probe or self.labels.renumbered):
            answers = labelled(self.table, best_of(own, dict(enumerate(names))), self.labels, model.name, "its scores")
            told = f"It has an output for each category, so they are read as the scores of {', '.join(names)}."
            return replace(answers, features=own, notes=[Message(told, UseOption("probe", "read them as features"))])
        return self._probed(own, None if self.probe_rows is None else outputs(self.probe_rows))

    def _classified(self, model: NetworkModel, scores: Features, classes: ClassNames, features: Features) -> Answers:
        if not (outputs := self.labels.of_outputs(classes)):
            example = f" Its first is 0, or {classes[0][0]!r}." if classes[0] else ""
            raise InputError(
                Argument("labels"), f"names none of the {len(classes):,} classes of {model.name}.{example}"
            )
        method = f"its own classifier, limited to the {len(outputs):,} classes that have a category"
        answers = labelled(self.table, best_of(scores, outputs), replace(self.labels, given={}), model.name, method)
        if unused := self.labels.unused_by(classes):
            answers.notes.append(f"It has no class named {', '.join(repr(label) for label in unused[:10])}.")
        return self._only_for(replace(answers, features=features), outputs.values())

    def _probed(self, features: Features, taught: Features | None, cache: FeatureCache | None = None) -> Answers:
        table = self.table
        if taught is not None and self.probe_rows is not None:
            categories = np.array([row.category for row in self.probe_rows])
            said = probing.predict(taught, categories, features, cache).tolist()
            objects = len({row.object_id for row in self.probe_rows})
            method = f"a linear probe, fitted on {len(taught):,} other images of {objects:,} objects"
            answers = labelled(table, said, replace(self.labels, given={}), "the probe", method)
            return self._only_for(replace(answers, features=features), categories.tolist())
        folds = probing.folds_by_object(table, self.seed)
        codes = probing.cross_predict(table, features, folds, self.seed, cache)
        method = f"a linear probe, in {folds.max() + 1} folds by object" if folds.max() >= 0 else "features only"
        answers = Answers(method, replace(table.categories, name="prediction", codes=codes), features, folds)
        if alone := [table.categories.values[code] for code in np.unique(table.categories.codes[folds < 0])]:
            answers.notes.append(f"Not scored: {', '.join(alone)}. A probe needs 2 categories with 2 objects each.")
        return answers

    def _only_for(self, answers: Answers, known: Collection[object]) -> Answers:
        """A category that the model cannot name says nothing of how well it sees, so it is not scored."""
        categories, known = self.table.categories, set(known)
        if lacking := [code for code, name in enumerate(categories.values) if name not in known]:
            answers.predictions.codes[np.isin(categories.codes, lacking)] = -1
            names = ", ".join(categories.values[code] for code in lacking)
            answers.notes.append(f"Not scored, because it has no class for them: {names}.")
        return answers
