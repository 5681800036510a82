"""The rows that an explanation is set against: a seeded sample of the corpus."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from mlgoscope.core.memo import Memo
from mlgoscope.corpus.columns import legal_values
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.drawn_rows import drawn_rows, median_row
from mlgoscope.engines.engine import engine_for
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import Array, Columns, TensorSpec, take
from mlgoscope.models.model import Model

_MOST_ROWS = 20_000
_MOST_VALUES = 3_000_000
_DRAWN_ROWS = 2_000
BACKGROUND_ROWS = 128
_MULTIPLICATIONS = 2.5e9
"""What one explanation may spend: a fraction of a second."""

_TREE_STEP = 50
"""One level of one tree takes about as long as so many multiplications."""


@dataclass(frozen=True)
class Variable:
    """One number among the inputs: a scalar feature, or one element of a tensor."""

    spec: TensorSpec
    element: int = 0

    def of(self, columns: Columns) -> Array:
        values = columns[self.spec.name]
        return values.reshape(len(values), -1)[:, self.element]

    def __str__(self) -> str:
        return self.spec.name if self.spec.size == 1 else f"{self.spec.name}[{self.element}]"


Values = Mapping[Variable, Array | float]


@dataclass(frozen=True, eq=False)
class Population:
    """A model with a seeded sample of rows, against which its decisions are explained."""

    model: Model
    corpus: Corpus | None
    logged: Columns
    feeds: Columns
    rows: int
    seed: int
    memo: Memo = field(default_factory=Memo, init=False)

    @staticmethod
    def of(model: Model, corpus: Corpus | None, seed: int = 0) -> "Population":
        if not corpus:
            drawn = drawn_rows(model, _DRAWN_ROWS, seed)
            return Population(model, None, {}, drawn, _DRAWN_ROWS, seed)
        binding, most = Binding(model, corpus), min(_MOST_ROWS, _MOST_VALUES // corpus.width)
        logged, feeds = binding.sample(max(1, most), seed)
        return Population(model, binding.corpus, logged, feeds, len(logged["row"]), seed)

    @cached_property
    def outputs(self) -> Outputs:
        return self.run(self.feeds, self.rows)

    @cached_property
    def budget(self) -> int:
        """How many rows one explanation may evaluate."""
        if self.model.structure is None:
            return 8_000
        layers = [each for each in self.model.structure.dense.values() if each.bias is not None]
        cost = sum(layer.value.size * layer.weights.shape[1] for layer in layers)
        for forest in self.model.structure.forests.values():
            cost += _TREE_STEP * forest.trees.count * forest.trees.depth
        width = sum(spec.size for spec in self.model.used_features)
        return int(np.clip(_MULTIPLICATIONS / (cost + 50 * width + 1), 8_000, 300_000))

    @cached_property
    def varying(self) -> list[TensorSpec]:
        """The features that an explanation may vary: all that are used, except the mask."""
        return [spec for spec in self.model.used_features if spec != self.model.mask]

    def run(self, feeds: Columns, rows: int) -> Outputs:
        return engine_for(self.model)(feeds, rows)

    def per_candidate(self, spec: TensorSpec) -> bool:
        return self.model.mask is not None and spec.size == self.model.slots

    def seen(self, variable: Variable) -> Array:
        """The finite values that the variable takes, in order. Candidates are interchangeable."""
        if self.per_candidate(variable.spec):
            variable = Variable(variable.spec)
        return self.memo.get(variable, partial(self._sorted_values, variable))

    def percentile(self, variable: Variable, values: Array) -> Array:
        return percentile_in(self.seen(variable), values)

    def as_in_training(self, variable: Variable) -> Array:
        """The finite values in order, taken as for a quantile table: masked slots count too."""
        if not (self.per_candidate(variable.spec) or variable.spec.name in self.model.quantiles):
            return self.seen(variable)
        values = self.feeds[variable.spec.name]
        return self.memo.get(variable.spec, lambda: np.sort(values[np.isfinite(values)]))

    def median(self) -> Columns:
        """Each feature's median, in the corpus or else in training. Every candidate is legal."""
        row = median_row(self.model)
        for spec in self.model.used_features if self.corpus else ():
            if not self.per_candidate(spec):
                row[spec.name][0] = np.sort(self.feeds[spec.name], axis=0)[(self.rows - 1) // 2]
            elif spec != self.model.mask:
                seen = self.seen(Variable(spec))
                row[spec.name][...] = seen[len(seen) // 2] if len(seen) else 1
        return row

    def background(self, row: Columns, most: int = BACKGROUND_ROWS) -> tuple[Columns, int]:
        """Rows to stand in for `row`. Its mask stays, and its legal slots take legal candidates."""
        rng = np.random.default_rng(self.seed)
        count = min(most, len(self._usable_rows))
        background = take(self.feeds, rng.choice(self._usable_rows, count, replace=False))
        mask = self.model.mask
        if mask and len(pool := self._usable_candidates):
            donors = rng.choice(pool, (count, *mask.shape))
            for spec in filter(self.per_candidate, self.model.used_features):
                drawn = self.feeds[spec.name].ravel()[donors].reshape(count, *spec.shape)
                keep = (row[mask.name].reshape(1, *spec.shape) == 0) | (spec == mask)
                background[spec.name] = np.where(keep, row[spec.name], drawn)
        return background, count

    def _sorted_values(self, variable: Variable) -> Array:
        if variable.spec.name not in self.feeds:
            values = variable.spec.zeros(0).ravel()
        elif self.per_candidate(variable.spec):
            values = legal_values(self.feeds, variable.spec.name, self.model.decision_kind.mask)
        else:
            values = variable.of(self.feeds)
        return np.sort(values[np.isfinite(values)])

    @cached_property
    def _usable_rows(self) -> Array:
        usable = self._finite(per_candidate=False)
        return np.flatnonzero(usable) if usable.any() else np.arange(self.rows)

    @cached_property
    def _usable_candidates(self) -> Array:
        mask = self.feeds.get(str(self.model.advisor.decision_kind.mask))
        if mask is None:
            return np.zeros(0, int)
        return np.flatnonzero((mask.ravel() != 0) & self._finite(per_candidate=True))

    def _finite(self, per_candidate: bool) -> Array:
        """Unless it is bucketed, one NaN or infinity in the background would swamp every mean."""
        finite = np.ones(self.rows * self.model.slots if per_candidate else self.rows, bool)
        for spec in self.model.used_features:
            if self.per_candidate(spec) == per_candidate and spec.name not in self.model.quantiles:
                finite &= np.isfinite(self.feeds[spec.name]).reshape(len(finite), -1).all(axis=1)
        return finite


def percentile_in(ordered: Array, values: Array) -> Array:
    """From 0 to 100. Equal values count half, so a common value sits in the middle of its run."""
    if not len(ordered):
        return np.full(np.shape(values), np.nan)
    below, up_to = ordered.searchsorted(values, "left"), ordered.searchsorted(values, "right")
    return 50 * (below + up_to) / len(ordered)


def varied(row: Columns, values: Values) -> tuple[Columns, int]:
    """Copies of a row in which some variables take the given values. A number fills all copies."""
    rows = np.broadcast(*values.values()).size
    feeds = {name: np.broadcast_to(value, (rows, *value.shape[1:])) for name, value in row.items()}
    for name in {variable.spec.name for variable in values}:
        feeds[name] = feeds[name].copy(order="C")
    for variable, column in values.items():
        variable.of(feeds)[:] = column
    return feeds, rows
