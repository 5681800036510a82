"""Symbols as people know them."""

import itertools
import re
from functools import lru_cache

_OPERATOR = re.compile(r"\boperator(?:\(\)|\[\]|[-+*/%^&|~!=<>,]{1,3}(?=[(<\[])| [^(<]+)")
_BRACKETED = re.compile(r"<[^<>]*>|\([^()]*\)(?: const| volatile| &&?)*|\[abi:\w+\]")
_MSVC_NOISE = re.compile(
    r"\b(?:(?:public|protected|private):|static|virtual|class|struct|union|enum|__\w*call|__cdecl) "
)
WASM_MAIN = "__main_argc_argv"
"""What clang calls a main with parameters when it builds for WebAssembly, in the IR too."""


@lru_cache(maxsize=1 << 16)
def demangled(symbol: str) -> str:
    import pycxxfilt

    if not symbol.startswith(("_Z", "_R", "?")):
        return "main" if symbol == WASM_MAIN else symbol
    try:
        name = pycxxfilt.demangle(symbol) or symbol
    except ValueError:  # It only looked mangled.
        return symbol
    return _MSVC_NOISE.sub("", name).replace("(void)", "()") if symbol[0] == "?" else name


def short_name(name: str) -> str:
    """A demangled name without its return type, template arguments and parameters."""
    name = name.replace("(anonymous namespace)::", "").replace("`anonymous namespace'::", "")
    # An operator's own brackets and spaces are hidden until the rest are gone.
    operators = _OPERATOR.findall(name)
    numbers = itertools.count()
    name = _OPERATOR.sub(lambda _: f"\0{next(numbers)}\0", name)
    changed = 1
    while changed:
        name, changed = _BRACKETED.subn("", name)
    name = name.strip().rpartition(" ")[2]
    return re.sub(r"\0(\d+)\0", lambda hidden: operators[int(hidden[1])], name)
