"""Which rows are kept out of a fitting, to judge it by."""

import numpy as np

from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.engines.binding import Binding
from mlgoscope.ir.specs import Array, Columns

_FEWEST_ROWS = 8
_SHARE = 0.25


def sample_of(binding: Binding, most: int) -> tuple[Columns, Columns]:
    """As `Binding.sample`, if there are enough rows to keep some out."""
    if len(binding.corpus) < _FEWEST_ROWS:
        raise MlgoscopeError(f"Distilling needs at least {_FEWEST_ROWS} rows.")
    return binding.sample(max(most, _FEWEST_ROWS))


def kept_out(modules: Array) -> tuple[Array, str]:
    """Whole modules, since the rows of one are much alike. With only one, its last rows."""
    names, numbers, counts = np.unique(modules, return_inverse=True, return_counts=True)
    chosen: list[int] = []
    for number in np.random.default_rng(0).permutation(len(names)).tolist():
        if counts[[*chosen, number]].sum() <= _SHARE * 1.2 * len(modules):
            chosen.append(number)
    if counts[chosen].sum() < _SHARE * 0.2 * len(modules):
        last = np.arange(len(modules)) >= (1 - _SHARE) * len(modules)
        return last, "the last quarter of the rows (there are too few modules to keep any out)"
    return np.isin(numbers, chosen), f"{counted(len(chosen), 'module')} kept out of the fitting"
