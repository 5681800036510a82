"""A model's decision for one row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mlgoscope.core.numbers import share_text
from mlgoscope.core.report import Block, Reportable
from mlgoscope.engines.binding import typed_row
from mlgoscope.engines.engine import engine_for, probabilities
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.models.model import Model


@dataclass(frozen=True, repr=False)
class Decision(Reportable):
    """One answer. `decide` makes one.

    Attributes:
        decision: The number that LLVM gets; `label` says it in words. It is NaN if every
            candidate is masked, and then there are no probabilities.
        logits, probabilities: One for each choice. None unless the model is a chooser.
        tie: Whether the two best logits lie within 1e-5.
    """

    decision: int | float
    label: str
    logits: Array | None
    probabilities: Array | None
    tie: bool
    is_void: bool = False
    """Whether every candidate is masked, so that none wins."""

    @property
    def confidence(self) -> float | None:
        return None if self.probabilities is None else float(self.probabilities.max())

    def _report(self) -> Iterator[Block]:
        sureness = ""
        if self.confidence is not None:
            sureness = f", with probability {probability_text(self.confidence)}"
        if (
            self.probabilities is not None
            and self.logits is not None
            and np.isnan(self.logits).any()
        ):
            sureness = ", because a logit is NaN, and argmax takes the first NaN"
        yield f"{self.label}{sureness}{' (a tie)' if self.tie else ''}"


def probability_text(probability: float) -> str:
    """A probability is often within a millionth of 1, and those digits would tell nothing."""
    return "over 99.99%" if 0.9999 < probability < 1 else share_text(probability, 1)


def decide(
    model: ModelSource, features: Mapping[str, object] | None = None, engine: str = "batch"
) -> Decision:
    """Give one decision.

    Args:
        model: The policy.
        features: Values by name. Omitted features are 0, and an unknown name is an error.
        engine: "batch", "source", "jit" or "cpp"; see `score`.

    Returns:
        A `Decision`.

    Example:
        >>> ms.decide("three-features", {"cost_estimate": 500}).label
        'do not inline'
    """
    model = load_model(model)
    return decision_for(model, typed_row(model, {} if features is None else features), engine)


def decision_for(model: Model, row: Columns, engine: str = "batch") -> Decision:
    outputs = engine_for(model, engine)(row, 1)
    value, logits = (
        outputs.decisions[0].item(),
        None if outputs.logits is None else outputs.logits[0],
    )
    if model.mask and model.mask in model.used_inputs and not row[model.mask.name].any():
        return Decision(np.nan, "no legal candidate", logits, None, tie=False, is_void=True)
    if outputs.logits is None:
        return Decision(value, model.label(value), None, None, tie=False)
    chances = probabilities(model, outputs.logits)[0]
    return Decision(value, model.label(value), logits, chances, bool(outputs.ties[0]))
