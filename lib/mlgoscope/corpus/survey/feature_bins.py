"""Every used feature's bins at once, and how much each feature says about the decision."""

import numpy as np
import pandas as pd

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.survey.bins import bin_of, with_ranges
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.ir.specs import Array

QUARTERS = ("lowest scores", "low scores", "high scores", "highest scores")


def feature_bins(survey: Survey) -> pd.DataFrame:
    """The `rows` for each `feature`, `bin`, `outcome` and `heuristic` outcome.

    Bins rise, with NaN last, and have a `low`, a `high` and a `range`.
    """
    names = survey.used_features
    if not names:
        raise MlgoscopeError(f"{survey.corpus.name} has no feature with one number a row to chart.")
    frame = survey.store.union(_queries(survey), survey.filter)
    frame["feature"] = np.array(names, object)[frame["feature"].to_numpy(int)]
    frame["heuristic"] = survey.decision_kind.outcomes(frame["heuristic"].to_numpy(float))
    return with_ranges(frame, ["feature", "bin"])


def telling(bins: pd.DataFrame) -> "pd.Series[float]":
    """Each feature's mutual information with the outcome, in bits, highest first."""
    known = bins.dropna(subset="outcome")

    def rows_sharing(*keys: str) -> "pd.Series[int]":
        return known.groupby(["feature", *keys], dropna=False)["rows"].transform("sum")

    total = rows_sharing()
    lift = rows_sharing("bin", "outcome") / rows_sharing("bin") * total / rows_sharing("outcome")
    bits = (known["rows"] / total * np.log2(lift)).groupby(known["feature"]).sum()
    bits = bits.reindex(bins["feature"].unique(), fill_value=0.0)
    # Rounded, so that equally telling features keep their order.
    ordered: pd.Series[float] = bits.round(9).abs().sort_values(ascending=False, kind="stable")
    return ordered


def outcome_sql(survey: Survey) -> str:
    """SQL for a row's outcome. For a scorer, that is the quartile of its score."""
    if not survey.is_scorer:
        return "outcome"
    scores = survey.store.sample("decision")
    quartiles: Array = np.quantile(scores, [0.25, 0.5, 0.75]) if len(scores) else np.zeros(3)
    return f"CASE WHEN decision IS NOT NULL THEN ({bin_of('decision', quartiles)})::DOUBLE END"


def _queries(survey: Survey) -> list[str]:
    """The store is columnar, so together these read each feature once."""
    columns = [survey.stored_name(name) for name in survey.used_features]
    numbers = survey.store.bins_of(columns)
    heuristic = "heuristic" if "heuristic" in survey.references else "NULL::DOUBLE"
    outcome = outcome_sql(survey)
    return [
        f"SELECT {index} AS feature, {number} AS bin, {outcome} AS outcome,"
        f" {heuristic} AS heuristic, count(*) AS rows, min({column}) AS low, max({column}) AS high"
        " FROM chosen GROUP BY ALL"
        for index, (column, number) in enumerate(zip(columns, numbers, strict=True))
    ]
