"""What the checks look at, computed once and only if one of them asks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import FeatureError
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.drawn_rows import drawn_rows
from mlgoscope.engines.engine import engine_for
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.model import Model
from mlgoscope.scoring.scores import scored_batches

_SAMPLED_ROWS = 100_000
_DRAWN_ROWS = 5_000
_SAMPLED_VALUES = 80_000_000


class CannotCheck(Exception):
    """The reason to skip a check that applies to the model but lacks what it needs."""


@dataclass(frozen=True)
class CheckedRows:
    """The rows on which the checks run the model, and where they came from."""

    numbers: Array
    feeds: Columns
    origin: str

    def __len__(self) -> int:
        return len(self.numbers)


@dataclass(frozen=True, eq=False)
class Subject:
    """The model and corpus under check, with the results that several checks share."""

    model: Model
    corpus: Corpus | None
    seed: int = 0

    @property
    def advisor(self) -> Advisor:
        """The rows' advisor. A generic model may be run on any."""
        return self.binding.corpus.advisor if self.binding else self.model.advisor

    @cached_property
    def binding(self) -> Binding | None:
        return None if self.corpus is None else Binding(self.model, self.corpus)

    @cached_property
    def misfits(self) -> dict[str, str]:
        """The inputs that the corpus cannot feed, each with why."""
        if self.binding is None:
            return {}
        specs, found = self.binding.corpus.specs, {}
        for spec in self.model.used_features:
            logged = specs.get(self.binding.columns.get(spec.name, ""))
            # A table's column has a type only if the advisor gives it one.
            declared = self.model.advisor.by_name.get(spec.name)
            typed = declared is not None and declared.dtype is not None
            dtype = self.model.float_inputs.get(spec.name, spec).dtype
            if logged and (not spec.accepts(logged.shape) or (typed and logged.dtype != dtype)):
                found[spec.name] = f"{spec.name} is {spec} in the model, but {logged} in the corpus"
        if not found:
            try:
                self.binding.sample(self._most_rows, self.seed)
            except FeatureError as error:
                found[error.feature] = str(error).rstrip(".")
        return found

    def require_binding(self) -> Binding:
        if self.binding is None:
            raise CannotCheck("It needs a corpus.")
        return self.binding

    @property
    def has_real_rows(self) -> bool:
        return bool(self.corpus) and not self.misfits

    @cached_property
    def rows(self) -> CheckedRows:
        """A seeded sample of the corpus or, failing that, rows drawn from the quantile tables."""
        if self.binding and self.has_real_rows:
            batch, feeds = self.binding.sample(self._most_rows, self.seed)
            whole = len(batch["row"]) == len(self.binding.corpus)
            return CheckedRows(batch["row"], feeds, "rows" if whole else "sampled rows")
        count = min(_DRAWN_ROWS, self._most_rows)
        origin = "rows drawn from its quantile tables" if self.model.quantiles else "random rows"
        return CheckedRows(np.arange(count), drawn_rows(self.model, count, self.seed), origin)

    @cached_property
    def outputs(self) -> Outputs:
        self._require_decision()
        return engine_for(self.model)(self.rows.feeds, len(self.rows))

    def every_batch(self, *also: str | None) -> Iterator[tuple[int, Columns, Outputs]]:
        """The whole corpus, scored, for faults that a sample could miss."""
        self._require_decision()
        if self.binding and self.has_real_rows:
            yield from scored_batches(self.binding, also)
        else:
            yield 0, self.rows.feeds, self.outputs

    def _require_decision(self) -> None:
        if self.model.undecided:
            raise CannotCheck("The model gives no single decision.")

    @property
    def _most_rows(self) -> int:
        width = self.corpus.width if self.corpus else sum(s.size for s in self.model.features)
        return max(1, min(_SAMPLED_ROWS, _SAMPLED_VALUES // max(1, width)))
