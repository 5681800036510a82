"""The names that a user gives to the columns of a packed input, and the advisor that they imply."""

from collections import Counter
from collections.abc import Sequence

from mlgoscope.advisors import ADVISORS, Advisor
from mlgoscope.core.errors import MlgoscopeError, suggestion

ColumnNames = str | Sequence[str]
"""A list, or one string with commas."""


def column_names(given: ColumnNames) -> tuple[str, ...]:
    words = given.split(",") if isinstance(given, str) else given
    names = tuple(name for word in words if (name := str(word).strip()))
    for name, count in Counter(names).items():
        if count > 1:
            raise MlgoscopeError(f"The features name {name} {count} times. Give each name once.")
    return names


def advisor_with(names: Sequence[str], declared: Advisor | None) -> Advisor:
    """The advisor that has all these features, each of them one number."""
    candidates = [declared] if declared else ADVISORS
    owners = {name: advisor for advisor in candidates for name in advisor.by_name}
    for name in names:
        if name not in owners:
            whose = f"The {declared.name} advisor" if declared else "LLVM"
            raise MlgoscopeError(
                f"{whose} has no feature called {name}. {suggestion(name, owners)}"
            )
    advisor = owners[names[0]]
    for name in names:
        if owners[name] is not advisor:
            raise MlgoscopeError(
                f"{names[0]} is a feature of the {advisor.name} advisor, but {name} is one of the"
                f" {owners[name].name} advisor. A policy answers only one of them."
            )
    if advisor.decision_kind.mask:
        raise MlgoscopeError(
            f"The {advisor.name} advisor sends a value for each candidate, so its features cannot"
            " be the columns of one row. Give the model an input for each feature."
        )
    for name in names:
        if advisor.feature(name).is_vector:
            raise MlgoscopeError(f"{name} holds many numbers, so it cannot name one column.")
    return advisor
