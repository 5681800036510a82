"""The network being tuned, in a form that answers a compiler's one row quickly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlgoscope.engines.decision import decide
from mlgoscope.ir.specs import Array
from mlgoscope.tuning.network import FLOAT, Network

_CLOSE_CALL = 1e-4
_FEATURE_SPAN = 2.0**40
"""Further apart than any feature's values, so that one sorted array holds all their tables."""


@dataclass(frozen=True, eq=False)
class Inliner:
    """A network that gives one row's margin as the shipped model would."""

    network: Network

    @cached_property
    def names(self) -> list[str]:
        return list(self.network.tables)

    def margin(self, row: Array) -> float:
        """Positive where the shipped model inlines."""
        offsets, boundaries, firsts = self._tables
        x = (boundaries.searchsorted(row + offsets, "right") - firsts) * (
            len(row) / len(boundaries)
        )
        value = np.array([x, np.sqrt(x), x * x], FLOAT).T.ravel()
        for weights, bias in self.network.layers[:-1]:
            value = np.maximum(value @ weights + bias, 0)
        weights, bias = self.network.layers[-1]
        keep, inline = value @ weights + bias
        if abs(inline - keep) < _CLOSE_CALL:  # Rounding decides, so the shipped model has to.
            features = dict(zip(self.names, row.tolist(), strict=True))
            return _CLOSE_CALL if decide(self.network.model, features).decision else -_CLOSE_CALL
        return float(inline - keep)

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array]:
        tables = np.array(list(self.network.tables.values()), float)
        order = np.arange(len(tables))
        return (
            order * _FEATURE_SPAN,
            (tables + order[:, None] * _FEATURE_SPAN).ravel(),
            order * tables.shape[1],
        )
