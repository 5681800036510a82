"""Give a compile the answers of an earlier one, although some questions have come, gone or changed.

The channel does not say which call it asks about. But questions come in much the same order, and
with much the same features, so each is taken for the most alike of those near where we have got to.
A wrong guess costs only time: the remarks then tell what was really answered, and that is measured.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from mlgoscope.advisors import INLINER
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.ir.specs import Array
from mlgoscope.pricing.credit import CallGraph
from mlgoscope.pricing.rollouts import OF_EARLIER_SITES, OF_THE_MODULE, Rollout

_OF_THE_CALLER = ("callsite_height", "caller_users", "is_caller_avail_external")
_OF_THE_CALL = ("callsite_cost", "nr_ctant_params")
# What each likeness costs a match: all but the module's counts; all that earlier answers leave
# alone; and, for a callee whose body has changed, only where and how it is called.
_MISMATCH = np.array([0, 2, 4])
_BEHIND, _AHEAD = 40, 200
_ROW_BEHIND, _ROW_AHEAD, _TAKEN, _MOST = 0.5, 0.25, 8, 9
_MOST_FOR_DISTANCE = 5
_MOST_MISSES = 8


class Script:
    """The `Overrides` for one compile. A question that the base did not have goes to the policy."""

    def __init__(
        self,
        base: Rollout,
        answers: Mapping[int, bool],
        lasting: Collection[int],
        opening: Sequence[float] = (),
    ) -> None:
        """`answers` are by the base's rows. Those of the `lasting` rows also hold for new questions
        about their callees, as inlining a caller brings. The `opening` is given first, in order."""
        names = [name for name in base.rows if name in INLINER.by_name and name != INLINER.default]
        self._names, self._answers, self._opening = names, answers, opening
        self._weights = _weights_for(names)
        self._keys = base.rows[names].to_numpy(np.int64) @ self._weights
        changed = [row for row, answer in answers.items() if answer != base.decisions[row]]
        reshaped = CallGraph(base).holders(base.callers[row] for row in changed)
        self._is_reshaped = np.array([callee in reshaped for callee in base.callees], bool)
        self._by_callee = {int(self._keys[row, -1]): answers[row] for row in lasting}
        self._places: list[int] = []
        self._is_taken = np.zeros(len(base.rows), bool)
        self._next = self._misses = 0

    def __call__(self, header: LogHeader, payload: bytes, index: int) -> float | None:
        if not self._places:
            self._places = list(map([spec.name for spec in header.features].index, self._names))
        features = np.frombuffer(payload, np.int64, max(self._places) + 1).take(self._places)
        keys = features @ self._weights
        row = self._row_for(keys)
        if row is None:
            self._misses += 1
        else:
            self._next, self._misses, self._is_taken[row] = row + 1, 0, True
        if index < len(self._opening):
            return self._opening[index]
        return self._by_callee.get(int(keys[-1])) if row is None else self._answers.get(row)

    def _row_for(self, keys: Array) -> int | None:
        expected, count = self._next, len(self._keys)
        if expected < count and self._keys[expected, 0] == keys[0] and not self._is_taken[expected]:
            return expected
        is_lost = self._misses >= _MOST_MISSES
        near = np.arange(
            max(0, expected - _BEHIND), count if is_lost else min(count, expected + _AHEAD)
        )
        is_alike = self._keys[near, :-1] == keys[:-1]
        is_alike[:, -1] &= self._is_reshaped[near]
        distance = np.maximum((expected - near) * _ROW_BEHIND, (near - expected) * _ROW_AHEAD)
        cost = np.where(is_alike, _MISMATCH, np.inf).min(axis=1) + _TAKEN * self._is_taken[near]
        cost += np.minimum(distance, _MOST_FOR_DISTANCE + distance / count)
        return int(near[cost.argmin()]) if len(near) and cost.min() < _MOST else None


def _weights_for(names: Sequence[str]) -> Array:
    """A row's features times these give four hashes: one for each likeness, then the callee's."""
    of_site = ~np.isin(names, OF_THE_MODULE)
    lasting = of_site & ~np.isin(names, OF_EARLIER_SITES)
    kept = [
        of_site,
        lasting,
        np.isin(names, (*_OF_THE_CALLER, *_OF_THE_CALL)),
        lasting & ~np.isin(names, _OF_THE_CALLER),
    ]
    multipliers = np.random.default_rng(0).integers(2**62, size=len(names))
    return np.asarray(np.transpose(kept) * multipliers[:, None])
