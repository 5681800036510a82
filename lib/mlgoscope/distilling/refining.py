"""Improve a list of rules by what it does to real builds, one change and one compile at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.numbers import plain
from mlgoscope.core.progress import progress
from mlgoscope.ir.specs import Columns
from mlgoscope.models.model import Model
from mlgoscope.recording.compiling import compile_build
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.target_change import TargetChange
from mlgoscope.rules.lists import RuleList
from mlgoscope.rules.patching import rules_alone
from mlgoscope.toolchain.builds import Build

_TRIALS = 20
_STEPS = (-0.2, 0.2, -0.05, 0.05)
"""The shares of the rows that a threshold is moved past."""


@dataclass(frozen=True)
class RealSizes:
    """The builds' linked bytes under each decider."""

    heuristic_bytes: int
    network_bytes: int
    rules_bytes: int
    targets: list[TargetChange]
    """Under the heuristic and under the rules."""

    def to_dict(self) -> dict[str, object]:
        return vars(self) | {"targets": [each.to_dict("heuristic") for each in self.targets]}


def refined(
    model: Model, rules: RuleList, columns: Columns, builds: Sequence[Build], workers: Workers
) -> tuple[RuleList, RealSizes]:
    repeated = [build.repeated for build in builds]

    def measured(each: RuleList, on: Sequence[Build] = repeated) -> list[TargetChange] | None:
        return _measured(rules_alone(model, each.rules, each.otherwise), on, workers)

    network = _measured(model, builds, workers)
    best, tried = measured(rules), {rules}
    with progress("Trying changes to the rules", _TRIALS) as advance:
        for _ in range(_TRIALS):
            changed = next((r for r in _neighbours(rules, columns) if r not in tried), None)
            if changed is None:
                break
            tried.add(changed)
            trial = measured(changed)
            if _cost(trial) < _cost(best):
                rules, best = changed, trial
            advance(1)
    if any(build.is_real for build in builds):  # The user's own command has the last word.
        best = measured(rules, builds)
    if network is None or best is None:
        who = model.name if network is None else "The rules"
        raise MlgoscopeError(f"{who} broke a build. `mlgoscope record` says how.")
    network_bytes, rules_bytes = [
        sum(each.policy_bytes or 0 for each in sizes) for sizes in (network, best)
    ]
    return rules, RealSizes(
        sum(each.baseline_bytes or 0 for each in best), network_bytes, rules_bytes, best
    )


def _neighbours(rules: RuleList, columns: Columns) -> Iterator[RuleList]:
    """Each rule left out, and then each threshold moved either way."""
    yield from map(rules.without, range(len(rules.rules)))
    for step, (place, rule) in product(_STEPS, enumerate(rules.rules)):
        for bound in rule.conditions:
            values = columns[bound.feature][np.isfinite(columns[bound.feature])]
            share = np.clip(np.mean(values <= bound.value) + step, 0, 1)
            moved = replace(bound, value=plain(np.quantile(values, share, method="lower")))
            conditions = tuple(moved if each is bound else each for each in rule.conditions)
            yield rules.without(place).inserting(place, replace(rule, conditions=conditions))


def _measured(
    policy: Model, builds: Sequence[Build], workers: Workers
) -> list[TargetChange] | None:
    """Each target's sizes. None if a build breaks."""
    sizes = []
    for build in builds:
        compiled = compile_build(build, policy, workers)
        compiled.inputs.require_unchanged()
        if compiled.measurement.harms:
            return None
        if compiled.coverage or not compiled.measurement.linked:
            why = compiled.coverage or "None of its targets could be linked."
            raise MlgoscopeError(f"{build.name} cannot be measured whole. {why}")
        sizes += compiled.measurement.targets
    return sizes


def _cost(sizes: Sequence[TargetChange] | None) -> float:
    """The change in bytes, with each target's growth counted double."""
    if sizes is None:
        return np.inf
    changes = [each.after.total - each.before.total for each in sizes if each.before and each.after]
    return sum(change + max(0, change) for change in changes)
