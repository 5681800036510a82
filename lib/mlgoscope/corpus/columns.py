"""The columns that say where a row comes from, as opposed to what the compiler saw."""

import numpy as np

from mlgoscope.core.specs import Array, Columns, row_count

ORIGIN = ("module", "context", "observation")
CALL_SITE = ("caller", "callee", "file", "line", "column", "outcome")
TEXT = ("module", "context", "caller", "callee", "file", "outcome")
REWARD = "reward"
NOT_FEATURES = frozenset({*ORIGIN, *CALL_SITE, REWARD})

DERIVED = ("row", "policy_decision", "policy_confidence")
"""What a download adds to the logged columns. Loading it back drops them."""

UNKNOWN = "unknown"
"""Stands in a table where a row has no logged decision, or no answer from the heuristic."""


def repeated(text: str, rows: int) -> Array:
    """A text column whose rows share one string."""
    return np.array([text], object).repeat(rows)


def answers(batch: Columns, name: str | None) -> Array:
    """A column of decisions as floats, with NaN where the batch does not have it."""
    if name is None or name not in batch:
        return np.full(row_count(batch), np.nan)
    return batch[name].reshape(row_count(batch), -1)[:, 0].astype(np.float64)


def of_chosen(values: Array, decisions: Array) -> Array:
    """One number a row: of a feature with a value for each candidate, the chosen one's."""
    values = values.reshape(len(values), -1)
    if values.shape[1] == 1:
        return values[:, 0]
    valid = (decisions >= 0) & (decisions < values.shape[1])
    slots = np.where(valid, decisions, 0).astype(np.intp)
    return np.where(valid, values[np.arange(len(values)), slots], np.nan)


def legal_values(columns: Columns, name: str, mask: str | None) -> Array:
    """A feature's values, flat, without those of masked candidates, which are merely 0."""
    values = columns[name].ravel()
    if mask in columns and name != mask and columns[mask].size == values.size:
        return np.asarray(values[columns[mask].ravel() != 0])
    return values


def functions(batch: Columns) -> Array:
    """The function in which each decision fell. The inliner's contexts do not say."""
    return batch.get("caller", batch["context"])
