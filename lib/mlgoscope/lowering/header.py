"""The last stage as a header that compiles alone, and what one decision costs in memory."""

import math
import re
import zlib
from dataclasses import dataclass
from typing import Any

from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.files import SIGNATURE
from mlgoscope.lowering.backends import filtered
from mlgoscope.lowering.emitc_printer import Printer, split_array
from mlgoscope.lowering.provenance import UNTRACED
from mlgoscope.models.mlir import diagnostic, mlir_context, walk

_INCLUDES = [f"#include <{name}.h>" for name in ("math", "stddef", "stdint", "stdlib", "string")]
# MLIR calls these C23 functions, which the C libraries of macOS, musl and MinGW lack. In the
# default rounding mode, on which all of a model's arithmetic relies, the C99 ones give the same.
_STAND_INS = {"roundeven": "rint", "roundevenf": "rintf"}


@dataclass(frozen=True)
class Footprint:
    """The memory that a model's C++ takes."""

    weight_bytes: int
    stack_bytes: int
    """The sum of the local arrays. A compiler may overlay some, or keep them in registers."""
    heap_allocations: int

    def __str__(self) -> str:
        return (
            f"{self.weight_bytes:,} bytes of weights. Each decision takes up to"
            f" {self.stack_bytes:,} bytes of stack and"
            f" {counted(self.heap_allocations, 'heap allocation')}."
        )


@dataclass(frozen=True)
class CppHeader:
    """A model's generated header, with the TOSA op of each line."""

    text: str
    origins: tuple[int, ...]
    footprint: Footprint | None

    @property
    def code(self) -> str:
        """The text without its guard and its includes, which cannot stand inside a namespace."""
        guarded = self.text.split("\n")[2:-2]
        return "\n".join(line for line in guarded if not line.startswith("#include ")).strip()


def header_for(emitc: str, mlir_translate: str | None) -> CppHeader:
    """Print the C++, with the user's mlir-translate if there is one. Runs in a worker."""
    try:
        text, origins, footprint = _printed(emitc)
    except MlgoscopeError:
        if mlir_translate is None:
            raise
        text, origins, footprint = "", [], None
    if mlir_translate:
        ours, text = text, filtered([mlir_translate, "--mlir-to-cpp"], emitc)
        if text.count("\n") != ours.count("\n"):
            origins = []
    body = text.rstrip("\n")
    if (named := re.search(r"^class (\w+) ", text, re.MULTILINE)) and named[1] != "Model":
        body += f"\nusing Model = {named[1]};"
    guard = f"MLGOSCOPE_MODEL_{zlib.crc32(body.encode()):08X}_H"
    lacking = [name for name in _STAND_INS if f" {name}(" in body]
    opening = [
        f"#ifndef {guard}  // {SIGNATURE}, which adds the guard and five C headers.",
        f"#define {guard}",
        *_INCLUDES,
        *(f"#define {name} {_STAND_INS[name]}  // Not every C library has it." for name in lacking),
    ]
    lines = [*opening, *body.split("\n"), *(f"#undef {name}" for name in lacking), "#endif"]
    origins = [UNTRACED] * len(opening) + origins
    origins += [UNTRACED] * (len(lines) - len(origins))
    return CppHeader("\n".join(lines) + "\n", tuple(origins), footprint)


def _printed(emitc: str) -> tuple[str, list[int], Footprint | None]:
    with mlir_context() as ir:
        try:
            module = ir.Module.parse(emitc)
        except ir.MLIRError as error:
            raise MlgoscopeError(
                f"Set MLGOSCOPE_MLIR_TRANSLATE to match: {diagnostic(error)}"
            ) from None
        printer = Printer(ir, module)
        return printer.text, printer.origins, _footprint(list(walk(module.operation)))


def _footprint(ops: list[Any]) -> Footprint:
    weights = [
        op
        for op in ops
        if op.name in ("emitc.field", "emitc.global") and "initial_value" in op.attributes
    ]
    callees = [op.attributes["callee"].value for op in ops if op.name == "emitc.call_opaque"]
    return Footprint(
        sum(_array_bytes(op.attributes["type"].value) for op in weights),
        sum(_array_bytes(op.result.type) for op in ops if op.name == "emitc.variable"),
        sum(callee in ("malloc", "aligned_alloc") for callee in callees),
    )


def _array_bytes(kind: Any) -> int:
    element, shape = split_array(str(kind))
    bits = re.search(r"\d+$", element)
    return math.prod(shape) * math.ceil(int(bits[0] if bits else 64) / 8) if shape else 0
