"""TOSA's text as other versions of MLIR write it.

Newer ones print `tosa.argmax %0 axis(1) nan_mode<IGNORE>`, which the bundled MLIR cannot parse.
Such an op is respelled in the generic form, which every version reads.
"""

import re

_STRING_OR_COMMENT = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|//[^\n]*'
_OPERAND = r"%[\w$.#-]++"
_ATTRIBUTE = re.compile(r"(\w++)\s*+(?:\(([^()]*+)\)|<(\w++)>)")
_NEWER_OP = re.compile(
    rf"{_STRING_OR_COMMENT}|(?<![\w#!.])(?P<op>tosa\.\w++)"
    rf"(?P<operands>(?:\s*+,?\s*+{_OPERAND})*+)"
    rf"(?P<attributes>(?:\s*+{_ATTRIBUTE.pattern})++)"
    r"(?P<dictionary>\s*+\{(?P<is_empty>\s*+\})?)?"
)
# The bundled cast has no properties, so it refuses this one even in the generic form.
_CAST_PROPERTY = re.compile(r'"tosa\.cast"\((%[\w#]+)\) <\{input_unsigned = (\w+)\}>')
_ENUMERATIONS = {"mode": "resize_mode"}
"""Any other attribute has its enumeration's name."""

# Attributes that became operands or were renamed in TOSA 1.0, and ops that it dropped.
_BEFORE_1_0 = re.compile(
    rb'tosa\.const"?(?:\(\))?\s*<?\{\s*value\s*=|\baxis = \d+ : i64'
    rb"|\b(?:new_shape|start|multiples|min_fp|min_int|shift|quantization_info) = "
    rb"|tosa\.(?:fully_connected|reduce_prod|div|int_div)\b"
)
_PRODUCER = re.compile(rb"ML\xefR.MLIR(\d{1,3})\.", re.DOTALL)
_FIRST_LLVM_WITH_1_0 = 21


def respelled(text: str) -> str:
    """Only ops in the newer syntax change, and every line keeps its number."""
    text = _CAST_PROPERTY.sub(r"tosa.cast \1 input_unsigned(\2)", text)
    return _NEWER_OP.sub(lambda found: _generic(found) if found["op"] else found[0], text)


def predates_1_0(data: bytes) -> bool:
    """Whether text or bytecode bears the marks of TOSA 0.x."""
    if producer := _PRODUCER.match(data):
        return int(producer[1]) < _FIRST_LLVM_WITH_1_0
    return bool(_BEFORE_1_0.search(data))


def _generic(found: re.Match[str]) -> str:
    entries = ", ".join(
        f"{name} = {_value(name, value.strip(), enumerator)}"
        for name, value, enumerator in _ATTRIBUTE.findall(found["attributes"])
    )
    # The op's own dictionary, if it has one, goes on after ours.
    ending = ", " if found["dictionary"] and not found["is_empty"] else "}"
    op = f'"{found["op"]}"({found["operands"].strip()}) {{{entries}{ending}'
    return op + "\n" * (found[0].count("\n") - op.count("\n"))


def _value(name: str, value: str, enumerator: str) -> str:
    """The newer syntax leaves out the types that the op's definition implies."""
    if enumerator:
        return f"#tosa.{_ENUMERATIONS.get(name, name)}<{enumerator}>"
    if value.startswith("[") and value.endswith("]"):
        element, numbers = "i32" if name == "perms" else "i64", value[1:-1].strip()
        return f"array<{element}: {numbers}>" if numbers else f"array<{element}>"
    return f"{value} : i32" if name == "axis" and ":" not in value else value
