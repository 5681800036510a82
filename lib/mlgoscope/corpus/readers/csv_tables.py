"""Read delimited text. The libraries' guesses at separators, headers and types misread."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.files import File, NotACorpusError, Notes
from mlgoscope.corpus.readers.cells import ARRAY_OPENING
from mlgoscope.corpus.readers.csv_text import Splitter, Stretch, blocks_of
from mlgoscope.corpus.readers.schema import Schema, Vocabulary
from mlgoscope.corpus.readers.totals import Piece, without_totals
from mlgoscope.ir.specs import Array, Columns

_HEADER_SEARCH_ROWS = 50
_NUMERIC = re.compile(
    rf"[-+]?([\d.,]+(e[-+]?\d+)?|nan|inf)|{ARRAY_OPENING}.*", re.IGNORECASE | re.DOTALL
)
_QUOTED_ARRAY = re.compile(rf'"{ARRAY_OPENING}[^"]*+"', re.IGNORECASE)


def read_csv(file: File, notes: Notes, vocabulary: Vocabulary) -> Iterator[Columns]:
    blocks = blocks_of(file)
    opening = next(blocks, "")
    separator, usual_width = _layout(opening, vocabulary)
    splitter = Splitter(file.name, separator, notes)
    stretches = splitter.stretches(chain([opening], blocks), usual_width)
    headers, body = _header(splitter, next(stretches), file.name, vocabulary)
    schema = Schema(file.name, headers, notes, vocabulary)
    pieces = _pieces(splitter, chain([body], stretches), headers, file.name)
    for piece in without_totals(pieces, file.name, notes):
        yield from schema.batches(*piece)


def _pieces(
    splitter: Splitter, stretches: Iterable[Stretch], headers: list[str], name: str
) -> Iterator[Piece]:
    """The rows below the header, without the blank ones."""
    named = max(position for position, header in enumerate(headers) if header) + 1
    rows = 0
    for stretch in stretches:
        done = 0
        for table in splitter.tables(stretch, len(headers)):
            filled = np.flatnonzero(~_blank_rows(table.columns, len(table)))
            records, done = done + filled, done + len(table)
            if not len(filled):
                continue
            kept = table if len(filled) == len(table) else table.take(filled)
            cells = [column.combine_chunks() for column in kept.columns]

            def describe_row(
                index: int, first: int = rows, stretch: Stretch = stretch, records: Array = records
            ) -> str:
                line = splitter.line_of(stretch, records[index])
                return f"row {first + index} (line {line} of the file)"

            for index in np.flatnonzero(~_blank_rows(cells[named:], len(kept)))[:1]:
                raise MlgoscopeError(
                    f"{name}, {describe_row(index)} has more cells than the header."
                )
            yield cells, describe_row
            rows += len(kept)


def _blank_rows(columns: Iterable[pa.Array], rows: int) -> Array:
    blank = np.ones(rows, bool)
    for column in columns:
        if not blank.any():
            break
        blank &= np.asarray(pc.binary_length(pc.utf8_trim_whitespace(column))) == 0
    return blank


def _layout(opening: str, vocabulary: Vocabulary) -> tuple[str, int]:
    """The separator that yields feature names or numbers, and the usual cells in a row."""
    opening = _QUOTED_ARRAY.sub("0", opening)  # Its commas and line breaks are not the table's.
    lines = [line[0] for line in islice(re.finditer(r"[^\r\n]+", opening), _HEADER_SEARCH_ROWS)]

    def evidence(separator: str) -> tuple[int, int]:
        rows = [line.replace('"', "").split(separator, limits.TABLE_COLUMNS.most) for line in lines]
        known = max((_known(row, vocabulary) for row in rows), default=0)
        return known, max(map(_numbers, rows), default=0)

    separator = max("\t;|,", key=evidence)
    widths = [1 + line.count(separator) for line in lines] or [1]
    limits.TABLE_COLUMNS.enforce(max(widths), "The table")
    return separator, max(widths, key=widths.count)


def _header(
    splitter: Splitter, opening: Stretch, name: str, vocabulary: Vocabulary
) -> tuple[list[str], Stretch]:
    """The header's cells, and the text below it."""
    records = list(islice(splitter.records(opening), _HEADER_SEARCH_ROWS))
    if not records:
        raise NotACorpusError(f"{name} is empty.")
    widths = [splitter.width_of(record[0]) for record in records]
    limits.TABLE_COLUMNS.enforce(max(widths), "The table")
    table = splitter.evened((record[0] for record in records), max(widths))
    columns = [[cell.strip() for cell in column.to_pylist()] for column in table.columns]
    rows = np.array(columns, object).T
    header = _header_row(rows, name, vocabulary)
    return list(rows[header, : widths[header]]), opening.after(records[header].end())


def _known(row: Iterable[str], vocabulary: Vocabulary) -> int:
    return sum(vocabulary.knows(cell) for cell in row if not _NUMERIC.fullmatch(cell))


def _numbers(row: Iterable[str]) -> int:
    return sum(bool(_NUMERIC.fullmatch(cell.strip())) for cell in row)


def _header_row(rows: Array, name: str, vocabulary: Vocabulary) -> int:
    """The row with the most feature names; failing that, the last words above the numbers."""
    known = [_known(row, vocabulary) for row in rows]
    if max(known):
        return int(np.argmax(known))
    numeric = list(map(_numbers, rows))
    first = int(np.argmax(numeric))
    # pandas and R leave the first column, of row numbers, without a name.
    names = [(row[1:] != "").sum() + 1 if any(row) else 0 for row in rows[:first]]
    above = [i for i in range(first) if not numeric[i] and names[i] >= numeric[first]]
    if not above:
        raise NotACorpusError(
            f"{name} is not a corpus: it is no LLVM log, remarks file or trace, nor a table with "
            "a header row above its numbers."
        )
    return above[-1]
