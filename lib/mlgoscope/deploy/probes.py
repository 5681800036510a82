"""Rows on which a wrong rewrite would show: at and beside every boundary, NaN and infinities."""

from collections.abc import Iterator

import numpy as np

from mlgoscope.engines.drawn_rows import drawn_rows
from mlgoscope.ir.specs import Array, Columns, TensorSpec
from mlgoscope.models.model import Model

_ORDINARY_ROWS = 1000
_NON_FINITE = (np.nan, np.inf, -np.inf)


def probe_rows(model: Model, only_bucketed: bool) -> Iterator[tuple[str, Columns, int]]:
    """Batches, each with what it probes. Every other feature keeps an ordinary value."""
    yield "ordinary rows", drawn_rows(model, _ORDINARY_ROWS), _ORDINARY_ROWS
    for spec in model.used_features:
        if spec.name in model.quantiles:
            probes = _edges(spec, model.quantiles[spec.name])
        elif spec.is_integer or only_bucketed:
            continue
        else:
            probes = np.array(_NON_FINITE, spec.dtype)
        rows = len(probes)
        feeds = drawn_rows(model, rows, seed=1)
        elements = np.arange(rows) % spec.size
        feeds[spec.name].reshape(rows, -1)[np.arange(rows), elements] = probes
        if model.mask and model.mask.name in feeds and spec.size == model.slots:
            feeds[model.mask.name].reshape(rows, -1)[np.arange(rows), elements] = 1
        yield f"the edges of {spec.name}", feeds, rows


def _edges(spec: TensorSpec, boundaries: Array) -> Array:
    if not spec.is_integer:
        at = np.unique(boundaries).astype(spec.dtype)
        beside = [np.nextafter(at, spec.dtype.type(end)) for end in (-np.inf, np.inf)]
        return np.concatenate([at, *beside, np.array(_NON_FINITE, spec.dtype)])
    if spec.dtype == bool:
        return np.array([False, True])
    extremes = np.iinfo(spec.dtype)
    near = {
        int(value) + step for value in boundaries[np.isfinite(boundaries)] for step in (-1, 0, 1)
    }
    return np.array(
        sorted(v for v in {extremes.min, extremes.max, *near} if extremes.min <= v <= extremes.max),
        spec.dtype,
    )
