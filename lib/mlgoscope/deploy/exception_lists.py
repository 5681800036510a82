"""exceptions.csv: the calls where a plugin overrules its policy. docs/formats.md describes it."""

import csv
import io
from collections.abc import Mapping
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
"""By the end of each source's path. One with no answers keeps a shorter name from matching it."""

_COLUMNS = ("version", "source", "caller", "callee", "number", "answer")
_FOR_READERS = "in_short"
_ANSWERS = {INLINER.decision_kind.label(answer): bool(answer) for answer in (0, 1)}
_MOST_NUMBER = 2**31 - 1
_NO_CALL = Call("", "", 0)
_SEPARATORS = ",;\t"


def exceptions_text(exceptions: Exceptions) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_COLUMNS, _FOR_READERS])
    for source, call, inlines in lines_of(exceptions):
        if call == _NO_CALL:
            writer.writerow([VERSION, guarded(source), "", "", 0, "", "no exceptions"])
            continue
        caller, callee = (short_name(demangled(name)) for name in (call.caller, call.callee))
        names = map(guarded, (source, call.caller, call.callee))
        answer = INLINER.decision_kind.label(int(inlines))
        writer.writerow([VERSION, *names, call.number, answer, guarded(f"{callee} in {caller}")])
    return text.getvalue()


def entry_count(exceptions: Exceptions) -> int:
    return sum(map(len, exceptions.values()))


def lines_of(exceptions: Exceptions) -> list[tuple[str, Call, bool]]:
    """Sorted. A source with no answers has one, whose call is never asked about."""
    return sorted(
        (source, *each)
        for source, own in exceptions.items()
        for each in (own or {_NO_CALL: False}).items()
    )


def read_exceptions(source: StrPath) -> Exceptions:
    path = Path(source).expanduser()
    with reporting_os_errors(f"read {path}"):
        limits.EXCEPTIONS_BYTES.enforce(path.stat().st_size, str(path))
        text = path.read_text("utf-8-sig", errors="replace")
    first, *lines = text.split("\n")
    separator, number = max(_SEPARATORS, key=first.count), 1
    found: dict[str, dict[Call, bool]] = {}
    try:
        header = _cells(first, separator)
        columns = _columns(header)
        for number, line in enumerate(lines, 2):  # noqa: B007  # The error below names it.
            if any(cells := _cells(line, separator)):
                _add(found, *_picked(cells, columns, len(header)))
    except (ValueError, csv.Error) as error:
        raise MlgoscopeError(f"{path} is damaged at line {number}: {error}.") from error
    return found


def source_called(path: Path, exceptions: Exceptions) -> str | None:
    """As the plugin finds it: the longest name with which the source's whole path ends."""
    endings = ("/".join(path.parts[start:]) for start in range(1, len(path.parts)))
    return next((name for name in endings if name in exceptions), None)


def _cells(line: str, separator: str) -> list[str]:
    if "\0" in line or "\ufffd" in line:
        raise ValueError("it is not UTF-8 text")
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        raise ValueError("it has a merge conflict")
    if line.count('"') % 2:
        raise ValueError("a quote is not closed")
    (cells,) = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
    return [cell.strip() for cell in cells]


def _columns(header: list[str]) -> list[int]:
    if missing := [name for name in _COLUMNS if name not in header]:
        raise ValueError(f"the header lacks {listing(missing)}. `mlgoscope headroom` writes one")
    return list(map(header.index, _COLUMNS))


def _picked(cells: list[str], columns: list[int], width: int) -> list[str]:
    if len(cells) > width:
        raise ValueError(f"it has {len(cells)} cells, and the header only {width}")
    if len(cells) <= max(columns):
        raise ValueError(f"it has {len(cells)} of the {max(columns) + 1} cells that it needs")
    return [unguarded(cells[column]) for column in columns]


def _add(found: dict[str, dict[Call, bool]], version: str, source: str, *entry: str) -> None:
    if version != str(VERSION):
        raise ValueError(f"its version is {version!r}, and this mlgoscope reads only {VERSION}")
    if "\\" in source or {"", ".", ".."}.intersection(source.split("/")):
        raise ValueError(f"{source} is not a path within the project, with / between its parts")
    answers = found.setdefault(source, {})
    caller, callee, _, answer = entry
    if caller or callee or answer:
        call, inlines = _entry(*entry)
        if answers.setdefault(call, inlines) != inlines:
            raise ValueError("an earlier line gives the same call the other answer")


def _entry(caller: str, callee: str, number: str, answer: str) -> tuple[Call, bool]:
    if not (caller and callee):
        raise ValueError("a name is empty")
    if not (number.isdecimal() and 1 <= int(number) <= _MOST_NUMBER):
        raise ValueError(f"the number {number!r} is not a count from 1")
    if answer not in _ANSWERS:
        raise ValueError(f"the answer {answer!r} is neither {' nor '.join(map(repr, _ANSWERS))}")
    return Call(caller, callee, int(number)), _ANSWERS[answer]
