"""Each function's stack frame, as the compiler reports it, and a build's own limit on it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mlgoscope.toolchain.remarks.spills import source_symbol

FRAME_REMARKS = "prolog-?epilog"
"""The pass's name has the hyphen from LLVM 23 on."""

_REMARK = re.compile(
    r"^Name: +StackSize\n(?:.*\n){0,3}?Function: +'?(.*?)'?\n"
    r"(?:.*\n){1,2}? +- NumStackBytes: +'(\d+)'",
    re.MULTILINE,
)
_CLANG_LIMIT = re.compile(r"(?:-Wframe-larger-than|-fwarn-stack-size)=(?P<count>\d+)(?P<unit>)")
_GCC_LIMIT = r"-W(?:error=)?{}=(?P<count>\d+)(?P<unit>(?:[kKMG]i?B)?)"


class FrameLimit(NamedTuple):
    """The most bytes that a build allows a frame, and whether more fails it or only warns."""

    most: int
    flag: str
    is_error: bool


def frame_sizes(remarks: bytes) -> dict[str, int]:
    frames: dict[str, int] = {}
    for symbol, size in _REMARK.findall(remarks.decode(errors="replace")):
        name = source_symbol(symbol)
        frames[name] = max(int(size), frames.get(name, 0))
    return frames


def frame_limits(flags: Sequence[str], is_clang: bool) -> list[FrameLimit]:
    """We compile with warnings off, so the limits are read as the build's own compiler would."""
    if "-w" in flags:
        return []
    spellings = {"frame-larger-than": _CLANG_LIMIT}
    if not is_clang:
        warnings = ("frame-larger-than", "stack-usage")
        spellings = {each: re.compile(_GCC_LIMIT.format(each)) for each in warnings}
    found = [_limit(flags, *each, is_clang) for each in spellings.items()]
    return [limit for limit in found if limit]


def _limit(
    flags: Sequence[str], warning: str, spelling: re.Pattern[str], is_clang: bool
) -> FrameLimit | None:
    limit, is_on, general, own = None, False, False, None
    # clang ignores a number after -Werror=NAME, and the whole flag with it.
    as_error = re.compile(f"-W(no-)?error={warning}" + ("=?" if is_clang else "(=.*)?"))
    for flag in flags:
        if found := spelling.fullmatch(flag):
            limit, is_on = found, True
        if found := as_error.fullmatch(flag):
            own = not found[1]
            is_on = is_on or (own and is_clang)
        elif flag in ("-Werror", "-Wno-error"):
            general = flag == "-Werror"
        elif flag.removesuffix("=") == f"-Wno-{warning}":
            is_on = False
    if not (limit and is_on):
        return None
    unit = limit["unit"].upper()
    scale = (1024 if "I" in unit else 1000) ** (1 + "KMG".index(unit[0])) if unit else 1
    return FrameLimit(int(limit["count"]) * scale, limit[0], general if own is None else own)
