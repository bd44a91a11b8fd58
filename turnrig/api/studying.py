"""`turnrig.study`: runs the paper's studies from Python."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis.progress import Progress, Say, ignore
from analysis.studies import STUDIES
from ingest.errors import Argument, InputError, Problems
from ingest.extras import need_extra
from ingest.model.filters import Term
from ingest.mounts import local_path
from ingest.parallel.executor import open_workers
from turnrig.api.arguments import LARGEST_SEED, Images, check_range, optional_path, select, types_checked

if TYPE_CHECKING:
    from analysis.studies.result import Scale, StudyRecord


@types_checked
def study(
    name: str | Sequence[str],
    store: Images,
    out: str | Path,
    *,
    backbone: str | Path | Callable[[Any], Any] | None = None,
    weights: str | Path | None = None,
    size: int | None = None,
    transform: Callable[[Any], Any] | None = None,
    device: str = "auto",
    scale: "Scale" = "paper",
    seed: int = 0,
    natural: str | Path | None = None,
    shuffle_labels: bool = False,
    cache: str | Path | None = None,
    scheduler: str | None = None,
    progress: Progress = ignore,
    say: Say = ignore,
    **filters: Term,
) -> list["StudyRecord"]:
    """Run a study, several as in `selectivity,transfer`, or `all`, as `turnrig study` does.

    A study that lacks data raises nothing: its record has that `status`, and a `reason`.
    """
    need_extra("analysis")
    from analysis.features.sources import FeatureSources, backbone_of
    from analysis.report.study_folder import check_study_folder
    from analysis.selecting.eligible import eligible
    from analysis.studies.context import StudySettings
    from analysis.study_runner import run_studies

    out, natural, seed = local_path(out), optional_path(natural), int(seed)
    problems = Problems()
    with problems:
        asked = _named(name)
    with problems:
        chosen = backbone_of(backbone, weights, seed, size, transform)
    with problems:
        selection = select(store, filters)
    if scale not in ("paper", "small"):
        problems.add(Argument("scale"), f"takes paper or small, not {scale!r}.")
    check_range(problems, "seed", seed, 0, LARGEST_SEED)
    if natural and not natural.is_dir():
        problems.add(
            Argument("natural"), f"takes a folder with a folder in it for each category, and {natural} is none."
        )
    with problems:
        check_study_folder(out)
    problems.raise_any()

    left_out: list[str] = []
    pool = eligible(selection, chosen.trained_on, left_out.append)
    with open_workers(scheduler) as workers:
        sources = FeatureSources(selection.store.root, optional_path(cache), workers, device.lower(), progress, say)
        source = sources.runner(backbone, size, transform) if callable(backbone) else sources.extractor()
        settings = StudySettings(pool, out, chosen, source, seed, scale, natural, shuffle_labels, progress, say)
        return run_studies(asked, settings, left_out)


def _named(given: str | Sequence[str]) -> list[str]:
    """The studies that these words name, in the report's order."""
    text = given if isinstance(given, str) else ",".join(map(str, given))
    words = text.lower().replace(",", " ").split() or [""]
    if unknown := [word for word in words if word not in (*STUDIES, "all")]:
        raise InputError(f"There is no study {unknown[0][:40]!r}. Name all, or some of: {', '.join(STUDIES)}.")
    return [name for name in STUDIES if name in words or "all" in words]
