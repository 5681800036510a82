"""Several policies on several builds, by the size that ships."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mlgoscope.checks.checking import Findings, run_checks
from mlgoscope.checks.findings import Finding
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.loading import read_corpus
from mlgoscope.evaluation.trials import MOVERS, Trial, trial_of
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.harms import headline
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.planning import planned
from mlgoscope.recording.recorder import advisor_of, record_build
from mlgoscope.recording.recording import Recording, frame_sentence
from mlgoscope.recording.spill_cost import CAVEAT
from mlgoscope.recording.targets import growth
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import BuildOptions
from mlgoscope.toolchain.python_policies import AnyPolicy


class Checkpoint(NamedTuple):
    """A policy's place in a folder of checkpoints. Its step is None if the names tell none."""

    folder: str
    policy: str
    step: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Reportable):
    """Policies' linked sizes against a baseline's. `evaluate` makes one.

    Attributes:
        results: One for each policy and build, with `policy`, `build`, `baseline_bytes`,
            `policy_bytes` and `percent`; its `targets`, each with a `name`, a `kind` and the same
            three figures; its `harms`; and the `modules` and `functions` that moved most.
        findings: What `check` finds in each policy, on the rows that it was asked about.
    """

    baseline: str
    results: tuple[Trial, ...]
    findings: Mapping[str, Sequence[Finding]]
    warnings: tuple[str, ...]
    inputs: BuildInputs
    unchecked: tuple[str, ...] = ()
    """The policies that are Python functions."""
    skipped: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By policy, the codes of the checks that apply but could not run."""
    checkpoints: Sequence[Checkpoint] = ()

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

    def by_target(self) -> pd.DataFrame:
        """A row for each policy, build and target. A size that could not be had is missing."""
        rows = [
            (trial.policy, trial.build, t.name, t.kind, t.baseline_bytes, t.policy_bytes, t.percent)
            for trial in self.results
            for t in trial.targets
        ]
        sizes = {"baseline_bytes": "Int64", "policy_bytes": "Int64", "percent": "float"}
        return pd.DataFrame(rows, columns=["policy", "build", "target", "kind", *sizes]).astype(
            sizes
        )

    def by_step(self) -> pd.DataFrame:
        """A row for each checkpoint of a folder and each build, in the order of training."""
        rows = [
            (*checkpoint, trial.build, trial.policy_bytes, trial.percent, bool(trial.harms))
            for checkpoint in self.checkpoints
            for trial in self.results
            if trial.policy == checkpoint.policy
        ]
        columns = [*Checkpoint._fields, "build", "policy_bytes", "percent", "breaks"]
        return pd.DataFrame(rows, columns=columns).astype({"step": "Int64"})

    @property
    def verdict(self) -> str:
        """Harm comes first, and a policy that does any is not ranked."""
        harmful = {trial.policy: trial.harms[0] for trial in reversed(self.results) if trial.harms}
        sentences = [
            f"{name} breaks the build: {cause}" for name, cause in reversed(harmful.items())
        ]
        totals = self.totals()
        if len(ranked := totals[~totals["policy"].isin(harmful)]):
            least = ranked["percent"].min()
            best = " and ".join(ranked["policy"][ranked["percent"] == least])
            if len(ranked) == 1:
                opening = f"{best}:"
            elif least > 0:
                opening = f"Every policy loses to {self.baseline}. The closest is {best},"
            else:
                opening = f"Smallest: {best},"
            is_linked = all(trial.is_linked or trial.harms for trial in self.results)
            measure = "linked" if is_linked else "partly unlinked"
            sentences.append(f"{opening} {least:+z.2f}% against {self.baseline}, {measure}")
        return ". ".join(sentences)

    @property
    def caveats(self) -> list[str]:
        found = [caveat for trial in self.results for caveat in trial.caveats()]
        assumed = {(t.name, t.assumed): None for r in self.results for t in r.targets if t.assumed}
        found += [f"The link of {name} was inferred. {sentence}" for name, sentence in assumed]
        return [*found, CAVEAT] if self.results[0].spill_cost else found

    def objections(self, most_percent: float | None) -> list[str]:
        """Why the exit status is 1. The threshold holds for each target by itself."""
        return [each for trial in self.results for each in trial.objections(most_percent)]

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
        yield from self.inputs.notice()
        targets = self.by_target()
        is_one_build = targets["build"].nunique() == 1
        yield _in_percent(targets.drop(columns="build") if is_one_build else targets)
        yield _in_percent(self.to_frame())
        if len(self.results) > len(self.findings):
            yield _in_percent(self.totals())
        yield from self.caveats

    def details(self, most: int = MOVERS) -> Iterator[Block]:
        for policy, findings in self.findings.items():
            yield Heading(policy)
            for trial in (trial for trial in self.results if trial.policy == policy):
                for what, frame in (("Objects", trial.modules), ("Functions", trial.functions)):
                    if len(frame):
                        yield f"{what} of {trial.build} that moved most:"
                        yield frame.head(most)
                if largest := trial.largest_frame:
                    yield frame_sentence(largest)
                if len(trial.frames):
                    yield "The stack frames that grew most, against the plain build:"
                    yield trial.frames.head(most)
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
    builds = planned(sources, advisor, options, workers)
    trials: list[Trial] = []
    checked: dict[str, Findings] = {}
    warnings: dict[str, list[str]] = {}
    inputs: list[BuildInputs] = []

    def recordings(name: str, policy: AnyPolicy, scratch: str) -> list[Recording]:
        folders = [RecordingFolder(Path(scratch, str(number))) for number in range(len(builds))]
        found = [
            record_build(build, policy, folder, workers, remember=True)
            for build, folder in zip(builds, folders, strict=True)
        ]
        warnings[name] = [warning for recording in found for warning in recording.warnings]
        if inputs:  # Each policy must meet the same files as the first.
            BuildInputs.together(inputs).require_unchanged()
        else:
            inputs.extend(recording.inputs for recording in found)
        return found

    with tempfile.TemporaryDirectory() as kept:
        others: Sequence[Recording | None] = (
            recordings("the baseline", baseline, kept) if baseline else [None for _ in builds]
        )
        for other in others:
            if other and other.harms:
                raise MlgoscopeError(f"{headline('The baseline', other.found_harms)}.")
        for name, policy in policies.items():
            with tempfile.TemporaryDirectory() as scratch:
                own = recordings(name, policy, scratch)
                trials += [trial_of(name, *pair) for pair in zip(own, others, strict=True)]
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
        inputs=BuildInputs.together(inputs),
    )


def _attributed(warnings: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Each warning once. One that only some of the policies caused names them."""
    for warning in dict.fromkeys(each for own in warnings.values() for each in own):
        causes = [name for name, own in warnings.items() if warning in own]
        yield warning if len(causes) == len(warnings) else f"With {listing(causes)}: {warning}"


def _in_percent(frame: pd.DataFrame) -> pd.DataFrame:
    shares = [name for name in frame.columns if name.endswith("percent")]
    texts = {name: frame[name].map("{:+z.2f}%".format, na_action="ignore") for name in shares}
    return frame.assign(**texts).astype(object).fillna("none")
