"""Rules that would undo a policy's costly decisions, each measured by compiling again."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mlgoscope.blaming.departures import Span
from mlgoscope.corpus.loading import read_corpus
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.recorder import record_build
from mlgoscope.recording.recording import Recording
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
    recording: Recording, searched: Recording, costs: Mapping[Span, int], workers: Workers
) -> tuple[Proposal, ...]:
    """Those that help the `recording`, best first. The `costs` are of the rows of `searched`."""
    policy = recording.jobs[0].policy
    if not (isinstance(policy, Model) and policy.graph and policy.kind == "chooser"):
        return ()
    if all(cost <= 0 for cost in costs.values()):
        return ()
    guesses = dict(_guesses(searched, policy, costs))
    measured = []
    for rule in sorted(guesses, key=guesses.__getitem__, reverse=True)[:_MOST_TRIED]:
        with tempfile.TemporaryDirectory() as folder:
            trial = record_build(
                recording.build, patched(policy, [rule]), RecordingFolder(Path(folder)), workers
            )
            is_like_for_like = not trial.harms and _measured(trial) == _measured(recording)
        before, after = (each.linked or each for each in (recording, trial))
        if is_like_for_like and after.policy_bytes < before.policy_bytes:
            measured.append(
                Proposal(str(rule), after.policy_bytes, before.policy_bytes - after.policy_bytes)
            )
    return tuple(sorted(measured, key=lambda proposal: proposal.policy_bytes))


def _measured(recording: Recording) -> tuple[list[str], list[str]]:
    """The modules and the targets that its sizes cover."""
    linked = [target.name for target in recording.targets if target.policy_bytes is not None]
    return [state.module for state in recording.modules], linked


def _guesses(
    recording: Recording, policy: Model, costs: Mapping[Span, int]
) -> Iterator[tuple[Rule, float]]:
    """A short rule, a longer one and one on other features, with the bytes that each might save."""
    advisor, corpus = recording.advisor, read_corpus([recording.folder.path])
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
