"""Each function's stack frame, as the compiler reports it, and a build's own limit on it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

FRAME_REMARKS = "prologepilog"

_REMARK = re.compile(
    r"^Name: +StackSize\n(?:.*\n){0,3}?Function: +'?(.*?)'?\n"
    r"(?:.*\n){1,2}? +- NumStackBytes: +'(\d+)'",
    re.MULTILINE,
)
_LIMIT = re.compile(r"-W(error=)?(frame-larger-than|stack-usage)=(\d+)")


class FrameLimit(NamedTuple):
    """The most bytes that a build allows a frame, and whether more fails it or only warns."""

    most: int
    flag: str
    is_error: bool


def frame_sizes(remarks: bytes) -> dict[str, int]:
    frames: dict[str, int] = {}
    for symbol, size in _REMARK.findall(remarks.decode(errors="replace")):
        name = symbol.partition(".llvm.")[0]
        frames[name] = max(int(size), frames.get(name, 0))
    return frames


def frame_limit(flags: Sequence[str]) -> FrameLimit | None:
    """We compile with warnings off, so the limit is read from the flags and judged by us."""
    limits = [found for flag in flags if (found := _LIMIT.fullmatch(flag))]
    if not limits or "-w" in flags:
        return None
    limit, warning = limits[-1], limits[-1][2]
    if f"-Wno-{warning}" in flags[flags.index(limit[0]) :]:
        return None
    general = [flag for flag in flags if flag in ("-Werror", "-Wno-error")]
    own = [flag for flag in flags if re.match(f"-W(no-)?error={warning}", flag)]
    is_error = (own or general or [""])[-1].startswith("-Werror")
    return FrameLimit(int(limit[3]), limit[0], is_error)
