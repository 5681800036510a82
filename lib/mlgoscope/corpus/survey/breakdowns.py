"""A survey's rows by two features, by margin, by standing among candidates, and by mistake."""

from itertools import pairwise

import numpy as np
import pandas as pd

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.numbers import number_text
from mlgoscope.corpus.survey.bins import bin_of, even_edges, range_text, with_ranges
from mlgoscope.corpus.survey.feature_bins import outcome_sql
from mlgoscope.corpus.survey.filters import disagrees
from mlgoscope.corpus.survey.rankings import reward_lost
from mlgoscope.corpus.survey.store import STANDINGS, candidate_features
from mlgoscope.corpus.survey.survey import Survey

_MARGIN_BINS = 30


def density(survey: Survey, x: str, y: str) -> pd.DataFrame:
    """The `rows` of each `outcome` in each cell. Its `x` and `y` count the store's extents."""
    columns = {"x": survey.stored_name(x), "y": survey.stored_name(y)}
    across, up = survey.store.bins_of(list(columns.values()))
    frame = survey.query(
        f"{across} AS x, {up} AS y, {outcome_sql(survey)} AS outcome, count(*) AS rows",
        "GROUP BY ALL ORDER BY ALL",
    )
    for axis, column in columns.items():
        occupied = survey.store.extents(column)["bin"].to_numpy(float, na_value=np.nan)
        frame[axis] = occupied.searchsorted(frame[axis].to_numpy(float, na_value=np.nan))
    return frame


def margins(survey: Survey) -> tuple[pd.DataFrame, list[str]]:
    """The `rows` of each outcome in each `range` of margins; and the ranges, empty ones too."""
    # Bins of equally many rows would make every distribution look flat.
    edges = even_edges(survey.store.sample("margin"), _MARGIN_BINS)
    ranges = [range_text(*ends) for ends in pairwise(edges)]
    names = np.array([*ranges, f"{number_text(edges[-1])} or more", "no runner-up"])
    number = bin_of("margin", np.append(edges[1:], np.inf))
    frame = survey.query(
        f"{number} AS bin, outcome, count(*) AS rows, min(margin) AS low, max(margin) AS high",
        "AND margin IS NOT NULL GROUP BY ALL ORDER BY ALL",
    )
    bins = frame["bin"].to_numpy(int)
    shown = names[: bins.max(initial=len(ranges) - 1) + 1]
    return survey.labelled(with_ranges(frame).assign(range=names[bins])), shown.tolist()


def standings(survey: Survey) -> pd.DataFrame:
    """For each feature, the pairs of a chosen slot and another legal candidate of its row.

    They are counted by whether the chosen is `lower`, `equal` or `higher`, or either is `NaN`.
    """
    features = candidate_features(survey.corpus)
    if not features:
        raise MlgoscopeError(
            f"{survey.corpus.name} has no feature with a value for each candidate. This chart is"
            " for decisions among slots, such as eviction."
        )
    counts = [f"{column}_{standing}" for column in features.values() for standing in STANDINGS]
    sums = survey.query(", ".join(f"coalesce(sum({name}), 0)" for name in ["rivals", *counts]))
    pairs, *rest = sums.to_numpy(np.int64)[0]
    frame = pd.DataFrame(np.reshape(rest, (len(features), -1)), list(features), list(STANDINGS))
    return frame.assign(NaN=pairs - frame.sum(axis="columns"))


def mistakes(survey: Survey, feature: str) -> pd.DataFrame:
    """For each range of a feature and each decision, the `reward` lost against the logged one."""
    survey.require_prices("logged")
    measures = f"outcome, {reward_lost(disagrees('logged'))} AS reward"
    return survey.binned(survey.stored_name(feature), measures)
