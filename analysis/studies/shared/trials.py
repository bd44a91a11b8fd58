"""Scores of probes that are trained under one condition and tested under others."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from analysis.probes import Labels, Score, score_of
from analysis.studies.context import Study
from ingest.model.rows import Row

Trial = tuple[Labels, Labels]  # what is true, and what a probe said


def over_folds(scores: Sequence[Score], *, repeated: bool) -> Score:
    """Their mean and deviation. With `repeated` they all had one test set, whose images count once."""
    accuracies = [score.accuracy for score in scores]
    counted = scores[:1] if repeated else scores
    truth, predicted = np.concatenate([s.truth for s in counted]), np.concatenate([s.predicted for s in counted])
    return Score(float(np.mean(accuracies)), float(np.std(accuracies)), truth, predicted)


def over_trials(trials: Iterable[Trial], *, repeated: bool = False) -> Score | None:
    """None if no trial tested an image. A single one has its binomial error for a deviation."""
    scores = [score_of(*trial) for trial in trials if len(trial[0])]
    return over_folds(scores, repeated=repeated) if len(scores) > 1 else next(iter(scores), None)


def on_plain(study: Study, rows: Sequence[Row]) -> NDArray[np.bool_]:
    """Whether each image has a plain background."""
    plain = study.pool.plain().levels("background")
    return np.array([row.background in plain for row in rows], bool)
