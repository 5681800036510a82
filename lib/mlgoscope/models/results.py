"""Which of a model's results is its decision."""

from collections.abc import Sequence

from mlgoscope.advisors import ADVISORS
from mlgoscope.ir.specs import DType, TensorSpec


def decision_index(results: Sequence[TensorSpec], name: str | None) -> int:
    """The one called `name`, or as an advisor calls it; else an integer, logits, or the first."""
    decisions = {name} if name else {advisor.decision_name for advisor in ADVISORS}

    def likelihood(spec: TensorSpec) -> tuple[bool, bool, bool]:
        is_vector = are_logits(spec.dtype, spec.size)
        return spec.name in decisions, spec.dtype.kind in "iu" and not is_vector, is_vector

    return results.index(max(results, key=likelihood))


def are_logits(dtype: DType, size: int) -> bool:
    """A result is a score for each choice if it is a vector of floats, or of quantised ones."""
    return size > 1 and (dtype.kind == "f" or (dtype.kind in "iu" and dtype.itemsize <= 2))


def choice_notes(results: int, chosen: str) -> list[str]:
    if results == 1:
        return []
    return [f"Of its {results} results, {chosen} is taken as the decision."]
