"""A policy's slots or scores as contests, in each of which it put one candidate before others."""

from dataclasses import dataclass

import numpy as np

from mlgoscope.distilling.sample import Sample
from mlgoscope.distilling.tally import scalars
from mlgoscope.ir.specs import Array, Columns, take

_PAIRINGS = 4
"""How many others of its function each scored row is set against."""


@dataclass(frozen=True)
class Contests:
    """Each array has a row for each candidate and a column for each contest."""

    features: Columns
    is_legal: Array
    is_winner: Array
    """True for one candidate at most: for none, if the policy's answer is not legal."""

    def __len__(self) -> int:
        return int(self.is_legal.shape[1])


def among_slots(sample: Sample, rows: Array) -> Contests:
    """One for each of the marked `rows` that has a legal slot."""
    policy, feeds = sample.policy, sample.feeds
    name = policy.decision_kind.mask or ""
    # A policy that ignores the mask is bound by it all the same.
    mask = feeds.get(name, sample.batch.get(sample.corpus.column_for(name) or ""))
    if mask is None:
        mask = np.ones((len(rows), policy.slots))
    is_legal = mask.reshape(len(rows), -1) != 0
    rows, slots = rows & is_legal.any(axis=1), is_legal.shape[1]
    features = {
        spec.name: feeds[spec.name].reshape(-1, slots)[rows].T
        for spec in policy.used_features
        if spec.size == slots and spec.name != name
    }
    is_winner = is_legal & (sample.decisions[:, None] == np.arange(slots))
    return Contests(features, is_legal[rows].T, is_winner[rows].T)


def between_scores(sample: Sample, rows: Array) -> Contests:
    """Seeded pairs of the marked `rows`. A pair has one function, and two different scores."""
    scores = sample.policy.decision_kind.read(sample.decisions)
    pairs = _pairs(sample.batch, np.flatnonzero(rows))
    first, second = scores[pairs]
    pairs = pairs[:, (first > second) | (first < second)]
    features = take(scalars(sample.policy, sample.feeds), pairs)
    is_winner = scores[pairs] > scores[pairs[::-1]]
    return Contests(features, np.ones(pairs.shape, bool), is_winner)


def _pairs(batch: Columns, rows: Array) -> Array:
    """The earlier row of each pair, above the later."""
    modules, contexts = (
        np.unique(batch[name][rows], return_inverse=True)[1] for name in ("module", "context")
    )
    functions = modules * len(rows) + contexts
    chance, found = np.random.default_rng(0), []
    for _ in range(_PAIRINGS):
        order = np.lexsort((chance.random(len(rows)), functions))
        neighbours = np.stack([order[:-1], order[1:]])
        found.append(rows[neighbours[:, np.diff(functions[order]) == 0]])
    return np.asarray(np.unique(np.sort(np.hstack(found), axis=0), axis=1))
