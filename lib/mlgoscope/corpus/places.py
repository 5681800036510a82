"""Find the rows that a line of source gave."""

import posixpath
import re
from collections.abc import Collection

import numpy as np

from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.corpus.columns import place_of
from mlgoscope.corpus.rows import Rows

_LISTED = 40


def row_at(rows: Rows, place: str) -> int:
    """The one row at FILE:LINE. The file may be named by the end of its path."""
    found = re.fullmatch(r"(.+?):(\d{1,9})(?::\d+)?:?", place.strip())
    if not found:
        raise MlgoscopeError(f"{place} is not FILE:LINE, such as lvm.c:120.")
    wanted, line = found[1], int(found[2])
    columns = rows.to_columns(["file", "line"])
    if "line" not in columns or "file" not in columns:
        raise MlgoscopeError(
            "This corpus does not say where its calls are. A recording of the inliner does."
        )
    tidy = {name: posixpath.normpath(name) for name in set(columns["file"]) if name}
    meant = _file_meant(posixpath.normpath(wanted), set(tidy.values()))
    names = [name for name in tidy if tidy[name] == meant]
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


def _file_meant(wanted: str, files: Collection[str]) -> str:
    if wanted in files:
        return wanted
    fitting = sorted(file for file in files if _ends_with(file, wanted))
    if not fitting and posixpath.isabs(wanted):
        # The corpus may not say where its relative paths start, so the longest that fits is meant.
        fitting = sorted(file for file in files if _ends_with(wanted, file))
        fitting = [file for file in fitting if all(_ends_with(file, each) for each in fitting)]
    if len(fitting) > 1:
        raise MlgoscopeError(f"{wanted} may be any of {listing(fitting)}. Give one of those.")
    if not fitting:
        namesakes = sorted(file for file in files if _ends_with(file, posixpath.basename(wanted)))
        hint = f" It has some in {listing(namesakes)}." if namesakes else ""
        raise MlgoscopeError(f"The corpus has no decision in {wanted}.{hint}")
    return fitting[0]


def _ends_with(path: str, end: str) -> bool:
    """By whole names. The `..` that a tidy path may start with names no folder."""
    names = [name for name in end.split("/") if name != ".."]
    return path.split("/")[-len(names) :] == names
