"""The shortest diff of two lists of lines, for lowering stages and code listings alike."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import Indel

_CONTEXT = 3


class Run(NamedTuple):
    """Lines that both sides have, or lines of the first that the second has replaced."""

    is_equal: bool
    before: slice
    after: slice


def runs(before: Sequence[str], after: Sequence[str]) -> Iterator[Run]:
    """Both sides from top to bottom, with as few lines removed and added as can be."""
    for is_equal, group in groupby(Indel.opcodes(before, after), lambda op: op.tag == "equal"):
        ops = list(group)
        first, last = ops[0], ops[-1]
        yield Run(
            is_equal, slice(first.src_start, last.src_end), slice(first.dest_start, last.dest_end)
        )


def hunks(is_changed: Sequence[bool]) -> Iterator[slice]:
    """The stretches of a diff's rows that are worth showing: the changes, and a few around them."""
    steps = range(-_CONTEXT, _CONTEXT + 1)
    near = {row + step for row, changed in enumerate(is_changed) if changed for step in steps}
    for is_near, group in groupby(range(len(is_changed)), near.__contains__):
        if is_near:
            rows = list(group)
            yield slice(rows[0], rows[-1] + 1)
