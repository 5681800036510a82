"""The smallest changes that flip a decision: fewest features, then fewest percentiles."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mlgoscope.core.numbers import number_text, plain
from mlgoscope.engines.outputs import TIE
from mlgoscope.explanations.nearest import nearest_flip, spread
from mlgoscope.explanations.population import Population, Values, Variable, varied
from mlgoscope.explanations.shapley import Contest
from mlgoscope.ir.graph import INPUT, needed_for
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.model import Model
from mlgoscope.rules.patching import rules_of

CAVEAT = "Features are coupled, so no real case need look like this."

_MOST_SHOWN = 5
_MOST_FEATURES = 6
_MOST_VARIABLES = 256
_PAIRED_VARIABLES = 12
_LEAST_STEPS, _MOST_STEPS = 1024, 65_536
_CLEAR_GAP = 3 * TIE
"""A float stops right at the edge, where a flip by less might not survive another runtime."""

Changes = dict[Variable, float]


@dataclass(frozen=True)
class Counterfactual:
    """A change that gives another decision, confirmed by running the model."""

    changes: dict[str, object]
    """New values by feature, ready for `decide`. A tensor is given whole."""
    decision: int
    distance: float
    """Percentile points moved, summed over the changes."""
    text: str


def stops(population: Population, variable: Variable, current: float) -> Array:
    """The values worth trying, in order, within the range of the corpus or of training.

    For a bucketed feature these are the values at which the bucket changes, coming from `current`.
    """
    spec, seen = variable.spec, population.seen(variable)
    boundaries = _boundaries(population, variable)
    if not len(known := _known_range(population, variable)):
        return seen
    low, high = known
    if len(boundaries):
        below = boundaries - 1 if spec.is_integer else np.nextafter(boundaries, -np.inf)
        values = np.where(boundaries <= current, below, boundaries)
    elif spec.is_integer and int(high) - int(low) < 1024:
        values = np.arange(int(low), int(high) + 1)
    else:
        values = thinned(np.unique(seen), 512)
    return np.asarray(values[(values >= low) & (values <= high) & (values != current)], spec.dtype)


def thinned(values: Array, most: int) -> Array:
    if len(values) <= most:
        return values
    return np.asarray(values[np.linspace(0, len(values) - 1, most).round().astype(int)])


def _known_range(population: Population, variable: Variable) -> Array:
    """The lowest and the highest value of the corpus and of training, if they have any."""
    seen, boundaries = population.seen(variable), _boundaries(population, variable)
    known = np.sort(np.concatenate([seen[:1], seen[-1:], boundaries[:1], boundaries[-1:]]))
    return known[[0, -1]] if len(known) else known


def _only_bucketed(model: Model) -> set[str]:
    """The features of which the model sees nothing but the bucket."""
    if model.structure is None:
        return set()
    cut = {ranking.result: ranking.result.with_operands() for _, ranking in model.rankings}
    raw = [op.name for op in needed_for([model.structure.graph.result], cut) if op.kind == INPUT]
    return model.quantiles.keys() - {name for each in raw for name in model.features_in(each)}


def _boundaries(population: Population, variable: Variable) -> Array:
    tables = [r.boundaries for name, r in population.model.rankings if name == variable.spec.name]
    if tables:  # A rule turns at its bound, or at the next integer.
        conditions = [c for rule, _ in rules_of(population.model) for c in rule.conditions]
        tables += [np.add(c.value, [0, 1]) for c in conditions if c.feature == variable.spec.name]
    boundaries = np.concatenate(tables) if tables else np.zeros(0)
    if variable.spec.is_integer:
        boundaries = np.ceil(boundaries[np.abs(boundaries) < 2**62])
    return np.unique(boundaries[np.isfinite(boundaries)].astype(variable.spec.dtype))


def variables_for(population: Population, contest: Contest) -> list[Variable]:
    """Among candidates, only the winner and the runner-up are varied. Other tensors come last."""
    per_candidate = population.per_candidate
    specs = sorted(population.varying, key=lambda s: (s.size > 1 and not per_candidate(s), s.name))
    return [
        Variable(spec, element)
        for spec in specs
        for element in (dict.fromkeys(contest) if per_candidate(spec) else range(spec.size))
    ][:_MOST_VARIABLES]


def counterfactuals(population: Population, row: Columns, contest: Contest) -> list[Counterfactual]:
    search = _Search(population, row, contest)
    found = search.singles() or search.pairs() or search.greedy()
    confirmed = [result for changes in found if (result := search.confirmed(changes))]
    return sorted(confirmed, key=lambda result: result.distance)[:_MOST_SHOWN]


def _clause(variable: Variable, now: Array, wanted: Array) -> str:
    """The wanted value is exact, so that typing it flips the decision."""
    exact = number_text(wanted) if variable.spec.is_integer else plain(wanted)
    if number_text(wanted) == number_text(now):
        way = "falls" if wanted < now else "rises"
        return f"{variable} {way} slightly, to {exact} (now {plain(now)})"
    way = "falls to" if wanted < now else "reaches"
    return f"{variable} {way} {exact} (now {number_text(now)})"


class _Search:
    """The search for changes that flip one row's decision, within the population's budget."""

    def __init__(self, population: Population, row: Columns, contest: Contest) -> None:
        self.population, self.row, self.winner = population, row, contest.winner
        self.decision = population.run(row, 1).decisions[0]
        variables = variables_for(population, contest)
        everything = {v: stops(population, v, v.of(row)[0]) for v in variables}
        self.stops = {variable: values for variable, values in everything.items() if len(values)}
        self.line_budget = max(8, population.budget // (4 * max(1, len(self.stops))))
        self.steps = int(np.clip(self.line_budget, _LEAST_STEPS, _MOST_STEPS))
        self.only_bucketed = _only_bucketed(population.model)

    def singles(self) -> list[Changes]:
        return [{v: value} for v in self.stops if (value := self._nearest_flip(v, {})) is not None]

    def pairs(self) -> list[Changes]:
        promising = sorted(self.stops, key=lambda v: self._best_step(v, {})[0])[:_PAIRED_VARIABLES]
        pairs = list(combinations(promising, 2))
        side = max(4, math.isqrt(self.population.budget // (2 * max(1, len(pairs)))))
        found = []
        for pair in pairs:
            grids = np.meshgrid(*(thinned(self.stops[variable], side) for variable in pair))
            values = {variable: grid.ravel() for variable, grid in zip(pair, grids, strict=True)}
            flips = self._try(values)[0]
            if flips.any():
                distances = np.where(flips, self._distance(values), np.inf)
                nearest = {v: column[distances.argmin()] for v, column in values.items()}
                found.append((distances.min(), nearest))
        found.sort(key=lambda item: item[0])
        return [self._tightened(changes) for _, changes in found[: 2 * _MOST_SHOWN]]

    def greedy(self) -> list[Changes]:
        changes: Changes = {}
        while len(changes) < min(_MOST_FEATURES, len(self.stops)):
            steps = {v: self._best_step(v, changes) for v in self.stops if v not in changes}
            best = min(steps, key=lambda variable: steps[variable][0])
            changes[best] = steps[best][1]
            if self._flips(changes):
                return [self._tightened(changes)]
        return []

    def confirmed(self, changes: Changes) -> Counterfactual | None:
        if not self._flips(changes):
            return None
        feeds, _ = varied(self.row, changes)
        decision = int(self.population.run(feeds, 1).decisions[0])
        clauses = [_clause(v, v.of(self.row)[0], v.of(feeds)[0]) for v in changes]
        return Counterfactual(
            {variable.spec.name: plain(feeds[variable.spec.name]) for variable in changes},
            decision,
            float(self._distance(changes)),
            f"Flips to “{self.population.model.label(decision)}” when {' and '.join(clauses)}.",
        )

    def _try(self, values: Values) -> tuple[Array, Array]:
        """For each case, whether it flips, and how far the old winner still leads."""
        outputs = self.population.run(*varied(self.row, values))
        assert outputs.logits is not None
        with np.errstate(all="ignore"):
            best_rival = np.delete(outputs.logits, self.winner, axis=1).max(axis=1)
            lead = outputs.logits[:, self.winner] - best_rival
        in_steps = all(v.spec.is_integer or v.spec.name in self.only_bucketed for v in values)
        flips = (outputs.decisions != self.decision) & (-lead > (TIE if in_steps else _CLEAR_GAP))
        return flips, np.nan_to_num(lead, nan=np.inf)

    def _flips(self, changes: Changes) -> bool:
        return bool(changes and self._try(changes)[0][0])

    def _distance(self, values: Values) -> Array:
        """For each case, the percentile points moved, summed over the variables."""
        at = self.population.percentile
        moves = [at(v, np.asarray(new)) - at(v, v.of(self.row)[0]) for v, new in values.items()]
        return np.asarray(sum(np.nan_to_num(np.abs(moves))))

    def _best_step(self, variable: Variable, held: Changes) -> tuple[float, float]:
        values = thinned(self.stops[variable], min(64, self.line_budget))
        leads = self._try({**held, variable: values})[1]
        return leads.min(), values[leads.argmin()]

    def _nearest_flip(self, variable: Variable, held: Changes) -> float | None:
        """Every bucket is tried. Where the model sees the value itself, so are steps between."""
        ends, start = _known_range(self.population, variable), variable.of(self.row)[0]
        if not np.isfinite(start):
            start = ends[1] if start > 0 else ends[0]
        values = [self.stops[variable], np.array([start])]
        if has_gaps := variable.spec.name not in self.only_bucketed:
            values += [ends, *(spread(start, end, self.steps, variable.spec.dtype) for end in ends)]
        line = np.unique(np.concatenate(values))
        hit = nearest_flip(lambda some: self._try({**held, variable: some}), start, line, has_gaps)
        return None if hit is None else hit.item()

    def _tightened(self, changes: Changes) -> Changes:
        """Drop the changes that are not needed, and pull the others back as far as they go."""
        for variable in list(changes):
            others = {v: value for v, value in changes.items() if v != variable}
            if self._flips(others):
                changes = others
            elif (value := self._nearest_flip(variable, others)) is not None:
                changes = changes | {variable: value}
        return changes
