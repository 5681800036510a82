"""Several policies on several builds, by the size that ships."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from mlgoscope.checks.checking import Findings, run_checks
from mlgoscope.checks.findings import Finding
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.loading import read_corpus
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.jobs import CompileInputs
from mlgoscope.recording.recorder import advisor_of, record_build
from mlgoscope.recording.recording import Recording, SpillCost, growth
from mlgoscope.toolchain import spills
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import BuildOptions, plan
from mlgoscope.toolchain.python_policies import AnyPolicy

_MOVERS = 10


@dataclass(frozen=True, eq=False)
class Trial:
    """One policy on one build."""

    policy: str
    build: str
    baseline_bytes: int
    policy_bytes: int
    is_linked: bool
    """False if the link failed, so that the sizes are sums of objects."""
    spill_cost: SpillCost | None
    failed: list[str]
    """The modules that did not compile, and are left out."""
    mostly_failed: bool
    modules: pd.DataFrame
    functions: pd.DataFrame

    @property
    def percent(self) -> float:
        return 100 * growth(self.baseline_bytes, self.policy_bytes)

    def to_dict(self) -> dict[str, object]:
        return {
            "policy": self.policy,
            "build": self.build,
            "baseline_bytes": self.baseline_bytes,
            "policy_bytes": self.policy_bytes,
            "percent": self.percent,
            "linked": self.is_linked,
            "spill_cost": self.spill_cost and vars(self.spill_cost),
            "failed": self.failed,
            "modules": self.modules.to_dict("records"),
            "functions": self.functions.to_dict("records"),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Reportable):
    """Policies' linked sizes against a baseline's. `evaluate` makes one.

    Attributes:
        results: One for each policy and build, with `policy`, `build`, `baseline_bytes`,
            `policy_bytes` and `percent`, and the `modules` and `functions` that moved most.
        findings: What `check` finds in each policy, on the rows that it was asked about.
    """

    baseline: str
    results: tuple[Trial, ...]
    findings: Mapping[str, Sequence[Finding]]
    warnings: tuple[str, ...]
    unchecked: tuple[str, ...] = ()
    """The policies that are Python functions."""
    skipped: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By policy, the codes of the checks that apply but could not run."""
    compile_inputs: Sequence[CompileInputs] = ()

    def to_frame(self) -> pd.DataFrame:
        """A row for each policy and build."""
        columns = ["policy", "build", "baseline_bytes", "policy_bytes", "percent"]
        frame = pd.DataFrame([trial.to_dict() for trial in self.results], columns=columns)
        if costs := [trial.spill_cost for trial in self.results if trial.spill_cost]:
            frame["spill_percent"] = [100 * growth(cost.heuristic, cost.policy) for cost in costs]
        return frame

    def totals(self) -> pd.DataFrame:
        """Each policy on all the builds together."""
        frame = (
            self.to_frame().groupby("policy", sort=False)[["baseline_bytes", "policy_bytes"]].sum()
        )
        percent = [100 * growth(before, after) for before, after in frame.to_numpy()]
        return frame.assign(percent=percent).reset_index()

    @property
    def verdict(self) -> str:
        totals = self.totals()
        least = totals["percent"].min()
        best = " and ".join(totals["policy"][totals["percent"] == least])
        measure = "linked" if all(trial.is_linked for trial in self.results) else "partly unlinked"
        name = f"Smallest: {best}," if len(totals) > 1 else f"{best}:"
        return f"{name} {least:+.2f}% against {self.baseline}, {measure}"

    @property
    def caveats(self) -> list[str]:
        found = []
        for trial in self.results:
            place = f"{trial.policy} on {trial.build}"
            if trial.failed:
                found.append(f"{place} leaves out {listing(trial.failed)}, which failed.")
            if not trial.is_linked:
                found.append(f"{place} did not link, so its sizes are sums of objects.")
        return [*found, spills.CAVEAT] if self.results[0].spill_cost else found

    def objections(self, most_percent: float | None) -> list[str]:
        """Why a gate should fail. A size that was not linked cannot pass one."""
        found = []
        for trial in self.results:
            place = f"{trial.policy} on {trial.build}"
            if trial.mostly_failed:
                found.append(f"{place}: most files did not compile.")
            elif most_percent is not None and not trial.is_linked:
                found.append(f"{place} has no linked size to hold against the threshold.")
            elif most_percent is not None and trial.percent > most_percent:
                found.append(f"{place} is {trial.percent:+.2f}%, above {most_percent:+g}%.")
        return found

    def to_dict(self) -> dict[str, object]:
        return {
            "baseline": self.baseline,
            "results": [trial.to_dict() for trial in self.results],
            "findings": {
                name: [f.to_dict() for f in found] for name, found in self.findings.items()
            },
            "unchecked": list(self.unchecked),
            "skipped": dict(self.skipped),
            "warnings": list(self.warnings),
        }

    def summary(self) -> Iterator[Block]:
        yield Heading(self.verdict)
        yield _in_percent(self.to_frame())
        if len(self.results) > len(self.findings):
            yield _in_percent(self.totals())
        yield from self.caveats

    def details(self, most: int = _MOVERS) -> Iterator[Block]:
        for policy, findings in self.findings.items():
            yield Heading(policy)
            for trial in (trial for trial in self.results if trial.policy == policy):
                for what, frame in (("Objects", trial.modules), ("Functions", trial.functions)):
                    if len(frame):
                        yield f"{what} of {trial.build} that moved most:"
                        yield frame.head(most)
            said = [f"{f.severity}: {f.message}" for f in findings if f.severity != "note"]
            verdict = (
                "was not run" if policy in self.unchecked else "finds no error and gives no warning"
            )
            yield "\n".join(said) or f"`check` {verdict}."
            if skipped := self.skipped.get(policy):
                yield f"These checks could not run: {listing(skipped, 20)}. `check` says why."

    def _report(self) -> Iterator[Block]:
        yield from self.summary()
        yield from self.details(most=3)


def evaluated(
    policies: Mapping[str, AnyPolicy],
    sources: Sequence[BuildSource],
    baseline: AnyPolicy | None,
    options: BuildOptions,
    workers: Workers,
) -> Evaluation:
    advisors = {advisor_of(model) for model in (*policies.values(), *filter(None, [baseline]))}
    if len(advisors) > 1:
        names = listing(sorted(advisor.name for advisor in advisors))
        raise MlgoscopeError(
            f"These policies are for different advisors ({names}). Give one kind at a time."
        )
    (advisor,) = advisors
    builds = [plan(source, advisor, options) for source in sources]
    trials: list[Trial] = []
    checked: dict[str, Findings] = {}
    warnings: dict[str, list[str]] = {}
    compile_inputs: list[CompileInputs] = []

    def recordings(name: str, policy: AnyPolicy, scratch: str) -> list[Recording]:
        folders = [RecordingFolder(Path(scratch, str(number))) for number in range(len(builds))]
        found = [
            record_build(build, policy, folder, workers, remember=True)
            for build, folder in zip(builds, folders, strict=True)
        ]
        warnings[name] = [warning for recording in found for warning in recording.warnings]
        compile_inputs.extend(each for recording in found for each in recording.compile_inputs)
        return found

    with tempfile.TemporaryDirectory() as kept:
        others: Sequence[Recording | None] = (
            recordings("the baseline", baseline, kept) if baseline else [None for _ in builds]
        )
        for name, policy in policies.items():
            with tempfile.TemporaryDirectory() as scratch:
                own = recordings(name, policy, scratch)
                trials += [_trial(name, *pair) for pair in zip(own, others, strict=True)]
                if isinstance(policy, Model):
                    logs = read_corpus([scratch], policy.advisor)
                    checked[name] = run_checks(policy, logs or None)
    return Evaluation(
        baseline.name if baseline else "the heuristic",
        tuple(trials),
        findings={name: checked[name].findings if name in checked else () for name in policies},
        warnings=tuple(_attributed(warnings)),
        unchecked=tuple(name for name in policies if name not in checked),
        skipped={name: list(found.skipped) for name, found in checked.items()},
        compile_inputs=compile_inputs,
    )


def _attributed(warnings: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Each warning once. One that only some of the policies caused names them."""
    for warning in dict.fromkeys(each for own in warnings.values() for each in own):
        causes = [name for name, own in warnings.items() if warning in own]
        yield warning if len(causes) == len(warnings) else f"With {listing(causes)}: {warning}"


def _trial(name: str, own: Recording, other: Recording | None) -> Trial:
    """Against another recording's policy, or else against the plain build."""
    if other and (uneven := own.failures.keys() ^ other.failures.keys()):
        raise MlgoscopeError(
            f"{listing(sorted(uneven))} compiles under only one of {name} and the baseline, so"
            " their sizes cannot be compared. Leave it out with --exclude."
        )
    base, side = (other, "policy") if other else (own, "heuristic")
    is_linked = bool(own.linked and base.linked)
    before, after = (base.linked, own.linked) if base.linked and own.linked else (base, own)
    spill_cost = own.spill_cost
    if spill_cost and base.spill_cost:
        spill_cost = SpillCost(getattr(base.spill_cost, side), spill_cost.policy)

    def movers(table: Callable[[Recording], pd.DataFrame], key: str) -> pd.DataFrame:
        sizes = {
            "baseline_bytes": table(base).groupby(key)[f"{side}_bytes"].sum(),
            "policy_bytes": table(own).groupby(key)["policy_bytes"].sum(),
        }
        frame = pd.DataFrame(sizes).fillna(0).astype(int)
        frame["change"] = frame["policy_bytes"] - frame["baseline_bytes"]
        moved = frame[frame["change"] != 0].sort_values("change", key=abs, ascending=False)
        return moved.head(_MOVERS).reset_index()

    return Trial(
        name,
        own.build.name,
        getattr(before, f"{side}_bytes"),
        after.policy_bytes,
        is_linked,
        spill_cost,
        list(own.failures),
        own.mostly_failed,
        movers(Recording.sizes, "module"),
        movers(Recording.linked_functions if is_linked else Recording.functions, "function"),
    )


def _in_percent(frame: pd.DataFrame) -> pd.DataFrame:
    shares = [name for name in frame.columns if name.endswith("percent")]
    return frame.assign(**{name: frame[name].map("{:+.2f}%".format) for name in shares})
