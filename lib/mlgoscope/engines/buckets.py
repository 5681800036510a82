"""Find the buckets of several features at once, by table look-up."""

from collections.abc import Sequence

import numpy as np

from mlgoscope.ir.specs import Array
from mlgoscope.models.bucketize import Bucketize

_CELL_BITS = 17


class Buckets:
    """Numbers the buckets of features that are of one type, and agree on where NaN goes.

    The range of a feature's boundaries is cut into equal cells, and a table gives the bucket in
    which each cell starts. For most integers a cell is a single value. Where cells are wider, a
    few steps of binary search follow.

    Attributes:
        counts: For each feature, how many boundaries a value in each of its buckets reaches.
            The buckets are numbered from `first` on, as if these were joined end to end.
    """

    def __init__(self, rankings: Sequence[Bucketize], first: int) -> None:
        self._nan_last = rankings[0].nan_last
        features = [_Cells(ranking.boundaries) for ranking in rankings]
        key = features[0].keys.dtype
        self._low = np.array([[feature.low] for feature in features], key)
        self._high = np.array([[feature.keys[-1]] for feature in features], key)
        self._shift = np.array([[feature.shift] for feature in features], key)
        self._is_coarse = bool(self._shift.any())
        self._steps = max(feature.crowding for feature in features).bit_length()

        # A search may probe beyond a feature's last bucket, so spare ones follow that none reaches.
        spare = np.zeros((1 << self._steps) - 1, np.intp)
        endless = np.full(len(spare) + 1, np.iinfo(key).max, key)
        self.counts = [
            np.append(feature.counts, spare + feature.counts[-1]) for feature in features
        ]
        ends = [np.append(feature.keys - 1, endless) for feature in features]
        self._ends = np.concatenate([np.zeros(first, key), *ends])

        cells = [np.append(feature.cells, spare) for feature in features]
        numbers = np.arange(first, len(self._ends), dtype=np.min_scalar_type(len(self._ends)))
        self._table = numbers.repeat(np.concatenate(cells))
        starts = np.cumsum([0, *(each.sum() for each in cells[:-1])])
        self._offset = starts[:, None] - (self._low >> self._shift)

    def __call__(self, values: Sequence[Array]) -> Array:
        """From a column for each feature to their buckets' numbers, [feature, row]."""
        keys = _keys(np.concatenate(values, axis=None), self._nan_last).reshape(len(values), -1)
        np.minimum(keys, self._high, out=keys)
        np.maximum(keys, self._low, out=keys)
        cells = (keys >> self._shift if self._is_coarse else keys).astype(np.intp, copy=False)
        cells += self._offset
        buckets: Array = self._table.take(cells)
        for bit in reversed(range(self._steps)):
            is_beyond = keys > self._ends[(1 << bit) - 1 :].take(buckets)
            buckets += is_beyond.astype(buckets.dtype) << bit
        return buckets


class _Cells:
    """One feature's cells. A key's cell is `key >> shift`."""

    def __init__(self, boundaries: Array) -> None:
        keys = _keys(boundaries, nan_last=False)
        last_of_equals = np.flatnonzero(np.append(keys[1:] != keys[:-1], True))
        self.keys = keys[last_of_equals]
        self.counts = np.append(0, last_of_equals + 1)
        self.low, high = max(int(keys[0]) - 1, np.iinfo(keys.dtype).min), int(keys[-1])
        self.shift = max(0, (high - self.low).bit_length() - _CELL_BITS)
        homes = (self.keys.astype(np.int64) >> self.shift) - (self.low >> self.shift)
        is_inside = self.keys & ((1 << self.shift) - 1) != 0
        self.cells = np.diff(np.concatenate([[0], homes + is_inside, homes[-1:] + 1]))
        """How many cells start in each bucket."""
        self.crowding = int(np.unique(homes[is_inside], return_counts=True)[1].max(initial=0))
        """The most boundaries that lie inside one cell."""


def _keys(values: Array, nan_last: bool) -> Array:
    """Integers that are in the same order as the values."""
    if values.dtype.kind != "f":
        return values.astype(np.int64, copy=False)
    bits, sign_bit = values.view(f"i{values.itemsize}"), 8 * values.itemsize - 1
    largest = (1 << sign_bit) - 1
    sign = bits >> sign_bit
    keys: Array = ((bits & largest) ^ sign) - sign  # The magnitude, negated where the sign is set.
    keys[np.isnan(values)] = largest if nan_last else -largest
    return keys
