"""Whose MLIR holds a module and runs its passes: the bindings', or the user's own mlir-opt.

Both read and print generic MLIR with locations, the one form that versions of MLIR share.
"""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.tools import run_tool
from mlgoscope.lowering.listing import WITHOUT_DIGITS, Listing
from mlgoscope.lowering.pipelines import Pass
from mlgoscope.lowering.rewrites import REWRITES
from mlgoscope.models.mlir import diagnostic, mlir_context, run_passes, walk

_LOCATED = ("--mlir-print-debuginfo", "--mlir-print-local-scope")
_GENERIC = "--mlir-print-op-generic"
_LONGEST_IN_DECIMAL = 100
"""MLIR prints a constant of more elements in hexadecimal."""
_ELIDED = "dense_resource<__elided__>"


class MlirModule(Protocol):
    """A module that passes can be run on. A method that fails raises MLIR's diagnostic."""

    def load(self, text: str) -> None: ...

    def run(self, step: Pass) -> None: ...

    def pretty(self) -> Listing:
        """A module's listings hold one copy of each constant among them."""

    def generic(self) -> str: ...

    def outline(self) -> str:
        """The generic form, which may lack the values of large constants."""


@contextmanager
def opened(text: str, mlir_opt: str | None = None) -> Iterator[MlirModule]:
    """Parse the text into a module. Call it only in a worker."""
    with mlir_context() as ir, tempfile.TemporaryDirectory() as scratch:
        bundled = _InMemory(ir, Path(scratch, "module.mlir"))
        module: MlirModule = _Piped(mlir_opt, bundled) if mlir_opt else bundled
        module.load(text)
        yield module


def bundled_version() -> str:
    return f"MLIR 24git, from the torch-mlir {version('torch-mlir')} wheel"


def tool_version(tool: str) -> str:
    found = re.search(
        r"LLVM version (\S+)", run_tool([tool, "--version"], limits.LOAD_SECONDS).stdout
    )
    return f"MLIR {found[1] if found else 'of unknown version'}, from {tool}"


def filtered(command: list[str], text: str) -> str:
    finished = run_tool(command, limits.LOWER_SECONDS, text)
    if finished.returncode:
        reason = finished.stderr or f"{command[0]} ended with status {finished.returncode}"
        raise MlgoscopeError(diagnostic(Exception(reason)))
    return finished.stdout


class _InMemory:
    """A module held by the bundled MLIR's Python bindings."""

    def __init__(self, ir: Any, scratch: Path) -> None:
        self._ir, self._scratch = ir, scratch
        self._weights: dict[str, str] = {}
        self._digits = cache(lambda constant: Listing.of(str(constant), self._weights).weights[0])

    def load(self, text: str) -> None:
        with self._diagnosing():
            self._module = self._ir.Module.parse(text)

    def run(self, step: Pass) -> None:
        with self._diagnosing():
            if step.name in REWRITES:
                REWRITES[step.name](self._ir, self._module)
                self._module.operation.verify()
            else:
                run_passes(self._module, str(step))

    def pretty(self) -> Listing:
        """A large constant is printed once, however many passes leave it as it is."""
        outline = self._printed(large_elements_limit=_LONGEST_IN_DECIMAL)
        weights = tuple(map(self._digits, self._large_constants()))
        if outline.count(_ELIDED) != len(weights):  # An op prints its constant in its own way.
            return Listing.of(self._printed(), self._weights)
        return Listing(outline.replace(_ELIDED, WITHOUT_DIGITS), weights)

    def generic(self) -> str:
        return self._printed(print_generic_op_form=True)

    def outline(self) -> str:
        return self._printed(print_generic_op_form=True, large_elements_limit=_LONGEST_IN_DECIMAL)

    def _large_constants(self) -> list[Any]:
        sources = (op for op in walk(self._module.operation) if not len(op.operands))
        values = (op.attributes[name] for op in sources for name in op.attributes)
        dense = (value for value in values if isinstance(value, self._ir.DenseElementsAttr))
        return [value for value in dense if len(value) > _LONGEST_IN_DECIMAL and not value.is_splat]

    def _printed(self, **options: Any) -> str:
        """Through a file, since `get_asm` calls into Python for every token."""
        options |= {"enable_debug_info": True, "use_local_scope": True, "assume_verified": True}
        self._module.operation.print(file=str(self._scratch), **options)
        text = self._scratch.read_text(encoding="utf-8")
        self._scratch.unlink()  # Some file systems flush a file that is overwritten.
        return text

    @contextmanager
    def _diagnosing(self) -> Iterator[None]:
        try:
            yield
        except (self._ir.MLIRError, ValueError) as error:
            raise MlgoscopeError(diagnostic(error)) from None


class _Piped:
    """A module held as text, and piped through the user's mlir-opt for each pass."""

    def __init__(self, mlir_opt: str, bundled: _InMemory) -> None:
        self._bundled = bundled
        self._command = [mlir_opt, *_LOCATED]
        self._weights: dict[str, str] = {}

    def load(self, text: str) -> None:
        self._text = filtered([*self._command, _GENERIC], text)

    def run(self, step: Pass) -> None:
        if step.name in REWRITES:
            self._bundled.load(self._text)
            self._bundled.run(step)
            self._text = self._bundled.generic()
        else:
            passes = f"--pass-pipeline=builtin.module({step})"
            self._text = filtered([*self._command, passes, _GENERIC], self._text)

    def pretty(self) -> Listing:
        return Listing.of(filtered(self._command, self._text), self._weights)

    def generic(self) -> str:
        return self._text

    def outline(self) -> str:
        return self._text
