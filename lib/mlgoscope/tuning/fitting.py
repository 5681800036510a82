"""Fit a network's dense layers, with scikit-learn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlgoscope.core.progress import heeding_ctrl_c, stop_if_cancelled
from mlgoscope.ir.specs import Array

Layers = list[tuple[Array, Array]]

_BATCH = 256
_SNAPSHOTS = 20
_LEAST_SPREAD = 0.1


class Fitter:
    """Fits dense layers that give one logit or one number. Each `fit` goes on from the last."""

    def __init__(
        self, hidden: Sequence[int], seed: int = 0, classifies: bool = True, decay: float = 1e-2
    ) -> None:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        kind = MLPClassifier if classifies else MLPRegressor
        self._options = {"classes": [False, True]} if classifies else {}
        self._scaling: tuple[Array, Array] | None = None
        self._rng = np.random.default_rng(seed)
        self._network: Any = kind(
            hidden,
            alpha=decay,
            batch_size=_BATCH,
            shuffle=False,
            learning_rate_init=2e-3,
            random_state=seed,
        )

    def fit(self, inputs: Array, wanted: Array, steps: int, weights: Array | None = None) -> Layers:
        """Rows are drawn by their weights, so that no step is spent on those that hardly count."""
        from threadpoolctl import threadpool_limits

        self._scaling = self._scaling or (inputs.mean(axis=0), inputs.std(axis=0) + _LEAST_SPREAD)
        centre, spread = self._scaling
        inputs = (inputs - centre) / spread
        chances = None if weights is None else weights / weights.sum()
        snapshots = []
        with threadpool_limits(1), heeding_ctrl_c():  # The matrices are too small to share.
            for rows in self._rng.choice(
                len(inputs), (_SNAPSHOTS, steps // _SNAPSHOTS * _BATCH), p=chances
            ):
                self._network.partial_fit(inputs[rows].astype(float), wanted[rows], **self._options)
                stop_if_cancelled()
                snapshots.append(
                    [v.copy() for v in (*self._network.coefs_, *self._network.intercepts_)]
                )
        # The mean of the later snapshots is steadier than the last.
        later = zip(*snapshots[_SNAPSHOTS // 2 :], strict=True)
        means = [np.mean(values, axis=0) for values in later]
        (first, bias), *rest = zip(means[: len(means) // 2], means[len(means) // 2 :], strict=True)
        first = first / spread[:, None]  # The network itself reads unscaled inputs.
        return [(_tidy(w), _tidy(b)) for w, b in [(first, bias - centre @ first), *rest]]


def _tidy(values: Array) -> Array:
    """Weight decay leaves subnormal numbers, on which processors are very slow."""
    return values.round(7).astype(np.float32)


def as_two_logits(layers: Layers) -> Layers:
    """Choice 0 gets the logit 0, and choice 1 the fitted one."""
    weights, bias = layers[-1]
    return [*layers[:-1], (np.pad(weights, [(0, 0), (1, 0)]), np.pad(bias, (1, 0)))]


def blended(layers: Layers, others: Layers, share: float) -> Layers:
    """This share of the way to the others. Both must come from one `Fitter`."""
    return [
        (_tidy(w + share * (other_w - w)), _tidy(b + share * (other_b - b)))
        for (w, b), (other_w, other_b) in zip(layers, others, strict=True)
    ]
