"""Shapley values of a decision's margin, with each input as one player."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from mlgoscope.engines.outputs import Outputs
from mlgoscope.explanations.population import Population
from mlgoscope.ir.specs import Array, Columns, take

_CHUNK_VALUES = 1 << 21
_IMPORTANCE_ROWS = 64
_IMPORTANCE_BACKGROUND = 8

Payoff = Callable[[Array, Array], Array]
"""From which players are present, [case, player], and each case's background row, to its margin."""


@dataclass(frozen=True)
class _Game:
    """The cooperative game whose players are the inputs, and whose payoff is the margin."""

    play: Payoff
    differs: Array
    """[background row, player]. Where a player's two values are the same, it changes nothing."""


@dataclass(frozen=True)
class Contest:
    """The winner and the best legal alternative, held fixed while features vary.

    Both are legal and the mask never varies, so their logits are those before masking.
    """

    winner: int
    runner_up: int

    @classmethod
    def of(cls, population: Population, row: Columns, outputs: Outputs) -> "Contest":
        if outputs.logits is None:
            return cls(0, 0)
        logits, mask = outputs.logits[0], population.model.mask
        winner = int(logits.argmax())
        rivals = np.arange(len(logits)) != winner
        if mask and mask.name in row and mask.size == len(logits):
            rivals &= row[mask.name].ravel() != 0
        return cls(
            winner, int(np.flatnonzero(rivals)[logits[rivals].argmax()]) if rivals.any() else winner
        )

    def margins(self, outputs: Outputs) -> Array:
        if outputs.logits is None:
            return outputs.decisions.astype(np.float64)
        with np.errstate(invalid="ignore"):
            return (
                outputs.logits[:, self.winner].astype(np.float64)
                - outputs.logits[:, self.runner_up]
            )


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
    model, budget = population.model, min(population.budget, most or population.budget)
    players = [spec.name for spec in model.used_features if spec != model.mask]
    background, count = (
        population.background(row, _IMPORTANCE_BACKGROUND) if quick else population.background(row)
    )
    game = _game(population, row, background, count, players, contest)
    baseline = float(contest.margins(population.run(background, count)).mean())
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
    by_input = {spec.name: 0.0 for spec in model.features} | dict(
        zip(players, values.tolist(), strict=True)
    )
    return Attribution(
        baseline, dict(sorted(by_input.items(), key=lambda item: -abs(item[1]))), errors
    )


def importance(population: Population) -> pd.DataFrame:
    """The mean absolute Shapley value of each used input over seeded rows, largest first."""
    return population.memo.get("importance", partial(_importance, population)).copy()


def _importance(population: Population) -> pd.DataFrame:
    model, rng = population.model, np.random.default_rng(population.seed)
    names = [spec.name for spec in model.used_features if spec != model.mask]
    most = 0 if model.kind == "opaque" else _IMPORTANCE_ROWS
    count = min(most, population.rows, population.budget // 200)
    sizes = []
    for seed, index in enumerate(rng.choice(population.rows, count, replace=False)):
        row = take(population.feeds, slice(index, index + 1))
        reseeded = replace(population, seed=seed)
        values = attribute(
            reseeded, row, Contest.of(population, row, population.run(row, 1)), quick=True
        ).values
        sizes.append([abs(values[name]) for name in names])
    means = pd.DataFrame(sizes, columns=names, dtype=float).mean().fillna(0)
    return (
        means.sort_values(ascending=False).rename("importance").rename_axis("feature").reset_index()
    )


def _game(
    population: Population,
    row: Columns,
    background: Columns,
    count: int,
    players: list[str],
    contest: Contest,
) -> _Game:
    size = max(1, _CHUNK_VALUES // max(1, sum(s.size for s in population.model.used_features)))
    # The explained row follows the background, so that one look-up serves either.
    values = {name: np.concatenate([others, row[name]]) for name, others in background.items()}

    def margins(present: Array, others: Array) -> Array:
        places = dict(zip(players, np.where(present.T, count, others), strict=True))
        feeds = {name: v.take(places.get(name, others), axis=0) for name, v in values.items()}
        return contest.margins(population.run(feeds, len(others)))

    def play(present: Array, others: Array) -> Array:
        chunks = (slice(start, start + size) for start in range(0, len(others), size))
        return np.concatenate([margins(present[chunk], others[chunk]) for chunk in chunks])

    differs = np.empty((count, len(players)), bool)
    for player, name in enumerate(players):
        bits = values[name].reshape(count + 1, -1).view(np.uint8)  # NaN equals itself; -0 not 0.
        differs[:, player] = (bits[:count] != bits[count]).any(axis=1)
    return _Game(play, differs)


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
        values[player] = weights[members[without].sum(axis=1)] @ (
            worth[without | 1 << player] - worth[without]
        )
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
    variance = np.var(estimates, axis=0, ddof=min(1, rounds - 1)).mean(axis=0) / (
        rounds * background
    )
    return np.mean(estimates, axis=(0, 1)), np.sqrt(variance)


def _walked(game: _Game, turns: Array) -> Array:
    """Each player's step, [background row, player], when they join in these turns."""
    moves = np.ones((len(turns), turns.shape[1] + 1), bool)
    np.put_along_axis(moves[:, 1:], turns, game.differs, axis=1)
    others, joined = moves.nonzero()
    margins = game.play((turns.T.take(others, axis=1) < joined).T, others)
    stations = margins[moves.cumsum().reshape(moves.shape) - 1]
    return np.take_along_axis(np.diff(stations, axis=1), turns, axis=1)
