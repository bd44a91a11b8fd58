"""Table 4: fine-tune for rotation and then camera, or the reverse, and probe the spatial layer for both."""

from typing import Any

from analysis.backbones.choice import Backbone
from analysis.probes import Score, gram
from analysis.selecting.pool import PAPER_VEHICLES
from analysis.studies.context import FOLD_KINDS, Folds, Study
from analysis.studies.figures import Bars, Figure
from analysis.studies.result import PaperNumber, Result
from analysis.studies.shared.tables import series_from, table_of
from analysis.studies.shared.tuning import splittable, tune, tuning_rows, untuned

_TARGETS = ("rotation", "camera")
_FORTH, _BACK = "rotation, then camera", "camera, then rotation"
_PAPER = {
    (_FORTH, "camera"): 0.892,
    (_FORTH, "rotation"): 0.9375,
    (_BACK, "camera"): 0.7705,
    (_BACK, "rotation"): 0.953,
}
_Scores = dict[tuple[str, str, str], Score]  # by fine-tuning, target and folds


def run(study: Study) -> Result:
    pool = study.categories(PAPER_VEHICLES, 1, among=splittable(study.pool.varying("rotation").varying("camera")))
    tuning, evaluation = study.split(pool)
    rows = study.sample(evaluation, study.size("images for the probes", paper=2000, small=1000), "category")
    # Both orders get the same two sets of images, so only the order differs.
    training = {target: tuning_rows(study, tuning, 40_000, draw) for draw, target in enumerate(_TARGETS, 1)}
    study.depart("Each stage's head is validated on the probes' images, and not on 10,000 of its own.")

    def probed(name: str, backbone: Backbone) -> _Scores:
        products = gram(study.features(rows, backbone=backbone)[study.spatial])
        return {
            (name, target, folds): study.cross_validate(products, rows, target, folds)
            for target in _TARGETS
            for folds in FOLD_KINDS
        }

    start = untuned(study)
    scores = probed("none", start)
    networks: dict[str, dict[str, Any]] = {}
    for order in (_TARGETS, _TARGETS[::-1]):
        backbone = start
        for stage, target in enumerate(order, 1):
            tuned = tune(study, backbone, training[target], [target])
            name, backbone = ", then ".join(order[:stage]), tuned.backbone
            scores |= probed(name, backbone)
            head = tuned.score(study, study.pooled_features(rows, backbone), rows, target)
            networks[name] = tuned.facts() | {"head": head.facts()}

    columns = ("fine_tuning", "target", "folds")
    return Result(
        results=table_of(columns, scores),
        figures=[
            Figure(
                name="accuracy",
                caption=f"Probes on {study.spatial} after each stage of fine-tuning, on objects that no stage saw.",
                panels=[_bars(scores, folds) for folds in FOLD_KINDS],
            )
        ],
        paper=[
            PaperNumber(
                what=f"{target} after {name}, random folds",
                paper=paper,
                ours=scores[name, target, "random"].accuracy,
                source="Table 4",
            )
            for (name, target), paper in _PAPER.items()
        ],
        findings=[_finding(scores, target) for target in _TARGETS],
        details={"networks": networks},
    )


def _bars(scores: _Scores, folds: Folds) -> Bars:
    table = {name: [scores[name, target, folds] for target in _TARGETS] for name, _, _ in scores}
    return Bars(
        title=FOLD_KINDS[folds],
        groups=[f"{target} probe" for target in _TARGETS],
        series=[series_from("no fine-tuning" if name == "none" else name, row) for name, row in table.items()],
        chance=[score.chance for score in table["none"]],
    )


def _finding(scores: _Scores, target: str) -> str:
    none, forth, back = (scores[name, target, "object"] for name in ("none", _FORTH, _BACK))
    close = abs(forth.accuracy - back.accuracy) <= max(forth.std, back.std)
    idle = all(abs(tuned.accuracy - none.accuracy) <= max(tuned.std, none.std) for tuned in (forth, back))
    return (
        f"The {target} probe, by object: {none.accuracy:.1%} without fine-tuning, {forth.accuracy:.1%} after {_FORTH}, "
        f"and {back.accuracy:.1%} after {_BACK}. The orders differ by {'less' if close else 'more'} than the deviation "
        "over folds, in one training of each."
    ) + (" Fine-tuning itself moved it no further, so this says little about order." if idle else "")
