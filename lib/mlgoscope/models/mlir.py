"""The one place that opens MLIR's bindings. Call it only in a worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def mlir_context(strict: bool = True) -> Iterator[Any]:
    """Yield the `ir` module, inside a fresh context."""
    from torch_mlir import ir

    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)
        context.allow_unregistered_dialects = not strict
        yield ir


def run_passes(module: Any, pipeline: str) -> None:
    """The pass manager verifies the module after each pass."""
    from torch_mlir.passmanager import PassManager

    PassManager.parse(f"builtin.module({pipeline})").run(module.operation)


def walk(operation: Any) -> Iterator[Any]:
    """Every operation below this one, parents first."""
    for region in operation.regions:
        for block in region.blocks:
            for child in list(block.operations):
                yield child.operation
                yield from walk(child.operation)


def diagnostic(error: Exception) -> str:
    """MLIR's first complaint, without the dump of the op that follows it."""
    lines = [line.strip() for line in str(error).splitlines()] or [type(error).__name__]
    return next((line for line in lines if "error:" in line), lines[0]).removeprefix("error: ")[
        :500
    ]
