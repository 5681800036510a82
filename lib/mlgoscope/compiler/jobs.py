"""Record one module. This is what a pool's or a cluster's worker runs."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mlgoscope.advisors import Advisor
from mlgoscope.compiler.builds import Unit
from mlgoscope.compiler.channel import Exchange
from mlgoscope.compiler.clang import Clang
from mlgoscope.compiler.compiles import Compiler
from mlgoscope.compiler.deciders import Policy
from mlgoscope.compiler.process import CompileError
from mlgoscope.compiler.sizes import measure
from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors, written_whole
from mlgoscope.corpus import recording_format
from mlgoscope.corpus.files import stamp
from mlgoscope.corpus.log_format import header_line
from mlgoscope.corpus.recording_format import Failed, ModuleRecord, ModuleState
from mlgoscope.models.model import Model


@dataclass(frozen=True)
class Job:
    unit: Unit
    clang: Clang
    advisor: Advisor
    policy: Model | None
    folder: Path
    keep_objects: bool = False

    def compiler(self, scratch: Path) -> Compiler:
        return Compiler(self.clang, self.unit, self.advisor, scratch)

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.unit.module}{suffix}"

    def fingerprint(self, inputs: list[str]) -> str:
        states = [stamp(Path(path))[:2] for path in inputs]
        return cache.digest(
            self.unit, self.clang, self.advisor, self.policy and self.policy.digest, states
        )

    def read_record(self) -> ModuleRecord:
        path = self.path(".json")
        with reporting_os_errors(f"read {path}"):
            return recording_format.read(ModuleRecord, path.read_bytes(), path.name)

    def finished(self) -> ModuleRecord | None:
        """An earlier run's record, if neither the command nor any file that it read has changed."""
        if self.keep_objects and not self.path(".o").is_file():
            return None
        try:
            record = self.read_record()
        except MlgoscopeError:
            return None
        log = self.path(".log")
        intact = log.is_file() and log.stat().st_size == record.log_bytes
        return record if intact and record.fingerprint == self.fingerprint(record.inputs) else None

    def run(self) -> ModuleState:
        for suffix in (".json", ".log"):
            self.path(suffix).unlink(missing_ok=True)
        try:
            return self._record().state
        except CompileError as error:
            return Failed(self.unit.module, str(error))

    def _record(self) -> ModuleRecord:
        policy = Policy(self.policy, self.advisor) if self.policy else None
        with tempfile.TemporaryDirectory() as scratch:
            compiler = self.compiler(Path(scratch))
            inputs = compiler.plain()
            plain_object, plain_size = compiler.object.read_bytes(), measure(compiler.object)
            exchange, sites = compiler.logged(policy)
            capped = compiler.hit_size_cap
            identical = compiler.object.read_bytes() == plain_object
            size = plain_size if identical else measure(compiler.object)
            if self.keep_objects:
                self._write(".o", compiler.object.read_bytes())
        log = training_log(exchange)
        record = ModuleRecord(
            module=self.unit.module,
            rows=len(exchange.payloads),
            log_bytes=len(log),
            identical=identical,
            capped=capped,
            illegal_choices=policy.replaced if policy else 0,
            missing_features=list(policy.missing) if policy else [],
            heuristic=plain_size,
            policy=size,
            call_sites=sites,
            fingerprint=self.fingerprint(inputs),
            inputs=inputs,
        )
        self._write(".log", log)
        recording_format.write(
            record, self.path(".json")
        )  # Last, since it marks the module as done.
        return record

    def _write(self, suffix: str, data: bytes) -> None:
        with written_whole(self.path(suffix)) as scratch:
            scratch.write_bytes(data)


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
