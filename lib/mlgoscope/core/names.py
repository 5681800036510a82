"""Symbols as people know them."""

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
