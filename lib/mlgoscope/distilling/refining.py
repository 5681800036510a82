"""Improve a list of rules by what it does to real builds, one change and one compile at a time."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.numbers import plain
from mlgoscope.core.progress import progress
from mlgoscope.ir.specs import Columns
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.recorder import record_build
from mlgoscope.rules.lists import RuleList
from mlgoscope.rules.patching import rules_alone
from mlgoscope.toolchain.builds import Build

_TRIALS = 20
_STEPS = (-0.2, 0.2, -0.05, 0.05)
"""The shares of the rows that a threshold is moved past."""


@dataclass(frozen=True)
class Measured:
    """Some builds' linked bytes, plainly built and under a policy."""

    heuristic_bytes: int
    policy_bytes: int
    cost: float
    """The change, with each target's growth counted double. Infinite if a build breaks."""


@dataclass(frozen=True)
class RealSizes:
    """The builds' linked bytes under each decider."""

    heuristic_bytes: int
    network_bytes: int
    rules_bytes: int


def refined(
    model: Model, rules: RuleList, columns: Columns, builds: Sequence[Build], workers: Workers
) -> tuple[RuleList, RealSizes]:
    def measured(each: RuleList) -> Measured:
        return _measured(rules_alone(model, each.rules, each.otherwise), builds, workers)

    network = _measured(model, builds, workers)
    best, tried = measured(rules), {rules}
    with progress("Trying changes to the rules", _TRIALS) as advance:
        for _ in range(_TRIALS):
            changed = next((r for r in _neighbours(rules, columns) if r not in tried), None)
            if changed is None:
                break
            tried.add(changed)
            trial = measured(changed)
            if trial.cost < best.cost:
                rules, best = changed, trial
            advance(1)
    if np.isinf([network.cost, best.cost]).any():
        who = model.name if np.isinf(network.cost) else "The rules"
        raise MlgoscopeError(f"{who} broke a build. `mlgoscope record` says how.")
    return rules, RealSizes(best.heuristic_bytes, network.policy_bytes, best.policy_bytes)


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


def _measured(policy: Model, builds: Sequence[Build], workers: Workers) -> Measured:
    before = after = 0
    cost = 0.0
    for build in builds:
        with tempfile.TemporaryDirectory() as folder:
            recording = record_build(build, policy, RecordingFolder(Path(folder)), workers)
            recording.inputs.require_unchanged()
            if recording.harms:
                return Measured(0, 0, np.inf)
            if recording.linked is None or recording.coverage:
                why = recording.coverage or "None of its targets could be linked."
                raise MlgoscopeError(f"{build.name} cannot be measured whole. {why}")
        for target in recording.targets:
            plain_bytes, own = target.heuristic_bytes or 0, target.policy_bytes or 0
            before, after = before + plain_bytes, after + own
            cost += own - plain_bytes + max(0, own - plain_bytes)
    return Measured(before, after, cost)
