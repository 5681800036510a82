"""Ranges that hold about equally many rows, which suits any skew."""

import numpy as np
import pandas as pd

from mlgoscope.core.numbers import number_text
from mlgoscope.ir.specs import Array

_BINS = 16


def bin_edges(values: Array) -> Array:
    """The values at which a new bin starts. The first and the last bin hold only infinities."""
    finite = _finite_edges(values[np.isfinite(values)], _BINS)
    return np.concatenate([[np.finfo(float).min], finite, [np.inf]])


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
    return number_text(low) if low == high else f"{number_text(low)} to {number_text(high)}"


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
