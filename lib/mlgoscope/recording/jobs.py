"""Record one module. This is what a pool's or a cluster's worker runs."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mlgoscope.advisors import Advisor
from mlgoscope.core import cache
from mlgoscope.corpus import recording_format
from mlgoscope.corpus.log_format import header_line
from mlgoscope.corpus.recording_format import Failed, ModuleRecord
from mlgoscope.models.model import Model
from mlgoscope.recording.baselines import Baseline, baseline_of, with_interfaces
from mlgoscope.recording.fingerprints import fingerprint
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.channel import Decider, Exchange
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.deciders import Policy
from mlgoscope.toolchain.process import CompileError
from mlgoscope.toolchain.python_policies import AnyPolicy, PythonPolicy
from mlgoscope.toolchain.steps import Compile, Step


@dataclass(frozen=True)
class Outcome:
    """A module's files. They travel back from the worker, which so needs no shared folder."""

    module: str
    heuristic_output: bytes = b""
    policy_output: bytes = b""
    record: bytes = b""
    log: bytes = b""
    failure: Failed | None = None


@dataclass(frozen=True)
class Job:
    """One module to compile, with all that a worker needs for it."""

    module: Module
    clang: Clang
    advisor: Advisor
    policy: AnyPolicy | None
    extra_flags: list[str]
    cache_home: Path | None = field(default_factory=cache.private_home.get)

    @classmethod
    def of(cls, build: Build, module: Module, policy: AnyPolicy | None) -> "Job":
        return cls(module, build.clang_for(module), build.advisor, policy, build.extra_flags)

    @contextmanager
    def prepared(self) -> Iterator[tuple[Compile, Baseline]]:
        """The plain build, and a compile that is ready for someone to decide in."""
        with cache.kept_in(self.cache_home), tempfile.TemporaryDirectory() as scratch:
            step, imported = with_interfaces(self._step(Path(scratch)))
            baseline = baseline_of(step, imported)
            continued = baseline.continued(step)
            try:
                yield continued, baseline
            except CompileError as error:  # It names the bitcode, which the user never saw.
                message = str(error).replace(continued.module.source, self.module.source)
                raise CompileError(message) from None

    def from_source(self, scratch: Path) -> Compile:
        """A compile that runs the front end again."""
        with cache.kept_in(self.cache_home):
            return with_interfaces(self._step(scratch))[0]

    @property
    def is_repeatable(self) -> bool:
        """Whether an earlier outcome may stand for this one."""
        return not isinstance(self.policy, PythonPolicy)

    @property
    def llvm_flags(self) -> Sequence[str]:
        return self.policy.llvm_flags if self.policy else ()

    def decider(self) -> Decider | None:
        return Policy(self.policy, self.advisor) if isinstance(self.policy, Model) else self.policy

    def fingerprint(self, of_baseline: str) -> str:
        return cache.digest(of_baseline, self.advisor, self.policy and self.policy.digest)

    def plain(self) -> Outcome:
        """The plain object, for both sides."""
        try:
            with self.prepared() as (_, baseline):
                return Outcome(self.module.name, baseline.output, baseline.output)
        except CompileError as error:
            return Outcome(self.module.name, failure=Failed(self.module.name, str(error)))

    def run(self, remember: bool = False) -> Outcome:
        """With `remember`, the cache keeps the outcome, for work with no folder to resume from."""
        name, plain_output = self.module.name, b""
        try:
            with self.prepared() as (step, baseline):
                plain_output = baseline.output
                if not (remember and baseline.fingerprint and self.is_repeatable):
                    return self.decided(name, step, baseline)
                key = f"{cache.digest(self.fingerprint(baseline.fingerprint), self.module)}.outcome"
                outcome = cache.load(key, Outcome)
                if outcome is None:
                    outcome = self.decided(name, step, baseline)
                    cache.store(key, outcome)
                return outcome
        except CompileError as error:
            failure = Failed(name, str(error), by_policy=bool(self.policy and plain_output))
            return Outcome(name, plain_output, failure=failure)

    def decided(self, name: str, step: Step, baseline: Baseline) -> Outcome:
        policy = self.decider()
        if policy:
            exchange, sites = step.logged(policy, step.for_llvm(self.llvm_flags))
        else:
            exchange, sites = step.logged(step.heuristic, step.uncapping_flags, reads_default=True)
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
            fingerprint=self.fingerprint(baseline.fingerprint),
            inputs=baseline.input_paths,
        )
        return Outcome(name, baseline.output, output, recording_format.encoded(record), log)

    def _step(self, scratch: Path) -> Compile:
        return Compile(self.clang, self.advisor, scratch, self.module)


@dataclass(frozen=True)
class CompileInputs:
    """The files and settings that a module was compiled from."""

    job: Job
    inputs: list[str]
    fingerprint: str

    def is_stale(self) -> bool:
        job = self.job
        return self.fingerprint != job.fingerprint(fingerprint(job.clang, job.module, self.inputs))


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
