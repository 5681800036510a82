"""An eviction policy's rounds, by evolution strategies.

Functions are allocated independently, and each has a cost of its own. So one compile tries other
weights in every function, and a second tries their opposites. The weights then move towards the
choices that the cheaper of each pair made.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.ir.specs import Array
from mlgoscope.models.model import Model
from mlgoscope.recording.spill_cost import FunctionCost, SpillCost
from mlgoscope.toolchain.process import gist
from mlgoscope.tuning.eviction.allocations import OptimisedModule, optimised, sampled_leads, tried
from mlgoscope.tuning.eviction.scorer import PLAIN, WEIGHTS, as_network, imitating, weights_of
from mlgoscope.tuning.folder import TuningFolder
from mlgoscope.tuning.measuring import Measured
from mlgoscope.tuning.network import Network
from mlgoscope.tuning.workload import Workload

PASSES_A_ROUND = 15
_MODULES_A_STEP = 12
_STRIDE = 0.8
"""The length of a step whose trials neither agree nor disagree."""
_MOST_LOG_RATIO = 1.2
"""No one function may drown the rest. Yet most of the gain lies in a few large changes."""
_RECENCY = 0.15
"""The share of each step in the weights that are measured. A mean of steps is steadier than one."""


class EvictionTrainer:
    """The `Trainer` of eviction policies. Creating it runs the optimiser on every module."""

    def __init__(
        self,
        workload: Workload,
        folder: TuningFolder,
        start: Model | None,
        baseline: Measured,
        rng: np.random.Generator,
    ) -> None:
        self._workload, self._folder, self._rng = workload, folder, rng
        self._baseline = baseline if start else None
        self._start, self._cost = (
            start or as_network(PLAIN).model,
            baseline.unlinked_cost or SpillCost([]),
        )
        asking = self._cost.asking if start else self._cost.functions  # The heuristic is not asked.
        work = [
            (name, partial(optimised, replace(each.job, policy=self._start), functions))
            for name, each in workload.modules.items()
            if (functions := [function for function in asking if function.module == name])
        ]
        done = workload.workers.until("Optimising", work, math.inf)
        self._modules = {name: each for name, each in done if isinstance(each, OptimisedModule)}
        if done and not self._modules:
            name, error = done[0]
            raise MlgoscopeError(f"{name} does not compile from its IR: {gist(str(error))}")
        self.decisions = {n: sum(f.decisions for f in m.lines) for n, m in self._modules.items()}

    @property
    def network(self) -> Network:
        return as_network(self._mean, self._start.slots)

    def begin(self, asking: Sequence[str], fitted: Sequence[str]) -> None:
        self._fitted, self._own_weights = fitted, weights_of(self._start)
        if len(self._folder.journal.weights) == WEIGHTS:
            self._weights = np.array(self._folder.journal.weights)
        else:
            self._weights = self._imitation() if self._own_weights is None else self._own_weights
        self._mean = self._weights

    def measure(self, deadline: float) -> Measured:
        known = self._baseline if self._mean is self._own_weights else None
        return known or self._workload.compiled(self.network.model, remember=False)

    def explore(self, deadline: float) -> None:
        names = [n for _ in range(PASSES_A_ROUND) for n in self._rng.permutation(self._fitted)]
        size = max(min(_MODULES_A_STEP, len(self._fitted)), self._workload.jobs)
        for first in range(0, len(names), size):
            trials = list(self._trials(names[first : first + size], deadline))
            if evidence := math.hypot(*(loss for loss, _ in trials)):
                uphill = sum(loss * towards for loss, towards in trials) / evidence
                self._weights = self._weights - _STRIDE * uphill
                self._mean = self._mean + _RECENCY * (self._weights - self._mean)

    def fit(self) -> None:
        self._folder.note(weights=self._mean.tolist())

    def _imitation(self) -> Array:
        work = [(name, partial(sampled_leads, self._modules[name])) for name in self._fitted]
        done = self._workload.workers.until("Imitating the start", work, math.inf)
        return imitating(np.array([r for _, rows in done if isinstance(rows, list) for r in rows]))

    def _trials(self, names: Sequence[str], deadline: float) -> Iterator[tuple[float, Array]]:
        """For each function, a direction, and how much worse it did than its opposite."""
        usual = median([n for name in names for n in self._modules[name].lines.values()] or [1])
        work = []
        for name in sorted(names, key=self._fitted.index):
            module, seed = self._modules[name], int(self._rng.integers(2**31))
            # A long function takes more time but counts no more, unless a profile says so.
            lines = module.lines
            if drawn := [f for f in lines if f.calls or self._rng.random() < usual / lines[f]]:
                work.append((name, partial(tried, module, drawn, self._weights, seed)))
        for _, trials in self._workload.workers.until("Trying other weights", work, deadline):
            for function, along, against, towards in trials if isinstance(trials, list) else ():
                yield self._loss(function, along, against), towards

    def _loss(self, function: FunctionCost, along: float, against: float) -> float:
        """With a profile, hot functions count for more, but the hottest does not count alone."""
        ratio = min(max(math.log((along + 1) / (against + 1)), -_MOST_LOG_RATIO), _MOST_LOG_RATIO)
        total = self._cost.weight(function) * (along + against)
        return ratio * math.sqrt(total) if self._cost.is_profiled else ratio
