"""Rounds of measuring a network, pricing its decisions and fitting it again, keeping the best."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.models.loading import load_model
from mlgoscope.models.model import Model
from mlgoscope.recording.harms import headline
from mlgoscope.tuning.folder import Round, TuningFolder, model_files
from mlgoscope.tuning.inliner import Inliner
from mlgoscope.tuning.learner import Learner
from mlgoscope.tuning.measuring import Measured
from mlgoscope.tuning.planning import Planner
from mlgoscope.tuning.workload import OutOfTime, Workload, decided_rows

_ENOUGH_MODULES = 8
_HELD_OUT_SHARE = 1 / 8
_FEWEST_PASSES, _MOST_PASSES = 2, 4
"""The compiles that a round spends on pricing, for each module. Later rounds spend more, since
the network changes less between them."""
_SPARE = 1.5
"""Pricing leaves this many times the time that fitting and measuring last took."""


class Search:
    """The tuning loop. Creating it compiles the starting policy, ignoring the deadline."""

    def __init__(
        self,
        workload: Workload,
        folder: TuningFolder,
        start: Model | None,
        seed: int,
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
        rows = self._rows = self.best.rows
        # The largest go first, so that no worker is left with one at the end.
        self._asking = sorted(rows, key=lambda n: (-len(rows[n]), n))
        if not self._asking:
            raise MlgoscopeError(
                "The inliner was never asked, so there is nothing to tune. Is the build optimised?"
                " Try --flags=-Oz."
            )
        self._rng = np.random.default_rng([seed, len(folder.journal.rounds)])
        held_out = folder.journal.held_out
        if not folder.is_resumed:
            held_out = _some({name: len(rows[name]) for name in self._asking}, self._rng)
        held_out = [name for name in held_out if name in self._asking[1:]]
        self.prices = folder.prices(
            [n for n in rows[self._asking[0]].columns if n in INLINER.by_name]
        )
        folder.note(held_out=held_out)
        self._fitted = [name for name in self._asking if name not in held_out]
        self._taught = pd.concat([rows[name] for name in self._fitted])

    def rounds(self, began: float, deadline: Callable[[], float]) -> Iterator[Round]:
        earlier = self.folder.journal.rounds[-1].seconds if self.folder.journal.rounds else 0
        learner, since = Learner(self._taught, int(self._rng.integers(2**31))), time.time()
        inliner, planner = learner.imitate(self._taught), Planner(self.prices.callees(), self._rng)
        while time.time() < deadline():
            try:
                rollouts, broken = self.workload.rolled_out(inliner, self._asking, deadline())
            except OutOfTime:
                continue  # The deadline may have been put off meanwhile.
            measured = self.workload.measured(inliner, rollouts, broken)
            if self._is_better(measured):
                self._keep(
                    inliner, replace(measured, objects=self.baseline.objects | measured.objects)
                )
            now = time.time()
            if measured.harms:
                self.harms.append(measured.harms[0].cause)
                # The start's answers in those modules are known to be safe.
                harmed = {harm.module for harm in measured.harms}
                learner.insist_on([rows for name, rows in self._rows.items() if name in harmed])
            else:
                seconds = round(earlier + now - began, 1)
                yield self._entered(
                    Round(seconds, measured.linked_bytes, self.baseline.linked_bytes)
                )

            fitted = {name: rollouts[name] for name in self._fitted if name in rollouts}
            until = deadline() - _SPARE * (now - since)
            if now >= until:
                return
            plans = planner.plans(fitted, self._passes())
            self.prices.add(self.workload.prices(inliner, fitted, plans, until))
            since = time.time()
            if len(self.prices.rows):
                self.folder.save_prices(self.prices.as_corpus(learner.features))
                inliner = learner.learn(
                    self.prices, pd.concat(decided_rows(fitted.values()) or [self._taught])
                )
            elif measured.harms:
                inliner = learner.imitate(self._taught)

    def _is_better(self, measured: Measured) -> bool:
        return not measured.harms and measured.linked_bytes < self.best.linked_bytes

    def _entered(self, done: Round) -> Round:
        self.folder.note(rounds=[*self.folder.journal.rounds, done])
        return done

    def _passes(self) -> int:
        passes = min(_FEWEST_PASSES + len(self.folder.journal.rounds) // 6, _MOST_PASSES)
        return max(passes, self.workload.jobs // len(self._fitted))

    def _keep(self, inliner: Inliner, measured: Measured) -> None:
        """Ctrl-C must not part the files from the size that is reported for them."""
        files = model_files(inliner.network)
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
