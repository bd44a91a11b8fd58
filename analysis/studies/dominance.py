"""Fig. 7: probes trained with one parameter varying, or one fixed, and tested on natural images."""

from itertools import pairwise

import numpy as np

from analysis.backbones.choice import Backbone
from analysis.errors import InsufficientData
from analysis.features.cache import Features
from analysis.probes import FOLDS, Score, deal, score_of
from analysis.selecting.pool import PARAMETERS, Pool, labels
from analysis.studies.context import Study
from analysis.studies.figures import Bars, Figure
from analysis.studies.result import Result
from analysis.studies.shared.natural import PAPER_TWO, Natural, draw_natural, shared_categories
from analysis.studies.shared.one_background import one_background_each
from analysis.studies.shared.tables import series_from
from analysis.studies.shared.trials import over_folds
from analysis.studies.shared.tuning import untuned

_VARIES, _FIXED = "only this varies", "only this is fixed"
_NONE = "none"


def run(study: Study) -> Result:
    pool = shared_categories(study, study.pool, PAPER_TWO)
    categories = list(pool.levels("category"))
    still = one_background_each(pool)
    pools: dict[str, dict[str, Pool]] = {_VARIES: {}, _FIXED: {}}
    for parameter in PARAMETERS:
        with study.part(parameter):
            fixed = pool.varying(parameter).where(**{parameter: pool.usual(parameter)})
            parts = {_VARIES: still.only_varying(parameter), _FIXED: fixed}
            if any(_each(part, categories) < FOLDS for part in parts.values()):
                raise InsufficientData(f"{FOLDS} images of each category in which only the {parameter} varies")
            for condition, part in parts.items():
                pools[condition][parameter] = part
    if len(pools[_VARIES]) < 2:
        needs = "; ".join(study.skipped.values())
        raise InsufficientData(f"at least 2 of light, camera and rotation to compare: {needs}")
    pools[_FIXED][_NONE] = pool

    natural = draw_natural(study, categories, study.size("natural images", paper=3000, small=400) // 2)
    backbone = untuned(study)
    wild = study.pooled_features(natural.paths, backbone, natural.side)
    most = {_VARIES: 275, _FIXED: study.size("images with one parameter fixed", paper=2000, small=600)}
    scores: dict[str, dict[str, Score]] = {}
    sizes = {}
    for condition, parts in pools.items():
        # The same number for every parameter, or the one with the most values would win by that alone.
        size = sizes[condition] = min(most[condition], *(2 * _each(part, categories) for part in parts.values()))
        if size < most[condition]:
            study.depart(f'Each sample of "{condition}" has {size:,} images instead of {most[condition]:,}.')
        scores[condition] = {name: _score(study, part, size, backbone, natural, wild) for name, part in parts.items()}

    return Result(
        results=[
            {"condition": condition, "parameter": name, "images": sizes[condition], **score.facts()}
            for condition, row in scores.items()
            for name, score in row.items()
        ],
        figures=[
            Figure(
                name="accuracy",
                caption=f"Probes on {study.pooled} for {' against '.join(categories)}, tested on natural images. "
                "A parameter that matters scores high where it alone varies, and low where it alone is fixed.",
                panels=[_bars(condition, row) for condition, row in scores.items()],
            )
        ],
        findings=[
            f"Varying alone, from the most helpful: {_ranking(scores[_VARIES], best_first=True)}.",
            f"Fixed alone, from the most harmful: {_ranking(scores[_FIXED], best_first=False)}.",
            "The paper ranks camera, then rotation, then light.",
        ],
        details={
            "fixed_at": {name: pool.usual(name) for name in PARAMETERS},
            "backgrounds": list(still.levels("background")),
        },
    )


def _each(pool: Pool, categories: list[str]) -> int:
    return min(pool.levels("category").get(category, 0) for category in categories)


def _score(study: Study, pool: Pool, size: int, backbone: Backbone, natural: Natural, wild: Features) -> Score:
    """Five probes, each trained without a fifth of the sample."""
    rows = study.sample(pool, size, "category")
    features, truth = study.pooled_features(rows, backbone, natural.side), labels(rows, "category")
    folds = deal(np.arange(len(rows)), truth, study.rng("folds"))
    trained = ((np.delete(features, fold, axis=0), np.delete(truth, fold)) for fold in folds)
    return over_folds([study.train_tests(*each, [(wild, natural.labels)])[0] for each in trained], repeated=True)


def _bars(condition: str, row: dict[str, Score]) -> Bars:
    scores = list(row.values())
    return Bars(
        title=condition.capitalize(),
        groups=["nothing fixed" if name == _NONE else name for name in row],
        series=[series_from("natural images", scores)],
        chance=[score.chance for score in scores],
    )


def _ranking(row: dict[str, Score], *, best_first: bool) -> str:
    names = sorted(row.keys() - {_NONE}, key=lambda name: (row[name].accuracy, name), reverse=best_first)
    told = ", ".join(f"{name} {row[name].accuracy:.1%}" for name in names)
    # The five probes share one test set, whose own error their deviation leaves out.
    noise = {name: np.hypot(score.std, score_of(score.truth, score.predicted).std) for name, score in row.items()}
    close = any(abs(row[a].accuracy - row[b].accuracy) <= noise[a] + noise[b] for a, b in pairwise(names))
    return told + ("; some of these differ by less than their errors" if close else "")
