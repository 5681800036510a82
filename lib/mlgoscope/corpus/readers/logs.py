"""Read LLVM's training logs, and captures of its interactive channel.

Records whose ids have equally many digits lie at one stride. A regular expression checks such a
run in one call, skipping the payloads, and numpy then views it as a table.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mlgoscope.advisors.reserved import REWARD
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, counted, first_line
from mlgoscope.corpus.columns import repeated
from mlgoscope.corpus.files import File, Notes
from mlgoscope.corpus.log_format import LogHeader, parse_header
from mlgoscope.corpus.readers.companions import companion_columns, recorded_rows
from mlgoscope.ir.specs import Array, Columns, row_count

_CHUNK_BYTES = 8 << 20
_HEADER = re.compile(rb'\{\s*"(features|advice|score)"\s*:\s*(\[\s*)?\{')
_OBSERVATION = re.compile(rb'\{ ?"observation": ?(\d{1,18}) ?\}\n')
_OUTCOME = re.compile(rb'\{ ?"outcome": ?\d{1,18} ?\}\n')
# Nearly every context is a symbol, which needs no JSON parser.
_SYMBOL_CONTEXT = re.compile(rb'\{"context":"([\w.$]{1,4096})"\}\n')
_LONGEST_TAG = 40


def is_log(head: bytes) -> bool:
    return bool(_HEADER.match(head)) or b'{"features":[{'.startswith(head)


def read_log(file: File, notes: Notes) -> Iterator[Columns]:
    parser = _Parser(file.name)
    extras: Columns | None = None
    for batch in parser.batches(file, notes):
        if extras is None:
            extras = companion_columns(file, parser.header, notes)
        if extras and row_count(extras) < parser.rows:
            notes.warnings.append(f"The file beside {file.name} has too few rows, and was ignored.")
            extras = {}
        rows = slice(parser.rows - row_count(batch), parser.rows)
        yield batch | {name: values[rows] for name, values in extras.items()}
    recorded = row_count(extras or {}) if parser.rows else recorded_rows(file)
    if parser.rows < recorded and not notes.warnings:
        notes.warnings.append(
            f"{file.name} holds {parser.rows:,} of the {recorded:,} rows that were recorded."
        )


class _Run(NamedTuple):
    context: str
    payloads: Array
    ids: Array
    rewards: Array | None


@lru_cache(maxsize=256)
def _run_pattern(tag: bytes, size: int, outcome_tag: bytes, score_size: int) -> re.Pattern[bytes]:
    """Matches any number of records with these tags, in which 0 stands for any digit."""
    record = re.escape(tag).replace(b"0", b"[0-9]") + rb".{%d}+\n" % size
    if outcome_tag:
        record += re.escape(outcome_tag).replace(b"0", b"[0-9]") + rb".{%d}+\n" % score_size
    return re.compile(rb"(?:%s)*+" % record, re.DOTALL)


_ZERO_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)


class _Parser:
    header: LogHeader

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows = 0
        self._started = False
        self._context = ""
        self._runs: list[_Run] = []
        self._data = b""
        self._position = 0
        self._offset = 0

    def batches(self, file: File, notes: Notes) -> Iterator[Columns]:
        with file.open() as stream:
            # Most logs are small, and a buffer far larger than the file is slow to allocate.
            at_end, wanted = False, min(file.stamp.size + 1, _CHUNK_BYTES)
            while not at_end:
                chunk = stream.read(wanted)
                at_end, wanted = len(chunk) < wanted, _CHUNK_BYTES
                self._offset += self._position
                self._data, self._position = self._data[self._position :] + chunk, 0
                yield from self._parse(at_end)
        if self._position < len(self._data):
            notes.warnings.append(self._cut_short())

    def _parse(self, at_end: bool) -> Iterator[Columns]:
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
        self._opaque_record = np.dtype((np.void, self.header.record.itemsize))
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
        payloads = np.ndarray((rows,), self._opaque_record, data, tag.end(), (stride,))
        rewards = None
        if score and outcome:
            rewards = np.ndarray((rows,), score.dtype, data, outcome.end(), (stride,))
        self._runs.append(_Run(self._context, payloads, self._ids(tag, rows, stride), rewards))
        self._position += rows * stride
        return True

    def _ids(self, tag: re.Match[bytes], rows: int, stride: int) -> Array:
        first, digits = int(tag[1]), len(tag[1])
        last = tag.start(1) + (rows - 1) * stride
        if int(self._data[last : last + digits]) == first + rows - 1:
            return np.arange(first, first + rows)
        return np.ndarray((rows,), f"S{digits}", self._data, tag.start(1), (stride,)).astype(
            np.int64
        )

    def _flush(self) -> Iterator[Columns]:
        runs, self._runs = self._runs, []
        if not runs:
            return
        batch = self.header.columns(np.concatenate([run.payloads for run in runs]))
        rows = row_count(batch)
        batch["module"] = repeated(self.name, rows)
        contexts = np.array([run.context for run in runs], object)
        batch["context"] = contexts.repeat([len(run.ids) for run in runs])
        batch["observation"] = np.concatenate([run.ids for run in runs])
        if self.header.score:
            batch[REWARD] = np.concatenate(
                [np.full(len(r.ids), np.nan, "f") if r.rewards is None else r.rewards for r in runs]
            )
        self.rows += rows
        yield batch

    @property
    def _byte(self) -> int:
        return self._offset + self._position

    def _damaged(self, expected: str) -> MlgoscopeError:
        return MlgoscopeError(
            f"{self.name} is damaged at byte {self._byte:,}: expected {expected}. Logs are binary; "
            "editing one, or copying it as text, breaks it."
        )

    def _cut_short(self) -> str:
        if not self._started:
            raise MlgoscopeError(f"{self.name} ends inside its header, so it holds no rows.")
        tag = _OBSERVATION.match(self._data, self._position)
        place = f"observation {int(tag[1])}" if tag else "a record"
        return (
            f"{self.name} ends inside {place} (byte {self._offset + len(self._data):,}). The "
            f"compiler probably stopped while writing it. The {counted(self.rows, 'complete row')} "
            f"before it {'was' if self.rows == 1 else 'were'} read."
        )
