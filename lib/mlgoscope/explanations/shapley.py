"""Shapley values of a decision's margin, with each input as one player."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlgoscope.engines.outputs import Outputs
from mlgoscope.explanations.population import BACKGROUND_ROWS, Population
from mlgoscope.ir.specs import Array, Columns, take

_CHUNK_VALUES = 1 << 21
_IMPORTANCE_ROWS = 64
_QUICK_BACKGROUND = 8


class Contest(NamedTuple):
    """The winner and the best legal alternative, held fixed while features vary.

    Both are legal and the mask never varies, so their logits are those before masking.
    """

    winner: int
    runner_up: int

    @classmethod
    def of(cls, population: Population, row: Columns) -> "Contest":
        if (all_logits := population.run(row, 1).logits) is None:
            return cls(0, 0)
        logits, mask = all_logits[0], population.model.mask
        winner = int(logits.argmax())
        rivals = np.arange(len(logits)) != winner
        if mask and mask.name in row and mask.size == len(logits):
            rivals &= row[mask.name].ravel() != 0
        runner_up = np.flatnonzero(rivals)[logits[rivals].argmax()] if rivals.any() else winner
        return cls(winner, int(runner_up))

    def differing(self, population: Population, row: Columns) -> list[str]:
        """The features in which the two differ, if they are candidates. NaN equals itself."""
        names = [spec.name for spec in population.varying if population.per_candidate(spec)]
        return [name for name in names if len(np.unique(row[name].ravel()[list(self)])) > 1]

    def margins(self, outputs: Outputs) -> Array:
        if outputs.logits is None:
            return outputs.decisions.astype(np.float64)
        with np.errstate(invalid="ignore"):
            winning = outputs.logits[:, self.winner].astype(np.float64)
            return winning - outputs.logits[:, self.runner_up]


@dataclass(frozen=True)
class Attribution:
    """One row's Shapley values, which add up from `baseline` to its margin."""

    baseline: float
    values: dict[str, float]
    errors: dict[str, float]
    """Standard errors; empty where every coalition was enumerated."""


def attribute(
    population: Population,
    row: Columns,
    contest: Contest,
    quick: bool = False,
    most: int | None = None,
) -> Attribution:
    budget = min(population.budget, most or population.budget)
    game = _Game(population, row, contest, _QUICK_BACKGROUND if quick else BACKGROUND_ROWS)
    players, count = game.players, game.count
    errors: dict[str, float] = {}
    with np.errstate(invalid="ignore"):
        if not players:
            values = np.zeros(0)
        elif not quick and count << len(players) <= budget:
            values = _enumerated(game)
        else:
            rounds = 1 if quick else max(2, budget // (2 * count * (len(players) + 1)))
            values, spread = _sampled(game, rounds, population.seed)
            errors = dict(zip(players, spread.tolist(), strict=True))
    by_input = {spec.name: 0.0 for spec in population.model.features}
    by_input.update(zip(players, values.tolist(), strict=True))
    largest_first = sorted(by_input.items(), key=lambda item: -abs(item[1]))
    return Attribution(game.baseline, dict(largest_first), errors)


def importance(population: Population) -> pd.DataFrame:
    """The mean absolute Shapley value of each used input over seeded rows, largest first."""
    return population.memo.get("importance", partial(_importance, population)).copy()


def _importance(population: Population) -> pd.DataFrame:
    model, rng = population.model, np.random.default_rng(population.seed)
    names = [spec.name for spec in population.varying]
    most = 0 if model.kind == "opaque" else _IMPORTANCE_ROWS
    count = min(most, population.rows, population.budget // 200)
    sizes = []
    for seed, index in enumerate(rng.choice(population.rows, count, replace=False)):
        row = take(population.feeds, slice(index, index + 1))
        reseeded = replace(population, seed=seed)
        values = attribute(reseeded, row, Contest.of(population, row), quick=True).values
        sizes.append([abs(values[name]) for name in names])
    means = pd.DataFrame(sizes, columns=names, dtype=float).mean().fillna(0)
    return means.sort_values(ascending=False).rename_axis("feature").reset_index(name="importance")


class _Game:
    """The cooperative game whose players are the inputs, and whose payoff is the margin."""

    def __init__(self, population: Population, row: Columns, contest: Contest, most: int) -> None:
        self._population, self._contest = population, contest
        self.players = [spec.name for spec in population.varying]
        background, self.count = population.background(row, most)
        self.baseline = float(contest.margins(population.run(background, self.count)).mean())
        # The explained row follows the background, so that one look-up serves either.
        self._values = {name: np.concatenate([v, row[name]]) for name, v in background.items()}
        self.differs = np.empty((self.count, len(self.players)), bool)
        """[background row, player]. A player whose two values are the same changes nothing."""
        for player, name in enumerate(self.players):
            # As bits, NaN equals itself, and -0 is not 0.
            bits = self._values[name].reshape(self.count + 1, -1).view(np.uint8)
            self.differs[:, player] = (bits[:-1] != bits[-1]).any(axis=1)

    def play(self, present: Array, others: Array) -> Array:
        """Each case's margin. `present` is [case, player]; `others` has its background row."""
        width = sum(spec.size for spec in self._population.model.used_features)
        size = max(1, _CHUNK_VALUES // max(1, width))
        chunks = (slice(start, start + size) for start in range(0, len(others), size))
        return np.concatenate([self._margins(present[chunk], others[chunk]) for chunk in chunks])

    def _margins(self, present: Array, others: Array) -> Array:
        places = dict(zip(self.players, np.where(present.T, self.count, others), strict=True))
        feeds = {name: v.take(places.get(name, others), axis=0) for name, v in self._values.items()}
        return self._contest.margins(self._population.run(feeds, len(others)))


def _enumerated(game: _Game) -> Array:
    background, players = game.differs.shape
    coalitions = np.arange(1 << players)
    members = (coalitions >> np.arange(players)[:, None] & 1).astype(bool).T
    # Against each background row, a coalition is worth what its members who differ are.
    effective = coalitions & (game.differs @ (1 << np.arange(players)))[:, None]
    others, played = (effective == coalitions).nonzero()
    margins = np.empty((background, len(coalitions)))
    margins[others, played] = game.play(members.T.take(played, axis=1).T, others)
    worth = np.take_along_axis(margins, effective, axis=1).mean(axis=0)
    weights = np.array([1 / (players * math.comb(players - 1, size)) for size in range(players)])
    values = np.empty(players)
    for player in range(players):
        without = coalitions[~members[:, player]]
        gains = worth[without | 1 << player] - worth[without]
        values[player] = weights[members[without].sum(axis=1)] @ gains
    return values


def _sampled(game: _Game, rounds: int, seed: int) -> tuple[Array, Array]:
    """Walk from each background row to the explained one, in random orders and their reverses.

    Each walk's steps add up to its whole distance, so the values sum to the margin exactly.
    """
    background, players = game.differs.shape
    rng = np.random.default_rng(seed)
    estimates = []
    for _ in range(rounds):
        turns = rng.random((background, players)).argsort(axis=1)
        estimates.append((_walked(game, turns) + _walked(game, players - 1 - turns)) / 2)
    variance = np.var(estimates, axis=0, ddof=min(1, rounds - 1)).mean(axis=0)
    return np.mean(estimates, axis=(0, 1)), np.sqrt(variance / (rounds * background))


def _walked(game: _Game, turns: Array) -> Array:
    """Each player's step, [background row, player], when they join in these turns."""
    moves = np.ones((len(turns), turns.shape[1] + 1), bool)
    np.put_along_axis(moves[:, 1:], turns, game.differs, axis=1)
    others, joined = moves.nonzero()
    margins = game.play((turns.T.take(others, axis=1) < joined).T, others)
    stations = margins[moves.cumsum().reshape(moves.shape) - 1]
    return np.take_along_axis(np.diff(stations, axis=1), turns, axis=1)
