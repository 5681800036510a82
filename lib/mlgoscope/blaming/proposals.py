"""Rules that would undo a policy's costly decisions, each measured by compiling again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mlgoscope.blaming.departures import Span
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.model import Model
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.compiling import compile_build
from mlgoscope.recording.executors import Workers
from mlgoscope.rules.language import Rule, matches
from mlgoscope.rules.patching import decisions_of, patched, readable_features
from mlgoscope.rules.search import RuleSearch

_MOST_TRIED = 3
_AGREED_BYTES = {0: 15, 1: 40}
"""A guess at what forcing each answer costs where policy and heuristic both gave the other."""


@dataclass(frozen=True)
class Proposal:
    """A rule for `patch`, and what it was measured to save."""

    rule: str
    policy_bytes: int
    """The size with this rule patched in: linked, unless the link failed."""
    saved_bytes: int


def proposals(
    real: CompiledBuild, searched: CompiledBuild, costs: Mapping[Span, int], workers: Workers
) -> tuple[Proposal, ...]:
    """Those that help the `real` build, best first. The `costs` are of the rows of `searched`."""
    policy = real.policy
    if not (isinstance(policy, Model) and policy.graph and policy.kind == "chooser"):
        return ()
    if all(cost <= 0 for cost in costs.values()):
        return ()
    guesses = dict(_guesses(searched, policy, costs))
    measured = []
    for rule in sorted(guesses, key=guesses.__getitem__, reverse=True)[:_MOST_TRIED]:
        trial = compile_build(real.build, patched(policy, [rule]), workers)
        (covered, before), (also_covered, after) = _size(real), _size(trial)
        if after < before and covered == also_covered and not trial.measurement.harms:
            measured.append(Proposal(str(rule), after, before - after))
    real.inputs.require_unchanged()
    return tuple(sorted(measured, key=lambda proposal: proposal.policy_bytes))


def _size(compiled: CompiledBuild) -> tuple[list[str], int]:
    """The modules and targets that it covers, and the size: linked, unless no link worked."""
    measurement = compiled.measurement
    covered = [*compiled.records, *(each.name for each in measurement.targets if each.after)]
    linked = measurement.linked
    return covered, linked.policy_bytes if linked else compiled.totals["policy_bytes"]


def _guesses(
    compiled: CompiledBuild, policy: Model, costs: Mapping[Span, int]
) -> Iterator[tuple[Rule, float]]:
    """A short rule, a longer one and one on other features, with the bytes that each might save."""
    advisor, corpus = compiled.build.advisor, compiled.corpus
    names = [n for n in readable_features(policy) if n in corpus.features and n != advisor.default]
    logged = corpus.to_columns([*names, advisor.decision_name, "module"])
    features = {name: logged[name][:, 0] for name in names if logged[name].shape[1:] == (1,)}
    cost = _cost_of_rows(logged, costs)
    for answer in _AGREED_BYTES.keys() & decisions_of(policy):
        reversed_rows = logged[advisor.decision_name][:, 0] != answer
        savings = np.where(reversed_rows, np.nan_to_num(cost, nan=-_AGREED_BYTES[answer]), 0)
        most = savings.clip(0).sum()
        if not most:
            continue
        usable = dict(features)
        for length in (3, 1, 1):
            conditions = RuleSearch(usable).grow(
                savings / most, reversed_rows, lambda gain, _: gain, length
            )
            if conditions and (saved := savings[matches(conditions, features)].sum()) > 0:
                yield Rule(conditions, answer), saved
            if conditions and length == 1:
                del usable[conditions[0].feature]


def _cost_of_rows(logged: Columns, costs: Mapping[Span, int]) -> Array:
    """Each departure's share of its span's bytes; NaN where the policy followed the heuristic."""
    modules, firsts = np.unique(logged["module"], return_index=True)
    first_row = dict(zip(modules, firsts, strict=True))
    cost = np.full(len(logged["module"]), np.nan)
    for span, size in costs.items():
        rows = first_row[f"{span.module.name}.log"] + span.module.departures[span.start : span.stop]
        cost[rows] = size / len(rows)
    return cost
