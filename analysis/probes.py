"""The paper's probe: centre, reduce by SVD, and fit a linear SVM with C = 1.

An SVD that keeps as many dimensions as there are training images only turns the space, which changes no dot product.
So one Gram matrix gives the same classifier for every target and fold, and the SVD need not be made.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingest.parallel.executor import cores

Gram = NDArray[np.float64]
Labels = NDArray[Any]
Indices = NDArray[np.intp]
FOLDS = 5
_BLOCK = 512  # rows and columns that are held in double precision at once
_FOLD_BYTES = 1 << 30  # of kernels, for the folds that are fitted side by side


@dataclass(frozen=True)
class Score:
    """A classifier's accuracy on some images, with the true and the predicted labels."""

    accuracy: float
    std: float  # over folds; for one test set, the binomial standard error
    truth: Labels
    predicted: Labels

    @property
    def tested(self) -> int:
        return len(self.truth)

    @property
    def chance(self) -> float:
        """The best that ignoring the images can do: the commonest label's share."""
        return float(np.unique(self.truth, return_counts=True)[1].max() / self.tested)

    def facts(self) -> dict[str, float]:
        return {"accuracy": self.accuracy, "std": self.std, "chance": self.chance, "tested": self.tested}

    def confusion(self) -> tuple[list[Any], list[list[int]]]:
        """The classes, and for each true one how often each was predicted."""
        classes, codes = np.unique(np.concatenate([self.truth, self.predicted]), return_inverse=True)
        counts = np.zeros((len(classes), len(classes)), int)
        np.add.at(counts, (codes[: self.tested], codes[self.tested :]), 1)
        return classes.tolist(), counts.tolist()


def score_of(truth: Sequence[Any] | Labels, predicted: Sequence[Any] | Labels) -> Score:
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    accuracy = float(np.mean(truth == predicted))
    return Score(accuracy, float(np.sqrt(accuracy * (1 - accuracy) / len(truth))), truth, predicted)


def gram(features: NDArray[Any], others: NDArray[Any] | None = None) -> Gram:
    """The dot product of each row with each row of `others`, or of itself.

    In double precision, because centring subtracts nearly equal numbers.
    """
    across = features if others is None else others
    products = np.zeros((len(features), len(across)))

    def fill(top: int, first: int) -> None:
        rows, columns = slice(top, top + _BLOCK), slice(first, first + _BLOCK)
        for start in range(0, features.shape[1], _BLOCK):
            part = slice(start, start + _BLOCK)
            left = features[rows, part].astype(np.float64)
            right = left if others is None and first == top else across[columns, part].astype(np.float64)
            products[rows, columns] += left @ right.T
        if others is None:
            products[columns, rows] = products[rows, columns].T

    with ThreadPoolExecutor(cores()) as pool:
        tiles = product(range(0, len(features), _BLOCK), range(0, len(across), _BLOCK))
        list(pool.map(lambda tile: fill(*tile), (tile for tile in tiles if others is not None or tile[0] <= tile[1])))
    return products


class Probe:
    """A linear SVM. It is fitted on the Gram matrix of the training images, which it overwrites."""

    def __init__(self, kernel: Gram, labels: Labels) -> None:
        from sklearn.svm import SVC

        self._classes, codes = np.unique(labels, return_inverse=True)
        self._means = kernel.mean(axis=0)
        _centre(kernel, self._means)
        self._machine = SVC(kernel="precomputed", C=1).fit(kernel, codes) if len(self._classes) > 1 else None

    def predict(self, kernel: Gram) -> Labels:
        """From the dot products of each test image with the training images, which it overwrites."""
        _centre(kernel, self._means)
        codes: Indices = self._machine.predict(kernel) if self._machine else np.zeros(len(kernel), np.intp)
        return self._classes[codes]


def _centre(kernel: Gram, means: Gram) -> None:
    """As if the training images' mean had been subtracted from every image."""
    kernel -= means
    kernel -= kernel.mean(axis=1, keepdims=True)


def reduce(train: Gram, test: Gram, dimensions: int) -> None:
    """Makes both kernels what they would be after an SVD of the training images to this many dimensions."""
    from scipy.linalg import eigh

    if dimensions < len(train):
        means, last = train.mean(axis=0), len(train) - 1
        _centre(train, means)
        _centre(test, means)
        # The eigenvectors of the centred Gram matrix are the SVD's left singular vectors.
        values, axes = eigh(train.T, subset_by_index=(last + 1 - dimensions, last), overwrite_a=True)
        np.matmul(axes * values, axes.T, out=train)
        np.matmul(test @ axes, axes.T, out=test)


def predictions(products: Gram, truth: Labels, train: Indices, test: Indices) -> Labels:
    """Fits a probe on the images at `train`, and gives its labels for those at `test`."""
    return Probe(products[np.ix_(train, train)], truth[train]).predict(products[np.ix_(test, train)])


def cross_validate(products: Gram, labels: Labels, folds: Iterable[Indices]) -> Score:
    """Each of `folds` lists the images that it tests. Together they list every image once."""
    folds = list(folds)
    predicted = np.empty_like(labels)

    def accuracy(test: Indices) -> float:
        predicted[test] = predictions(products, labels, np.setdiff1d(np.arange(len(labels)), test), test)
        return float(np.mean(predicted[test] == labels[test]))

    with ThreadPoolExecutor(max(1, min(cores(), _FOLD_BYTES // products.nbytes))) as pool:
        accuracies = list(pool.map(accuracy, folds))
    return Score(float(np.mean(accuracies)), float(np.std(accuracies)), labels, predicted)


def deal(units: Labels, strata: Labels, rng: np.random.Generator, count: int = FOLDS) -> list[Indices]:
    """Folds that keep each unit's images together, and share out each stratum's units evenly.

    Each fold lists the images that it tests. There are fewer than `count` if there are fewer units.
    """
    _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
    order = rng.permutation(len(first))
    order = order[np.argsort(strata[first][order], kind="stable")]
    fold_of = np.empty(len(first), np.intp)
    fold_of[order] = np.arange(len(first)) % count
    return [np.flatnonzero(fold_of[unit_of] == fold) for fold in range(min(count, len(first)))]
