"""Which of a model's results is its decision."""

from collections.abc import Sequence

from mlgoscope.advisors import ADVISORS
from mlgoscope.core.specs import DType


def decision_index(names: Sequence[str], dtypes: Sequence[DType]) -> int:
    """The one with an advisor's name for it; failing that the first integer, or the first."""
    decisions = {advisor.decision.name for advisor in ADVISORS}
    return max(range(len(names)), key=lambda i: (names[i] in decisions, dtypes[i].kind in "iu"))
