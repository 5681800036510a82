"""Run each checkpoint over the rows, keeping counts and never more than two sets of answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from mlgoscope.advisors.decisions import Choice
from mlgoscope.comparisons.ranks import function_numbers, ranks
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.progress import progress
from mlgoscope.corpus.columns import answers
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import confidence, engine_for
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import Array, Columns, row_count
from mlgoscope.models.model import Model

_QUARTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}


@dataclass
class Tally:
    """One checkpoint's counts over the rows so far."""

    binding: Binding
    changed: int | None = None
    """Against the checkpoint before, so the first has none."""
    outcomes: Counter[float] = field(default_factory=Counter)
    rows_with_heuristic: int = 0
    departures: int = 0
    summed_confidence: float = 0
    quartiles: dict[str, float] = field(default_factory=dict)
    """Of a scorer's scores, as LLVM reads them."""

    @property
    def model(self) -> Model:
        return self.binding.model

    @property
    def heuristic_agreement(self) -> float:
        known = self.rows_with_heuristic
        return 1 - self.departures / known if known and not self.model.result_misfit else np.nan

    def run(self, batch: Columns, start: int) -> Outputs:
        with naming(self.model):
            return engine_for(self.model)(self.binding.feeds(batch, start), row_count(batch))

    def add(self, outputs: Outputs, heuristic: Array) -> None:
        kind = self.model.decision_kind
        outcomes = np.unique(kind.outcomes(kind.read(outputs.decisions)), return_counts=True)
        self.outcomes.update(dict(zip(*(each.tolist() for each in outcomes), strict=True)))
        self.rows_with_heuristic += int(np.count_nonzero(~np.isnan(heuristic)))
        self.departures += int(outputs.differs_from(Outputs(heuristic, None), kind).sum())
        self.summed_confidence += float(np.sum(confidence(self.model, outputs)))

    def add_changes(self, differs: Array) -> None:
        self.changed = (self.changed or 0) + int(differs.sum())


def tallied(models: Sequence[Model], corpus: Corpus) -> tuple[list[Tally], Array]:
    """Each checkpoint's tally, and for each row how often its answer changed."""
    _require_one_kind(models)
    if not len(corpus):
        raise MlgoscopeError(f"{corpus.name} has no rows to compare checkpoints on.")
    tallies = [Tally(Binding(model, corpus)) for model in models]
    count = _count_ranks if models[0].kind == "scorer" else _count_decisions
    return tallies, count(tallies, tallies[0].binding.corpus)


@contextmanager
def naming(model: Model) -> Iterator[None]:
    """Among a hundred checkpoints, an error must say whose it is."""
    try:
        yield
    except MlgoscopeError as error:
        raise MlgoscopeError(f"Cannot run the checkpoint {model.name}. {error}") from error


def _count_decisions(tallies: Sequence[Tally], corpus: Corpus) -> Array:
    """The corpus is read once, for all of them."""
    default = corpus.advisor.default
    names = {name for tally in tallies for name in tally.binding.columns.values()}
    flips, start = np.zeros(len(corpus), np.int32), 0
    with progress("Scoring checkpoints", len(corpus) * len(tallies)) as advance:
        for batch in corpus.batches({*names, *filter(None, [default])}, label=""):
            count, heuristic, earlier = row_count(batch), answers(batch, default), None
            for tally in tallies:
                outputs = tally.run(batch, start)
                tally.add(outputs, heuristic)
                if earlier is not None:
                    differs = outputs.differs_from(earlier, tally.model.decision_kind)
                    tally.add_changes(differs)
                    flips[start : start + count] += differs
                earlier = outputs
                advance(count)
            start += count
    return flips


def _count_ranks(tallies: Sequence[Tally], corpus: Corpus) -> Array:
    """One checkpoint at a time, since a function's rows may lie in several batches."""
    functions = function_numbers(corpus)
    flips, earlier = np.zeros(len(corpus), np.int32), None
    with progress("Scoring checkpoints", len(corpus) * len(tallies)) as advance:
        for tally in tallies:
            scores, start = np.empty(len(corpus)), 0
            for batch in corpus.batches(set(tally.binding.columns.values()), label=""):
                count = row_count(batch)
                outputs = tally.run(batch, start)
                scores[start : start + count] = tally.model.decision_kind.read(outputs.decisions)
                start += count
                advance(count)
            if len(finite := scores[np.isfinite(scores)]):
                found = np.quantile(finite, list(_QUARTILES.values())).tolist()
                tally.quartiles = dict(zip(_QUARTILES, found, strict=True))
            ranked = ranks(scores, functions)
            if earlier is not None:
                differs = Choice().differs(earlier, ranked)
                tally.add_changes(differs)
                flips += differs
            earlier = ranked
    return flips


def _require_one_kind(models: Sequence[Model]) -> None:
    """The odd one out is blamed, even if it comes first."""
    for model in models:
        model.require_decision()
    kinds = list(map(_kind, models))
    ((usual, _),) = Counter(kinds).most_common(1)
    for model, kind in zip(models, kinds, strict=True):
        if kind != usual:
            raise MlgoscopeError(
                f"{model.name} does not belong with the other checkpoints: it {kind}, but"
                f" {models[kinds.index(usual)].name} {usual}. Take it out of the folder."
            )


def _kind(model: Model) -> str:
    choices = model.choices or model.decision_kind.choices
    if model.kind == "scorer":
        answer = "a score"
    else:
        answer = f"one of {counted(choices, 'choice')}" if choices else "a number"
    return f"gives the {model.advisor.name} advisor {answer}"
