"""Several policies on several builds, by what their advisor is judged by: size, or spill cost."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from mlgoscope.checks.findings import Finding
from mlgoscope.core.errors import listing
from mlgoscope.core.numbers import percent_text
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.evaluation.trials import MOVERS, Trial
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.spill_cost import CAVEAT, SpillCost
from mlgoscope.recording.split import Split
from mlgoscope.recording.target_change import NOTHING_MEASURED, TargetChange, growth


class Checkpoint(NamedTuple):
    """A policy's place in a folder of checkpoints. Its step is None if the names tell none."""

    folder: str
    policy: str
    step: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Reportable):
    """Policies' linked sizes and spill costs against a baseline's. `evaluate` makes one.

    Attributes:
        results: One for each policy and build, with `policy`, `build`, `baseline_bytes`,
            `policy_bytes` and `percent`; its `targets`, each with a `name`, a `kind` and the same
            three figures; its `split` and its `harms`, as in a `Recording`; and the `modules` and
            `functions` that moved most.
            Register allocation adds a `spill_cost`, and a command adds its `run`.
        findings: What `check` finds in each policy, on the rows that it was asked about.
    """

    baseline: str
    cost: str
    """What the policies are judged by."""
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
        costs = [trial.cost_percent for trial in self.results]
        frame = self._with_spills(frame.astype({"percent": float}), costs)
        if runs := [trial.run for trial in self.results if trial.run]:
            frame["run_percent"] = pd.Series([run.percent for run in runs], dtype=float)
        return frame

    def totals(self) -> pd.DataFrame:
        """Each policy on all the builds together, of those that have a measured target."""
        trials = self.to_frame()
        measured = trials[trials["percent"].notna()].groupby("policy")
        frame = measured[["baseline_bytes", "policy_bytes"]].sum()
        frame["percent"] = [100 * growth(before, after) for before, after in frame.to_numpy()]
        costs = {policy: self._spill_cost_of(policy).percent for policy in frame.index}
        frame = frame.reindex(pd.Index(trials["policy"].unique(), name="policy")).reset_index()
        return self._with_spills(frame, list(map(costs.get, frame["policy"])))

    def by_target(self) -> pd.DataFrame:
        """A row for each policy, build and target. A size that could not be had is missing."""
        rows = [
            (trial.policy, trial.build, t.name, t.kind, t.baseline_bytes, t.policy_bytes, t.percent)
            for trial in self.results
            for t in trial.targets
        ]
        sizes = {"baseline_bytes": "Int64", "policy_bytes": "Int64", "percent": "float"}
        frame = pd.DataFrame(rows, columns=["policy", "build", "target", "kind", *sizes])
        costs = [trial.cost_percent_of(t) for trial in self.results for t in trial.targets]
        return self._with_spills(frame.astype(sizes), costs)

    def by_step(self) -> pd.DataFrame:
        """A row for each checkpoint of a folder and each build, in the order of training."""
        steps = [(c, t) for c in self.checkpoints for t in self.results if t.policy == c.policy]
        rows = [
            (*checkpoint, trial.build, trial.policy_bytes, trial.percent, bool(trial.failure))
            for checkpoint, trial in steps
        ]
        columns = [*Checkpoint._fields, "build", "policy_bytes", "percent", "breaks"]
        frame = pd.DataFrame(rows, columns=columns).astype({"step": "Int64", "percent": float})
        return self._with_spills(frame, [trial.cost_percent for _, trial in steps])

    def splits(self) -> dict[str, Split]:
        """Of each policy that changed a section, on all the builds together."""
        targets: dict[str, list[TargetChange]] = defaultdict(list)
        for trial in self.results:
            targets[trial.policy] += trial.targets
        splits = {policy: Split(own) for policy, own in targets.items()}
        return {policy: split for policy, split in splits.items() if split.has_changed}

    @property
    def cost_column(self) -> str:
        """The column of its tables by which the policies are judged."""
        return "spill_percent" if self.results[0].spill_cost else "percent"

    def _with_spills(self, frame: pd.DataFrame, costs: Sequence[float | None]) -> pd.DataFrame:
        """Where the spill cost judges, it stands before the sizes."""
        if self.results[0].spill_cost:
            place = next(n for n, name in enumerate(frame) if str(name).endswith("_bytes"))
            frame.insert(place, self.cost_column, pd.Series(costs, dtype=float))
        return frame

    def _spill_cost_of(self, policy: str) -> SpillCost:
        own = [trial for trial in self.results if trial.policy == policy and trial.is_linked]
        return SpillCost.together([trial.spill_cost for trial in own if trial.spill_cost])

    @property
    def verdict(self) -> str:
        """Harm comes first, and a policy that does any is not ranked."""
        failures: dict[str, str] = {}
        for trial in self.results:
            if trial.failure:
                failures.setdefault(trial.policy, trial.failure)
        totals = self.totals()
        ranked = totals[~totals["policy"].isin(failures)].dropna(subset="percent")
        if ranked.empty:
            return "\n".join(failures.values()) or NOTHING_MEASURED.removesuffix(".")
        notes = dict.fromkeys(trial.compiler_note for trial in self.results if trial.compiler_note)
        return "\n".join([*failures.values(), ". ".join([self._ranking(ranked), *notes])])

    def _ranking(self, totals: pd.DataFrame) -> str:
        least = totals[self.cost_column].min()
        best = totals[totals[self.cost_column] == least]
        names, by_spills = " and ".join(best["policy"]), bool(self.results[0].spill_cost)
        if len(totals) == 1:
            opening = f"{names}:"
        elif least > 0:
            opening = f"Every policy loses to {self.baseline}. The closest is {names},"
        else:
            opening = f"{'Lowest spill cost' if by_spills else 'Smallest'}: {names},"
        change = f"{percent_text(least / 100, 2)} against {self.baseline}"
        is_whole = all(t.baseline_bytes for trial in self.results for t in trial.targets)
        measure = "linked" if is_whole else "in the targets that could be measured"
        if not by_spills:
            return f"{opening} {change}, {measure}"
        cost, size = self._spill_cost_of(best["policy"].iloc[0]), best["percent"].iloc[0]
        return (
            f"{opening} {change} in spill cost, {cost.method}; {cost.tally}. The size changes by"
            f" {percent_text(size / 100, 2)}, {measure}"
        )

    @property
    def run_times(self) -> list[str]:
        return [f"Run time of {trial.place}: {trial.run}." for trial in self.results if trial.run]

    @property
    def caveats(self) -> list[str]:
        found = [caveat for trial in self.results for caveat in trial.caveats()]
        assumed = {(t.name, t.assumed): None for r in self.results for t in r.targets}
        found += [
            f"The link of {name} was inferred. {sentence}" for name, sentence in assumed if sentence
        ]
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
        if self.run_times:
            yield "\n".join(self.run_times)
        targets = self.by_target()
        if len(targets) > len(self.results):  # Otherwise the next table says the same.
            is_one_build = targets["build"].nunique() == 1
            yield _in_percent(targets.drop(columns="build") if is_one_build else targets)
        yield _in_percent(self.to_frame())
        if len(self.results) > len(self.findings):
            yield _in_percent(self.totals())
        for policy, split in self.splits().items():
            is_alone = len(self.findings) == 1
            yield "\n".join(split.lines() if is_alone else [f"With {policy}:", *split.lines()])
        yield from self.caveats

    def details(self, most: int = MOVERS) -> Iterator[Block]:
        for policy, findings in self.findings.items():
            if len(self.findings) > 1:
                yield Heading(policy)
            for trial in (trial for trial in self.results if trial.policy == policy):
                if len(self.results) > len(self.findings) and trial.split.has_changed:
                    yield "\n".join([f"In {trial.build}:", *trial.split.lines()])
                for what, frame in (("Objects", trial.modules), ("Functions", trial.functions)):
                    if len(frame):
                        yield f"{what} of {trial.build} that moved most:"
                        yield frame.head(most).round(2)
                if trial.frames.largest:
                    yield trial.frames.sentence
                if len(trial.frames.grown):
                    yield "The stack frames that grew most, against the plain build:"
                    yield trial.frames.grown.head(most)
            said = [f"{f.severity}: {f.message}" for f in findings if f.severity != "note"]
            if said:
                yield "\n".join([f"`check` finds in {policy}:", *said])
            elif policy in self.unchecked:
                yield "`check` was not run."
            if skipped := self.skipped.get(policy):
                yield f"These checks could not run: {listing(skipped, 20)}. `check` says why."

    def _report(self) -> Iterator[Block]:
        yield from self.summary()
        yield from self.details(most=3)


def _in_percent(frame: pd.DataFrame) -> pd.DataFrame:
    shares = [name for name in frame.columns if name.endswith("percent")]
    texts = {name: frame[name].map("{:+z.2f}%".format, na_action="ignore") for name in shares}
    sizes = [name for name in frame.columns if name.endswith("_bytes")]
    texts |= {name: frame[name].map("{:,.0f}".format, na_action="ignore") for name in sizes}
    return frame.assign(**texts).astype(object).fillna("none")
