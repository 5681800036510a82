"""Tune a policy of two weights by evolution strategies, against a real compiler."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mlgoscope.core.progress import tracked
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.lessons.experiments.samples import prepared
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.steps import Compile

SOURCE = "shapes.c"
GENERATIONS = 12
PAIRS = 6

_NOISE = np.array([20.0, 40.0])
"""How far a trial strays in each weight."""
_PACE = 0.6
"""The length of a step, in units of the noise."""


class Weights(NamedTuple):
    """A policy that inlines a call whose cost is below `limit + bonus / users`."""

    limit: float
    bonus: float

    def inlines(self, features: Columns) -> Array:
        threshold = self.limit + self.bonus / features["callee_users"]
        inlined: Array = features["cost_estimate"] < threshold
        return inlined.ravel()


class Variation(NamedTuple):
    """Some weights, and the size that they give."""

    weights: Weights
    size: int


@dataclass(frozen=True)
class Training:
    """One run of evolution strategies."""

    heuristic_size: int
    path: list[Variation]
    """The policy at the start, and after each generation."""
    trials: list[list[Variation]]
    """The variations that each generation tried."""
    compiles: int

    @property
    def is_stuck(self) -> bool:
        """Whether every variation gave the same size, so that nothing pointed a way."""
        return len({trial.size for tried in self.trials for trial in tried}) == 1


def imitation(logged: Columns) -> tuple[Weights, float]:
    """The limit that repeats the most of the heuristic's answers, and the share that it does."""
    answers = logged["inlining_default"].ravel() == 1
    limits = [Weights(float(cost), 0) for cost in np.unique(logged["cost_estimate"])]
    agreement = {each: float(np.mean(each.inlines(logged) == answers)) for each in limits}
    return max(agreement.items(), key=lambda item: item[1])


def train(clang: Clang, start: Weights, seed: int = 0) -> Training:
    random = np.random.default_rng(seed)
    with prepared(clang, SOURCE) as (step, baseline):
        judge = _Judge(step)
        path, trials = [judge.trial(start)], []
        for _ in tracked(range(GENERATIONS), "Generations", GENERATIONS):
            weights, tried = evolve(path[-1].weights, judge.trial, random)
            path.append(judge.trial(weights))
            trials.append(tried)
    return Training(baseline.size.total, path, trials, len(judge.compiled))


def evolve(
    weights: Weights, trial: Callable[[Weights], Variation], random: np.random.Generator
) -> tuple[Weights, list[Variation]]:
    """One generation: try variations in opposite pairs, and step towards the smaller results."""
    half = random.standard_normal((PAIRS, len(weights)))
    noise, here = np.concatenate([half, -half]), np.array(weights)
    tried = [trial(Weights(*varied)) for varied in here + noise * _NOISE]
    sizes = np.array([each.size for each in tried])
    if sizes.std() == 0:
        return weights, tried
    rewards = (sizes.mean() - sizes) / sizes.std()
    return Weights(*(here + _PACE * _NOISE * (rewards @ noise) / len(tried))), tried


@dataclass
class _Judge:
    """Gives the size under some weights, compiling only when their answers are new."""

    step: Compile
    compiled: list[tuple[Columns, Array, int]] = field(default_factory=list)
    """The questions, answers and size of each compile so far."""

    def trial(self, weights: Weights) -> Variation:
        # Compiles are deterministic, so weights that repeat one's answers repeat its size.
        for features, answers, size in self.compiled:
            if np.array_equal(weights.inlines(features), answers):
                return Variation(weights, size)
        exchange = self.step.ask(
            lambda header, payload, _: weights.inlines(header.columns(payload)).item(),
            with_default=False,
        )
        size = self.step.size().total
        self.compiled.append((exchange.columns(), np.array(exchange.decisions), size))
        return Variation(weights, size)
