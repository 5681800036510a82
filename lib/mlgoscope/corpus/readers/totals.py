"""Leave out the row of totals with which a spreadsheet ends a table."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from mlgoscope.corpus.files import Notes
from mlgoscope.corpus.readers.cells import Cells, names

Piece = tuple[Sequence[Cells], Callable[[int], str]]
"""Some rows of a table, by column, and how to name one of them in a message."""

_LABEL = re.compile(r"((grand |sub-?)?totals?|sum) ?:?", re.IGNORECASE)


def without_totals(pieces: Iterable[Piece], table: str, notes: Notes) -> Iterator[Piece]:
    """The pieces that hold rows. One that may end in totals waits to see if it is the last."""
    held, label = None, None
    for piece in pieces:
        if not (piece[0] and len(piece[0][0])):
            continue
        if held:
            yield held
        label = _totals_label(piece[0])
        held = piece if label else None
        if not held:
            yield piece
    if held:
        cells, describe_row = held
        notes.warnings.append(
            f"{table} ends in a row called “{label}”, which was left out as a row of totals."
            " Rename it if it is data."
        )
        if len(cells[0]) > 1:
            yield [column[:-1] for column in cells], describe_row


def _totals_label(cells: Sequence[Cells]) -> str | None:
    """The last row's first filled cell, unless other rows have it too, as of a function `sum`."""
    for column in cells:
        if isinstance(column, np.ndarray) and (column.ndim > 1 or column.dtype.kind not in "OU"):
            break
        if isinstance(column[-1], np.ndarray):  # A ragged tensor, which is refused later.
            break
        if label := names(column[-1:])[0]:
            is_totals = _LABEL.fullmatch(label.strip()) and label not in names(column[:-1])
            return str(label) if is_totals else None
    return None
