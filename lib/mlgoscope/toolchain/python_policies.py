"""A Python function in a model's place, so that an idea can be tried without making one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from mlgoscope.advisors import DEFAULT_ADVISOR, Advisor, AdvisorSource, load_advisor
from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.core.errors import MlgoscopeError, suggestion
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.models.loading import ModelSource, load_one_of_several
from mlgoscope.models.model import Model, stored_digest

PolicyFunction = Callable[[dict[str, Any]], object]
"""From the features by name, as numbers or flat arrays, to a decision or its label."""
PolicySource = ModelSource | PolicyFunction


@dataclass(frozen=True)
class PythonPolicy:
    """A user's function as a `Decider`, whose answers are checked."""

    function: PolicyFunction
    advisor: Advisor
    llvm_flags: Sequence[str] = ()

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "a Python function")

    @property
    def digest(self) -> str:
        """It tells only the name. What a function depends on is unknown, so it is always run."""
        return stored_digest("Python", self.name)

    def __call__(self, header: LogHeader, payload: bytes, index: int) -> float:
        sent, kind = self.advisor.unpacked(header.columns(payload)), self.advisor.decision_kind
        features = _Features({n: v.item() if v.size == 1 else v.ravel() for n, v in sent.items()})
        try:
            answer = self.function(features)
        except Exception as error:
            raise MlgoscopeError(f"{self.name} raised {type(error).__name__}: {error}") from error
        if kind.mask:
            kind = kind.among(sent[kind.mask].size)
        labels = {kind.label(number): number for number in range(kind.choices)}
        decision = labels.get(answer) if isinstance(answer, str) else answer
        if isinstance(decision, np.ndarray | np.generic) and decision.size == 1:
            decision = decision.item()
        is_of_kind = isinstance(decision, Real) and (kind.dtype.kind == "f" or decision % 1 == 0)
        if not (is_of_kind and kind.legal(np.array([decision], float), sent)[0]):
            raise MlgoscopeError(
                f"{self.name} returned {answer!r}, which is not a legal {self.advisor.name}"
                " decision there."
            )
        return float(decision)  # type: ignore[arg-type]


AnyPolicy = Model | PythonPolicy


def load_policy(
    source: PolicySource, advisor: AdvisorSource | None, features: ColumnNames | None
) -> AnyPolicy:
    if callable(source):
        return PythonPolicy(source, load_advisor(advisor or DEFAULT_ADVISOR))
    return load_one_of_several(source, advisor, features)


class _Features(dict[str, Any]):
    """The function's argument. A wrong name gets a suggestion."""

    def __missing__(self, name: str) -> Any:
        raise KeyError(f"The compiler sends no {name}. {suggestion(str(name), self)}")
