"""Record one module. This is what a pool's or a cluster's worker runs."""

import json
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlgoscope.advisors import INLINER, advisor_named
from mlgoscope.compiler.builds import Unit
from mlgoscope.compiler.channel import Exchange
from mlgoscope.compiler.clang import Clang
from mlgoscope.compiler.compiles import CallSites, Compiler
from mlgoscope.compiler.deciders import Policy
from mlgoscope.compiler.process import CompileError
from mlgoscope.compiler.sizes import Size, measure
from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import written_whole
from mlgoscope.corpus.files import stamp
from mlgoscope.corpus.log_format import header_line
from mlgoscope.corpus.readers.companions import (
    RECORDING_FORMAT,
    RECORDING_VERSION,
    recording_fields,
)
from mlgoscope.models.model import Model

Record = dict[str, Any]
"""What MODULE.json holds. docs/formats.md describes it."""


@dataclass(frozen=True)
class Job:
    unit: Unit
    clang: Clang
    advisor: str
    policy: Model | None
    folder: Path
    keep_objects: bool = False

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.unit.module}{suffix}"

    def fingerprint(self, inputs: list[str]) -> str:
        states = [stamp(Path(path))[:2] for path in inputs]
        return cache.digest(
            self.unit, self.clang, self.advisor, self.policy and self.policy.digest, states
        )

    def finished(self) -> Record | None:
        """An earlier run's record, if neither the command nor any file that it read has changed."""
        outputs = [".json", ".log", *[".o"] * self.keep_objects]
        if not all(self.path(suffix).is_file() for suffix in outputs):
            return None
        try:
            record = recording_fields(self.path(".json").read_bytes(), self.unit.module)
        except MlgoscopeError:
            return None
        intact = record.get("log_bytes") == self.path(".log").stat().st_size
        return (
            record
            if intact and record.get("fingerprint") == self.fingerprint(record.get("inputs", []))
            else None
        )

    def run(self) -> dict[str, Any]:
        """Returns the module's line of the manifest."""
        for suffix in (".json", ".log"):
            self.path(suffix).unlink(missing_ok=True)
        try:
            return summary(self._record())
        except CompileError as error:
            return {"module": self.unit.module, "error": str(error)}

    def _record(self) -> Record:
        advisor = advisor_named(self.advisor)
        policy = Policy(self.policy, advisor) if self.policy else None
        with tempfile.TemporaryDirectory() as scratch:
            compiler = Compiler(self.clang, self.unit, Path(scratch))
            inputs = compiler.plain()
            plain_object, plain_size = compiler.object.read_bytes(), measure(compiler.object)
            sites: CallSites | None = None
            if advisor is INLINER or policy is None:
                exchange, sites = compiler.inlined(policy)
            else:
                exchange = compiler.ask(advisor, policy)
            capped = compiler.hit_size_cap
            identical = compiler.object.read_bytes() == plain_object
            size: Size = plain_size if identical else measure(compiler.object)
            if self.keep_objects:
                self._write(".o", compiler.object.read_bytes())
        log = training_log(exchange)
        record = {
            "format": RECORDING_FORMAT,
            "version": RECORDING_VERSION,
            "module": self.unit.module,
            "rows": len(exchange.payloads),
            "log_bytes": len(log),
            "identical": identical,
            "capped": capped,
            "illegal_choices": policy.replaced if policy else 0,
            "missing_features": policy.missing if policy else (),
            "heuristic": asdict(plain_size),
            "policy": asdict(size),
            "call_sites": sites,
            "fingerprint": self.fingerprint(inputs),
            "inputs": inputs,
        }
        self._write(".log", log)
        # Last, since it marks the module as done.
        self._write(".json", json.dumps(record).encode())
        return record

    def _write(self, suffix: str, data: bytes) -> None:
        with written_whole(self.path(suffix)) as scratch:
            scratch.write_bytes(data)


def summary(record: Record) -> dict[str, Any]:
    sizes = {
        f"{side}_{name}": record[side][key]
        for side in ("heuristic", "policy")
        for name, key in (("bytes", "total"), ("text", "text"))
    }
    kept = ("module", "rows", "identical", "capped", "illegal_choices", "missing_features")
    return {key: record[key] for key in kept} | sizes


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
