"""The rows that rules and orderings are fitted to, and those that they are judged on."""

from typing import NamedTuple

import numpy as np

from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import engine_for
from mlgoscope.ir.specs import Array

_FEWEST_ROWS = 8
_SHARE = 0.25


class KeptOut(NamedTuple):
    """The rows that an agreement was measured on."""

    modules: int
    """0 if there were too few to keep any out whole."""

    def words(self, is_plural: bool = False) -> str:
        """For a sentence about what was learned: one order or rule, or several rules."""
        unseen = f"{'they were' if is_plural else 'it was'} not learned from"
        if self.modules:
            return f"on {counted(self.modules, 'file')} that {unseen}"
        return f"on the last quarter of the rows, which {unseen} (there are too few files)"


class Sample:
    """Seeded rows with a policy's decisions. Some are kept out of the fitting, to judge it by."""

    def __init__(self, binding: Binding, most: int) -> None:
        if len(binding.corpus) < _FEWEST_ROWS:
            raise MlgoscopeError(f"Distilling needs at least {_FEWEST_ROWS} rows.")
        self.policy, self.corpus = binding.model, binding.corpus
        self.batch, self.feeds = binding.sample(max(most, _FEWEST_ROWS))
        self.decisions = engine_for(self.policy)(self.feeds, len(self.batch["row"])).decisions
        self.is_kept_out, self.kept_out = _kept_out(self.batch["module"])


def _kept_out(modules: Array) -> tuple[Array, KeptOut]:
    """A flag for each row. Modules stay whole, since their rows are alike."""
    names, numbers, counts = np.unique(modules, return_inverse=True, return_counts=True)
    chosen: list[int] = []
    for number in np.random.default_rng(0).permutation(len(names)).tolist():
        if counts[[*chosen, number]].sum() <= _SHARE * 1.2 * len(modules):
            chosen.append(number)
    if counts[chosen].sum() < _SHARE * 0.2 * len(modules):
        last = np.arange(len(modules)) >= (1 - _SHARE) * len(modules)
        return last, KeptOut(0)
    return np.isin(numbers, chosen), KeptOut(len(chosen))
