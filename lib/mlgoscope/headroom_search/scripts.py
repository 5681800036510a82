"""Give a compile the answers of an earlier one, although some questions have come, gone or changed.

The channel does not say which call it asks about. But questions come in much the same order, and
with much the same features, so the two sequences are aligned as they come, as `diff` aligns lines.
A wrong guess costs only time: the remarks then tell what was really answered, and that is measured.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from mlgoscope.advisors import INLINER
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.ir.specs import Array
from mlgoscope.pricing.credit import CallGraph
from mlgoscope.pricing.rollouts import OF_EARLIER_SITES, OF_THE_MODULE, Rollout

# What it costs an alignment to pair two questions that differ in each group of features.
_GROUPS = {
    ("callsite_height", "is_caller_avail_external"): 6.0,
    ("caller_users",): 2.0,
    ("callsite_cost",): 3.0,
    ("nr_ctant_params",): 1.0,
    ("callee_users",): 1.0,
    ("caller_basic_block_count", "caller_conditionally_executed_blocks"): 0.3,
}
_OTHER_BODY, _RESHAPED_BODY = 3.5, 0.7
"""The same for the callee's body, which is no surprise to find changed if a reversal lies in it."""
_NEW, _GAP, _ROW_OF_GAP, _JUMP = 4.0, 2.0, 0.3, 20.0
"""What it costs to take a question as new, to pass over some of the base's, or to go anywhere."""
_REACH = 300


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
        names = [str(name) for name in base.rows if name in INLINER.by_name]
        self._names = [name for name in names if name != INLINER.default]
        self._answers, self._opening = answers, opening
        self._hashing = _hashing_for(self._names)
        hashes = base.rows[self._names].to_numpy(np.int64) @ self._hashing
        changed = [row for row, answer in answers.items() if answer != base.decisions[row]]
        reshaped = CallGraph(base).holders(base.callers[row] for row in changed)
        bodies = [_RESHAPED_BODY if name in reshaped else _OTHER_BODY for name in base.callees]
        self._alignment = _Alignment(hashes, np.array(bodies))
        self._by_body = {int(hashes[row, -1]): answers[row] for row in lasting}
        self._places: list[int] = []

    def __call__(self, header: LogHeader, payload: bytes, index: int) -> float | None:
        if not self._places:
            self._places = list(map([spec.name for spec in header.features].index, self._names))
        features = np.frombuffer(payload, np.int64, max(self._places) + 1).take(self._places)
        hashes = features @ self._hashing
        row = self._alignment.row_for(hashes)
        if index < len(self._opening):
            return self._opening[index]
        return self._by_body.get(int(hashes[-1])) if row is None else self._answers.get(row)


class _Alignment:
    """Follows a compile's questions through the base's rows. It weighs every place that we may have
    got to, so that it recovers from a question that only looked like another."""

    def __init__(self, hashes: Array, bodies: Array) -> None:
        self._hashes = hashes
        self._penalties = np.column_stack([np.tile([*_GROUPS.values()], (len(bodies), 1)), bodies])
        self._costs = np.full(len(hashes) + 1, _JUMP)
        """By the row that would come next, the cheapest alignment of the questions so far."""
        self._costs[0] = self._likeliest = 0
        self._gaps = _ROW_OF_GAP * np.arange(2 * _REACH + 1)

    def row_for(self, hashes: Array) -> int | None:
        low, high = max(0, self._likeliest - _REACH), self._likeliest + _REACH
        costs = self._costs[low : high + 1]
        gaps = self._gaps[: len(costs)]
        arrived = np.minimum(costs, np.minimum.accumulate(costs - gaps) + gaps + _GAP)
        differs = self._hashes[low:high] != hashes
        paired = arrived[:-1] + np.einsum("ij,ij->i", differs, self._penalties[low:high])
        costs += _NEW
        as_new = costs.min()
        np.minimum(costs[1:], paired, out=costs[1:])
        best = int(costs.argmin())
        self._likeliest, is_new = low + best, costs[best] == as_new
        np.minimum(costs - costs[best], _JUMP, out=costs)
        return None if is_new else self._likeliest - 1


def _hashing_for(names: Sequence[str]) -> Array:
    """A row's features times this give a hash of each group, and last one of the callee's body."""
    groups = [np.isin(names, group) for group in _GROUPS]
    body = ~np.any([*groups, np.isin(names, (*OF_THE_MODULE, *OF_EARLIER_SITES))], axis=0)
    multipliers = np.random.default_rng(0).integers(2**62, size=len(names))
    return np.asarray(np.transpose([*groups, body]) * multipliers[:, None])
