"""Estimate what inlining gains at the sites that nobody has priced."""

import numpy as np
import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.ir.specs import Array

_MOST_BYTES = 400
"""For a small callee. No one price may drown the rest."""
_LARGE_COST = 400
_PRIOR_BYTES, _PRIOR_WEIGHT = 15, 0.1
"""Until prices say otherwise, the heuristic is taken to be right by this much. All the unpriced
sites together count for this share of the prices."""
_PRIOR_ROWS = 20_000
_TREES, _LEAVES = 150, 15
_DEARER = (
    "cost_estimate", "callee_users", "callee_basic_block_count", "call_penalty",
    "unsimplified_common_instructions",
)  # fmt: skip
"""More of these never makes inlining pay more. Trees that may think so learn one build's quirks."""


def capped_gains(priced: pd.DataFrame) -> Array:
    most = _MOST_BYTES * _stakes(priced)
    return np.asarray(np.clip(priced["gain"].to_numpy(), -most, most))


def estimated_gains(priced: pd.DataFrame, rows: pd.DataFrame, features: list[str]) -> Array:
    """By boosted trees, which learn from few and noisy prices better than a network does."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    default = str(INLINER.default)
    columns = [*features, default]
    unpriced = rows.iloc[:: 1 + len(rows) // _PRIOR_ROWS]
    prior = unpriced.assign(
        gain=np.where(unpriced[default], _PRIOR_BYTES, -_PRIOR_BYTES),
        weight=_PRIOR_WEIGHT * priced["weight"].sum() / len(unpriced),
    )
    known = pd.concat([priced.assign(gain=capped_gains(priced) / _stakes(priced)), prior])
    trees = HistGradientBoostingRegressor(
        max_iter=_TREES, max_leaf_nodes=_LEAVES, max_features=0.5, l2_regularization=5,
        learning_rate=0.07, early_stopping=False, random_state=0,
        monotonic_cst={name: -1 for name in _DEARER if name in features},
    )  # fmt: skip
    with threadpool_limits(1):
        trees.fit(known[columns], known["gain"], known["weight"])
        return np.asarray(trees.predict(rows[columns]) * _stakes(rows))


def _stakes(rows: pd.DataFrame) -> Array:
    """A mistake costs more with a larger callee. Those are rare, and trees do not extrapolate."""
    return np.asarray(1 + rows["cost_estimate"].to_numpy().clip(0, 100 * _LARGE_COST) / _LARGE_COST)
