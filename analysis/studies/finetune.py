"""Fig. 6: which categories a probe on the pooled layer confuses, before and after fine-tuning."""

from analysis.probes import Score, gram
from analysis.selecting.pool import labels
from analysis.studies.context import Study
from analysis.studies.figures import Figure, Matrix
from analysis.studies.result import PaperNumber, Result
from analysis.studies.shared.tables import table_of
from analysis.studies.shared.tuning import category_network, plain_rows

_PAPER = {"before": 0.925, "after": 0.999}


def run(study: Study) -> Result:
    tuned = category_network(study)
    taught = study.sample(tuned.tuning, study.size("images for the probe", paper=8000, small=1050), "category")
    size = study.size("test images", paper=2000, small=700)
    tests = {"all": study.sample(tuned.evaluation, size, "category")}
    if plain := plain_rows(study, tuned.evaluation, size // 2):
        tests["plain"] = plain

    scores: dict[tuple[str, str, str, str], Score] = {}
    for when, backbone in (("before", tuned.untuned), ("after", tuned.backbone)):
        known, *unknown = (study.pooled_features(rows, backbone) for rows in (taught, *tests.values()))
        sets = [(features, labels(rows, "category")) for features, rows in zip(unknown, tests.values(), strict=True)]
        for name, score in zip(tests, study.train_tests(known, labels(taught, "category"), sets), strict=True):
            scores[when, "probe", "object", name] = score
        scores[when, "probe", "random", "all"] = study.cross_validate(
            gram(unknown[0]), tests["all"], "category", "random"
        )
    for (name, rows), features in zip(tests.items(), unknown, strict=True):
        scores["after", "head", "object", name] = tuned.score(study, features, rows, "category")

    before, after = (scores[when, "probe", "object", "all"] for when in _PAPER)
    columns = ("fine_tuning", "classifier", "folds", "backgrounds")
    return Result(
        results=table_of(columns, scores),
        figures=[
            Figure(
                name="confusion",
                caption=f"Images, by what a probe on {study.pooled} says. Neither it nor fine-tuning saw the objects.",
                panels=[_confusion("Before", before), _confusion("After", after)],
            )
        ],
        paper=[
            PaperNumber(what=f"{when} fine-tuning, {how}", paper=paper, ours=ours.accuracy, source="Fig. 6")
            for folds, how in (("object", "new objects"), ("random", "random folds"))
            for when, paper in _PAPER.items()
            for ours in [scores[when, "probe", folds, "all"]]
        ],
        findings=[
            f"On new objects the probe scores {before.accuracy:.1%} before fine-tuning and {after.accuracy:.1%} after. "
            f"The network's own head scores {scores['after', 'head', 'object', 'all'].accuracy:.1%}."
        ],
        details={"network": tuned.facts()},
    )


def _confusion(when: str, score: Score) -> Matrix:
    classes, counts = score.confusion()
    return Matrix(
        title=f"{when} fine-tuning: {score.accuracy:.1%}",
        rows=classes,
        columns=classes,
        values=counts,
        row_label="true",
        column_label="predicted",
        counts=True,
    )
