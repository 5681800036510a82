"""What a model answers for a batch of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlgoscope.advisors.decisions import DecisionKind, bare_kind
from mlgoscope.core.numbers import close
from mlgoscope.ir.specs import Array
from mlgoscope.models.results import are_logits

TIE = 1e-5
"""Two best logits this close are a tie: rounding may pick either."""


@dataclass(frozen=True)
class Outputs:
    """A model's decisions for a batch of rows, and its logits if it has any."""

    decisions: Array
    logits: Array | None

    @classmethod
    def of(cls, result: Array, logits: Array | None = None) -> "Outputs":
        """Where the result is itself the logits, the decision is the largest."""
        result = result.reshape(len(result), -1)
        if are_logits(result.dtype, result.shape[1]):
            logits = result.astype(np.promote_types(result.dtype, np.float32), copy=False)
            return cls(result.argmax(axis=1), logits)
        decisions = result[:, 0] if result.dtype.kind == "f" else result[:, 0].astype(np.int64)
        return cls(decisions, None if logits is None else logits.reshape(len(logits), -1))

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        logits = [part.logits for part in parts if part.logits is not None]
        return cls(
            np.concatenate([p.decisions for p in parts]), np.concatenate(logits) if logits else None
        )

    @property
    def gaps(self) -> Array:
        """How far the best logit lies above the next; infinite without logits."""
        if self.logits is None:
            return np.full(len(self.decisions), np.inf)
        with np.errstate(all="ignore"):
            if self.logits.shape[1] == 2:
                return np.asarray(np.abs(self.logits[:, 0] - self.logits[:, 1]))
            best = np.partition(self.logits, -2, axis=1)
            return np.asarray(best[:, -1] - best[:, -2])

    @property
    def ties(self) -> Array:
        return self.gaps <= TIE

    @property
    def close_calls(self) -> Array:
        """Rows whose two best logits are near enough, for their size, for rounding to matter."""
        assert self.logits is not None
        first = self.logits[:, 0] if self.logits.shape[1] == 2 else self.logits.max(axis=1)
        return np.asarray(self.gaps <= 10 * TIE * (1 + np.abs(first)))

    def differs_from(self, other: "Outputs", kind: DecisionKind | None = None) -> Array:
        """Rows whose decisions differ, as `kind` reads them or else as they stand."""
        kind = kind or bare_kind(self.decisions.dtype)
        return kind.differs(self.decisions, other.decisions, self.ties | other.ties)

    def contradicts(self, other: "Outputs", kind: DecisionKind) -> Array:
        """Rows on which two runs of one model disagree. A tie excuses only equal logits."""
        return np.asarray(kind.differs(self.decisions, other.decisions) & self.strays_from(other))

    def strays_from(self, other: "Outputs") -> Array:
        """Rows whose decisions differ, or whose logits do by more than rounding."""
        if self.logits is None or other.logits is None:
            return self.differs_from(other)
        return np.asarray(self.differs_from(other) | ~close(self.logits, other.logits).all(axis=1))


def softmax(logits: Array) -> Array:
    with np.errstate(all="ignore"):
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))
