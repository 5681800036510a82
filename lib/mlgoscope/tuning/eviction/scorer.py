"""The eviction policy being tuned: a slot's score is a weighted sum of its features' ranks.

The last slot is the live range that wants a register, and not one that holds it. So it has further
weights, and a bias, of its own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlgoscope.advisors.eviction import EVICTION
from mlgoscope.ir.specs import Array, Columns, TensorSpec
from mlgoscope.tuning.network import FLOAT, Network, quantiles

MASK = str(EVICTION.decision_kind.mask)
FEATURES = [each.name for each in EVICTION.features if each.is_vector and each.name != MASK]
WEIGHTS = 2 * len(FEATURES) + 1

_START = {
    "use_def_density": (-4.9, -0.1),
    "nr_rematerializable": (2.3, -0.2),
    "is_free": (1.9, 0),
    "nr_urgent": (-1.8, -0.3),
    "max_stage": (1.0, 0.4),
    "min_stage": (0.9, 0.5),
    "hint_weights_by_max": (0.6, 0.1),
    "nr_defs_and_uses": (-0.6, -0.2),
    "weighed_reads_by_max": (-0.6, 0.2),
    "weighed_writes_by_max": (-0.4, 0.3),
    "nr_broken_hints": (-0.5, -0.3),
    "start_bb_freq_by_max": (0.5, -0.4),
    "is_hint": (-0.2, -0.7),
    "is_local": (0.1, -0.8),
}
"""Each feature's weight, and its further one in the last slot: the larger ones of `sample-spills`.
They evict what is least used, as LLVM does, but sooner what can be computed again or was split."""
_START_BIAS = 0.1
_LEAST_SPREAD = 0.05
"""The share of 1s that is mixed into each feature's values. Some, such as `nr_urgent`, matter much
but are so rarely above 0 that their own quantiles could not tell."""
_FEATURE_SPAN = 64.0
"""Further apart than any feature's values, so that one sorted array holds all their tables."""


def slot_values(rows: Columns) -> Array:
    """[row, slot, feature]. Only a range that cannot spill gives NaN, so that ranks highest."""
    values = np.stack([rows[name].reshape(len(rows[name]), -1) for name in FEATURES], -1)
    return np.asarray(np.fmin(values, _FEATURE_SPAN / 2))


def first_weights() -> Array:
    shared, last = zip(*(_START.get(name, (0, 0)) for name in FEATURES), strict=True)
    return np.array([*shared, *last, _START_BIAS])


@dataclass(frozen=True, eq=False)
class Scorer:
    """The quantile tables, by which any weights choose a slot or become a network."""

    tables: Array
    """[feature, boundary]"""
    slots: int

    @classmethod
    def of(cls, values: Array, legal: Array) -> "Scorer":
        known = np.where(values[legal] < _FEATURE_SPAN / 2, values[legal], np.nan)
        ones = np.ones(1 + int(_LEAST_SPREAD * len(known)))
        tables = [quantiles(np.concatenate([each, ones])) for each in known.T]
        return cls(np.array(tables), legal.shape[1])

    def inputs(self, values: Array) -> Array:
        """What the weights multiply: [..., slot, weight]."""
        counts = self._boundaries.searchsorted(values + self._offsets, "right") - self._firsts
        ranks = counts / self.tables.shape[1] * self._scales
        inputs = np.zeros((*ranks.shape[:-1], WEIGHTS))
        inputs[..., : len(FEATURES)] = ranks
        inputs[..., -1, len(FEATURES) : -1] = ranks[..., -1, :] - self._centres
        inputs[..., -1, -1] = 1
        return inputs

    def choice(self, weights: Array, row: Columns) -> int:
        scores = self.inputs(slot_values(row)[0]) @ weights
        return int(np.where(row[MASK].ravel() != 0, scores, -np.inf).argmax())

    def network(self, weights: Array) -> Network:
        """Two pairs of units pass the two sums through ReLU. The second pair is shut off in all
        but the last slot."""
        shared, own, bias = np.split(weights, [len(FEATURES), WEIGHTS - 1])
        own_bias = bias[0] - own @ self._centres
        shared, own = shared * self._scales, own * self._scales
        gate = np.ceil(np.abs(own).sum() + abs(own_bias))
        first = np.zeros((3 * len(FEATURES) + 1, 4))
        first[:-1:3] = np.stack([shared, -shared, own, -own], axis=1)
        first[-1, 2:] = gate
        layers = [
            (first, np.array([0, 0, own_bias - gate, -own_bias - gate])),
            (np.array([[1], [-1], [1], [-1]]), np.zeros(1)),
        ]
        specs = [
            TensorSpec(name, np.dtype(EVICTION.by_name[name].dtype), (1, self.slots))
            for name in (*FEATURES, MASK)
        ]
        return Network(
            EVICTION,
            specs,
            dict(zip(FEATURES, self.tables, strict=True)),
            [(w.astype(FLOAT), b.astype(FLOAT)) for w, b in layers],
            nan_last=True,
            marks_last_slot=True,
        )

    @cached_property
    def _scales(self) -> Array:
        """A feature that is mostly 0 spans few ranks, and is stretched to span as many as any."""
        spread = (self.tables > self.tables[:, :1]).mean(axis=1)
        return np.asarray(1 / np.maximum(spread, _LEAST_SPREAD))

    @cached_property
    def _centres(self) -> Array:
        """Without them, each of the last slot's weights would mostly move its bias."""
        return np.asarray(self._scales - 0.5)

    @cached_property
    def _offsets(self) -> Array:
        return np.arange(len(FEATURES)) * _FEATURE_SPAN

    @cached_property
    def _boundaries(self) -> Array:
        return np.asarray((self.tables + self._offsets[:, None]).ravel())

    @cached_property
    def _firsts(self) -> Array:
        return np.arange(len(FEATURES)) * int(self.tables.shape[1])
