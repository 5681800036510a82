"""Whose MLIR runs a pass: the bindings', or the user's own mlir-opt.

Both take and give generic MLIR with locations, the one form that versions of MLIR share.
"""

import re
import time
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.tools import run_tool
from mlgoscope.lowering.pipelines import Pass
from mlgoscope.lowering.rewrites import REWRITES
from mlgoscope.models.mlir import diagnostic, mlir_context, run_passes

_LOCATED = ("--mlir-print-debuginfo", "--mlir-print-local-scope")


@dataclass(frozen=True)
class Snapshot:
    generic: str
    pretty: str
    seconds: float


def bundled_version() -> str:
    return f"MLIR 24git, from the torch-mlir {version('torch-mlir')} wheel"


def tool_version(tool: str) -> str:
    found = re.search(
        r"LLVM version (\S+)", run_tool([tool, "--version"], limits.LOAD_SECONDS).stdout
    )
    return f"MLIR {found[1] if found else 'of unknown version'}, from {tool}"


def apply(text: str, step: Pass | None, mlir_opt: str | None) -> Snapshot:
    """Run one pass, or with none just reprint. Raises MLIR's diagnostic."""
    if mlir_opt is None or (step and step.name in REWRITES):
        return _with_bindings(text, step)
    start = time.perf_counter()
    passes = [f"--pass-pipeline=builtin.module({step})"] if step else []
    generic = filtered([mlir_opt, *passes, *_LOCATED, "--mlir-print-op-generic"], text)
    seconds = time.perf_counter() - start
    return Snapshot(generic, filtered([mlir_opt, *_LOCATED], generic), seconds)


def filtered(command: list[str], text: str) -> str:
    finished = run_tool(command, limits.LOWER_SECONDS, text)
    if finished.returncode:
        reason = finished.stderr or f"{command[0]} ended with status {finished.returncode}"
        raise MlgoscopeError(diagnostic(Exception(reason)))
    return finished.stdout


def _with_bindings(text: str, step: Pass | None) -> Snapshot:
    with mlir_context() as ir:
        try:
            module = ir.Module.parse(text)
            start = time.perf_counter()
            if step and step.name in REWRITES:
                REWRITES[step.name](ir, module)
                module.operation.verify()
            elif step:
                run_passes(module, str(step))
        except (ir.MLIRError, ValueError) as error:
            raise MlgoscopeError(diagnostic(error)) from None
        seconds = time.perf_counter() - start
        return Snapshot(_printed(module, generic=True), _printed(module, generic=False), seconds)


def _printed(module: Any, generic: bool) -> str:
    options = {"enable_debug_info": True, "use_local_scope": True, "assume_verified": True}
    return str(module.operation.get_asm(print_generic_op_form=generic, **options))
