"""Names the categories with a linear probe on a model's features. The probe never sees an object that it names."""

import hashlib
from importlib.metadata import version

import numpy as np

from analysis.evaluation.table import Codes, ScoredImages
from analysis.features.cache import FeatureCache, Features
from analysis.probes import Labels, Probe, deal, gram

MOST_TAUGHT = 4000  # images for one probe, whose time grows with their square
_AT_ONCE = 4096
_LAYER = "probe"


def predict(taught: Features, labels: Labels, tested: Features, cache: FeatureCache | None) -> Labels:
    """A probe's labels for `tested`. They are cached, as importing scikit-learn and fitting take seconds."""
    classes, codes = np.unique(labels, return_inverse=True)
    digest = hashlib.sha256(f"{version('scikit-learn')} {taught.shape} {tested.shape}".encode())
    for array in (taught, codes, tested):
        digest.update(np.ascontiguousarray(array).data)
    key = digest.hexdigest()
    if cache and (known := dict(cache.read([key], _LAYER))):
        return classes[known[key].astype(np.intp)]
    probe = Probe(gram(taught), codes)
    blocks = (tested[first : first + _AT_ONCE] for first in range(0, len(tested), _AT_ONCE))
    said: Codes = np.concatenate([probe.predict(gram(block, taught)) for block in blocks])
    if cache:
        cache.write([key], {_LAYER: said[None].astype(np.float32)})
    return classes[said]


def folds_by_object(table: ScoredImages, seed: int) -> Codes:
    """Each image's fold, or -1 where its category has no other object to learn from, or no rival category."""
    categories = table.categories.codes
    objects = np.bincount(categories[np.unique(table.objects, return_index=True)[1]], minlength=categories.max() + 1)
    folds = np.full(len(table), -1)
    if (objects > 1).sum() > 1:
        usable = np.flatnonzero(objects[categories] > 1)
        for fold, places in enumerate(deal(table.objects[usable], categories[usable], np.random.default_rng(seed))):
            folds[usable[places]] = fold
    return folds


def cross_predict(
    table: ScoredImages, features: Features, folds: Codes, seed: int, cache: FeatureCache | None
) -> Codes:
    """Each image's category by the probe of the other folds, as its place in the table's, or -1 without a fold."""
    predicted = np.full(len(table), -1)
    for fold in range(folds.max() + 1):
        taught, tested = np.flatnonzero((folds >= 0) & (folds != fold)), folds == fold
        if len(taught) > MOST_TAUGHT:
            taught = np.sort(np.random.default_rng([seed, fold]).choice(taught, MOST_TAUGHT, replace=False))
        predicted[tested] = predict(features[taught], table.categories.codes[taught], features[tested], cache)
    return predicted
