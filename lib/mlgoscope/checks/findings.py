"""What a check reports, and the table through which checks are found."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

from mlgoscope.checks.subject import Subject
from mlgoscope.core.report import Block, Heading, Reportable

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")

Remedy = Literal["repair", "export", "lower", "record", "drift", "survey", "rows"]
"""Where mlgoscope helps further. For "rows", the evidence has a column `row` of the corpus's."""


class Problem(NamedTuple):
    """What is wrong, what to do about it, and the evidence."""

    what: str
    fix: str
    features: Sequence[str] = ()
    evidence: pd.DataFrame | None = None
    rows: int | None = None
    remedy: Remedy | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Finding(Reportable):
    """One problem, with its `code`, `severity`, `message`, `features` and a table of `evidence`."""

    code: str
    severity: Severity
    problem: str
    fix: str
    features: tuple[str, ...] = ()
    evidence: pd.DataFrame | None = field(default=None)
    rows: int | None = None
    """How many rows show it, where that applies."""
    remedy: Remedy | None = None

    @property
    def message(self) -> str:
        return f"{self.problem} {self.fix}"

    def to_dict(self) -> dict[str, object]:
        return {
            "code": self.code,
            "severity": self.severity,
            "message": self.message,
            "features": list(self.features),
            "rows": self.rows,
            "evidence": [] if self.evidence is None else self.evidence.to_dict("records"),
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(f"{self.severity}: {self.code}")
        yield self.message
        if self.evidence is not None:
            yield self.evidence


Inspect = Callable[[Subject], Iterator[Problem]]


@dataclass(frozen=True)
class Check:
    """One test of a model, with the code and severity of the problems that it finds."""

    code: str
    severity: Severity
    inspect: Inspect

    def findings(self, subject: Subject) -> Iterator[Finding]:
        for what, fix, features, evidence, rows, remedy in self.inspect(subject):
            yield Finding(
                self.code, self.severity, what, fix, tuple(features), evidence, rows, remedy
            )


def checks(code: str, severity: Severity) -> Callable[[Inspect], Check]:
    return lambda inspect: Check(code, severity, inspect)
