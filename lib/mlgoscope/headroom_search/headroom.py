"""`headroom`: how much smaller a build can be than a policy makes it, and where."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.core.files import StrPath
from mlgoscope.core.progress import heeding_ctrl_c
from mlgoscope.deploy.exception_lists import Exceptions, entry_count, read_exceptions
from mlgoscope.headroom_search.folder import HeadroomFolder, Journal, Step
from mlgoscope.headroom_search.mistakes import (
    features_of_a_call,
    mistakes_in,
    unwinnable_bytes,
    what_they_share,
)
from mlgoscope.headroom_search.result import Entries, Headroom
from mlgoscope.headroom_search.search import Position, Search
from mlgoscope.headroom_search.shipping import Sources
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.models.model import Model
from mlgoscope.pricing.subject import Subject, require_priceable
from mlgoscope.recording import cautions
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.compiling import advisor_of, compile_build
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.planning import planned
from mlgoscope.recording.real_runs import run_command
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import Build, BuildOptions, Globs
from mlgoscope.toolchain.capturing.capture import CapturedBuild

_LATE_SHARE, _SLIGHT_GAIN = 0.25, 0.02
"""A search is still gaining if its last quarter brought more than a fiftieth of its gain."""


def headroom(
    model: ModelSource,
    build: BuildSource,
    output: StrPath,
    *,
    features: ColumnNames | None = None,
    minutes: float = 5,
    exceptions: StrPath | None = None,
    seed: int = 0,
    on_round: Callable[[Step], object] | None = None,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    only: Globs = (),
    exclude: Globs = (),
    link: str | None = None,
    target: str | Sequence[str] = (),
    build_with: str | None = None,
) -> Headroom:
    """Search for better inlining decisions than a policy's, by real compiles.

    Args:
        model: The inliner to start from.
        output: The folder for exceptions.csv and priced.parquet. Searching in it again resumes.
        features: As for `load_model`.
        minutes: How long to go on. Ctrl-C stops sooner, and keeps the best. 0 only measures.
        exceptions: An exceptions.csv to start from. Entries that no longer match are ignored.
        seed: For the order in which decisions are tried.
        on_round: Called with each round's `seconds` and `best_bytes`; `print` will do.
        build, clang, flags, jobs, scheduler, only, exclude, link, target, build_with: As for
            `record`.

    Returns:
        A `Headroom`, with the three sizes and the policy's mistakes.

    Example:
        >>> command = ["clang", "-Oz", "-c", "emitter.c"]
        >>> found = ms.headroom("always-inline", command, "searched", minutes=0.05)
        >>> found.best_bytes <= found.policy_bytes
        True
    """
    if not 0 <= minutes < math.inf:
        raise MlgoscopeError("The minutes must be a number, and not below 0.")
    if seed < 0:
        raise MlgoscopeError("The seed cannot be negative.")
    began, policy = time.time(), _inliner(load_model(model, features=features))
    given = None if exceptions is None else read_exceptions(exceptions)
    folder = HeadroomFolder(Path(output))
    folder.earlier(policy.digest)
    options = BuildOptions(clang, flags, only, exclude, link, target, build_with)
    with Workers(jobs, scheduler) as workers:
        (ready,) = planned([build], advisor_of(policy), options, workers)
        require_searchable(ready)
        compiled = compile_build(ready, policy, workers, remember=True)
        warn_all(cautions.about(compiled))
        deadline = (lambda: began + 60 * minutes) if minutes else None
        run = HeadroomRun(compiled, folder, workers, seed, began)
        return run.result(given, deadline, on_round or (lambda step: None))


def require_searchable(build: Build) -> None:
    if build.is_lto or build.lacks_lto:
        raise MlgoscopeError(
            "Under LTO the link inlines again, across modules, so a module's decisions cannot be"
            " priced by themselves. Search a build without -flto."
        )
    require_priceable([build])


def _inliner(policy: Model) -> Model:
    if not policy.used_inputs and policy.advisor.is_generic:
        policy = load_model(policy, INLINER)
    if advisor_of(policy) != INLINER:
        raise MlgoscopeError(
            f"headroom is for the inliner only, and {policy.name} is of the"
            f" {policy.advisor.name} kind."
        )
    return policy


class HeadroomRun:
    """One search, from a build that was compiled under the policy to the files and the result."""

    def __init__(
        self,
        compiled: CompiledBuild,
        folder: HeadroomFolder,
        workers: Workers,
        seed: int,
        began: float,
    ) -> None:
        assert isinstance(compiled.policy, Model)
        self._real, self._policy = compiled, compiled.policy
        self._folder, self._workers, self._began = folder, workers, began
        self._sources = Sources(compiled.build.by_name)
        repeated = compiled.repeated
        if not (repeated.measurement.linked or compiled.measurement.harms):
            why = repeated.measurement.targets[0].problem
            raise MlgoscopeError(f"The search goes by the linked size. {why}")
        self._search = Search(repeated, workers, seed)
        self._earlier: Exceptions = {}
        self._entries: Entries | None = None
        self._rounds: list[Step] = []
        self._first_round = 0
        """Those before it are of earlier runs."""
        self._is_interrupted = False
        self._refutation: str | None = None

    def result(
        self,
        given: Exceptions | None,
        deadline: Callable[[], float] | None,
        on_round: Callable[[Step], object],
    ) -> Headroom:
        """Without a `deadline` it only measures. That is asked anew, so that a page can move it."""
        search, folder, shipped = self._search, self._folder, None
        if self._real.measurement.harms or search.start.harms:
            return self._described(None, None)
        with ExitStack() as stack:
            # A mere measurement leaves an earlier search alone.
            is_written = deadline or not folder.journal_file.exists()
            subject = Subject.of([self._real.build])
            journal = (
                stack.enter_context(folder.claimed(self._policy.digest, subject))
                if is_written
                else None
            )
            self._begin(given, journal, must_gain=bool(deadline))
            try:
                with heeding_ctrl_c():
                    if journal and deadline:
                        self._go_on(journal, deadline, on_round)
                    shipped = self._confirmed()
            except KeyboardInterrupt:
                if not deadline:
                    raise
                self._is_interrupted = True
            if deadline and shipped and not _is_better(shipped, self._real):
                why = next((harm.cause for harm in shipped.measurement.harms), "it was no smaller")
                self._refutation = f"Your own command did not bear out the best found: {why}"
                search.begin_at(search.start)
                shipped = self._real
            if journal and not search.best.harms:
                self._save(journal)
        self._real.inputs.require_unchanged()
        return self._described(shipped, self._is_still_gaining() if deadline else None)

    def _begin(self, given: Exceptions | None, journal: Journal | None, must_gain: bool) -> None:
        """From the best of the policy alone, the file that was given, and the folder's own."""
        search, starts = self._search, []
        recorded = journal or self._folder.earlier(self._policy.digest)
        if given is not None:
            starts.append(self._obeying(given, recorded))
            holding = self._sources.holding(given, starts[0].rollouts)
            self._entries, self._earlier = Entries(entry_count(given), holding), given
        if (given is None or must_gain) and self._folder.exceptions.exists():
            kept = read_exceptions(self._folder.exceptions)
            starts.insert(0, self._obeying(kept, recorded))
            self._earlier = {**kept, **self._earlier}
        if must_gain:
            warn_all(
                f"The exceptions are not used, since they break the build: {x.harms[0]}"
                for x in starts
                if x.harms
            )
            starts = [search.start, *(each for each in starts if not each.harms)]
        search.begin_at(min(starts, key=lambda each: each.bytes, default=search.start))
        self._rounds = list(journal.rounds) if journal else []
        if self._features:
            search.prices = self._folder.prices(self._features)

    def _obeying(self, exceptions: Exceptions, journal: Journal | None) -> Position:
        """If nothing has changed, the journal knows better which calls paid by themselves."""
        answers_for = partial(self._sources.answers_for, exceptions=exceptions)
        position = self._search.with_exceptions(answers_for)
        last = journal.rounds[-1] if journal and journal.rounds else None
        sizes = position.bytes, self._search.start.bytes
        is_same = last and (last.best_bytes, last.policy_bytes) == sizes
        if (
            journal
            and is_same
            and {x.module for x in journal.corrections} <= position.rollouts.keys()
        ):
            return replace(position, corrections=tuple(journal.corrections))
        return position

    def _go_on(
        self, journal: Journal, deadline: Callable[[], float], on_round: Callable[[Step], object]
    ) -> None:
        search, earlier = self._search, self._rounds[-1].seconds if self._rounds else 0

        def note(best: Position) -> None:
            seconds = round(earlier + time.time() - self._began, 1)
            self._rounds.append(Step(seconds, best.bytes, search.start.bytes))

        if not search.twins:
            raise MlgoscopeError(
                "The policy was never asked, so there is nothing to search. Is the build optimised?"
                " Try --flags=-Oz."
            )
        self._first_round = len(self._rounds)
        note(search.best)
        for best in search.rounds(deadline):
            has_gained = best.bytes < self._rounds[-1].best_bytes
            note(best)
            if has_gained:
                self._real.inputs.require_unchanged()
                self._save(journal)
                on_round(self._rounds[-1])

    def _confirmed(self) -> CompiledBuild | None:
        """The user's own command, if they gave one, with the best answers."""
        real, best = self._real, self._search.best
        if not isinstance(real.build, CapturedBuild):
            return None
        if best is self._search.start:
            return real
        scripts = {name: each.decisions.tolist() for name, each in best.rollouts.items()}
        jobs = [replace(job, script=scripts.get(job.module.name, ())) for job in real.all_jobs]
        return run_command(real.build, jobs, self._workers)

    def _save(self, journal: Journal) -> None:
        best = self._search.best
        journal = replace(journal, rounds=self._rounds, corrections=list(best.corrections))
        exceptions = self._sources.exceptions_of(best.rollouts, self._earlier)
        self._folder.save(journal, exceptions, self._priced())

    def _priced(self) -> pd.DataFrame:
        prices = self._search.prices
        return prices.as_corpus(self._features) if len(prices.rows) else pd.DataFrame()

    @property
    def _features(self) -> list[str]:
        asked = (
            list(each.rows.columns)
            for each in self._search.start.rollouts.values()
            if len(each.rows)
        )
        return features_of_a_call(next(asked, []))

    def _is_still_gaining(self) -> bool:
        own = self._rounds[self._first_round :]
        if self._search.has_settled or len(own) < 2:
            return not self._search.has_settled
        late = own[-1].seconds - _LATE_SHARE * (own[-1].seconds - own[0].seconds)
        before = [each for each in own if each.seconds <= late][-1]
        gain = own[-1].policy_bytes - own[-1].best_bytes
        return before.best_bytes - own[-1].best_bytes > _SLIGHT_GAIN * gain

    def _described(self, shipped: CompiledBuild | None, still_gaining: bool | None) -> Headroom:
        best, real = self._search.best, self._real
        final = real.measurement if real.measurement.harms else (shipped or best).measurement
        harms = [*(harm.cause for harm in final.harms), *final.unchecked]
        mistakes = [] if harms else mistakes_in(best, self._policy, self._sources.names)
        return Headroom(
            self._policy.name,
            real if shipped or real.measurement.harms else real.repeated,
            best,
            final.targets,
            mistakes,
            what_they_share(mistakes, best.rollouts),
            unwinnable_bytes(mistakes, best.rollouts, self._priced()),
            harms,
            self._folder,
            self._rounds,
            still_gaining,
            self._is_interrupted,
            self._entries,
            shipped is not None if real.build.is_real else None,
            self._refutation,
        )


def _is_better(shipped: CompiledBuild, policy: CompiledBuild) -> bool:
    """Or as good, as the policy's own is."""
    own, other = shipped.measurement, policy.measurement
    if own.harms or not (own.linked and other.linked) or len(own.sizes) != len(other.sizes):
        return False
    return own.linked.policy_bytes <= other.linked.policy_bytes
