"""Print a graph as TOSA.

Only numbers, enumerators and escaped names are printed. MLIR's passes therefore never see
anything else that a stranger's file held.
"""

from typing import Any

import numpy as np

from mlgoscope.ir.graph import CONST_SHAPE, INPUT, Graph, Op
from mlgoscope.ir.specs import Array, DType

NAME_ATTRIBUTE = "tf_saved_model.index_path"

ELEMENT_TYPES: dict[str, DType] = {
    "i1": np.dtype(bool),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
}
_TYPE_NAMES = {dtype: name for name, dtype in ELEMENT_TYPES.items()}


class Enumerator(str):
    """An attribute such as `#tosa.nan_mode<IGNORE>`."""


def tosa_text(graph: Graph) -> str:
    """Generic MLIR, in which the location "opN" marks `graph.ops[N]`."""
    ids = {op: index for index, op in enumerate(graph.ops)}
    arguments = ", ".join(
        f'%{ids[op]}: {type_text(op)}{_label(op.name, graph)} loc("op{ids[op]}")'
        for op in graph.inputs
    )
    result_type = type_text(graph.result)
    lines = [
        f"func.func @main({arguments}) -> ({result_type}{_label(graph.result_name, graph)}) {{"
    ]
    for op, index in ids.items():
        if op.kind != INPUT:
            operands = ", ".join(f"%{ids[operand]}" for operand in op.operands)
            types = ", ".join(map(type_text, op.operands))
            lines.append(
                f'%{index} = "{op.kind}"({operands}) {{{_attributes(op)}}}'
                f' : ({types}) -> {type_text(op)} loc("op{index}")'
            )
    lines.append(f"return %{ids[graph.result]} : {result_type} loc(unknown)\n}} loc(unknown)")
    return "\n".join(lines)


def type_text(op: Op) -> str:
    if op.kind == CONST_SHAPE:
        return f"!tosa.shape<{op.size}>"
    return f"tensor<{''.join(f'{size}x' for size in op.shape)}{_TYPE_NAMES[op.dtype]}>"


def _label(name: str, graph: Graph) -> str:
    escaped = "".join(f"\\{byte:02X}" for byte in name.encode())
    return f' {{{NAME_ATTRIBUTE} = ["{escaped}"]}}' if graph.labelled else ""


def _attributes(op: Op) -> str:
    if op.kind == CONST_SHAPE:
        return f"values = dense<{op.values.tolist() or ''}> : tensor<{op.size}xindex>"
    if op.is_literal:
        return f"values = dense<{_elements(op.values)}> : {type_text(op)}"
    return ", ".join(f"{name} = {_attribute(value)}" for name, value in op.attributes.items())


def _elements(values: Array) -> str:
    if values.dtype == bool:
        return str(values.tolist()).lower()
    return f'"0x{values.tobytes().hex()}"'


def _attribute(value: Any) -> str:
    if isinstance(value, Enumerator):
        return value
    if isinstance(value, np.dtype):
        return _TYPE_NAMES[value]
    if isinstance(value, np.bool_):
        return str(value).lower()
    element = _TYPE_NAMES[value.dtype]
    if isinstance(value, np.ndarray):
        return f"array<{element}: {', '.join(map(str, value))}>"
    if isinstance(value, np.floating):
        return f"0x{value.tobytes()[::-1].hex()} : {element}"
    return f"{value} : {element}"
