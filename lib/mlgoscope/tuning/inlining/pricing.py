"""Price decisions: reverse several that touch different functions, and measure each of those."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from mlgoscope.ir.specs import Array
from mlgoscope.recording.jobs import Job
from mlgoscope.tuning.inlining.credit import growths
from mlgoscope.tuning.inlining.inliner import Inliner
from mlgoscope.tuning.inlining.planning import Experiment
from mlgoscope.tuning.inlining.rollouts import Rollout, roll_out

# Any reversal changes these at all the later sites.
_OF_THE_MODULE = ("node_count", "edge_count")
# Answering a callee's first site otherwise changes these at its later ones.
_OF_THE_CALLEE = (
    "callee_users", "last_call_to_static_bonus", "cost_estimate", "threshold",
    "caller_basic_block_count", "caller_conditionally_executed_blocks",
)  # fmt: skip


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
