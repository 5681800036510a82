"""The eviction policy being tuned: a slot's score is a weighted sum of features and their roots.

A frequency or a size spans orders of magnitude, which its fourth root tells apart. The last slot is
the live range that wants a register, and not one that holds it. So it has further weights, and a
bias, of its own.
"""

import numpy as np

from mlgoscope.advisors.advisor import INT64
from mlgoscope.advisors.eviction import EVICTION
from mlgoscope.ir.specs import Array, Columns, TensorSpec
from mlgoscope.models.model import Model
from mlgoscope.tuning.network import FLOAT, Network

MASK = str(EVICTION.decision_kind.mask)
FEATURES = [each.name for each in EVICTION.features if each.is_vector and each.name != MASK]
WEIGHTS = 4 * len(FEATURES) + 1

_COUNTS = ("is_local", "max_stage", "min_stage")
_MOSTLY_ZERO = (
    "is_free", "is_hint", "is_local", "nr_urgent", "nr_broken_hints", "nr_rematerializable",
)  # fmt: skip
_TOPS = np.array([4 if name in _COUNTS else 1 for name in FEATURES], FLOAT)
"""The value from which a feature counts as 1."""
_TYPICAL = np.array([0 if name in _MOSTLY_ZERO else 0.25 for name in FEATURES])
_CENTRES = np.concatenate([_TYPICAL, _TYPICAL**0.25])
"""The last slot's own terms start from these, or each of its weights would mostly move its bias."""
_BOUNDARIES = (np.linspace(0, 1, 999) ** 2).astype(FLOAT)
"""They make a rank x the value's square root, so that a network's x² and √x are the two terms."""
_USUAL_LENGTH = 18
"""About that of tuned weights. Scaling them changes no choice, but does change the search's."""

_PLAIN_RULE = {"is_free": 3, "nr_urgent": -3, "nr_broken_hints": -1, "use_def_density": -5}
PLAIN = np.array([_PLAIN_RULE.get(name, 0) for name in FEATURES] * 2 + [0] * len(_CENTRES) + [0.1])
"""Weights that were fitted to nothing: much as LLVM does, they evict what is least used. Among
equals they evict nothing, since ranges could otherwise evict each other for long."""


def slot_values(rows: Columns) -> Array:
    """[row, slot, feature]"""
    return np.stack([rows[name].reshape(len(rows[name]), -1) for name in FEATURES], -1)


def terms(values: Array) -> Array:
    """What the weights multiply: [..., slot, weight].

    Only a range that cannot spill gives NaN, and that ranks highest.
    """
    ranks = _BOUNDARIES.searchsorted(values / _TOPS, "right") / len(_BOUNDARIES)
    shared = np.concatenate([ranks**2, np.sqrt(ranks)], -1)
    own = np.zeros((*shared.shape[:-1], len(_CENTRES) + 1))
    own[..., -1, :-1], own[..., -1, -1] = shared[..., -1, :] - _CENTRES, 1
    return np.concatenate([shared, own], -1)


def imitating(leads: Array) -> Array:
    """The weights that best agree with a policy, from its chosen slots' leads in each term."""
    from sklearn.linear_model import LogisticRegression

    if not leads.any():
        return PLAIN
    fitted = LogisticRegression(fit_intercept=False, max_iter=1000).fit(
        np.concatenate([leads, -leads]), np.repeat([1, 0], len(leads))
    )
    return np.asarray(fitted.coef_[0] * _USUAL_LENGTH / (np.linalg.norm(fitted.coef_) or 1))


def weights_of(model: Model) -> Array | None:
    """Those that `as_network` was given, if it made this model."""
    layers = model.structure.dense.values() if model.structure else ()
    layer = next((each for each in layers if each.bias is not None), None)
    if not layer or layer.bias is None or layer.weights.shape != (3 * len(FEATURES) + 1, 4):
        return None
    shared, _, own, _ = np.concatenate([layer.weights[2:-1:3], layer.weights[1:-1:3]]).T
    return np.concatenate([shared, own, [layer.bias[2] + layer.weights[-1, 2] + own @ _CENTRES]])


def as_network(weights: Array, slots: int = 33) -> Network:
    """Two pairs of units pass the two sums through ReLU. The second pair is shut off in all but the
    last slot."""
    shared, own, bias = np.split(weights, [len(_CENTRES), WEIGHTS - 1])
    own_bias = bias[0] - own @ _CENTRES
    gate = np.ceil(np.abs(own).sum() + abs(own_bias))
    first = np.zeros((3 * len(FEATURES) + 1, 4))
    first[2:-1:3], first[1:-1:3] = np.split(np.stack([shared, -shared, own, -own], axis=1), 2)
    first[-1, 2:] = gate
    layers = [
        (first, np.array([0, 0, own_bias - gate, -own_bias - gate])),
        (np.array([[1], [-1], [1], [-1]]), np.zeros(1)),
    ]
    specs = [
        TensorSpec(name, np.dtype(EVICTION.by_name[name].dtype), (1, slots))
        for name in (*FEATURES, MASK)
    ]
    return Network(
        EVICTION,
        specs,
        {name: _table(name) for name in FEATURES},
        [(w.astype(FLOAT), b.astype(FLOAT)) for w, b in layers],
        nan_last=True,
        marks_last_slot=True,
    )


def _table(feature: str) -> Array:
    """TOSA casts a table to its feature's type, which would round a fraction down."""
    table = _TOPS[FEATURES.index(feature)] * _BOUNDARIES
    return np.asarray(np.ceil(table) if EVICTION.by_name[feature].dtype == INT64 else table)
