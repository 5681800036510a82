"""Find the rows that a line of source gave."""

import posixpath
import re
from collections.abc import Collection
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.corpus.columns import ends_with, place_of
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
    known = chain.from_iterable(repeat(part.sources, part.rows) for part in rows.parts)
    files = [
        (name, paths.get(name, name)) for name, paths in zip(columns["file"], known, strict=True)
    ]
    tidy = {file: tuple(map(posixpath.normpath, file)) for file in set(files) if file[0]}
    meant = _file_meant(posixpath.normpath(wanted), set(tidy.values()))
    in_file = np.array([file in tidy and tidy[file][1] == meant for file in files])
    lines = columns["line"].ravel()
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


def _file_meant(wanted: str, named: Collection[tuple[str, ...]]) -> str:
    """`named` has each file's name as the compiler gave it, and its fullest known path."""
    files = {path for _, path in named}
    here = {str(Path.cwd() / wanted), str(Path(wanted).resolve())} & files
    fitting = sorted(
        here
        or {path for name, path in named if name == wanted}
        or {file for file in files if ends_with(file, wanted)}
    )
    if not fitting and posixpath.isabs(wanted):
        # The corpus may not say where its relative paths start, so the longest that fits is meant.
        fitting = sorted(file for file in files if ends_with(wanted, file))
        fitting = [file for file in fitting if all(ends_with(file, each) for each in fitting)]
    if len(fitting) > 1:
        raise MlgoscopeError(f"{wanted} may be any of {listing(fitting)}. Give one of those.")
    if not fitting:
        namesakes = sorted(file for file in files if ends_with(file, posixpath.basename(wanted)))
        hint = f" It has some in {listing(namesakes)}." if namesakes else ""
        raise MlgoscopeError(f"The corpus has no decision in {wanted}.{hint}")
    return fitting[0]
