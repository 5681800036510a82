"""Read LLVM's training logs, and captures of its interactive channel.

Records whose ids have equally many digits lie at one stride. A regular expression checks such a
run in one call, skipping the payloads.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, counted, first_line
from mlgoscope.corpus.files import File, Notes
from mlgoscope.corpus.log_format import LogHeader, parse_header
from mlgoscope.corpus.readers.companions import companion_columns, recorded_rows
from mlgoscope.corpus.readers.records import RecordRun, Records
from mlgoscope.ir.specs import Columns, row_count, take

_CHUNK_BYTES = 8 << 20
_HEADER = re.compile(rb'\{\s*("features"\s*:\s*\[|"(advice|score)"\s*:)\s*\{')
_OBSERVATION = re.compile(rb'\{ ?"observation": ?(\d{1,18}) ?\}\n')
_OUTCOME = re.compile(rb'\{ ?"outcome": ?\d{1,18} ?\}\n')
# Nearly every context is a symbol or a path, which needs no JSON parser.
_SYMBOL_CONTEXT = re.compile(rb'\{"context":"([\w.$/-]{0,4096})"\}\n')
_LONGEST_TAG = 40


def is_log(head: bytes) -> bool:
    return bool(_HEADER.match(head)) or b'{"features":[{'.startswith(head)


def read_log(file: File, notes: Notes, contents: bytes | None = None) -> Iterator[Records]:
    """A log's records. Pass the file's `contents` if they have been read already."""
    parser = _Parser(file.name)
    extras: Columns | None = None
    for records in parser.read(file) if contents is None else parser.parse(contents, at_end=True):
        if extras is None:
            extras = companion_columns(file, records.header, notes)
        if extras and row_count(extras) < parser.rows:
            notes.warnings.append(f"The file beside {file.name} has too few rows, and was ignored.")
            extras = {}
        if extras:
            records.extras.update(take(extras, slice(parser.rows - records.rows, parser.rows)))
        yield records
    if parser.is_cut_short:
        notes.warnings.append(parser.cut_short())
    recorded = row_count(extras or {}) if parser.rows else recorded_rows(file)
    if parser.rows < recorded and not notes.warnings:
        notes.warnings.append(
            f"{file.name} holds {parser.rows:,} of the {recorded:,} rows that were recorded."
        )


@lru_cache(maxsize=256)
def _run_pattern(tag: bytes, size: int, outcome_tag: bytes, score_size: int) -> re.Pattern[bytes]:
    """Matches any number of records with these tags, in which 0 stands for any digit."""
    record = re.escape(tag).replace(b"0", b"[0-9]") + rb".{%d}+\n" % size
    if outcome_tag:
        record += re.escape(outcome_tag).replace(b"0", b"[0-9]") + rb".{%d}+\n" % score_size
    return re.compile(rb"(?:%s)*+" % record, re.DOTALL)


_ZERO_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)


class _Parser:
    """Finds the records of one log, a chunk of bytes at a time."""

    header: LogHeader

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows = 0
        self._started = False
        self._context = ""
        self._runs: list[RecordRun] = []
        self._data = b""
        self._position = 0
        self._offset = 0

    def read(self, file: File) -> Iterator[Records]:
        with file.open() as stream:
            # A buffer far larger than the file is slow to allocate.
            at_end, wanted = False, min(file.stamp.size + 1, _CHUNK_BYTES)
            while not at_end:
                chunk = stream.read(wanted)
                at_end, wanted = len(chunk) < wanted, _CHUNK_BYTES
                yield from self.parse(chunk, at_end)

    def parse(self, chunk: bytes, at_end: bool) -> Iterator[Records]:
        self._offset += self._position
        self._data, self._position = self._data[self._position :] + chunk, 0
        while self._position < len(self._data):
            if self._started and (tag := _OBSERVATION.match(self._data, self._position)):
                if not self._read_run(tag, at_end):
                    break
                continue
            if self._started and (symbol := _SYMBOL_CONTEXT.match(self._data, self._position)):
                self._context, self._position = symbol[1].decode(), symbol.end()
                continue
            end = self._data.find(b"\n", self._position)
            length = (end if end >= 0 else len(self._data)) - self._position
            if length > limits.LOG_LINE_BYTES.most:
                limits.LOG_LINE_BYTES.enforce(length, f"{self.name}, at byte {self._byte:,},")
            if end < 0:
                break
            line = self._data[self._position : end]
            if _HEADER.match(line):
                yield from self._flush()  # Each codegen unit writes a header of its own.
                self._read_header(line)
            else:
                self._read_context(line)
            self._position = end + 1
        yield from self._flush()

    def _read_header(self, line: bytes) -> None:
        try:
            self.header = parse_header(line)
        except (ValueError, MlgoscopeError) as error:
            raise MlgoscopeError(f"{self.name} has a bad header: {first_line(error)}") from error
        self._started = True

    def _read_context(self, line: bytes) -> None:
        try:
            self._context = str(json.loads(line.decode(errors="replace"))["context"])
            self._context.encode()
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self._damaged(f"a context or an observation, but found {line[:30]!r}") from None

    def _read_run(self, tag: re.Match[bytes], at_end: bool) -> bool:
        """Take the records from here on that are as long as this one, if it is complete."""
        data, start, score = self._data, self._position, self.header.score
        size = self.header.record.itemsize
        end = tag.end() + size + 1
        score_size = score.size * score.dtype.itemsize if score else 0
        if end + (0 if at_end else _LONGEST_TAG + score_size) > len(data):
            return False
        outcome = _OUTCOME.match(data, end) if score else None
        if outcome and outcome.end() + score_size >= len(data):
            outcome = None
        outcome_tag = outcome[0].translate(_ZERO_DIGITS) if outcome else b""
        stride = (outcome.end() + score_size + 1 if outcome else end) - start
        pattern = _run_pattern(tag[0].translate(_ZERO_DIGITS), size, outcome_tag, score_size)
        # A record without its outcome goes alone, since the next may have one.
        run = pattern.match(data, start, end if score and not outcome else len(data))
        rows = (run.end() - start) // stride if run else 0
        if not rows:
            raise self._damaged(f"a record of {size:,} bytes and a newline, as the header says")
        first, reward = int(tag[1]), outcome.end() if outcome else 0
        to_last = (rows - 1) * stride
        if int(data[tag.start(1) + to_last : tag.end(1) + to_last]) == first + rows - 1:
            self._runs.append(RecordRun(self._context, first, rows, stride, tag.end(), reward))
        else:  # Rows were cut out, so each has to be asked for its id.
            for shift in range(0, to_last + 1, stride):
                own = int(data[tag.start(1) + shift : tag.end(1) + shift])
                starts = tag.end() + shift, reward and reward + shift
                self._runs.append(RecordRun(self._context, own, 1, stride, *starts))
        self._position += rows * stride
        return True

    def _flush(self) -> Iterator[Records]:
        if self._runs:
            records = Records(self.name, self.header, self._data, self._runs)
            self.rows, self._runs = self.rows + records.rows, []
            yield records

    @property
    def is_cut_short(self) -> bool:
        return self._position < len(self._data)

    @property
    def _byte(self) -> int:
        return self._offset + self._position

    def _damaged(self, expected: str) -> MlgoscopeError:
        return MlgoscopeError(
            f"{self.name} is damaged at byte {self._byte:,}: expected {expected}. Logs are binary; "
            "editing one, or copying it as text, breaks it."
        )

    def cut_short(self) -> str:
        if not self._started:
            raise MlgoscopeError(f"{self.name} ends inside its header, so it holds no rows.")
        tag = _OBSERVATION.match(self._data, self._position)
        place = f"observation {int(tag[1])}" if tag else "a record"
        return (
            f"{self.name} ends inside {place} (byte {self._offset + len(self._data):,}). The "
            f"compiler probably stopped while writing it. The {counted(self.rows, 'complete row')} "
            f"before it {'was' if self.rows == 1 else 'were'} read."
        )
