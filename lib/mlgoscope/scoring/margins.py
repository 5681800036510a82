"""How far a decision is from going the other way."""

import numpy as np

from mlgoscope.core.numbers import MASKED_LOGIT
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import Array


def margins(outputs: Outputs, mask: Array | None) -> Array:
    """The best logit minus the legal runner-up: infinite if there is none, NaN without logits."""
    logits = outputs.logits
    if logits is None:
        return np.full(len(outputs.decisions), np.nan)
    if mask is None and logits.shape[1] == 2:
        return outputs.gaps  # The same, and several times quicker.
    rows, best = np.arange(len(logits)), logits.argmax(axis=1)
    excluded = logits <= -MASKED_LOGIT
    if mask is not None and mask.size == logits.size:
        excluded |= mask.reshape(logits.shape) == 0
    excluded[rows, best] = True
    with np.errstate(all="ignore"):
        return np.asarray(logits[rows, best] - np.where(excluded, -np.inf, logits).max(axis=1))
