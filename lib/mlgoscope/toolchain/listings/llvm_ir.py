"""Read the LLVM IR that clang writes as text."""

import os
import re
from collections.abc import Collection
from functools import cache

from mlgoscope.toolchain.listings.lines import Line, Listing, Location

_FUNCTION = re.compile(r'^define [^@\n]*@(?P<symbol>"[^"]*"|[^(]+)\((?s:.*?)^\}', re.M)
_NODE = re.compile(r"^(!\d+) = (?:distinct )?!DI\w+\((.*)\)$", re.M)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,]*)')
_DEBUG_LOCATION = re.compile(r"!dbg (!\d+)")
_NOISE = re.compile(r",? ![\w.]+ !\d+| #\d+\b|(?<=metadata )!\d+|\s+; preds = .*")
_HIDDEN = ("#dbg_", "uselistorder", "; ")


def read_ir(text: str) -> dict[str, Listing]:
    """Each function that is defined, by its symbol."""
    nodes = dict(_NODE.findall(text))

    @cache
    def fields(node: str) -> dict[str, str]:
        return dict(_FIELD.findall(nodes.get(node, "")))

    @cache
    def locations(node: str) -> tuple[Location, ...]:
        own = fields(node)
        if "line" not in own:
            return ()
        file = fields(own.get("file") or fields(own["scope"]).get("file", "")).get("filename", "")
        here = Location(unescaped(file.strip('"')), int(own["line"]), int(own.get("column", 0)))
        return (here, *locations(own.get("inlinedAt", "")))

    def line(written: str) -> Line:
        found = _DEBUG_LOCATION.search(written)
        return Line(_NOISE.sub("", written), locations(found[1]) if found else ())

    listings = {}
    for function in _FUNCTION.finditer(text):
        symbol = unescaped(function["symbol"].strip('"'))
        shown = [w for w in function[0].splitlines() if w and not w.lstrip().startswith(_HIDDEN)]
        listings[symbol] = Listing(symbol, list(map(line, shown)))
    return listings


def unescaped(text: str) -> str:
    """LLVM writes a backslash as two, and any byte that is not printable ASCII as \\XX."""

    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes.fromhex(escape[1].decode()) if escape[1] else b"\\"

    return os.fsdecode(re.sub(rb"\\(?:([0-9A-F]{2})|\\)", byte, os.fsencode(text)))


def with_only(functions: Collection[str], text: str) -> str:
    """The same module, in which the other functions are empty, and so take no time to compile."""

    def kept(found: re.Match[str]) -> str:
        if unescaped(found["symbol"].strip('"')) in functions or found["symbol"] in labelled:
            return found[0]
        heading = found[0].partition("\n")[0]
        return f"{heading}\n  unreachable\n}}"

    labelled = set(re.findall(r"blockaddress\(@(.+?),", text))
    return _FUNCTION.sub(kept, text)
