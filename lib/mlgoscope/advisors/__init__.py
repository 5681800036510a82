"""LLVM's advisors, and how to tell from a set of names which one is meant."""

from collections.abc import Iterable

from mlgoscope.advisors.advisor import Advisor, Feature
from mlgoscope.advisors.eviction import EVICTION
from mlgoscope.advisors.inliner import INLINER
from mlgoscope.advisors.priority import PRIORITY
from mlgoscope.core.errors import MlgoscopeError, suggestion

__all__ = ["ADVISORS", "GENERIC", "INLINER", "Advisor", "Feature", "advisor_for", "advisor_named"]

ADVISORS = (INLINER, EVICTION, PRIORITY)

GENERIC = Advisor("generic", "Its inputs match none of LLVM's advisors, so it is shown as it is.")

# Any network may have a `mask` or a `weight`, so one of these alone proves nothing.
_EVERYDAY_WORDS = {"mask", "weight", "stage", "threshold", "progress", "priority"}


def advisor_for(names: Iterable[str]) -> Advisor:
    """The advisor that knows the most of these feature and decision names."""
    given = set(names)

    def evidence(advisor: Advisor) -> int:
        known = given & {*advisor.by_name, advisor.decision.name}
        return len(known) if len(known) > 1 or known - _EVERYDAY_WORDS else 0

    best = max(ADVISORS, key=evidence)
    return best if evidence(best) else GENERIC


def advisor_named(name: str) -> Advisor:
    for advisor in ADVISORS:
        if advisor.name == name:
            return advisor
    known = [advisor.name for advisor in ADVISORS]
    raise MlgoscopeError(f"There is no advisor called {name}. {suggestion(name, known)}")
