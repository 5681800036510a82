"""The compiles of the search. These run in the workers."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlgoscope.deploy.exception_lists import Answers
from mlgoscope.headroom_search.scripts import Script
from mlgoscope.headroom_search.worth import Worth
from mlgoscope.pricing.credit import Change, changes, prices
from mlgoscope.pricing.planning import Plan
from mlgoscope.pricing.rollouts import Call, Rollout
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.objects import Object
from mlgoscope.recording.replay import replay
from mlgoscope.toolchain.deciders import Policy


@dataclass(frozen=True)
class Member:
    """A module of the search, as it now stands."""

    job: Job
    rollout: Rollout
    worth: Worth


@dataclass(frozen=True)
class Trial:
    """What one compile with many reversals showed."""

    winners: list[tuple[float, Plan]]
    """The experiments that paid, by how much. Those whose effects mingle stand together."""
    prices: pd.DataFrame
    seconds: float


@dataclass(frozen=True)
class Correction:
    """Calls whose answers were changed together, and the linked bytes that it saved."""

    module: str
    calls: list[Call]
    bytes: float
    shared: list[str]
    """The inline functions that it dropped or brought back. Other modules may have a part."""

    def keys(self, sources: Mapping[str, str]) -> list[Hashable]:
        """What it has in common with any that it cannot be told apart from."""
        return [*((sources[self.module], call) for call in self.calls), *self.shared]


def tried(member: Member, plan: Plan, hope: float) -> Trial:
    began, base = time.monotonic(), member.rollout
    trial = _reversed(member, plan)
    name_of = {base.calls[row]: name for name, each in plan.items() for row in each.rows}
    winners, growths = [], []
    for change in changes_between(base, trial):
        growth = member.worth.growth(base, trial, change.functions, hope)
        names = {name_of[trial.calls[row]] for row in change.rows if trial.calls[row] in name_of}
        if growth < 0 and names:
            winners.append((-growth, {name: plan[name] for name in plan if name in names}))
        if len({(trial.callees[row], trial.decisions[row]) for row in change.rows}) == 1:
            growths.append((change.rows, growth))
    return Trial(winners, prices(base, trial, growths), time.monotonic() - began)


def improved(twins: Sequence[Member], plan: Plan, hope: float) -> list[Rollout]:
    """One source's modules with the plan of the first carried out. Nothing, unless they gain."""
    first = _reversed(twins[0], plan)
    answers = exceptions_in(first)
    if not all(call.caller and call.callee for call in answers):
        return []
    rollouts = [first, *(obeying(each.job, each.rollout, answers) for each in twins[1:])]
    pairs = zip(twins, rollouts, strict=True)
    growth = sum(each.worth.whole_growth(each.rollout, new, hope) for each, new in pairs)
    return rollouts if growth < 0 else []


def obeying(job: Job, rollout: Rollout, answers: Answers) -> Rollout:
    """The compile that a plugin with these exceptions makes. `rollout` is any of the same module.

    Names are known only after a compile. Each one here is right up to the first call that the last
    got wrong, and mostly far beyond.
    """
    settled = 0
    while True:
        named = {row: answers[call] for row, call in enumerate(rollout.calls) if call in answers}
        wanted = rollout.margins > 0
        wanted[list(named)] = list(named.values())
        if not len(wrong := np.flatnonzero((wanted != rollout.decisions)[settled:])):
            return rollout
        settled += wrong[0] + 1
        rollout = _compiled(job, Script(rollout, named, (), wanted[:settled].tolist()))


def exceptions_in(rollout: Rollout) -> dict[Call, bool]:
    return {rollout.calls[row]: bool(rollout.decisions[row]) for row in rollout.overridden}


def corrections(module: str, base: Rollout, new: Rollout, worth: Worth) -> Iterator[Correction]:
    shared = (base.sizes.bytes.keys() ^ new.sizes.bytes.keys()) & (
        base.sizes.shared | new.sizes.shared
    )
    for change in changes_between(base, new):
        saved = -worth.growth(base, new, change.functions, hope=0)
        callees = {new.callees[row] for row in change.rows}
        calls = [new.calls[row] for row in change.rows]
        yield Correction(module, calls, saved, sorted(shared & change.functions & callees))


def changes_between(base: Rollout, trial: Rollout) -> list[Change]:
    """A question that is new counts as changed if it did not get the policy's answer."""
    before: Mapping[Call, bool] = dict(zip(base.calls, base.decisions.tolist(), strict=True))
    answers = zip(trial.calls, trial.decisions.tolist(), (trial.margins > 0).tolist(), strict=True)
    changed: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row, (call, given, advised) in enumerate(answers):
        if given != before.get(call, advised):
            changed[call.caller, call.callee].append(row)
    return changes(base, trial, changed.values())


def _reversed(member: Member, plan: Plan) -> Rollout:
    """All other answers are held as they are."""
    base = member.rollout
    answers = dict(enumerate(base.decisions.tolist()))
    answers |= {row: each.answer for each in plan.values() for row in each.rows}
    # A call that is kept is asked about again wherever its caller is inlined.
    lasting = [row for row in base.overridden if not answers[row]]
    lasting += [r for x in plan.values() for r in x.rows if x.is_whole_callee or not x.answer]
    return _compiled(member.job, Script(base, answers, lasting))


def _compiled(job: Job, script: Script) -> Rollout:
    policy = job.decider()
    assert isinstance(policy, Policy)
    done = replay(job, script, policy, named=True)
    assert done.call_sites, "an inliner's decisions have call sites"
    exchange, made = done.exchange, Object(done.output, done.frames)
    margins = np.where(policy.own_answers(exchange), 1.0, -1.0)
    return Rollout.of(
        done.call_sites, exchange.columns(), margins, np.array(exchange.decisions), made
    )
