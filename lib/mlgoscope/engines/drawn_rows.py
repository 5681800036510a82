"""Rows made up from a model's own quantile tables, for when there is no corpus."""

import numpy as np

from mlgoscope.ir.specs import Array, Columns, TensorSpec
from mlgoscope.models.model import Model


def drawn_rows(model: Model, rows: int, seed: int = 0) -> Columns:
    """Each feature is drawn on its own, so no real row need look like these."""
    rng = np.random.default_rng(seed)
    feeds = {spec.name: _drawn(model, spec, rows, rng) for spec in model.used_features}
    if model.mask and model.mask.name in feeds:
        legal = feeds[model.mask.name].reshape(rows, -1)
        legal[np.arange(rows), rng.integers(model.slots, size=rows)] = 1
    return feeds


def median_row(model: Model) -> Columns:
    """The median of each quantile table; 0 for the rest, but a mask that allows everything."""
    row = {spec.name: spec.zeros(1) for spec in model.features}
    for name, table in model.quantiles.items():
        row[name][...] = table[len(table) // 2]
    if model.mask:
        row[model.mask.name][...] = 1
    return row


def _drawn(model: Model, spec: TensorSpec, rows: int, rng: np.random.Generator) -> Array:
    shape = (rows, *spec.shape)
    if spec.name in model.quantiles:
        table = model.quantiles[spec.name]
        values = rng.choice(table, shape)
        if spec.is_integer:  # A fractional boundary lies between two values that were seen.
            values = np.floor(
                values.clip(-(2.0**62), 2.0**62).astype(np.float64) + rng.random(shape)
            )
    elif spec.name in model.index_limits or spec.is_integer:
        is_flag = spec.dtype == bool or spec is model.mask or spec.name.startswith("is_")
        values = rng.integers(model.index_limits.get(spec.name, 2 if is_flag else 20), size=shape)
    else:
        values = rng.random(shape)
    return np.asarray(values, spec.dtype)
