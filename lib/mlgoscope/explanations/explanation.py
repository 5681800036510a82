"""Why a policy decided as it did, and what would change its mind."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.core.errors import MlgoscopeError, suggestion, warn_all
from mlgoscope.core.numbers import number_text
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.columns import place_of
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import CorpusSource, corpus_for
from mlgoscope.corpus.places import row_at
from mlgoscope.engines.binding import Binding, typed_row, typed_values
from mlgoscope.engines.decision import Decision, decision_for
from mlgoscope.explanations import inside, surroundings
from mlgoscope.explanations.counterfactuals import CAVEAT, Counterfactual, counterfactuals
from mlgoscope.explanations.population import Population, Variable, percentile_in
from mlgoscope.explanations.shapley import Attribution, Contest, attribute
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.models.model import Model
from mlgoscope.rules.patching import rules_of

NO_WINNER = "Every candidate is masked, so none wins. Unmask one to get a decision."
_SHOWN_FEATURES = 12


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Reportable):
    """Why one row gets its decision. `explain` makes one, and computes each part on request.

    Attributes:
        decision: The answer; `outcome` has its label and probabilities too.
        margin: How far the winner leads. It equals `baseline` plus the sum of `attributions`.
        attributions: Each feature's Shapley value, largest first.
        rule: In a patched model, the rule that decided; else None.
        counterfactuals: The smallest changes that give another decision.
    """

    population: Population
    features: Columns
    """The explained row: each input's value, with a leading axis of length one."""
    row: int | None = None
    budget: int | None = None
    """The most rows that the attribution may evaluate, for an answer in less time than usual."""

    @property
    def model(self) -> Model:
        return self.population.model

    @cached_property
    def outcome(self) -> Decision:
        return decision_for(self.model, self.features)

    @property
    def decision(self) -> int | float:
        return self.outcome.decision

    @cached_property
    def rule(self) -> str | None:
        """In a patched model, the rule that decided, if one did."""
        rules = [] if self.outcome.is_void else rules_of(self.model)
        matched = inside.values_of(self.model, self.features, [test for _, test in rules])
        held = (rule for (rule, _), test in zip(rules, matched, strict=True) if test.all())
        return next(map(str, held), None)

    @cached_property
    def contest(self) -> Contest:
        return Contest.of(self.population, self.features)

    @cached_property
    def margin(self) -> float:
        """The winner's logit minus the legal runner-up's. Without logits, the output itself."""
        return float(self.contest.margins(self.population.run(self.features, 1))[0])

    @cached_property
    def attribution(self) -> Attribution:
        return attribute(self.population, self.features, self.contest, most=self.budget)

    @property
    def baseline(self) -> float:
        """The background's mean margin. With the attributions it adds up to `margin`."""
        return self.attribution.baseline

    @property
    def attributions(self) -> dict[str, float]:
        """Each input's Shapley value, largest first."""
        return self.attribution.values

    @cached_property
    def counterfactuals(self) -> list[Counterfactual]:
        if self.contest.winner == self.contest.runner_up:
            return []
        return counterfactuals(self.population, self.features, self.contest)

    @property
    def margin_meaning(self) -> str:
        if self.model.kind == "scorer":
            return "the score"
        if self.model.kind == "opaque":
            return "the output (this model has no logits)"
        if self.outcome.is_void:
            return "0, since no choice is legal"
        if self.contest.winner == self.contest.runner_up:
            return "0, since only one choice is legal"
        winner, runner_up = map(self.choice_label, self.contest)
        return f"the logit of “{winner}” minus that of “{runner_up}”"

    @property
    def charted_choice(self) -> int:
        """The choice whose probability `curve` and `decision_map` give: the winner.

        Of only two choices it is always the second, so that all rows' charts read alike.
        """
        return 1 if self.model.choices == 2 else self.contest.winner

    @property
    def counterfactual_note(self) -> str:
        if self.model.kind != "chooser":
            return "Only a model that chooses among logits has counterfactuals."
        if not self.counterfactuals:
            return "No change that flips it was found within the known ranges."
        return CAVEAT

    def curve(self, feature: str) -> pd.DataFrame:
        """The output along one feature. `name[3]` is an element; a bare name, the winner's."""
        self._require_winner()
        variable = self.variable(feature)
        return surroundings.curve(self.population, self.features, self.charted_choice, variable)

    def decision_map(self, x: str, y: str) -> surroundings.DecisionMap:
        across, up = self.variable(x), self.variable(y)
        if across == up:
            raise MlgoscopeError("A decision map needs two different features.")
        self._require_winner()
        charted = self.charted_choice
        return surroundings.decision_map(self.population, self.features, charted, across, up)

    def neighbours(self, most: int = 5) -> pd.DataFrame:
        """The nearest logged rows that get another decision."""
        return surroundings.neighbours(self.population, self.features, self.decision, most)

    def buckets(self) -> pd.DataFrame:
        return inside.buckets(self.model, self.features, self.contest.winner)

    def activations(self) -> dict[str, Array]:
        return inside.activations(self.model, self.features)

    def candidates(self) -> pd.DataFrame:
        return inside.candidates(self.model, self.features, self.outcome.logits, self.decision)

    def rank(self) -> tuple[int, int] | None:
        """A score's place among those of its function, highest first, and their number."""
        corpus = self.population.corpus
        if corpus is None or self.row is None or self.model.kind != "scorer":
            return None
        rows = corpus.rows_in_context_of(self.row)
        others = rows[rows != self.row]
        if not len(others):
            return 1, len(rows)
        feeds = Binding(self.model, corpus).feeds(corpus.take(others), others)
        scores = self.population.run(feeds, len(others)).decisions
        read = self.model.decision_kind.read
        return 1 + int((read(scores) > read(np.array(self.decision))).sum()), len(rows)

    def percentiles(self, feature: str) -> tuple[float, float]:
        """Where a value stands in training and in the corpus; NaN where that is unknown.

        Both count every finite value. A quantile table cannot leave out masked slots' zeros.
        """
        variable = self.variable(feature)
        value = variable.of(self.features)
        if np.isnan(value[0]):
            return np.nan, np.nan
        table = self.model.quantiles.get(variable.spec.name, np.zeros(0))
        logged = self.population.as_in_training(variable) if self.population.corpus else np.zeros(0)
        return percentile_in(table[np.isfinite(table)], value)[0], percentile_in(logged, value)[0]

    def variable(self, feature: str) -> Variable:
        specs = {spec.name: spec for spec in self.model.used_features}
        indexed = None if feature in specs else re.fullmatch(r"(.*)\[(\d+)\]", feature)
        spec = specs.get(indexed[1] if indexed else feature)
        if spec is None or (indexed and int(indexed[2]) >= spec.size):
            raise MlgoscopeError(
                f"{self.model.name} does not use {feature}. {suggestion(feature, specs)}"
            )
        if indexed:
            return Variable(spec, int(indexed[2]))
        return Variable(spec, self.contest.winner if self.population.per_candidate(spec) else 0)

    def value_text(self, feature: str) -> str:
        """A feature's value; among candidates, the winner's against the runner-up's."""
        values = self.features[feature].ravel()
        if self.model.mask and len(values) == self.model.slots:
            return " vs ".join(number_text(values[slot]) for slot in self.contest)
        return number_text(values)

    def to_frame(self) -> pd.DataFrame:
        """Each input that matters, with its value and its attribution, the largest first.

        Among candidates, those in which the winner and the runner-up differ come before the rest.
        """
        used = {spec.name for spec in self.population.varying}
        rows = [(n, self.value_text(n), v) for n, v in self.attributions.items() if n in used]
        differing = self.contest.differing(self.population, self.features)
        rows.sort(key=lambda row: row[0] not in differing)
        return pd.DataFrame(rows, columns=["feature", "value", "attribution"])

    def to_dict(self) -> dict[str, object]:
        return {
            "row": self.row,
            "decision": None if self.outcome.is_void else self.decision,
            "label": self.outcome.label,
            "tie": self.outcome.tie,
            "rule": self.rule,
            "margin": self.margin,
            "baseline": self.baseline,
            "attributions": self.attributions,
            "standard_errors": self.attribution.errors,
            "counterfactuals": [asdict(found) for found in self.counterfactuals],
        }

    def choice_label(self, index: int) -> str:
        """A logit's index is its decision, unless the model looks up class labels."""
        is_decision = self.outcome.is_void or self.decision == self.contest.winner
        return self.model.label(index) if is_decision else f"class {index}"

    def _require_winner(self) -> None:
        if self.outcome.is_void:
            raise MlgoscopeError(NO_WINNER)

    def _report(self) -> Iterator[Block]:
        yield Heading(f"{'This row' if self.row is None else f'Row {self.row}'}: {self.outcome}")
        if self.population.corpus and self.row is not None:
            yield place_of(self.population.corpus.take([self.row]))
        if self.outcome.is_void:
            yield NO_WINNER
            return
        if self.rule:
            yield f"A rule decided, not the network: {self.rule}."
        yield (
            f"The margin, {number_text(self.margin)}, is {self.margin_meaning}. The background's "
            f"mean is {number_text(self.baseline)}; the features make up the difference."
        )
        yield self.to_frame().head(_SHOWN_FEATURES)
        yield "\n".join([*(found.text for found in self.counterfactuals), self.counterfactual_note])


def explain(
    model: ModelSource,
    corpus: CorpusSource | None = None,
    row: int | Mapping[str, object] | None = None,
    changes: Mapping[str, object] | None = None,
    seed: int = 0,
    *,
    features: ColumnNames | None = None,
    at: str | None = None,
) -> Explanation:
    """Say why a row gets its decision, and what would change it.

    Args:
        model: The policy.
        corpus: The rows to set it against. Without one, rows are drawn from the quantile tables.
        row: A row's number in the corpus, a dict of features, or None for the median row.
        changes: Features to set first, by name.
        seed: For the rows that are drawn.
        at: In place of `row`, the "FILE:LINE" of a call in a recording.
        features: As for `load_model`.

    Returns:
        An `Explanation`, with `attributions`, `counterfactuals`, `curve(feature)` and more.

    Example:
        >>> why = ms.explain("three-features", row={"cost_estimate": 0, "callee_users": 1})
        >>> why.counterfactuals[0].changes
        {'cost_estimate': 5}
    """
    model = load_model(model, features=features)
    loaded = None if corpus is None else corpus_for(model.advisor, corpus)
    if loaded is not None:
        warn_all(Binding(model, loaded).warnings)
    if at is not None:
        if loaded is None or row is not None:
            raise MlgoscopeError(
                "A line of source needs a corpus to look in, and replaces the row."
            )
        row = row_at(loaded, at)
    population = Population.of(model, loaded, seed)
    if isinstance(row, Mapping):
        values, row = typed_row(model, row), None
    else:
        values = population.median() if row is None else logged_row(model, loaded, row)
    values |= typed_values(model, changes or {})
    return Explanation(population, values, row)


def logged_row(model: Model, corpus: Corpus | None, row: int) -> Columns:
    if corpus is None:
        raise MlgoscopeError("A row's number needs a corpus to count in.")
    binding = Binding(model, corpus)
    return typed_row(model, {}) | binding.feeds(binding.corpus.take([row]), int(row))
