"""exceptions.csv: the calls where a plugin overrules its policy. docs/formats.md describes it."""

import csv
import io
from collections.abc import Iterator, Mapping
from pathlib import Path

from mlgoscope.advisors import INLINER
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.core.files import StrPath, reporting_os_errors
from mlgoscope.core.names import demangled, short_name
from mlgoscope.corpus.spreadsheet import guarded, unguarded
from mlgoscope.pricing.rollouts import Call

VERSION = 1

Answers = Mapping[Call, bool]
"""Whether to inline each of one source's calls."""
Exceptions = Mapping[str, Answers]
"""By the end of each source's path."""

_COLUMNS = ("version", "source", "caller", "callee", "number", "answer")
_FOR_READERS = "in_short"
_ANSWERS = {INLINER.decision_kind.label(answer): bool(answer) for answer in (0, 1)}
_MOST_NUMBER = 2**31 - 1


def exceptions_text(exceptions: Exceptions) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_COLUMNS, _FOR_READERS])
    for source, call, inlines in entries_of(exceptions):
        caller, callee = (short_name(demangled(name)) for name in (call.caller, call.callee))
        names = map(guarded, (source, call.caller, call.callee))
        answer = INLINER.decision_kind.label(int(inlines))
        writer.writerow([VERSION, *names, call.number, answer, guarded(f"{callee} in {caller}")])
    return text.getvalue()


def entries_of(exceptions: Exceptions) -> list[tuple[str, Call, bool]]:
    return sorted((source, *each) for source, own in exceptions.items() for each in own.items())


def read_exceptions(source: StrPath) -> Exceptions:
    path = Path(source).expanduser()
    with reporting_os_errors(f"read {path}"):
        limits.EXCEPTIONS_BYTES.enforce(path.stat().st_size, str(path))
        text = path.read_text("utf-8-sig", errors="replace")
    found: dict[str, dict[Call, bool]] = {}
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    try:
        for name, call, inlines in _entries(reader):
            if found.setdefault(name, {}).setdefault(call, inlines) != inlines:
                raise ValueError("an earlier line gives the same call the other answer")
    except (ValueError, csv.Error) as error:
        line = max(reader.line_num, 1)
        raise MlgoscopeError(f"{path} is damaged at line {line}: {error}.") from error
    return found


def source_called(path: Path, exceptions: Exceptions) -> str | None:
    """As the plugin finds it: the longest name with which the source's whole path ends."""
    endings = ("/".join(path.parts[start:]) for start in range(1, len(path.parts)))
    return next((name for name in endings if name in exceptions), None)


def _entries(reader: Iterator[list[str]]) -> Iterator[tuple[str, Call, bool]]:
    header = [name.strip() for name in next(reader, [])]
    if missing := [name for name in _COLUMNS if name not in header]:
        raise ValueError(f"the header lacks {listing(missing)}. `mlgoscope headroom` writes one")
    for cells in filter(any, reader):
        if len(cells) != len(header):
            raise ValueError(f"it has {len(cells)} of the header's {len(header)} cells")
        yield _entry(*(cells[header.index(name)] for name in _COLUMNS))


def _entry(
    version: str, source: str, caller: str, callee: str, number: str, answer: str
) -> tuple[str, Call, bool]:
    if version.strip() != str(VERSION):
        raise ValueError(f"its version is {version!r}, and this mlgoscope reads only {VERSION}")
    source, caller, callee = map(unguarded, (source, caller, callee))
    if not all(
        name and "\0" not in name and "\ufffd" not in name for name in (source, caller, callee)
    ):
        raise ValueError("a name is empty, or is not UTF-8 text")
    if {"", ".", ".."}.intersection(source.split("/")):
        raise ValueError(f"{source} is not a path within the project")
    if not (number.strip().isdecimal() and 1 <= int(number) <= _MOST_NUMBER):
        raise ValueError(f"the number {number!r} is not a count from 1")
    if answer.strip() not in _ANSWERS:
        raise ValueError(f"the answer {answer!r} is neither {' nor '.join(map(repr, _ANSWERS))}")
    return source, Call(caller, callee, int(number)), _ANSWERS[answer.strip()]
