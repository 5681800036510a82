"""Run every check on a model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.checks import behaviour_checks, input_checks, shipping_checks
from mlgoscope.checks.findings import SEVERITIES, Check, Finding
from mlgoscope.checks.stage_verification import Verification, verify_stages
from mlgoscope.checks.subject import CannotCheck, Subject
from mlgoscope.core.errors import counted, listing, warn_all
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import CorpusSource, corpus_for
from mlgoscope.lowering.driver import lower_graph
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.models.model import Model

CHECKS = sorted(
    (
        found
        for module in (shipping_checks, input_checks, behaviour_checks)
        for found in vars(module).values()
        if isinstance(found, Check)
    ),
    key=lambda found: SEVERITIES.index(found.severity),
)


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Reportable):
    """What `check` found. Iterate over it for each `Finding`, worst first."""

    findings: tuple[Finding, ...]
    scope: str
    """What was checked, and on which rows."""
    skipped: dict[str, str]
    """The codes of the checks that apply but could not run, each with why."""
    _subject: Subject

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def strictly_ok(self) -> bool:
        """Whether every check ran, and none found more than a note."""
        return not self.skipped and all(finding.severity == "note" for finding in self.findings)

    @property
    def summary(self) -> str:
        counts = Counter(finding.severity for finding in self.findings)
        found = ", ".join(counted(counts[severity], severity) for severity in SEVERITIES)
        return f"{found}; {counted(len(self.skipped), 'check')} skipped" if self.skipped else found

    def verify_stages(self, pipeline: str = "auto") -> Verification:
        """Run the same rows through every stage that can execute, and find the first to differ."""
        return verify(self._subject.model, self._subject.corpus, pipeline)

    def to_dict(self) -> dict[str, object]:
        return {
            "findings": [finding.to_dict() for finding in self.findings],
            "scope": self.scope,
            "skipped": [{"code": code, "reason": why} for code, why in self.skipped.items()],
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(f"{self._subject.model.name}: {self.summary}")
        yield self.scope
        if self.skipped:
            yield "\n".join(f"Skipped {code}. {why}" for code, why in self.skipped.items())
        for finding in self.findings:
            yield from finding._report()


def check(
    model: ModelSource,
    corpus: CorpusSource | None = None,
    seed: int = 0,
    *,
    features: ColumnNames | None = None,
) -> Findings:
    """Look for what would make a policy misbehave.

    Args:
        model: The policy. Give its TFLite or ONNX file, to hold the C++ against the trained model.
        corpus: Rows to try it on. Without one, rows are drawn from the quantile tables.
        seed: For the rows that are drawn.
        features: As for `load_model`.

    Returns:
        `Findings`, worst first. Its `ok` is true if none is an error, and its `skipped` says
        which checks could not run.

    Example:
        >>> [finding.code for finding in ms.check("always-inline")]
        ['constant-decision', 'unused-input']
    """
    model = load_model(model, features=features)
    found = run_checks(model, corpus, seed)
    if found.skipped:
        codes = listing(found.skipped, 20)
        warn_all([f"Not every check could run on {model.name}. Skipped: {codes}."])
    return found


def run_checks(model: Model, corpus: CorpusSource | None, seed: int = 0) -> Findings:
    """Without a warning of what was skipped, for a caller that reports it."""
    subject = Subject(model, None if corpus is None else corpus_for(model.advisor, corpus), seed)
    findings: list[Finding] = []
    skipped: dict[str, str] = {}
    for each in CHECKS:
        try:
            findings += each.findings(subject)
        except CannotCheck as reason:
            skipped.setdefault(each.code, str(reason))
    scope = f"Checked on {len(subject.rows):,} {subject.rows.origin}."
    if model.source is None:
        scope += " To compare it with the trained model too, check its TFLite or ONNX file."
    if model.naming_hint:
        scope += f" {model.naming_hint}"
    return Findings(tuple(findings), scope, skipped, Subject(model, subject.corpus, seed))


def verify(model: Model, corpus: Corpus | None, pipeline: str) -> Verification:
    lowering = lower_graph(model.require_graph("Verifying stages"), pipeline)
    return verify_stages(Subject(model, corpus), lowering)
