"""A local search over a build's inlining decisions, by real compiles.

In each round, modules are compiled with many decisions reversed at once, each in other functions.
The reversals that paid are then compiled together, and kept if the module is smaller. The round is
linked, and the smallest build that does no harm is the result. That bounds nothing from below.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np

from mlgoscope.deploy.exception_lists import Answers
from mlgoscope.headroom_search.planning import GainPlanner
from mlgoscope.headroom_search.trials import (
    Correction,
    Member,
    Trial,
    corrections,
    improved,
    obeying,
    tried,
)
from mlgoscope.headroom_search.worth import Worth, worths
from mlgoscope.pricing.planning import Plan
from mlgoscope.pricing.price_list import PriceList
from mlgoscope.pricing.rollouts import Rollout
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.harms import harm_warnings
from mlgoscope.recording.measurement import Measurement
from mlgoscope.recording.modules import RecordedModule
from mlgoscope.recording.objects import Object
from mlgoscope.recording.placement import placement_warnings
from mlgoscope.toolchain.process import CompileError

_ROUND_SECONDS, _MOST_PASSES = 8, 4
_SHARE_FOR_TRIALS = 0.6
"""Of the time that is left. Compiling the winners together takes the rest."""
_HOPEFUL_SHARE = 0.5
"""For this share of the time, modules may give up shared functions in the hope that others will."""
_PATIENCE, _LEAST_PATIENCE = 3, 300
"""It ends by itself after so many times the compiles that led to its last gain, and so many."""


@dataclass(frozen=True)
class Position:
    """An answer to every question of the build, and the targets that come of them."""

    rollouts: Mapping[str, Rollout]
    measurement: Measurement
    corrections: tuple[Correction, ...] = ()
    """How it was reached from the policy's own answers."""

    @property
    def bytes(self) -> int:
        return sum(after.total for _, after in self.measurement.sizes)

    @property
    def harms(self) -> list[str]:
        return [*(harm.cause for harm in self.measurement.harms), *self.measurement.unchecked]


class Search:
    """It begins at the policy's own answers, as they were compiled."""

    most_rounds = math.inf
    """With a number, and time to spare, its result does not depend on the clock."""

    def __init__(self, compiled: CompiledBuild, workers: Workers, seed: int) -> None:
        self._compiled, self._workers = compiled, workers
        held = {name for target, _, _ in compiled.measurement.measured for name in target.modules}
        modules = [compiled.module(name) for name in compiled.jobs if name in held]
        self.jobs = {each.name: each.job for each in modules}
        self.twins: dict[str, list[str]] = {}
        """By the first, the modules of each source that asks. They have to share their answers."""
        firsts: dict[object, str] = {}
        for each in sorted(modules, key=lambda each: -each.record.rows):
            if each.record.rows or each.job.module.path in firsts:
                first = firsts.setdefault(each.job.module.path, each.name)
                self.twins.setdefault(first, []).append(each.name)
        self.start = Position({each.name: _rollout(each) for each in modules}, compiled.measurement)
        self.best = self._current = self.start
        self.prices = PriceList()
        self.compiles = 0
        self.has_settled = False
        """Whether it ended for want of gains, and not of time."""
        self._planner = GainPlanner(np.random.default_rng(seed))
        self._known_warnings = self._warnings(self.start)

    def with_exceptions(self, answers_for: Callable[[str], Answers]) -> Position:
        """What a plugin would give that has these exceptions for each module."""
        start = self.start.rollouts
        work = [(n, partial(obeying, self.jobs[n], start[n], answers_for(n))) for n in start]
        done = dict(self._workers.until("Applying the exceptions", work, math.inf))
        failed = {n: self.jobs[n].broken(x) for n, x in done.items() if isinstance(x, CompileError)}
        rollouts = {name: each for name, each in done.items() if isinstance(each, Rollout)}
        position = self._moved(self.start, rollouts)
        return replace(position, measurement=position.measurement.replacing(failed, 1, label=None))

    def begin_at(self, position: Position) -> None:
        self.best = self._current = position

    def rounds(self, deadline: Callable[[], float]) -> Iterator[Position]:
        """It yields the best so far after each round."""
        began, left, last_gain = time.time(), self.most_rounds, 0
        while left and (now := time.time()) < deadline():
            is_patient = self.compiles - last_gain < max(_LEAST_PATIENCE, _PATIENCE * last_gain)
            is_hopeful = is_patient and now - began < _HOPEFUL_SHARE * (deadline() - began)
            compiles, before = self.compiles, self._current
            self._round(float(is_hopeful), deadline())
            if self._current.bytes < self.best.bytes:
                self.best, last_gain = self._current, self.compiles
            yield self.best
            left -= 1
            has_work = self.compiles > compiles or time.time() >= deadline()
            if not has_work or (not is_patient and self._current is before):
                self.has_settled = True
                return

    def _round(self, hope: float, deadline: float) -> None:
        current = self._current
        worth = self._planner.worths = _worths(current)
        members = {n: Member(self.jobs[n], each, worth[n]) for n, each in current.rollouts.items()}
        winners = self._winners(members, hope, deadline)
        work = [
            (name, partial(improved, [members[twin] for twin in self.twins[name]], plan, hope))
            for name, plan in winners.items()
        ]
        rollouts: dict[str, Rollout] = {}
        # The trials are paid for, so their winners are compiled even after the deadline.
        for name, done in self._workers.until(None, work, math.inf):
            self.compiles += 1
            if not isinstance(done, CompileError):
                rollouts |= zip(self.twins[name], done, strict=False)
        if rollouts:
            self._current = self._harmless(current, rollouts)

    def _winners(
        self, members: Mapping[str, Member], hope: float, deadline: float
    ) -> dict[str, Plan]:
        """By module, the reversals that paid in this round's trials. The slowest comes first."""
        planner, jobs = self._planner, self._workers.count
        asking = {name: members[name].rollout for name in self.twins}
        efforts = {name: planner.effort(name, each) for name, each in asking.items()}
        seconds = min(_ROUND_SECONDS, _SHARE_FOR_TRIALS * (deadline - time.time()))
        seconds = max(seconds, min(2 * max(efforts.values(), default=0), deadline - time.time()))
        passes = min(
            max(_MOST_PASSES, jobs / (len(asking) or 1)),
            jobs * seconds / (sum(efforts.values()) or 1),
        )
        plans = sorted(planner.plans(asking, passes), key=lambda each: -efforts[each[0]])
        work = [((name, plan), partial(tried, members[name], plan, hope)) for name, plan in plans]
        winners: dict[str, list[tuple[float, Plan]]] = defaultdict(list)
        priced = []
        for (name, plan), trial in self._workers.until("Searching", work, deadline):
            self.compiles += 1
            if isinstance(trial, Trial):
                planner.note(name, plan, trial.seconds, sum(gain for gain, _ in trial.winners))
                winners[name] += trial.winners
                priced.append(trial.prices.assign(module=name))
        self.prices.add(priced)
        best_first = {n: sorted(own, key=itemgetter(0), reverse=True) for n, own in winners.items()}
        return {
            n: planner.combination(n, [p for _, p in own]) for n, own in best_first.items() if own
        }

    def _harmless(self, position: Position, rollouts: Mapping[str, Rollout]) -> Position:
        """With as many of these as break nothing, and bring no new warning."""
        moved = self._moved(position, rollouts)
        if not moved.harms and self._warnings(moved) <= self._known_warnings:
            return moved
        sources = [twins for first, twins in self.twins.items() if first in rollouts]
        if len(sources) > 1:
            for half in (sources[: len(sources) // 2], sources[len(sources) // 2 :]):
                position = self._harmless(position, {n: rollouts[n] for own in half for n in own})
        return position

    def _warnings(self, position: Position) -> set[str]:
        """Those of frames and of placement: code for RAM is often smaller inlined into flash."""
        compiled = replace(self._compiled, measurement=position.measurement)
        misplaced = placement_warnings(compiled, lambda name: position.rollouts[name].call_sites)
        return {*harm_warnings(position.measurement), *misplaced}

    def _moved(self, position: Position, rollouts: Mapping[str, Rollout]) -> Position:
        objects = {name: each.object for name, each in rollouts.items()}
        measurement = position.measurement.replacing(objects, self._workers.count, label=None)
        moved = Position({**position.rollouts, **rollouts}, measurement)
        made = _within(list(_corrections(position, rollouts)), position.bytes - moved.bytes)
        return replace(moved, corrections=(*position.corrections, *made))


def _corrections(position: Position, rollouts: Mapping[str, Rollout]) -> Iterator[Correction]:
    """A module at a time, so that the last to drop a shared function is credited with it."""
    stage = position
    worth = _worths(stage)
    for name, new in rollouts.items():
        old = stage.rollouts[name]
        yield from corrections(name, old, new, worth[name])
        stage = replace(stage, rollouts={**stage.rollouts, name: new})
        if any(
            old.sizes.bytes[f] != new.sizes.bytes[f] for f in old.sizes.shared | new.sizes.shared
        ):
            worth = _worths(stage)


def _within(made: list[Correction], saved: int) -> list[Correction]:
    """Their bytes are estimates, so together they may claim only what the real link `saved`."""
    gains = sum(each.bytes for each in made if each.bytes > 0)
    excess = sum(each.bytes for each in made) - saved
    if excess <= 0 or not gains:
        return made
    share = max(0, 1 - excess / gains)
    return [replace(x, bytes=share * x.bytes) if x.bytes > 0 else x for x in made]


def _worths(position: Position) -> dict[str, Worth]:
    linked = [(target, after) for target, _, after in position.measurement.measured]
    return worths(linked, position.rollouts)


def _rollout(module: RecordedModule) -> Rollout:
    sites, decisions = module.record.call_sites, np.array(module.answers)
    assert sites, "an inliner's decisions have call sites"
    log, decision = module.log, module.job.advisor.decision_name
    asked = log.to_columns([n for n in log.specs if n != decision]) if len(decisions) else {}
    made = module.outcome.decided_object
    assert isinstance(made, Object)
    return Rollout.of(sites, asked, 2.0 * decisions - 1, decisions, made)
