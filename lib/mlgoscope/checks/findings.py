"""What a check reports, and the table through which checks are found."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from mlgoscope.checks.subject import Subject
from mlgoscope.core.report import Block, Heading, Reportable

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")

Remedy = Literal["repair", "export", "lower", "record", "drift", "survey", "rows"]
"""Where mlgoscope helps further. For "rows", the evidence has a column `row` of the corpus's."""


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """What is wrong, what to do about it, and the evidence."""

    problem: str
    fix: str
    features: Sequence[str] = ()
    evidence: pd.DataFrame | None = None
    rows: int | None = None
    """How many rows show it, where that applies."""
    remedy: Remedy | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Finding(Problem, Reportable):
    """One problem, with its `code`, `severity`, `message`, `features` and a table of `evidence`."""

    code: str
    severity: Severity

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
        for problem in self.inspect(subject):
            fields: dict[str, Any] = vars(problem) | {"features": tuple(problem.features)}
            yield Finding(**fields, code=self.code, severity=self.severity)


def checks(code: str, severity: Severity) -> Callable[[Inspect], Check]:
    return lambda inspect: Check(code, severity, inspect)
