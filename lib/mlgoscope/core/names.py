"""Symbols as people know them."""

import re
from functools import lru_cache


@lru_cache(maxsize=1 << 16)
def demangled(symbol: str) -> str:
    import pycxxfilt

    if not symbol.startswith(("_Z", "_R")):
        return symbol
    try:
        return pycxxfilt.demangle(symbol) or symbol
    except ValueError:  # It only looked mangled.
        return symbol


def short_name(name: str) -> str:
    """A demangled name without its return type, template arguments and parameters."""
    changed = 1
    while changed:
        name, changed = re.subn(r"(?<!operator)(<[^<>]*>|\([^()]*\)( const)?)", "", name)
    return name if "operator" in name else name.strip().rpartition(" ")[2]
