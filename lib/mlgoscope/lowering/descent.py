"""Follow one TOSA op down through the dialects, to the C++ that it becomes."""

import re
import textwrap
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from mlgoscope.lowering.stages import Lowering

_LOOP = re.compile(r"\s*(scf\.)?for ")
_WORKING_MLIR = re.compile(r"\b(tosa\.|scf\.for|arith\.(?!constant)|linalg\.(?!yield))")
_WORKING_CPP = re.compile(r"^\s*for | = .* (\+|-|\*|/|>=|>|\?) ")


class Level(NamedTuple):
    """The lines that one TOSA op has become in one dialect, or in C++."""

    name: str
    lines: list[str]
    """Its loops and arithmetic."""
    other_lines: int
    """How many more only declare, load, store and close."""


def descent(lowering: Lowering, op: int) -> list[Level]:
    """`op` is an index into the graph's ops."""
    assert lowering.header, "only a lowering that reached C++ can be followed to it"
    stages = lowering.stages
    last_with = {dialect: stage for stage in stages for dialect in stage.dialects}
    shown = {"tosa": stages[0], "linalg": last_with["tensor"], "scf, memref": last_with["scf"]}
    return [
        *(_level(name, s.text, s.origins, op, _WORKING_MLIR) for name, s in shown.items()),
        _level("C++", lowering.header.text, lowering.header.origins, op, _WORKING_CPP),
    ]


def _level(
    name: str, text: str, origins: Sequence[int], op: int, working: re.Pattern[str]
) -> Level:
    own = [line for line, origin in zip(text.split("\n"), origins, strict=False) if origin == op]
    kept = _without_empty_loops([line for line in own if working.search(line)])
    return Level(name, textwrap.dedent("\n".join(kept)).splitlines(), len(own) - len(kept))


def _without_empty_loops(lines: list[str]) -> list[str]:
    """A loop that only copies has no line left in its body."""
    indents = [len(line) - len(line.lstrip()) for line in (*lines, "")]
    return [
        line
        for line, (own, following) in zip(lines, pairwise(indents), strict=True)
        if following > own or not _LOOP.match(line)
    ]
