"""Find the rows that a line of source gave."""

import re
from pathlib import PurePosixPath

import numpy as np

from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.corpus.columns import place_of, tidy_path
from mlgoscope.corpus.rows import Rows

_LISTED = 40


def row_at(rows: Rows, place: str) -> int:
    """The one row at FILE:LINE. The file may be named by more or less of its path."""
    found = re.fullmatch(r"(.+?):(\d{1,9})(?::\d+)?:?", place.strip())
    if not found:
        raise MlgoscopeError(f"{place} is not FILE:LINE, such as lvm.c:120.")
    wanted, line = found[1], int(found[2])
    columns = rows.to_columns(["file", "line"])
    if "line" not in columns or "file" not in columns:
        raise MlgoscopeError(
            "This corpus does not say where its calls are. A recording of the inliner does."
        )
    names = [name for name in set(columns["file"]) if name and _is_same_file(name, wanted)]
    if not names:
        raise MlgoscopeError(f"The corpus has no decision in {wanted}.")
    in_file, lines = np.isin(columns["file"], names), columns["line"].ravel()
    matches = np.flatnonzero(in_file & (lines == line))
    if not len(matches):
        nearest = sorted(sorted(set(lines[in_file].tolist()), key=lambda n: abs(n - line))[:5])
        raise MlgoscopeError(
            f"No decision was taken at {place}. The nearest lines that have one:"
            f" {listing(map(str, nearest))}."
        )
    if len(matches) == 1:
        return int(matches[0])
    taken = rows.take(matches[:_LISTED])
    listed = [
        f"  --row {row}: {place_of({n: taken[n][[i]] for n in CALL_SITE if n in taken})}"
        for i, row in enumerate(matches[:_LISTED])
    ]
    more = [f"  and {len(matches) - _LISTED:,} more"] if len(matches) > _LISTED else []
    heading = f"{len(matches):,} decisions were taken at {place}. Choose one by its row:"
    raise MlgoscopeError("\n".join([heading, *listed, *more]))


def _is_same_file(one: str, other: str) -> bool:
    """Whether one path ends with the other."""
    parts = [reversed(PurePosixPath(tidy_path(path)).parts) for path in (one, other)]
    return all(a == b for a, b in zip(*parts, strict=False) if ".." not in (a, b))
