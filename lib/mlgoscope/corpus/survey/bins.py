"""Ranges that hold about equally many rows, which suits any skew."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mlgoscope.core.numbers import number_text
from mlgoscope.ir.specs import Array

_BINS = 16


def bin_edges(values: Array) -> Array:
    """The values at which a new bin starts. The first and the last bin hold only infinities."""
    finite = _finite_edges(values[np.isfinite(values)], _BINS)
    return np.concatenate([[np.finfo(float).min], finite, [np.inf]])


def even_edges(values: Array, bins: int) -> Array:
    """Round, equal steps from 0. A long tail shares one last bin, or it would crowd the rest."""
    finite = values[np.isfinite(values)]
    top = min(finite.max(), 2 * np.quantile(finite, 0.75)) if len(finite) else 0
    least = (top if top > 0 else 1) / bins
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[steps >= least][0]
    return np.asarray(step * np.arange(top // step + 2))


def _finite_edges(values: Array, bins: int) -> Array:
    """A value that fills a bin alone gets its own."""
    distinct = np.unique(values)
    if len(distinct) <= bins:
        return distinct[1:]
    cuts, repeats = np.unique(
        np.quantile(values, np.arange(bins) / bins, method="lower"), return_counts=True
    )
    after_heavy = distinct[
        np.minimum(distinct.searchsorted(cuts[repeats > 1], "right"), len(distinct) - 1)
    ]
    edges = np.union1d(cuts, after_heavy)
    tail = values[values >= edges[-1]]
    if len(edges) < bins // 2 and len(tail) < len(values):  # One value took most of the bins.
        edges = np.union1d(edges, _finite_edges(tail, bins // 2))
    return edges[1:]


def range_text(low: float, high: float) -> str:
    if pd.isna(low):
        return "NaN or absent"
    if pd.isna(high):
        return f"{number_text(low)} or more, or NaN"
    return number_text(low) if low == high else f"{number_text(low)} to {number_text(high)}"


def with_ranges(frame: pd.DataFrame, keys: Sequence[str] = ("bin",)) -> pd.DataFrame:
    """Gives all rows of a bin the same `low`, `high` and `range`: those of the whole bin."""
    bins = frame.groupby(list(keys), dropna=False)
    low, high = bins["low"].transform("min"), bins["high"].transform("max")
    ranges = [range_text(*ends) for ends in zip(low, high, strict=True)]
    return frame.assign(low=low, high=high, range=ranges)


def bin_of(column: str, edges: Array, first: int = 0) -> str:
    """A binary search in SQL."""
    if not len(edges):
        return str(first)
    middle = len(edges) // 2
    below, above = (
        bin_of(column, edges[:middle], first),
        bin_of(column, edges[middle + 1 :], first + middle + 1),
    )
    return f"CASE WHEN {column} < '{edges[middle]:.17e}'::DOUBLE THEN {below} ELSE {above} END"
