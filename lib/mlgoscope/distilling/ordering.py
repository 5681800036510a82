"""The few features by which a policy orders its candidates, as a sort's keys would."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from mlgoscope.advisors import Advisor
from mlgoscope.advisors.decisions import Slot
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.progress import stop_if_cancelled
from mlgoscope.distilling.contests import Contests, among_slots, between_scores
from mlgoscope.distilling.sample import KeptOut, Sample
from mlgoscope.engines.binding import Binding
from mlgoscope.ir.specs import Array

_MOST_KEYS = 3
_SAMPLED_CANDIDATES = 200_000
_SAMPLED_ROWS = 20_000
_KEPT_ORDERS = 12
"""How many of the best orders of each length are extended. The best alone may be a dead end."""
_LEAST_GAIN = 0.005
"""The share of the contests that more keys must add."""


class Key(NamedTuple):
    """One feature to sort by, and which end of it comes first."""

    feature: str
    highest_first: bool
    nan_first: bool | None = None
    """None if no candidate had NaN, which then comes last."""

    def preference(self, advisor: Advisor) -> str:
        """What comes first, as in "the lowest spill weight"."""
        name = advisor.feature(self.feature).plain_name
        if name and name.denial:
            return (name.clause if self.highest_first else name.denial).format(slot="a slot that")
        nan = {None: "", True: " (NaN first)", False: " (NaN last)"}[self.nan_first]
        title = advisor.title_of(self.feature)
        lowest, highest = (name and name.ends) or (f"the lowest {title}", f"the highest {title}")
        return f"{highest if self.highest_first else lowest}{nan}"


Keys = tuple[Key, ...]


@dataclass(frozen=True)
class Ordering:
    """Sort keys that stand for a policy. Each breaks the ties that those before it leave.

    Of candidates that tie in all, the first slot or the earlier row wins.
    """

    keys: Keys
    agreements: tuple[float, ...]
    """The share of the contests kept out that the policy's choice wins: with no key, one, …"""
    contests: int
    kept_out: KeptOut


def ordering_of(binding: Binding) -> Ordering:
    """For a policy that chooses a slot, or gives scores."""
    policy = binding.model
    sample = Sample(binding, min(_SAMPLED_ROWS, _SAMPLED_CANDIDATES // max(1, policy.slots)))
    if isinstance(policy.decision_kind, Slot):
        contests_in, lacking = among_slots, "rows that have a legal slot"
    else:
        contests_in, lacking = between_scores, "rows of one function that get different scores"
    fitted = contests_in(sample, ~sample.is_kept_out)
    judging = contests_in(sample, sample.is_kept_out)
    if not (len(fitted) and len(judging)):
        raise MlgoscopeError(f"{binding.corpus.name} has too few {lacking} to show an order.")
    keys, judge = _fitted_keys(fitted), _Judge(judging)
    agreements = tuple(judge.agreement(keys[:end]) for end in range(len(keys) + 1))
    return Ordering(keys, agreements, len(judging), sample.kept_out)


class _Judge:
    """Tells how often some keys put the policy's choice before all of its legal rivals."""

    def __init__(self, contests: Contests) -> None:
        self._contests = contests
        self._winners = contests.is_winner.argmax(axis=0)[None]
        self._is_rival = contests.is_legal & ~contests.is_winner
        self._has_winner = contests.is_winner.any(axis=0)
        is_earlier = np.arange(len(self._is_rival))[:, None] < self._winners
        self._tie_break = -(self._is_rival & is_earlier).astype(np.int8, order="C")
        self._leads: dict[Key, Array] = {}

    def agreement(self, keys: Keys) -> float:
        lead = self._tie_break
        for place, key in enumerate(reversed(keys), 1):
            # Each key outweighs all those after it together.
            lead = lead + self._lead(key) * 2**place
        return float(np.mean((lead.min(axis=0) >= 0) & self._has_winner))

    def _lead(self, key: Key) -> Array:
        """1 where the key puts the winner before a rival, -1 where behind, and else 0."""
        if key not in self._leads:
            values = self._contests.features[key.feature]
            won = np.take_along_axis(values, self._winners, axis=0)
            by_value = (won > values).astype(np.int8) - (won < values)
            by_nan = np.isnan(won).astype(np.int8) - np.isnan(values)
            lead = by_value if key.highest_first else -by_value
            lead = lead + (by_nan if key.nan_first else -by_nan)
            self._leads[key] = np.ascontiguousarray(lead * self._is_rival)
        return self._leads[key]


def _fitted_keys(contests: Contests) -> Keys:
    """A key may be put in anywhere, since one with few values tells little without a second."""
    judge, offered = _Judge(contests), list(_keys(contests))
    chosen: Keys = ()
    best = [chosen]
    for _ in range(_MOST_KEYS):
        stop_if_cancelled()
        longer = dict.fromkeys(
            (*keys[:place], key, *keys[place:])
            for keys, key in product(best, offered)
            if all(key.feature != other.feature for other in keys)
            for place in reversed(range(len(keys) + 1))
        )
        best = sorted(longer, key=judge.agreement, reverse=True)[:_KEPT_ORDERS]
        if best and judge.agreement(best[0]) >= judge.agreement(chosen) + _LEAST_GAIN:
            chosen = best[0]
    return chosen


def _keys(contests: Contests) -> Iterator[Key]:
    """By name, since the first of equally good keys wins, and each format orders inputs anew."""
    for name, values in sorted(contests.features.items()):
        has_nan = np.isnan(values[contests.is_legal]).any()
        nan_places = (False, True) if has_nan else (None,)
        yield from starmap(Key, product([name], (False, True), nan_places))
