"""Price decisions: reverse several that touch different functions, and measure each of those."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlgoscope.compiler.jobs import Job
from mlgoscope.ir.specs import Array
from mlgoscope.tuning.credit import CallGraph, growths
from mlgoscope.tuning.inliner import Inliner
from mlgoscope.tuning.rollouts import Rollout, roll_out

# Any reversal changes these at all the later sites.
_OF_THE_MODULE = ("node_count", "edge_count")
# Answering a callee's first site otherwise changes these at its later ones.
_OF_THE_CALLEE = (
    "callee_users", "last_call_to_static_bonus", "cost_estimate", "threshold",
    "caller_basic_block_count", "caller_conditionally_executed_blocks",
)  # fmt: skip

_WRAPPERS = 0.03
"""Most calls are to wrappers, which all agree to inline. Reversing more than this share of them
would crowd out the decisions that are in doubt."""

_HASTE = 10
"""How much sooner a departure from the heuristic is checked. Every loss comes from one."""

TOGETHER = 0.7
"""How often all of a callee's sites are reversed together. Only that can delete it."""


@dataclass(frozen=True)
class Experiment:
    """Give these rows of a rollout this answer."""

    rows: tuple[int, ...]
    answer: bool
    is_whole_callee: bool


def planned(rollout: Rollout, tried: Counter[str], rng: np.random.Generator) -> list[Experiment]:
    """As many as touch different functions. Their callees are counted in `tried`.

    Those come first that are in doubt, seldom tried, and in the way of few others.
    """
    callers, graph = rollout.callers, CallGraph(rollout)
    queue = []
    for callee, rows in rollout.sites.items():
        # Keeping one call of a deleted callee brings it back, and shows no more than that.
        is_deleted = callee not in rollout.sizes.bytes and rollout.decisions[rows].all()
        row = int(rng.choice(rows))
        together = len(rows) > 1 and bool(is_deleted or rng.random() < TOGETHER)
        is_agreed = rollout.decisions[row] and rollout.heuristic[row]
        if not callee or (is_agreed and rng.random() > _WRAPPERS):
            continue
        experiment = Experiment(
            tuple(rows if together else [row]), not rollout.decisions[row], together
        )
        resized = (
            graph.holders(callers[each] for each in experiment.rows) & rollout.sizes.bytes.keys()
        )
        if resized:  # Otherwise the code is dropped, and either answer costs nothing.
            delay = (1 + abs(rollout.margins[row])) * (1 + tried[callee]) ** 2 * len(resized)
            if rollout.decisions[row] != rollout.heuristic[row]:
                delay /= _HASTE
            queue.append((rng.exponential(delay), callee, resized | {callee}, experiment))
    touched: set[str] = set()
    experiments = []
    for _, callee, reach, experiment in sorted(queue):
        if reach.isdisjoint(touched):
            touched |= reach
            experiments.append(experiment)
            tried[callee] += 1
    return experiments


def priced(
    job: Job,
    inliner: Inliner,
    base: Rollout,
    experiments: Collection[Experiment],
    sharers: Mapping[str, int],
) -> pd.DataFrame:
    """The sites that were reversed, each with its `gain`: the linked bytes that inlining saves.

    The rows are those of the smaller compile. A callee's later sites look different once the
    first is inlined, and only the way that paid is worth learning.
    """
    of_site = ~np.isin(inliner.names, _OF_THE_MODULE)
    of_callee = of_site & ~np.isin(inliner.names, _OF_THE_CALLEE)
    singly, together = {}, {}
    for experiment in experiments:
        for row in base.features[list(experiment.rows)]:
            if experiment.is_whole_callee:
                together[bytes(row[of_callee])] = experiment.answer
            else:
                singly[bytes(row[of_site])] = experiment.answer

    def override(row: Array) -> bool | None:
        """A compile does not say which call it asks about, so a site is known by its features."""
        return singly.get(bytes(row[of_site]), together.get(bytes(row[of_callee])))

    trial = roll_out(job, inliner, override)
    gains: dict[Rollout, dict[int, float]] = {base: {}, trial: {}}
    for rows, growth in growths(base, trial, sharers):
        smaller, sites = (trial, rows) if growth < 0 else (base, _undone(base, trial, rows))
        gain = -growth if trial.decisions[rows[0]] else growth
        gains[smaller] |= {site: gain / len(sites) for site in sites}
    return pd.concat(
        rollout.rows.iloc[list(sites)].assign(gain=np.array(list(sites.values()), float))
        for rollout, sites in gains.items()
    )


def _undone(base: Rollout, trial: Rollout, rows: list[int]) -> list[int]:
    """The base's rows that these rows of the trial reversed. They all have one callee."""
    callers, answer = {trial.callers[row] for row in rows}, trial.decisions[rows[0]]
    sites = base.sites.get(trial.callees[rows[0]], [])
    return [row for row in sites if base.callers[row] in callers and base.decisions[row] != answer]
