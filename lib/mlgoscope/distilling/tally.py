"""Which rule decides each row of a corpus, and what the policy and the heuristic say to it."""

from dataclasses import dataclass

import numpy as np

from mlgoscope.corpus.columns import answers
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import engine_for
from mlgoscope.ir.specs import Array, Columns, row_count
from mlgoscope.models.model import Model
from mlgoscope.rules.lists import RuleList


@dataclass(frozen=True, eq=False)
class Tally:
    """A list of rules held against a whole corpus. Each array has an entry for each row."""

    places: int
    """One for each rule, and a last for the rows that none decides."""
    deciding: Array
    """The place of the first rule that matches."""
    is_exception: Array
    """Whether the policy decides otherwise than that rule."""
    is_departure: Array
    """Whether the policy decides otherwise than the heuristic."""

    @classmethod
    def of(cls, binding: Binding, rules: RuleList) -> "Tally":
        policy, corpus = binding.model, binding.corpus
        run, kind, heuristic = engine_for(policy), policy.decision_kind, corpus.advisor.default
        places, count = len(rules.answers), len(corpus)
        deciding = np.zeros(count, np.min_scalar_type(places))
        is_exception, is_departure = np.zeros((2, count), bool)
        start = 0
        for batch in corpus.batches({*binding.columns.values(), heuristic or ""}, "Scoring"):
            feeds, size = binding.feeds(batch, start), row_count(batch)
            outputs, rows = run(feeds, size), slice(start, start + size)
            deciding[rows] = rules.deciding(scalars(policy, feeds), size)
            is_exception[rows] = rules.answers[deciding[rows]] != kind.read(outputs.decisions)
            default = answers(batch, heuristic)
            is_departure[rows] = kind.differs(outputs.decisions, default, outputs.ties)
            start += size
        return cls(places, deciding, is_exception, is_departure)

    def counts(self, rows: Array | None = None) -> Array:
        """For each place, how many rows it decides: of all, or of those that `rows` marks."""
        deciding = self.deciding if rows is None else self.deciding[rows]
        return np.bincount(deciding, minlength=self.places)


def scalars(policy: Model, feeds: Columns) -> Columns:
    """The features that a rule can read: those that the policy does, if they hold one number."""
    return {s.name: feeds[s.name].reshape(-1) for s in policy.used_features if s.size == 1}
