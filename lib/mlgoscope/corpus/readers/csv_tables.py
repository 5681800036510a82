"""Read delimited text. DuckDB splits the cells, but its guesses at headers and types misread."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.corpus.columns import TEXT
from mlgoscope.corpus.files import File, NotACorpusError, Notes
from mlgoscope.corpus.readers.schema import Schema, Vocabulary
from mlgoscope.corpus.spreadsheet import unguarded
from mlgoscope.ir.specs import Array, Columns

_BATCH_ROWS = 8192
_HEADER_SEARCH_ROWS = 50
_NUMERIC = re.compile(r"[-+]?([\d.,]+(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_SPLIT = """
    FROM read_csv(?, delim = ?, columns = ?, auto_detect = false, header = false,
                  null_padding = true, comment = '', quote = '"', escape = '"', parallel = false,
                  strict_mode = false)
"""


def read_csv(file: File, notes: Notes, vocabulary: Vocabulary) -> Iterator[Columns]:
    with file.on_disk() as path:
        schema, width = None, 0
        records = rows = 0
        for cells in _split(path, file.name, vocabulary):
            numbers = np.arange(records, records + len(cells))
            records += len(cells)
            keep = (cells != "").any(axis=1)
            if schema is None:
                header = _header_row(cells[:_HEADER_SEARCH_ROWS], file.name, vocabulary)
                keep[: header + 1] = False
                width = np.flatnonzero(cells[header] != "")[-1] + 1
                schema = Schema(file.name, list(cells[header]), notes, vocabulary)
            cells, numbers = cells[keep], numbers[keep]

            def describe_row(index: int, first: int = rows, numbers: Array = numbers) -> str:
                return f"row {first + index} (line {_line(path, numbers[index])} of the file)"

            for index in np.flatnonzero((cells[:, width:] != "").any(axis=1))[:1]:
                raise MlgoscopeError(
                    f"{file.name}, {describe_row(index)} has more cells than the header."
                )
            for batch in schema.batches(list(cells.T), describe_row) if len(cells) else ():
                for name in batch.keys() & TEXT:
                    batch[name] = np.array(list(map(unguarded, batch[name])), object)
                yield batch
            rows += len(cells)
    if schema is None:
        raise NotACorpusError(f"{file.name} is empty.")


def _split(path: Path, name: str, vocabulary: Vocabulary) -> Iterator[Array]:
    """Stretches of the file as grids of strings, with "" for a blank cell."""
    import duckdb
    import pyarrow.compute as pc

    separator, width = _layout(path, vocabulary)
    columns = {f"c{index}": "VARCHAR" for index in range(width + 1)}  # The spare shows stray cells.
    try:
        with duckdb.connect() as database:
            for batch in database.sql(
                _SPLIT, params=[str(path), separator, columns]
            ).to_arrow_reader(_BATCH_ROWS):
                filled = [column.fill_null("") for column in batch.columns]
                blanked = [pc.if_else(pc.utf8_is_space(column), "", column) for column in filled]
                yield np.stack([c.to_numpy(zero_copy_only=False) for c in blanked], axis=1)
    except (duckdb.Error, OSError, UnicodeError) as error:
        reason = "it is not UTF-8" if "Invalid unicode" in str(error) else first_line(error)
        reason = reason.replace(str(path), name).rstrip(".")
        raise NotACorpusError(
            f"{name} cannot be read as a table: {reason}. Save it as CSV in UTF-8."
        ) from error


def _layout(path: Path, vocabulary: Vocabulary) -> tuple[str, int]:
    """The separator that yields feature names or numbers, and the most cells in a row.

    A title row misleads DuckDB's own guess at both.
    """
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(limits.LOG_LINE_BYTES.most).split("\n")[:_HEADER_SEARCH_ROWS]

    def evidence(separator: str) -> tuple[int, int]:
        rows = [line.replace('"', "").split(separator) for line in lines]
        return max(sum(map(vocabulary.knows, row)) for row in rows), max(map(_numbers, rows))

    separator = max("\t;|,", key=evidence)
    width = 1 + max(line.count(separator) for line in lines)
    limits.TABLE_COLUMNS.enforce(width, "The table")
    return separator, width


def _numbers(row: Iterable[str]) -> int:
    return sum(bool(_NUMERIC.fullmatch(cell.strip())) for cell in row)


def _header_row(rows: Array, name: str, vocabulary: Vocabulary) -> int:
    """The row with the most feature names; failing that, the last words above the numbers."""
    known = [sum(map(vocabulary.knows, row)) for row in rows]
    if max(known):
        return int(np.argmax(known))
    numeric = list(map(_numbers, rows))
    first = int(np.argmax(numeric))
    above = [i for i in range(first) if not numeric[i] and (rows[i] != "").sum() >= numeric[first]]
    if not above:
        raise NotACorpusError(
            f"{name} is not a corpus: it is no LLVM log, remarks file or trace, nor a table with "
            "a header row above its numbers."
        )
    return above[-1]


def _line(path: Path, record: int) -> int:
    """DuckDB passes over empty lines, so a record's number is not its line's."""
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        filled = (number for number, line in enumerate(lines, 1) if line != "\n")
        return next(islice(filled, record, None), record + 1)
