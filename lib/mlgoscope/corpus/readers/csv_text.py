"""Cut delimited text into stretches of whole records, and have Arrow split those into cells.

Arrow wants records of one length, and lets a quote that is never closed swallow the rows after it.
So the text is checked, and where need be evened out, before Arrow sees it.
"""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.files import File, NotACorpusError, Notes

_BLOCK_CHARACTERS = 2 << 20
_EVENED_CELLS = 1 << 20
_MOST_BYTES_A_CHARACTER = 4
_QUOTED = r'"(?:[^"]++|"")*+"'


@dataclass(frozen=True)
class Stretch:
    """A run of whole records, with the number of the line on which it starts."""

    text: str
    first_line: int

    def line_at(self, offset: int) -> int:
        breaks = self.text.count("\n", 0, offset)
        if "\r" in self.text:
            breaks += self.text.count("\r", 0, offset) - self.text.count("\r\n", 0, offset)
        return self.first_line + breaks

    def after(self, offset: int) -> "Stretch":
        return Stretch(self.text[offset:], self.line_at(offset))


def blocks_of(file: File) -> Iterator[str]:
    """The text in blocks of whole lines."""
    try:
        with file.open() as data, io.TextIOWrapper(data, "utf-8-sig", newline="") as text:
            while block := text.read(_BLOCK_CHARACTERS):
                rest = text.readline(limits.ROW_BYTES.most + 1)
                if len(rest) > limits.ROW_BYTES.most:
                    raise _too_long(file.name)
                yield block + rest
    except UnicodeError as error:
        raise NotACorpusError(
            f"{file.name} cannot be read as a table: it is not UTF-8. Save it as CSV in UTF-8."
        ) from error


def _too_long(name: str) -> MlgoscopeError:
    return MlgoscopeError(f"A line of {name} is over {limits.ROW_BYTES}.")


class Splitter:
    """Splits one file's text into records and cells, and finds quotes that are not closed."""

    def __init__(self, name: str, separator: str, notes: Notes) -> None:
        self._name, self._separator, self._notes = name, separator, notes
        ends = rf"{separator}\r\n"
        starts_cell, ends_cell = f"(?<![^{ends}])", f"(?![^{ends}])"
        self._padded = re.compile(rf'{starts_cell} *+({_QUOTED}|"[^"]*+\Z)(?: ++{ends_cell})?')
        self._quoted = re.compile(_QUOTED)
        self._end_of_cell = re.compile(ends_cell)
        # Everything up to a quote that could be hiding the end of a cell or of a row.
        self._harmless = re.compile(
            rf'(?:[^"]++|(?<=[^{ends}])"|"(?:[^"\r\n]++|"")*+"{ends_cell}'
            rf'|"(?:[^"{ends}]++|"")*+")*+'
        )
        self._record = re.compile(rf'(?:[^"\r\n]++|{starts_cell}{_QUOTED}|")++')
        self._cell = re.compile(rf"{starts_cell}(?:{_QUOTED})?+[^{ends}]*+")

    def stretches(self, blocks: Iterable[str], width: int) -> Iterator[Stretch]:
        """The blocks, joined where a quoted cell spans them. `width` is a row's usual cells."""
        stretch, open_quote = Stretch("", 1), None
        for block in blocks:
            text = stretch.text + block
            self._refuse_long_records(text)
            stretch = Stretch(self._unpadded(text), stretch.first_line)
            open_quote = self._open_quote(stretch, width)
            if open_quote is None:
                yield stretch
                stretch = stretch.after(len(stretch.text))
            elif len(stretch.text) > limits.ROW_BYTES.most:
                break
        if open_quote is not None:
            raise self._unclosed(stretch, open_quote)

    def records(self, stretch: Stretch) -> Iterator[re.Match[str]]:
        """Each record of the stretch, skipping empty lines."""
        return self._record.finditer(stretch.text)

    def line_of(self, stretch: Stretch, record: int) -> int:
        return stretch.line_at(next(islice(self.records(stretch), record, None)).start())

    def width_of(self, record: str) -> int:
        return len(self._cell.findall(record))

    def tables(self, stretch: Stretch, width: int) -> Iterator[pa.Table]:
        """A row of strings for each record, in `width` columns or as `evened` gives them."""
        try:
            table = self._split(stretch.text, width)
        except pa.ArrowInvalid:
            records = (record[0] for record in self.records(stretch))
            while some := list(islice(records, _EVENED_CELLS // width)):
                yield self.evened(some, width)
        else:
            yield table

    def evened(self, records: Iterable[str], width: int) -> pa.Table:
        """Short records are filled with blanks. A spare column shows a long one's stray cell."""
        lines = []
        for record in records:
            cells = self._cell.findall(record) if '"' in record else record.split(self._separator)
            strays = (cell for cell in cells[width:] if cell.strip('"').strip())
            row = [*cells[:width], *[""] * (width - len(cells)), next(strays, "")]
            lines.append(self._separator.join(row))
        return self._split("\n".join(lines), width + 1)

    def _split(self, text: str, width: int) -> pa.Table:
        from pyarrow import csv

        # After a line break, Arrow does not take a cell's first character for a byte-order mark.
        data, names = f"\n{text}".encode(), list(map(str, range(width)))
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=self._separator, newlines_in_values='"' in text),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    def _refuse_long_records(self, text: str) -> None:
        most = limits.ROW_BYTES.most
        could_hold_one = len(text) * _MOST_BYTES_A_CHARACTER > most
        if could_hold_one and any(len(r[0].encode()) > most for r in self._record.finditer(text)):
            raise _too_long(self._name)

    def _unpadded(self, text: str) -> str:
        """Without the spaces around quoted cells, behind which Arrow would not see the quotes."""
        is_padded = '"' in text and (' "' in text or '" ' in text)
        return self._padded.sub(r"\1", text) if is_padded else text

    def _open_quote(self, stretch: Stretch, width: int) -> int | None:
        """Where a quote opens that only later text can close."""
        text, position = stretch.text, stretch.text.find('"')
        while position >= 0 and (harmless := self._harmless.match(text, position)):
            start = harmless.end()
            if start == len(text):
                break
            if not (cell := self._quoted.match(text, start)):
                return start
            if not self._end_of_cell.match(text, cell.end()):
                raise self._unclosed(stretch, start)  # It ran into another cell's opening quote.
            if cell[0].count(self._separator) >= width - 1 and not self._notes.warnings:
                self._notes.warnings.append(
                    f"{self._name} has a quoted cell from line {stretch.line_at(start)} to line"
                    f" {stretch.line_at(cell.end())}. If those lines are rows, remove its quotes."
                )
            position = cell.end()
        return None

    def _unclosed(self, stretch: Stretch, quote: int) -> MlgoscopeError:
        return MlgoscopeError(
            f"{self._name} has a quote on line {stretch.line_at(quote)} that is not closed at the"
            " end of its cell. Close it, or remove it."
        )
