"""The columns that say where a row comes from, as opposed to what the compiler saw."""

import posixpath
from collections.abc import Collection, Iterable

import numpy as np

from mlgoscope.advisors.reserved import CALL_SITE, NOT_FEATURES, ORIGIN, REWARD
from mlgoscope.core.names import demangled, short_name
from mlgoscope.ir.specs import Array, Columns, row_count

TEXT = ("module", "context", "caller", "callee", "file", "outcome")

UNKNOWN = "unknown"
"""Stands in a table where a row has no logged decision, or no answer from the heuristic."""


def tensor_name(name: str) -> str:
    """A tensor's column name, changed if it clashes with one of ours, such as `observation`."""
    return f"{name} tensor" if name in NOT_FEATURES and name != REWARD else name


def logged_name(column: str) -> str:
    """The name that a column's tensor has in a log. It undoes `tensor_name`."""
    name = column.removesuffix(" tensor")
    return name if tensor_name(name) == column else column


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


def tidy_path(path: str) -> str:
    """The path without `..`, of which clang's paths to the standard headers have many."""
    return posixpath.normpath(path) if "/../" in path else path


def ends_with(path: str, end: str) -> bool:
    """By whole names. The `..` that a tidy path may start with names no folder."""
    names = [name for name in end.split("/") if name != ".."]
    return path.split("/")[-len(names) :] == names


def absolute_paths(names: Iterable[str], inputs: Collection[str]) -> dict[str, str]:
    """The path of each file that a compiler named, where just one of its `inputs` fits."""
    paths = {}
    for name in set(names):
        tidy, base = posixpath.normpath(name), posixpath.basename(name)
        namesakes = {posixpath.normpath(path) for path in inputs if path.endswith(base)}
        if len(fitting := [path for path in namesakes if ends_with(path, tidy)]) == 1:
            paths[name] = fitting[0]
    return paths


def place_of(row: Columns) -> str:
    """Where one logged row comes from, in words."""
    fields = {name: row[name][0] if name in row else "" for name in (*ORIGIN, *CALL_SITE)}
    if fields["callee"]:
        caller, callee = (short_name(demangled(fields[name])) for name in ("caller", "callee"))
        place = f"{tidy_path(fields['file'])}:{fields['line']}"
        return f"{caller} calls {callee} at {place} ({fields['outcome']})"
    parts = (fields["module"], demangled(fields["context"]), f"observation {fields['observation']}")
    return ", ".join(filter(None, parts))
