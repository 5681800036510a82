"""Record one module. This is what a pool's or a cluster's worker runs."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from mlgoscope.advisors import Advisor
from mlgoscope.core import cache
from mlgoscope.core.errors import StaleError
from mlgoscope.corpus import recording_format
from mlgoscope.corpus.log_format import header_line
from mlgoscope.corpus.recording_format import CallSites, Failed, ModuleRecord, ModuleState, Size
from mlgoscope.models.model import Model
from mlgoscope.recording.baselines import Baseline, PlainCompileError, baseline_of, with_interfaces
from mlgoscope.recording.fingerprints import Reading
from mlgoscope.recording.objects import Object
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.targets import Recipe
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.channel import Decider, Exchange
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.deciders import Policy, scripted
from mlgoscope.toolchain.driver import Driver
from mlgoscope.toolchain.linking import plainly
from mlgoscope.toolchain.listings.lines import Text
from mlgoscope.toolchain.process import CompileError
from mlgoscope.toolchain.python_policies import AnyPolicy, PythonPolicy
from mlgoscope.toolchain.remarks.spills import told_apart
from mlgoscope.toolchain.steps import Compile, Link, Step


@dataclass(frozen=True)
class Outcome:
    """A module's files. They travel back from the worker, which so needs no shared folder."""

    module: str
    reading: Reading
    heuristic_output: bytes = b""
    policy_output: bytes = b""
    encoded_record: bytes = b""
    log: bytes = b""
    failure: Failed | None = None

    @cached_property
    def record(self) -> ModuleRecord:
        return recording_format.read(ModuleRecord, self.encoded_record, f"{self.module}.json")

    @property
    def state(self) -> ModuleState:
        return self.failure or self.record.state

    @property
    def files(self) -> dict[str, bytes]:
        """Those of a recording that load as a corpus."""
        return {f"{self.module}.log": self.log, f"{self.module}.json": self.encoded_record}

    @property
    def plain_object(self) -> Object | Failed:
        if self.failure and not self.failure.by_policy:
            return self.failure
        frames = self.record.heuristic.frames if self.encoded_record else {}
        return Object(self.heuristic_output, frames)

    @property
    def decided_object(self) -> Object | Failed:
        if self.failure or not self.encoded_record:
            return self.failure or self.plain_object
        callees = {*sites.callee} if (sites := self.record.call_sites) else ()
        return Object(self.policy_output, self.record.policy.frames, callees)


@dataclass(frozen=True)
class Job:
    """One module to compile, with all that a worker needs for it."""

    module: Module
    clang: Clang
    driver: Driver
    advisor: Advisor
    policy: AnyPolicy | None
    extra_flags: list[str]
    expected: str | None = None
    """The fingerprint that its inputs must still have, where it is measured against a result."""
    cache_home: Path | None = None
    script: Sequence[float] = ()
    """Its first answers, in place of the policy's."""

    @classmethod
    def of(cls, build: Build, module: Module, policy: AnyPolicy | None) -> "Job":
        clang, driver = build.clang_for(module), build.driver_for(module)
        home = build.cache_home or cache.private_home.get()
        return cls(module, clang, driver, build.advisor, policy, build.extra_flags, None, home)

    @contextmanager
    def prepared(self, form: Text | None = None) -> Iterator[tuple[Compile, Baseline]]:
        """The plain build, and a compile that is ready for someone to decide in.

        With a `form` it writes text and no object.
        """
        with cache.kept_in(self.cache_home), tempfile.TemporaryDirectory() as scratch:
            started = time.time_ns()
            try:
                step, imported = with_interfaces(self._step(Path(scratch)), self.driver)
                baseline = baseline_of(step, self.driver, imported)
            except PlainCompileError as error:
                self._require_expected(error.reading)
                raise
            self._require_expected(baseline.reading)
            continued = baseline.continued(step, form)
            reads_source = continued.module.source == step.module.source
            try:
                yield continued, baseline
            except CompileError as error:  # It names the bitcode, which the user never saw.
                message = str(error).replace(continued.module.source, self.module.source)
                raise CompileError(message) from None
            finally:
                if reads_source and (edited := baseline.reading.edited_since(started)):
                    raise StaleError(edited[0])

    def from_source(self, scratch: Path) -> Compile:
        """A compile that runs the front end again."""
        with cache.kept_in(self.cache_home):
            return with_interfaces(self._step(scratch), self.driver)[0]

    @property
    def is_repeatable(self) -> bool:
        """Whether an earlier outcome may stand for this one."""
        return not isinstance(self.policy, PythonPolicy)

    @property
    def llvm_flags(self) -> Sequence[str]:
        return self.policy.llvm_flags if self.policy else ()

    def decider(self) -> Decider | None:
        return Policy(self.policy, self.advisor) if isinstance(self.policy, Model) else self.policy

    @property
    def digest(self) -> str:
        """Tells all that an outcome depends on, besides the module's inputs."""
        policy = self.policy and self.policy.digest
        return cache.digest(
            cache.code_digest(), self.module, self.advisor, policy, self.extra_flags, self.script
        )

    def broken(self, error: CompileError) -> Failed:
        """For a compile that failed with other answers than the heuristic's."""
        return Failed(self.module.name, str(error), by_policy=True)

    def plain(self) -> Outcome:
        """The plain object, for both sides."""
        return self._outcome(
            lambda _, plain: Outcome(self.module.name, plain.reading, plain.output, plain.output)
        )

    def run(self, remember: bool = False) -> Outcome:
        """With `remember`, the cache keeps the outcome, for work with no folder to resume from."""
        if remember and self.is_repeatable:
            return self._outcome(self._remembered)
        return self._outcome(partial(self.decided, self.module.name))

    def ask(self, step: Step) -> tuple[Exchange, CallSites | None, Decider | None]:
        """Run any step with this job's policy deciding."""
        if policy := self.decider():
            decide = scripted(self.script, policy)
            return *step.logged(decide, step.for_llvm(self.llvm_flags)), policy
        if self.advisor.heuristic:
            return *step.logged(step.heuristic, step.uncapping_flags, reads_default=True), None
        step.plain()  # This heuristic cannot be asked, but its build can be measured.
        return Exchange(), None, None

    def link(self, recipe: Recipe, link: Link) -> Size:
        """A `LinkRunner`. Under LTO the policy decides in the link too, unlogged."""
        if not link.is_lto:
            return plainly(recipe, link)
        self.ask(link)
        return link.size()

    def decided(self, name: str, step: Step, baseline: Baseline) -> Outcome:
        exchange, sites, policy = self.ask(step)
        output, log = step.output.read_bytes(), training_log(exchange)
        identical = output == baseline.output
        record = ModuleRecord(
            module=name,
            rows=len(exchange.payloads),
            log_bytes=len(log),
            identical=identical,
            capped=step.hit_size_cap,
            illegal_choices=policy.replaced if isinstance(policy, Policy) else 0,
            missing_features=list(policy.missing) if isinstance(policy, Policy) else [],
            heuristic=baseline.size,
            policy=baseline.size if identical else step.size(),
            call_sites=sites,
            flags=self.extra_flags,
            fingerprint=baseline.reading.fingerprint,
            inputs=baseline.reading.paths,
            asked=_functions_that_asked(exchange) if self.advisor.cost_remarks else [],
        )
        encoded = recording_format.encoded(record)
        return Outcome(name, baseline.reading, baseline.output, output, encoded, log)

    def _outcome(self, work: Callable[[Step, Baseline], Outcome]) -> Outcome:
        name = self.module.name
        try:
            with self.prepared() as (step, baseline):
                return work(step, baseline)
        except PlainCompileError as error:
            return Outcome(name, error.reading, failure=Failed(name, str(error)))
        except CompileError as error:
            failure = Failed(name, str(error), by_policy=self.policy is not None)
            return Outcome(name, baseline.reading, baseline.output, failure=failure)

    def _remembered(self, step: Step, baseline: Baseline) -> Outcome:
        key, started = f"{cache.digest(self.digest, baseline.reading)}.outcome", time.time_ns()
        outcome = cache.load(key, Outcome)
        if outcome is None:
            outcome = self.decided(self.module.name, step, baseline)
            if not baseline.reading.edited_since(started):
                cache.store(key, outcome)
        return outcome

    def _require_expected(self, reading: Reading) -> None:
        if self.expected not in (None, reading.fingerprint):
            raise StaleError(f"{self.module.name}, or a file that it reads,")

    def _step(self, scratch: Path) -> Compile:
        return Compile(self.clang, self.advisor, scratch, self.module)


def native_object(build: Build, name: str, *front_end_flags: str) -> bytes:
    """A module's plain object without LTO, whose symbols can be read. Empty if it fails."""
    module = build.memo.get("without LTO", build.without_lto).by_name[name]
    module = replace(module, flags=(*module.flags, *module.front_end(*front_end_flags)))
    return Job.of(build, module, None).plain().heuristic_output


def _functions_that_asked(exchange: Exchange) -> list[tuple[str, int]]:
    """Under the names that their spill costs have."""
    names = told_apart(name for name, _ in exchange.contexts)
    contexts = [(name, start) for name, (_, start) in zip(names, exchange.contexts, strict=True)]
    return replace(exchange, contexts=contexts).asked


def training_log(exchange: Exchange) -> bytes:
    """As LLVM's development mode writes it: the decision is the last feature."""
    header = exchange.header
    if header is None or header.advice is None:
        return b""
    decisions = np.array(exchange.decisions, header.advice.dtype)
    records = zip(exchange.tags, exchange.payloads, decisions, strict=True)
    return header_line([*header.features, header.advice]) + b"".join(
        tag + payload + decision.tobytes() + b"\n" for tag, payload, decision in records
    )
