"""Price decisions: reverse several that touch different functions, and measure each of those."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from mlgoscope.ir.specs import Array
from mlgoscope.pricing.credit import changes, prices
from mlgoscope.pricing.planning import Experiment
from mlgoscope.pricing.rollouts import OF_EARLIER_SITES, OF_THE_MODULE, Rollout
from mlgoscope.recording.jobs import Job
from mlgoscope.tuning.inlining.inliner import Inliner
from mlgoscope.tuning.inlining.rollouts import roll_out


def priced(
    job: Job,
    inliner: Inliner,
    base: Rollout,
    experiments: Collection[Experiment],
    sharers: Mapping[str, int],
) -> pd.DataFrame:
    """`sharers` counts, for each function, the modules that may hold a copy of it."""
    of_site = ~np.isin(inliner.names, OF_THE_MODULE)
    of_callee = of_site & ~np.isin(inliner.names, OF_EARLIER_SITES)
    features = base.rows[inliner.names].to_numpy(np.int64)
    singly, together = {}, {}
    for experiment in experiments:
        for row in features[list(experiment.rows)]:
            if experiment.is_whole_callee:
                together[bytes(row[of_callee])] = experiment.answer
            else:
                singly[bytes(row[of_site])] = experiment.answer

    def override(row: Array) -> bool | None:
        """A compile does not say which call it asks about, so a site is known by its features."""
        return singly.get(bytes(row[of_site]), together.get(bytes(row[of_callee])))

    trial = roll_out(job, inliner, override)
    return prices(base, trial, _growths(base, trial, sharers))


def _growths(
    base: Rollout, trial: Rollout, sharers: Mapping[str, int]
) -> Iterator[tuple[list[int], float]]:
    """For each reversed callee: its changed rows in the trial, and the linked bytes they added.

    A reversal also answers for what the network then decided otherwise. Once a callee's first
    site is inlined, for one, the last is too, and that caller grows as well.
    """
    reversed_callees = {trial.callees[row] for row in trial.overridden}
    changed: dict[str, list[int]] = defaultdict(list)
    for row in sorted({*trial.overridden, *_answered_otherwise(base, trial)}):
        changed[trial.callees[row]].append(row)
    before, after = base.sizes.bytes, trial.sizes.bytes
    shared = base.sizes.shared | trial.sizes.shared
    for change in changes(base, trial, changed.values()):
        callees = {trial.callees[row] for row in change.rows}
        suspects = (callees & reversed_callees) or callees
        callee = min(suspects)
        if len(suspects) > 1 or len(set(trial.decisions[changed[callee]])) > 1:
            continue  # There is no telling whose doing it was.
        growth = sum(
            (after[name] - before[name]) / (sharers.get(name, 1) if name in shared else 1)
            for name in sorted(change.functions)
        )
        yield changed[callee], growth


def _answered_otherwise(base: Rollout, trial: Rollout) -> Iterator[int]:
    given = set(base.answers)
    for row, (caller, callee, inlined) in enumerate(trial.answers):
        if (caller, callee, not inlined) in given and (caller, callee, inlined) not in given:
            yield row
