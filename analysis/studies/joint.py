"""Whether one network can keep both category and pose, in the two ways that the paper's conclusion proposes.

One gives the network a head for each pose label. The other adds a loss that shapes its embedding by pose.
"""

from analysis.errors import InsufficientData
from analysis.probes import Score, gram
from analysis.selecting.pool import PAPER_SEVEN
from analysis.studies.context import FOLD_KINDS, Study
from analysis.studies.figures import Bars, Figure
from analysis.studies.result import Result
from analysis.studies.shared.tables import series_from, table_of
from analysis.studies.shared.tuning import plain_rows, splittable, tune, tuning_rows, untuned

_NAMES = {
    "category": "tuned for category",
    "pose": "tuned for pose",
    "joint": "tuned for both",
    "embedding": "category, with a pose embedding",
    "none": "no fine-tuning",
}
_HEAD = "head"
_Scores = dict[tuple[str, str, str, str, str], Score]  # by network, classifier, target, folds and backgrounds


def run(study: Study) -> Result:
    pool, pose = study.pool, []
    for factor in ("camera", "rotation"):
        with study.part(factor):
            pool = pool.varying(factor)
            pose.append(factor)
    if not pose:
        raise InsufficientData("images from at least 2 cameras, or at 2 rotations")
    targets = ["category", *pose]
    tuning, evaluation = study.split(study.categories(PAPER_SEVEN, among=splittable(pool)))
    size = study.size("test images", paper=2000, small=700)
    rows, plain = study.sample(evaluation, size, "category"), plain_rows(study, evaluation, size // 2)
    # All four see the same images for the same number of steps, so only the loss differs.
    start, training = untuned(study), tuning_rows(study, tuning)
    heads = {"category": ["category"], "pose": pose, "joint": targets, "embedding": ["category"]}
    networks = {
        name: tune(study, start, training, own, embedded=pose if name == "embedding" else ())
        for name, own in heads.items()
    }

    scores: _Scores = {}
    for name, backbone in {"none": start, **{name: tuned.backbone for name, tuned in networks.items()}}.items():
        features = study.features(rows, backbone=backbone)
        for target in heads.get(name, ()):
            scores[name, _HEAD, target, "object", "all"] = networks[name].score(
                study, features[study.pooled], rows, target
            )
        if plain and "category" in heads.get(name, ()):
            pooled = study.pooled_features(plain, backbone)
            scores[name, _HEAD, "category", "object", "plain"] = networks[name].score(study, pooled, plain, "category")
        for layer, values in features.items():
            products = gram(values)
            for target in targets:
                for folds in FOLD_KINDS:
                    with study.part(f"{target} probes ({FOLD_KINDS[folds].lower()})"):
                        score = study.cross_validate(products, rows, target, folds)
                        scores[name, f"{layer} probe", target, folds, "all"] = score

    columns = ("fine_tuning", "classifier", "target", "folds", "backgrounds")
    return Result(
        results=table_of(columns, scores),
        figures=[
            Figure(
                name="accuracy",
                caption="Networks fine-tuned for category, for pose, for both, and for category with a loss that draws "
                "images of one pose together in the pooled layer. None saw the tested objects. Error bars are the "
                "deviation over folds, or for a head the binomial error.",
                panels=[
                    _bars(scores, name, targets) for name in (_HEAD, f"{study.pooled} probe", f"{study.spatial} probe")
                ],
            )
        ],
        findings=[
            *(_finding(scores, target) for target in targets),
            *_embedding_finding(scores, targets, f"{study.pooled} probe"),
        ],
        details={"networks": {name: tuned.facts() for name, tuned in networks.items()}},
    )


def _bars(scores: _Scores, classifier: str, targets: list[str]) -> Bars:
    table = {name: [scores.get((name, classifier, target, "object", "all")) for target in targets] for name in _NAMES}
    return Bars(
        title="The networks' own heads" if classifier == _HEAD else f"{classifier}, folds by object",
        groups=targets,
        series=[series_from(_NAMES[name], row) for name, row in table.items()],
        chance=[scores["joint", _HEAD, target, "object", "all"].chance for target in targets],
    )


def _finding(scores: _Scores, target: str) -> str:
    own = "category" if target == "category" else "pose"
    joint, alone = (scores[name, _HEAD, target, "object", "all"].accuracy for name in ("joint", own))
    return f"On new objects, the joint network's {target} head scores {joint:.1%}, and the {own} network's {alone:.1%}."


def _embedding_finding(scores: _Scores, targets: list[str], probe: str) -> list[str]:
    changes = []
    for target in targets:
        plain, shaped = (scores.get((name, probe, target, "object", "all")) for name in ("category", "embedding"))
        if plain and shaped:
            changes.append(f"{target} from {plain.accuracy:.1%} to {shaped.accuracy:.1%}")
    if not changes:
        return []
    return [f"Adding the pose embedding to the category network takes the {probe} for {', '.join(changes)}."]
