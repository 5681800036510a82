"""Rounds of measuring a network, exploring around it and fitting it again, keeping the best."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from mlgoscope.advisors import INLINER
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.models.loading import load_model
from mlgoscope.models.model import Model
from mlgoscope.recording.harms import headline
from mlgoscope.tuning.eviction.trainer import EvictionTrainer
from mlgoscope.tuning.folder import EVICTION_START, Round, TuningFolder, model_files
from mlgoscope.tuning.inlining.trainer import InlinerTrainer
from mlgoscope.tuning.measuring import Measured
from mlgoscope.tuning.network import Network
from mlgoscope.tuning.workload import OutOfTime, Workload

_ENOUGH_MODULES = 8
_HELD_OUT_SHARE = 1 / 8
_SPARE = 1.5
"""Exploring leaves this many times the time that fitting and measuring last took."""


class Trainer(Protocol):
    """What is particular to one advisor's tuning. It holds the network of the current round."""

    decisions: dict[str, int]
    """How many each module asks for, of those that ask any."""

    @property
    def network(self) -> Network: ...

    def begin(self, asking: Sequence[str], fitted: Sequence[str]) -> None:
        """Make the first network. It may learn only from the `fitted` modules."""

    def measure(self, deadline: float) -> Measured:
        """Build everything under the network. It may raise OutOfTime."""

    def explore(self, deadline: float) -> None:
        """Find out by compiling what would do better."""

    def fit(self) -> None:
        """Make the next network."""


class Search:
    """The tuning loop. Creating it compiles the starting policy, ignoring the deadline."""

    most_rounds = math.inf
    """Of one run, harmful ones included. With a number, its result does not depend on the clock."""

    def __init__(
        self, workload: Workload, folder: TuningFolder, start: Model | None, seed: int
    ) -> None:
        self.workload, self.folder = workload, folder
        self.start, self.baseline = start, workload.compiled(start)
        if start and self.baseline.harms:
            warn_all([f"{headline(start.name, self.baseline.harms)}. The heuristic is the start."])
            self.start, self.baseline = None, workload.compiled(None)
        self.best = self.baseline
        if folder.tosa.exists() and self._is_better(
            kept := workload.compiled(load_model(folder.tosa))
        ):
            self.best = kept
        self.harms: list[str] = []
        """Why each round that broke a build was not kept."""
        rng = np.random.default_rng([seed, len(folder.journal.rounds)])
        self._prepared_since = time.time()
        self._trainer: Trainer = (
            InlinerTrainer(workload, folder, self.best, rng)
            if workload.advisor is INLINER
            else EvictionTrainer(workload, folder, self.start, self.baseline, rng)
        )
        decisions = self._trainer.decisions
        # The largest go first, so that no worker is left with one at the end.
        self._asking = sorted(decisions, key=lambda name: (-decisions[name], name))
        if not self._asking:
            hint = "--flags=-Oz" if workload.advisor is INLINER else "--flags=-O2"
            raise MlgoscopeError(
                "The policy was never asked, so there is nothing to tune. Is the build optimised?"
                f" Try {hint}."
            )
        held_out = folder.journal.held_out if folder.is_resumed else _some(decisions, rng)
        folder.note(held_out=[name for name in held_out if name in self._asking[1:]])

    def rounds(self, began: float, deadline: Callable[[], float]) -> Iterator[Round]:
        journal, trainer, since = self.folder.journal, self._trainer, self._prepared_since
        earlier, left = journal.rounds[-1].seconds if journal.rounds else 0, self.most_rounds
        trainer.begin(self._asking, [name for name in self._asking if name not in journal.held_out])
        while left and time.time() < deadline():
            try:
                measured = trainer.measure(deadline())
            except OutOfTime:
                continue  # The deadline may have been put off meanwhile.
            if self._is_better(measured):
                self._keep(replace(measured, objects=self.baseline.objects | measured.objects))
            now = time.time()
            if measured.harms:
                self.harms.append(measured.harms[0].cause)
            else:
                done = self._round(measured, round(earlier + now - began, 1))
                self.folder.note(rounds=[*self.folder.journal.rounds, done])
                yield done

            until, left = deadline() - _SPARE * (now - since), left - 1
            if now >= until or not left:
                return
            trainer.explore(until)
            since = time.time()
            trainer.fit()

    def confirm(self, real: Workload) -> None:
        """Judge the best again by the user's own command, whose sizes then stand."""
        baseline = best = real.compiled(self.start)
        if self.best is not self.baseline:
            best = real.compiled(load_model(self.folder.tosa))
            self.harms += [harm.cause for harm in best.harms[:1]]
        self.workload, self.baseline, self.best = real, baseline, baseline
        if self._is_better(best):
            self.best = best

    def _round(self, measured: Measured, seconds: float = 0) -> Round:
        own, start = measured.spill_cost, self.baseline.spill_cost
        percent = own.against(start).percent if own and start else None
        return Round(seconds, measured.linked_bytes, self.baseline.linked_bytes, percent)

    def _is_better(self, measured: Measured) -> bool:
        cost, plain = measured.spill_cost, self.workload.heuristic_bytes
        # Whoever gives no start wants to beat the heuristic, which the sample itself may not do.
        is_default = self.start and self.start.name == EVICTION_START
        if cost and is_default and Round(0, measured.linked_bytes, plain, cost.percent).cost >= 0:
            return False
        return not measured.harms and self._round(measured).cost < self._round(self.best).cost

    def _keep(self, measured: Measured) -> None:
        """Ctrl-C must not part the files from the figures that are reported for them."""
        files = model_files(self._trainer.network)
        try:
            self.folder.save_model(*files)
        except KeyboardInterrupt:
            self.folder.save_model(*files)
            self.best = measured
            raise
        self.best = measured


def _some(decisions: Mapping[str, int], rng: np.random.Generator) -> list[str]:
    """Modules to hold out: a share of them, with no more than that share of the decisions."""
    if len(decisions) < _ENOUGH_MODULES:
        return []
    room = _HELD_OUT_SHARE * sum(decisions.values())
    chosen: list[str] = []
    for name in rng.permutation(sorted(decisions)).tolist():
        if decisions[name] <= room and len(chosen) < _HELD_OUT_SHARE * len(decisions):
            room -= decisions[name]
            chosen.append(name)
    return sorted(chosen)
