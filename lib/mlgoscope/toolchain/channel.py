"""Be the other end of LLVM's InteractiveModelRunner: read observations, write decisions."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from mlgoscope.corpus.log_format import LogHeader, parse_header
from mlgoscope.ir.specs import Columns
from mlgoscope.toolchain.process import CompileError, Start

Decider = Callable[[LogHeader, bytes, int], float]
"""From the header, one observation's payload and its number in the compile, to the decision."""


@dataclass
class Exchange:
    """Everything that was asked and answered in one compile."""

    header: LogHeader | None = None
    tags: list[bytes] = field(default_factory=list)
    """What came before each payload: any context lines, then its observation line."""
    payloads: list[bytes] = field(default_factory=list)
    decisions: list[float] = field(default_factory=list)
    contexts: list[tuple[str, int]] = field(default_factory=list)
    """Each module or function that was taken up, and how many questions had come before it."""

    @property
    def asked(self) -> list[tuple[str, int]]:
        """The contexts that brought questions, and how many."""
        spans = pairwise([*self.contexts, ("", len(self.payloads))])
        return [(name, end - start) for (name, start), (_, end) in spans if end > start]

    def columns(self) -> Columns:
        return self.header.columns(b"".join(self.payloads)) if self.header else {}


def converse(
    command: Sequence[str],
    channel_flags: Sequence[str],
    start: Start,
    decide: Decider,
    exchange: Exchange | None = None,
) -> Exchange:
    """`channel_flags` go at the end of the command, with the pipes' path in place of {base}."""
    with (
        tempfile.TemporaryDirectory() as folder,
        open_pipe(Path(folder, "channel.out")) as questions,
        open_pipe(Path(folder, "channel.in")) as answers,
    ):
        flags = [flag.replace("{base}", f"{folder}/channel") for flag in channel_flags]
        host = _Host(decide, answers, exchange or Exchange())
        with start([*command, *flags]) as compilation:
            compilation.watch(questions)
            while True:
                ready = compilation.ready()
                if questions in ready:
                    host.receive(os.read(questions, 1 << 16))
                elif compilation.has_ended(ready):
                    break
    return host.exchange


@contextmanager
def open_pipe(path: Path) -> Iterator[int]:
    """A named pipe, made if need be. Opened for both reading and writing, it never blocks in open
    and never ends, so it does not matter whether the other side gets as far as opening it."""
    if not path.exists():
        os.mkfifo(path)
    descriptor = os.open(path, os.O_RDWR)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class _Host:
    """Our end of the channel: it splits the stream into questions, and answers each."""

    def __init__(self, decide: Decider, answers: int, exchange: Exchange) -> None:
        self.exchange = exchange
        self._decide, self._answers = decide, answers
        self._pending = self._contexts = b""

    def receive(self, data: bytes) -> None:
        pending, exchange = self._pending + data, self.exchange
        while end := pending.find(b"\n") + 1:
            line, header = pending[:end], exchange.header
            if header and header.advice and line.startswith(b'{"observation"'):
                size = header.record.itemsize
                if len(pending) <= end + size:
                    break
                payload = pending[end : end + size]
                decision = self._decide(header, payload, len(exchange.payloads))
                os.write(self._answers, np.array(decision, header.advice.dtype).tobytes())
                exchange.tags.append(self._contexts + line)
                exchange.payloads.append(payload)
                exchange.decisions.append(decision)
                self._contexts, end = b"", end + size + 1
            elif line.startswith(b'{"context"'):
                self._contexts += line
                exchange.contexts.append((_context(line), len(exchange.payloads)))
            else:
                exchange.header = self._header(line)
            pending = pending[end:]
        self._pending = pending

    def _header(self, line: bytes) -> LogHeader:
        try:
            header = parse_header(line)
        except ValueError as error:
            raise _unknown(line) from error
        if self.exchange.header not in (None, header):
            raise CompileError("The compiler changed its features in mid-compile.")
        return header


def _context(line: bytes) -> str:
    try:
        return str(json.loads(line.decode(errors="replace"))["context"])
    except ValueError as error:
        raise _unknown(line) from error


def _unknown(line: bytes) -> CompileError:
    return CompileError(f"The compiler sent {line[:60]!r}, which is not LLVM's protocol.")
