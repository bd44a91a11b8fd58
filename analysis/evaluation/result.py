"""`Evaluation`, which `turnrig.evaluate` returns."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.evaluation.models.answers import Answers
from analysis.evaluation.output.image_rows import image_columns
from analysis.evaluation.record import EvaluationRecord
from analysis.evaluation.table import ScoredImages
from analysis.features.cache import Features
from ingest.errors import InputError
from ingest.extras import need_extra

if TYPE_CHECKING:
    import pandas as pd


class Evaluation:
    """The results of one run's models on the same images. `models` and `record` are as in evaluation.json."""

    def __init__(
        self, record: EvaluationRecord, table: ScoredImages, answers: Mapping[str, Answers], report: Path | None
    ) -> None:
        self.record, self.models, self.report = record, record.models, report
        self._table, self._answers = table, answers

    def __repr__(self) -> str:
        scores = (
            f"{one.name} " + ("unscored" if one.accuracy is None else f"{one.accuracy:.1%}") for one in self.models
        )
        return f"<Evaluation on {len(self._table):,} images: {', '.join(scores)}>"

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each model and image: `model`, the image's factors, `prediction` and `correct`."""
        need_extra("pandas", "`to_pandas`")
        import pandas as pd

        frames = (
            pd.DataFrame({"model": name, **image_columns(self._table, answers, slice(None))}).convert_dtypes()
            for name, answers in self._answers.items()
        )
        return pd.concat(frames, ignore_index=True)

    def features(self, name: str | None = None) -> Features:
        """A model's vector for each image, in the order of its rows. The name can be left out if there is one model."""
        having = {own: answers.features for own, answers in self._answers.items() if answers.features is not None}
        if name is None and len(having) == 1:
            (name,) = having
        if name is None or name not in having:
            raise InputError(f"Name one of the models that have features: {', '.join(having) or 'there is none'}.")
        return having[name]
