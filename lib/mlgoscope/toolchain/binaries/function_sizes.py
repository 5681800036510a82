"""What each function of an object costs: its code, its unwind entry and its exception table."""

from collections import Counter
from dataclasses import dataclass

from mlgoscope.toolchain.binaries.formats import reading


@dataclass(frozen=True)
class FunctionSizes:
    """The bytes that each function of one object accounts for."""

    bytes: Counter[str]
    shared: frozenset[str]
    """The functions of which the linker keeps one copy, however many objects have one."""


def function_sizes(content: bytes) -> FunctionSizes:
    with reading(content) as binary:
        # Of a constructor's two names, calls within the module use the later in the alphabet.
        functions = {function.place: function for function in sorted(binary.functions())}
        overheads = list(binary.overheads())
    sizes: Counter[str] = Counter()
    for function in functions.values():
        sizes[function.name] += function.size
    for place, size in overheads:
        if place in functions:
            sizes[functions[place].name] += size
    return FunctionSizes(sizes, frozenset(f.name for f in functions.values() if f.is_weak))
