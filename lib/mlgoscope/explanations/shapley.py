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

Game = Callable[[Array], Array]
"""From which players are present, [coalition, background row, player], to each case's margin."""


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
    game = _game(population, row, background, players, contest)
    baseline = float(contest.margins(population.run(background, count)).mean())
    errors: dict[str, float] = {}
    with np.errstate(invalid="ignore"):
        if not players:
            values = np.zeros(0)
        elif not quick and count << len(players) <= budget:
            values = _enumerated(game, len(players), count)
        else:
            rounds = 1 if quick else max(2, budget // (2 * count * (len(players) + 1)))
            values, spread = _sampled(game, len(players), count, rounds, population.seed)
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
    population: Population, row: Columns, background: Columns, players: list[str], contest: Contest
) -> Game:
    width = max(1, sum(spec.size for spec in population.model.used_features))

    def play(present: Array) -> Array:
        rows = present.shape[0] * present.shape[1]
        feeds = {}
        for name, others in background.items():
            flags = (
                present[..., players.index(name)]
                if name in players
                else np.zeros(present.shape[:2], bool)
            )
            flags = flags.reshape(*flags.shape, *[1] * (others.ndim - 1))
            feeds[name] = np.where(flags, row[name], others).reshape(rows, *others.shape[1:])
        return contest.margins(population.run(feeds, rows)).reshape(present.shape[:2])

    def in_chunks(present: Array) -> Array:
        size = max(1, _CHUNK_VALUES // (width * present.shape[1]))
        return np.concatenate([play(present[i : i + size]) for i in range(0, len(present), size)])

    return in_chunks


def _enumerated(game: Game, players: int, background: int) -> Array:
    coalitions = np.arange(1 << players)
    members = (coalitions[:, None] >> np.arange(players) & 1).astype(bool)
    worth = game(np.broadcast_to(members[:, None], (len(members), background, players))).mean(
        axis=1
    )
    weights = np.array([1 / (players * math.comb(players - 1, size)) for size in range(players)])
    values = np.empty(players)
    for player in range(players):
        without = coalitions[~members[:, player]]
        values[player] = weights[members[without].sum(axis=1)] @ (
            worth[without | 1 << player] - worth[without]
        )
    return values


def _sampled(
    game: Game, players: int, background: int, rounds: int, seed: int
) -> tuple[Array, Array]:
    """Walk from each background row to the explained one, in random orders and their reverses.

    Each walk's steps add up to its whole distance, so the values sum to the margin exactly.
    """
    rng = np.random.default_rng(seed)
    estimates = []
    for _ in range(rounds):
        turns = rng.random((background, players)).argsort(axis=1)
        walks = []
        for order in (turns, players - 1 - turns):
            steps = np.diff(game(order < np.arange(players + 1)[:, None, None]), axis=0)
            walks.append(np.take_along_axis(steps.T, order, axis=1))
        estimates.append(np.mean(walks, axis=0))
    variance = np.var(estimates, axis=0, ddof=min(1, rounds - 1)).mean(axis=0) / (
        rounds * background
    )
    return np.mean(estimates, axis=(0, 1)), np.sqrt(variance)
