"""Fit rules to a policy's decisions on some modules of a corpus, and judge them on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mlgoscope.corpus.columns import answers
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.distilling.refining import RealSizes
from mlgoscope.distilling.sample import Sample
from mlgoscope.distilling.tally import Tally, scalars
from mlgoscope.engines.binding import Binding
from mlgoscope.ir.specs import Array, Columns, take
from mlgoscope.rules.lists import ListFitter, RuleList

_SAMPLED_ROWS = 30_000
_CLOSE = 1.1
"""A shorter list is preferred if it errs at most so many times as often as the best."""


@dataclass(frozen=True)
class Answered:
    """Rows with one number for each feature, and the policy's and the heuristic's decisions."""

    columns: Columns
    decisions: Array
    heuristic: Array

    def only(self, rows: Array) -> "Answered":
        return Answered(take(self.columns, rows), self.decisions[rows], self.heuristic[rows])

    def errors(self, rules: RuleList) -> int:
        return int((rules.decisions(self.columns, len(self.decisions)) != self.decisions).sum())

    def agreement(self, rules: RuleList) -> float:
        return 1 - self.errors(rules) / len(self.decisions)

    @property
    def heuristic_agreement(self) -> float | None:
        known = ~np.isnan(self.heuristic)
        return float(np.mean((self.heuristic == self.decisions)[known])) if known.any() else None


class Fitting:
    """A sample of a policy's decisions, split into those to fit rules to and those to judge by."""

    def __init__(self, binding: Binding) -> None:
        rows, policy = Sample(binding, _SAMPLED_ROWS), binding.model
        self._binding, self._kept_out = binding, rows.kept_out
        decisions = policy.decision_kind.read(rows.decisions).astype(int)
        heuristic = answers(rows.batch, policy.advisor.default)
        self.sample = Answered(scalars(policy, rows.feeds), decisions, heuristic)
        self._fitted, self._judging = map(self.sample.only, (~rows.is_kept_out, rows.is_kept_out))

    def lists(self, most: int) -> list[RuleList]:
        """The best list of each length, from the shortest."""
        module_wide = self._binding.model.advisor.module_wide
        found = sorted(_lists(self._fitted, most, module_wide), key=self.sample.errors)
        by_length: dict[int, RuleList] = {}
        for each in sorted(found, key=lambda each: (len(each.rules), self._judging.errors(each))):
            by_length.setdefault(len(each.rules), each)
        return list(by_length.values())

    def shortest_close(self, lists: Sequence[RuleList]) -> RuleList:
        """The first that comes close to the best agreement."""
        least = min(map(self._judging.errors, lists))
        return next(each for each in lists if self._judging.errors(each) <= _CLOSE * least)

    def judged(
        self, chosen: RuleList, lists: Sequence[RuleList], sizes: RealSizes | None = None
    ) -> Distillation:
        return Distillation(
            self._binding.model,
            chosen,
            self._kept_out,
            self._judging.agreement(chosen),
            self._judging.heuristic_agreement,
            {len(each.rules): self._judging.agreement(each) for each in lists},
            Tally.of(self._binding, chosen),
            sizes,
        )


def _lists(rows: Answered, most: int, module_wide: Sequence[str]) -> Iterator[RuleList]:
    """Either of the two commonest decisions may be the one that needs no rule.

    A rule can pick out a module by the features that describe it, which does not carry over to
    others. So lists are fitted without those too.
    """
    decisions, counts = np.unique(rows.decisions, return_counts=True)
    local = {name: values for name, values in rows.columns.items() if name not in module_wide}
    for columns in [local, rows.columns] if len(local) < len(rows.columns) else [local]:
        fitter = ListFitter(columns, rows.decisions)
        for otherwise in decisions[np.argsort(-counts, kind="stable")[:2]].tolist():
            yield from fitter.lists(otherwise, most)
