"""An eviction policy's rounds, by evolution strategies.

Functions are allocated independently, and each has a cost of its own. So one compile tries other
weights in every function, and a second tries their opposites. The weights then move towards the
cheaper of each pair.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.ir.specs import Array
from mlgoscope.models.model import Model
from mlgoscope.toolchain.process import CompileError, gist
from mlgoscope.tuning.eviction.allocations import (
    Cost,
    OptimisedModule,
    direction,
    optimised,
    varied_costs,
)
from mlgoscope.tuning.eviction.first_weights import first_weights
from mlgoscope.tuning.eviction.scorer import WEIGHTS, as_network, terms
from mlgoscope.tuning.folder import TuningFolder
from mlgoscope.tuning.measuring import Measured
from mlgoscope.tuning.network import Network
from mlgoscope.tuning.workload import Workload

_STEPS_A_ROUND = 6
_DISTANCE = 0.6
"""How far each weight is varied."""
_STRIDE = 0.08
"""How far a step moves a weight on which the trials have nothing to say."""
_MOST_LOG_RATIO = 1.2
"""No one function may drown the rest. Yet most of the gain lies in a few large changes."""
_RECENCY = 0.2
"""The share of each step in the weights that are measured. A mean of steps is steadier than one."""


class EvictionTrainer:
    """The `Trainer` of eviction policies. Creating it runs the optimiser on every module."""

    def __init__(
        self,
        workload: Workload,
        folder: TuningFolder,
        start: Model | None,
        rng: np.random.Generator,
    ) -> None:
        self._workload, self._folder, self._start, self._rng = workload, folder, start, rng
        work = [
            (name, partial(optimised, each.job, start, each.gauge.kept[name]))
            for name, each in workload.modules.items()
            if name in each.gauge.kept
        ]
        done = workload.run("Optimising", work, math.inf)
        self._modules = {name: each for name, each in done if isinstance(each, OptimisedModule)}
        failed = [(name, each) for name, each in done if isinstance(each, CompileError)]
        if failed and not self._modules:
            name, error = failed[0]
            raise MlgoscopeError(f"{name} does not compile from its IR: {gist(str(error))}")
        self.decisions = {name: each.decisions for name, each in self._modules.items()}

    @property
    def network(self) -> Network:
        return as_network(self._mean, self._slots)

    def begin(self, asking: Sequence[str], fitted: Sequence[str]) -> None:
        self._fitted = fitted
        values, legal, chosen = (
            np.concatenate([getattr(self._modules[name], part) for name in fitted])
            for part in ("values", "legal", "chosen")
        )
        self._slots = legal.shape[1]
        if len(self._folder.journal.weights) == WEIGHTS:
            self._weights = np.array(self._folder.journal.weights)
        elif self._start:
            self._weights = _imitating(terms(values), legal, chosen)
        else:
            self._weights = first_weights()
        self._mean = self._weights

    def measure(self, deadline: float) -> Measured:
        return self._workload.compiled(self.network.model, remember=False)

    def explore(self, deadline: float) -> None:
        for _ in range(_STEPS_A_ROUND):
            trials = list(self._trials(deadline))
            if evidence := math.hypot(*(loss for loss, _ in trials)):
                uphill = sum(loss * towards for loss, towards in trials) / evidence
                self._weights = self._weights - _STRIDE * uphill
                self._mean = self._mean + _RECENCY * (self._weights - self._mean)

    def fit(self) -> None:
        self._folder.note(weights=self._mean.tolist())

    def _trials(self, deadline: float) -> Iterator[tuple[float, Array]]:
        """For each function, a direction, and how much worse it did than its opposite."""
        seeds = {name: int(self._rng.integers(2**31)) for name in self._fitted}
        work = []
        for name, seed in seeds.items():
            module = self._modules[name]
            vary = partial(varied_costs, module.job, module.ir, self._weights)
            work += [((name, sign), partial(vary, seed, sign * _DISTANCE)) for sign in (1, -1)]
        done = self._workload.run("Trying other weights", work, deadline)
        costs = {trial: each for trial, each in done if not isinstance(each, CompileError)}
        is_profiled = any(c.calls is not None for each in costs.values() for c in each.values())
        for name, seed in seeds.items():
            along, against = costs.get((name, 1), {}), costs.get((name, -1), {})
            for function in sorted(along.keys() & against.keys()):
                loss = _loss(along[function], against[function], is_profiled)
                yield loss, direction(seed, function)


def _loss(along: Cost, against: Cost, is_profiled: bool) -> float:
    """With a profile, hot functions count for more, but the hottest does not count alone."""
    ratio = math.log((along.cost + 1) / (against.cost + 1))
    total = (along.calls or against.calls or 0) * (along.cost + against.cost)
    return min(max(ratio, -_MOST_LOG_RATIO), _MOST_LOG_RATIO) * (total**0.5 if is_profiled else 1)


def _imitating(inputs: Array, legal: Array, chosen: Array) -> Array:
    """The weights that best rank each chosen slot above its legal rivals."""
    from sklearn.linear_model import LogisticRegression

    rivals = legal & (np.arange(legal.shape[1]) != chosen[:, None])
    leads = (inputs[np.arange(len(chosen)), chosen][:, None] - inputs)[rivals]
    if not leads.any():
        return first_weights()
    fitted = LogisticRegression(fit_intercept=False, max_iter=1000).fit(
        np.concatenate([leads, -leads]), np.repeat([1, 0], len(leads))
    )
    weights = fitted.coef_[0]
    return np.asarray(weights * np.linalg.norm(first_weights()) / (np.linalg.norm(weights) or 1))
