"""LLVM's advisors and users' own, and how to tell which one is meant."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from mlgoscope.advisors.advisor import Advisor, Feature
from mlgoscope.advisors.decisions import Choice
from mlgoscope.advisors.declarations import read_advisor
from mlgoscope.advisors.eviction import EVICTION
from mlgoscope.advisors.inliner import INLINER
from mlgoscope.advisors.priority import PRIORITY
from mlgoscope.core.errors import MlgoscopeError, suggestion

__all__ = [
    "ADVISORS",
    "DEFAULT_ADVISOR",
    "GENERIC",
    "INLINER",
    "Advisor",
    "AdvisorSource",
    "Feature",
    "advisor_for",
    "load_advisor",
]

AdvisorSource = str | os.PathLike[str] | Advisor

ADVISORS = (INLINER, EVICTION, PRIORITY)

DEFAULT_ADVISOR = INLINER
"""What is recorded where neither a policy nor the user says, and what a clang is probed with."""

GENERIC = Advisor(
    "generic",
    "Its inputs match none of LLVM's advisors. An advisor's file can name its features and"
    " decisions.",
    "decision",
    Choice(),
)

# Any network may have a `mask` or a `weight`, so one of these alone proves nothing.
_EVERYDAY_WORDS = {"mask", "weight", "stage", "threshold", "progress", "priority"}


def advisor_for(names: Iterable[str], among: Sequence[Advisor] = ADVISORS) -> Advisor:
    """The advisor that knows the most of these feature and decision names."""
    given = set(names)

    def evidence(advisor: Advisor) -> int:
        known = given & {*advisor.by_name, advisor.decision_name}
        return len(known) if len(known) > 1 or known - _EVERYDAY_WORDS else 0

    best = max(among, key=evidence)
    return best if evidence(best) else GENERIC


def load_advisor(source: AdvisorSource) -> Advisor:
    """One of LLVM's by its name, or a user's from its file."""
    if isinstance(source, Advisor):
        return source
    known = {advisor.name: advisor for advisor in ADVISORS}
    if isinstance(source, str) and source in known:
        return known[source]
    path = Path(source).expanduser()
    if not path.is_file():
        raise MlgoscopeError(
            f"There is no advisor called {source}, and no such file."
            f" {suggestion(str(source), known)}"
        )
    return read_advisor(path)
