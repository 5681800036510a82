"""Print EmitC as C++, which the bindings cannot do. A test holds this equal to mlir-translate."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.ir.specs import Array
from mlgoscope.lowering.cpp_literals import float_literals
from mlgoscope.lowering.provenance import UNTRACED, origin_in

_SCALARS = {
    "i1": "bool",
    "ui1": "bool",
    "f32": "float",
    "f64": "double",
    "index": "size_t",
    "!emitc.size_t": "size_t",
    "!emitc.ssize_t": "ssize_t",
    "!emitc.ptrdiff_t": "ptrdiff_t",
    **{f"{u}i{bits}": f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64)},
}
_INFIX = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%",
    "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^",
    "bitwise_left_shift": "<<", "bitwise_right_shift": ">>",
    "logical_and": "&&", "logical_or": "||",
}  # fmt: skip
_PREFIX = {
    "unary_minus": "-",
    "unary_plus": "+",
    "logical_not": "!",
    "bitwise_not": "~",
    "address_of": "&",
    "load": "",
}
_PREDICATES = ("==", "!=", "<", "<=", ">", ">=", "<=>")


def split_array(kind: str) -> tuple[str, tuple[int, ...]]:
    """The element type and the shape, which is empty unless `kind` is an array."""
    found = re.fullmatch(r"!emitc\.array<((?:\d+x)+)(.*)>", kind)
    return (found[2], tuple(map(int, found[1].split("x")[:-1]))) if found else (kind, ())


def cpp_type(kind: str) -> str:
    if kind in _SCALARS:
        return _SCALARS[kind]
    found = re.fullmatch(r"!emitc\.(ptr|lvalue|opaque)<(.*)>", kind)
    if not found:
        raise MlgoscopeError(f"The type {kind} has no spelling in C++.")
    if found[1] == "opaque":
        return _unquoted(found[2])
    return f"{cpp_type(found[2])}*" if found[1] == "ptr" else cpp_type(found[2])


def _declaration(kind: Any, name: str) -> str:
    element, shape = split_array(str(kind))
    return f"{cpp_type(element)} {name}{''.join(f'[{size}]' for size in shape)}"


def _unquoted(string: str) -> str:
    def unescaped(escape: re.Match[bytes]) -> bytes:
        return b"\\" if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())

    return re.sub(rb"\\(\\|[0-9A-F]{2})", unescaped, string[1:-1].encode()).decode()


def _numbers(values: Array, element: str) -> str:
    if element in ("f32", "f64"):
        return float_literals(values, element)
    if _SCALARS.get(element) == "bool":
        values = np.where(values, "true", "false")
    return ", ".join(map(str, values.ravel().tolist()))


def _users(op: Any) -> list[str]:
    return [use.owner.operation.name for use in op.result.uses]


class Printer:
    """Prints an EmitC module as C++, noting the TOSA op that each line comes from."""

    def __init__(self, ir: Any, module: Any) -> None:
        self.lines: list[str] = []
        self.origins: list[int] = []
        self._ir = ir
        self._names: dict[Any, str] = {}
        self._value_origins: dict[Any, int] = {}
        self._count = self._depth = self._loops = 0
        self._origin = UNTRACED
        self._block(module.body)

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n\n"

    def _emit(self, line: str) -> None:
        self.lines.append("  " * self._depth + line)
        self.origins.append(self._origin)

    def _block(self, block: Any) -> None:
        for view in block.operations:
            op = view.operation
            kind = op.name.removeprefix("emitc.")
            self._origin = self._origin_of(op)
            if op.results:
                self._value_origins[op.result] = self._origin
            operands = [self._names[operand] for operand in op.operands]
            if (reference := self._reference(kind, op, operands)) is not None:
                self._names[op.result] = reference
            elif statement := getattr(self, f"_print_{kind}", None):
                statement(op, *operands)
            else:
                expression = self._expression(kind, op, operands)
                self._emit(
                    f"{self._define(op.result)} = {expression};" if op.results else f"{expression};"
                )

    def _origin_of(self, op: Any) -> int:
        """Deallocation has no location of its own, and belongs with what it frees."""
        origin = origin_in(str(op.location))
        if origin == UNTRACED and op.operands:
            return self._value_origins.get(op.operands[0], UNTRACED)
        return origin

    def _nested(self, opening: str, block: Any, closing: str | None = "}") -> None:
        origin = self._origin
        self._emit(opening)
        self._depth += 1
        self._block(block)
        self._depth -= 1
        self._origin = origin
        if closing:
            self._emit(closing)

    def _define(self, value: Any, prefix: str = "v") -> str:
        self._count += 1
        self._names[value] = f"{prefix}{self._count}"
        return _declaration(value.type, self._names[value])

    def _reference(self, kind: str, op: Any, operands: list[str]) -> str | None:
        """Ops that print nothing, and are spelled out wherever they are used."""
        match kind:
            case "get_field" | "get_global":
                return str(op.attributes["field_name" if kind == "get_field" else "name"].value)
            case "subscript":
                return operands[0] + "".join(f"[{index}]" for index in operands[1:])
            case "literal":
                return str(op.attributes["value"].value)
            case "expression" if _users(op) == ["emitc.assign"]:
                return self._expression(kind, op, operands)
        return None

    def _expression(self, kind: str, op: Any, operands: list[str]) -> str:
        if kind in _INFIX:
            return f" {_INFIX[kind]} ".join(operands)
        if kind in _PREFIX:
            return _PREFIX[kind] + operands[0]
        match kind:
            case "cmp":
                return f" {_PREDICATES[op.attributes['predicate'].value]} ".join(operands)
            case "conditional":
                return "{} ? {} : {}".format(*operands)
            case "cast":
                return f"({cpp_type(str(op.result.type))}) {operands[0]}"
            case "expression":
                return self._inlined(op.regions[0].blocks[0], operands)
            case "call_opaque":
                return self._call(op, operands)
            case "member_call_opaque":
                return f"{operands[0]}.{self._call(op, operands[1:])}"
        raise MlgoscopeError(
            f"mlgoscope's printer does not know {op.name}. Set MLGOSCOPE_MLIR_TRANSLATE to use"
            " MLIR's own."
        )

    def _inlined(self, body: Any, operands: list[str]) -> str:
        """Several ops as one expression. MLIR guards a shift so, lest its amount be too large."""
        names = dict(zip(body.arguments, operands, strict=True))
        *ops, terminator = (view.operation for view in body.operations)
        for op in ops:
            kind = op.name.removeprefix("emitc.")
            text = self._expression(kind, op, [names[operand] for operand in op.operands])
            is_bare = _users(op) == ["emitc.yield"] or (
                _users(op) == ["emitc.conditional"] and kind in _INFIX
            )
            names[op.result] = text if is_bare else f"({text})"
        return names[terminator.operands[0]]

    def _call(self, op: Any, operands: list[str]) -> str:
        if "args" in op.attributes:
            operands = [
                operands[arg.value] if str(arg).endswith(": index") else self._attribute(arg)
                for arg in op.attributes["args"]
            ]
        return f"{op.attributes['callee'].value}({', '.join(operands)})"

    def _attribute(self, attribute: Any) -> str:
        if isinstance(attribute, self._ir.DenseElementsAttr):
            element = str(attribute.type.element_type)
            cpp_type(element)
            return f"{{{_numbers(np.array(attribute), element)}}}"
        if isinstance(attribute, self._ir.TypeAttr):
            return cpp_type(str(attribute.value))
        if isinstance(attribute, self._ir.BoolAttr | self._ir.IntegerAttr | self._ir.FloatAttr):
            return _numbers(np.array(attribute.value), str(attribute.type))
        return _unquoted(str(attribute).removeprefix("#emitc.opaque<").removesuffix(">"))

    def _initialised(self, declaration: str, op: Any, key: str) -> None:
        value = self._attribute(op.attributes[key]) if key in op.attributes else ""
        self._emit(f"{declaration} = {value};" if value else f"{declaration};")

    def _print_include(self, op: Any) -> None:
        name = op.attributes["include"].value
        self._emit(
            f"#include <{name}>" if "is_standard_include" in op.attributes else f'#include "{name}"'
        )

    def _print_field(self, op: Any) -> None:
        specifiers = "".join(
            f"{s} " for s in ("extern", "static", "const") if f"{s}_specifier" in op.attributes
        )
        declaration = _declaration(op.attributes["type"].value, op.attributes["sym_name"].value)
        self._initialised(specifiers + declaration, op, "initial_value")

    def _print_variable(self, op: Any) -> None:
        self._initialised(self._define(op.result), op, "value")

    _print_global: Callable[["Printer", Any], None] = _print_field
    _print_constant: Callable[["Printer", Any], None] = _print_variable

    def _print_class(self, op: Any) -> None:
        self._emit(f"class {op.attributes['sym_name'].value} {{")
        self._nested(" public:", op.regions[0].blocks[0], "};")

    def _print_func(self, op: Any) -> None:
        if len(op.regions[0].blocks) != 1:
            raise MlgoscopeError("mlgoscope's printer takes only functions of one block.")
        self._count = 0
        body, results = op.regions[0].blocks[0], op.attributes["function_type"].value.results
        specifiers = (
            "".join(f"{s.value} " for s in op.attributes["specifiers"])
            if "specifiers" in op.attributes
            else ""
        )
        result = cpp_type(str(results[0])) if results else "void"
        parameters = ", ".join(map(self._define, body.arguments))
        self._nested(
            f"{specifiers}{result} {op.attributes['sym_name'].value}({parameters}) {{", body
        )

    def _print_for(self, op: Any, start: str, stop: str, step: str) -> None:
        body = op.regions[0].blocks[0]
        declaration = self._define(body.arguments[0], chr(ord("i") + min(self._loops, 17)))
        index = self._names[body.arguments[0]]
        self._loops += 1
        self._nested(f"for ({declaration} = {start}; {index} < {stop}; {index} += {step}) {{", body)
        self._loops -= 1

    def _print_if(self, op: Any, condition: str) -> None:
        then, otherwise = (region.blocks for region in op.regions)
        self._nested(f"if ({condition}) {{", then[0], None if otherwise else "}")
        if otherwise:
            self._nested("} else {", otherwise[0])

    def _print_assign(self, op: Any, target: str, value: str) -> None:
        self._emit(f"{target} = {value};")

    def _print_return(self, op: Any, *value: str) -> None:
        self._emit(" ".join(("return", *value)) + ";")

    def _print_yield(self, op: Any) -> None:
        """Ends a loop's or a branch's block, as the brace already does."""
