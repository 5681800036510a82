"""An inliner's rounds: compile under the network, price some of its decisions, and fit it again."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.corpus.recording_format import Failed
from mlgoscope.pricing.planning import Plan
from mlgoscope.pricing.rollouts import Rollout
from mlgoscope.toolchain.process import CompileError
from mlgoscope.tuning.folder import TuningFolder
from mlgoscope.tuning.inlining.inliner import Inliner
from mlgoscope.tuning.inlining.learner import Learner
from mlgoscope.tuning.inlining.planning import LessonPlanner
from mlgoscope.tuning.inlining.pricing import priced
from mlgoscope.tuning.inlining.rollouts import roll_out
from mlgoscope.tuning.measuring import Measured
from mlgoscope.tuning.network import Network
from mlgoscope.tuning.workload import OutOfTime, Workload

_FEWEST_PASSES, _MOST_PASSES = 2, 4
"""The compiles that a round spends on pricing, for each module. Later rounds spend more, since
the network changes less between them."""
_TOLERATED_GROWTH = 0.005
"""A target that grows by more gets more of a say. A small one would otherwise be outvoted."""


class InlinerTrainer:
    """The `Trainer` of inliners. Its first network imitates the best policy so far."""

    def __init__(
        self, workload: Workload, folder: TuningFolder, best: Measured, rng: np.random.Generator
    ) -> None:
        self._workload, self._folder, self._rows, self._rng = workload, folder, best.rows, rng
        self.decisions = {name: len(rows) for name, rows in best.rows.items()}
        logged = next(iter(best.rows.values()), pd.DataFrame()).columns
        self._prices = folder.prices([name for name in logged if name in INLINER.by_name])
        self._rollouts: dict[str, Rollout] = {}
        self._did_harm = False
        self._grown: set[str] = set()

    @property
    def network(self) -> Network:
        return self._inliner.network

    def begin(self, asking: Sequence[str], fitted: Sequence[str]) -> None:
        self._asking, self._fitted = asking, fitted
        self._taught = pd.concat([self._rows[name] for name in fitted])
        self._learner = Learner(self._taught, int(self._rng.integers(2**31)))
        self._inliner = self._learner.imitate(self._taught)
        self._planner = LessonPlanner(self._prices.callees(), self._rng)

    def measure(self, deadline: float) -> Measured:
        rollouts, broken = rolled_out(self._workload, self._inliner, self._asking, deadline)
        objects = {name: each.object for name, each in rollouts.items()}
        measured = self._workload.measured(self.network, {**objects, **broken})
        self._rollouts = {name: rollouts[name] for name in self._fitted if name in rollouts}
        self._did_harm = bool(measured.harms)
        self._grown = self._workload.grown(measured, _TOLERATED_GROWTH)
        # The start's answers in those modules are known to be safe.
        harmed = {harm.module for harm in measured.harms}
        self._learner.insist_on([rows for name, rows in self._rows.items() if name in harmed])
        return measured

    def explore(self, deadline: float) -> None:
        passes = min(_FEWEST_PASSES + len(self._folder.journal.rounds) // 6, _MOST_PASSES)
        passes = max(passes, self._workload.jobs // len(self._fitted))
        plans = self._planner.plans(self._rollouts, passes)
        self._prices.add(prices(self._workload, self._inliner, self._rollouts, plans, deadline))

    def fit(self) -> None:
        if len(self._prices.rows):
            self._prices.stress(self._grown)
            self._folder.save_prices(self._prices.as_corpus(self._learner.features))
            decided = [
                each.rows.assign(**{INLINER.decision_name: each.decisions})
                for each in self._rollouts.values()
            ]
            self._inliner = self._learner.learn(self._prices, pd.concat(decided or [self._taught]))
        elif self._did_harm:
            self._inliner = self._learner.imitate(self._taught)


def rolled_out(
    workload: Workload, inliner: Inliner, names: Sequence[str], deadline: float
) -> tuple[dict[str, Rollout], dict[str, Failed]]:
    """Each module's rollout; and apart, those that the network breaks."""
    modules = workload.modules
    work = [(name, partial(roll_out, modules[name].job, inliner)) for name in names]
    done = workload.workers.until("Measuring", work, deadline)
    if len(done) < len(work):
        raise OutOfTime
    return (
        {name: each for name, each in done if isinstance(each, Rollout)},
        {
            name: modules[name].job.broken(each)
            for name, each in done
            if isinstance(each, CompileError)
        },
    )


def prices(
    workload: Workload,
    inliner: Inliner,
    rollouts: Mapping[str, Rollout],
    plans: Iterable[tuple[str, Plan]],
    deadline: float,
) -> list[pd.DataFrame]:
    """As many as there is time for. A reversal that does not compile has no price."""
    sharers: dict[frozenset[str], Counter[str]] = {}
    work, modules = [], workload.modules
    for name, plan in plans:
        job, linked = modules[name].job, modules[name].gauge.linked_with(name)
        if linked not in sharers:
            holding = [rollouts[other] for other in linked & rollouts.keys()]
            sharers[linked] = Counter(f for r in holding for f in {*r.callees, *r.sizes.shared})
        experiments = list(plan.values())
        work.append(
            (name, partial(priced, job, inliner, rollouts[name], experiments, sharers[linked]))
        )
    done = workload.workers.until("Pricing", work, deadline)
    return [rows.assign(module=name) for name, rows in done if isinstance(rows, pd.DataFrame)]
