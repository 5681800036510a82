"""The steps that MLIR has no pass for. Pipelines name them as they do passes."""

from collections.abc import Callable
from typing import Any

from mlgoscope.models.mlir import walk

_LIBM = {"math.erf": "erf", "math.log": "log", "math.tanh": "tanh"}


def copy_to_linalg(ir: Any, module: Any) -> None:
    for op in [op for op in walk(module.operation) if op.name == "memref.copy"]:
        from torch_mlir.dialects import linalg

        with ir.InsertionPoint(op), op.location:
            linalg.copy(op.operands[0], outs=[op.operands[1]])
        op.erase()


def math_to_libm(ir: Any, module: Any) -> None:
    for op in [op for op in walk(module.operation) if op.name in _LIBM]:
        callee = _LIBM[op.name] + ("f" if str(op.result.type) == "f32" else "")
        call = ir.Operation.create(
            "emitc.call_opaque",
            [op.result.type],
            list(op.operands),
            {"callee": ir.StringAttr.get(callee)},
            loc=op.location,
            ip=ir.InsertionPoint(op),
        )
        op.result.replace_all_uses_with(call.result)
        op.erase()


REWRITES: dict[str, Callable[[Any, Any], None]] = {
    "mlgoscope-copy-to-linalg": copy_to_linalg,
    "mlgoscope-math-to-libm": math_to_libm,
}
