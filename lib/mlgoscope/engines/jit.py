"""Run any stage before EmitC with MLIR's ExecutionEngine. Runs in a worker."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.ir.specs import Array, TensorSpec
from mlgoscope.lowering.rewrites import copy_to_linalg
from mlgoscope.models.mlir import diagnostic, mlir_context, run_passes

# Each of these does nothing to a stage that is already past it.
_TO_BUFFERS = """
    func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith{include-apply-rescale=true},
              tosa-to-tensor),
    one-shot-bufferize{bufferize-function-boundaries=true
                       function-boundary-type-conversion=identity-layout-map},
    buffer-results-to-out-params{modify-public-functions=true}
"""
_TO_LLVM = """
    func.func(convert-linalg-to-loops),expand-strided-metadata,func.func(affine-expand-index-ops),
    lower-affine,convert-scf-to-cf,arith-expand{include-min-max-f=true},convert-math-to-llvm,
    convert-math-to-libm,convert-to-llvm,reconcile-unrealized-casts
"""


def prepare_jit(mlir: str, result: TensorSpec) -> Callable[[list[Array], int], Array]:
    return partial(_run, *_compiled(mlir), result)


def _run(
    engine: Any, returns_scalar: bool, result: TensorSpec, inputs: list[Array], rows: int
) -> Array:
    function = engine.lookup("main")
    buffers = [np.zeros(values.shape[1:], values.dtype) for values in inputs]
    answer = np.zeros(result.shape, result.dtype)
    descriptors = [
        _descriptor(buffer) for buffer in (buffers if returns_scalar else [*buffers, answer])
    ]
    pointers = [ctypes.c_void_p(descriptor.ctypes.data) for descriptor in descriptors]
    addresses = [ctypes.addressof(pointer) for pointer in pointers]
    if returns_scalar:
        addresses.append(answer.ctypes.data)
    packed = (ctypes.c_void_p * len(addresses))(*addresses)
    results = result.zeros(rows)
    for row in range(rows):
        for buffer, values in zip(buffers, inputs, strict=True):
            buffer[...] = values[row]
        function(packed)
        results[row] = answer
    return results.view(np.uint8) & 1 == 1 if result.dtype == bool else results


def _descriptor(buffer: Array) -> Array:
    """A memref as C sees it: two pointers, an offset, sizes and strides."""
    strides = [stride // buffer.itemsize for stride in buffer.strides]
    return np.array([buffer.ctypes.data, buffer.ctypes.data, 0, *buffer.shape, *strides], np.intp)


def _compiled(mlir: str) -> tuple[Any, bool]:
    from torch_mlir.execution_engine import ExecutionEngine

    with mlir_context() as ir:
        try:
            module = ir.Module.parse(mlir)
            function = next(op for op in module.body.operations if op.operation.name == "func.func")
            function.attributes["sym_visibility"] = ir.StringAttr.get("public")
            function.attributes["llvm.emit_c_interface"] = ir.UnitAttr.get()
            returns_scalar = any(
                not isinstance(kind, ir.ShapedType) for kind in function.type.results
            )
            run_passes(module, _TO_BUFFERS)
            if "memref.dealloc" not in mlir and "cf.br" not in mlir:
                run_passes(module, "buffer-deallocation-pipeline")
            copy_to_linalg(ir, module)
            run_passes(module, _TO_LLVM)
            return ExecutionEngine(module, opt_level=1), returns_scalar
        except (ir.MLIRError, RuntimeError, StopIteration) as error:
            raise MlgoscopeError(
                f"MLIR's ExecutionEngine cannot run it: {diagnostic(error)}"
            ) from None
