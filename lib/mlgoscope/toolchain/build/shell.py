"""Read a build's shell lines. They are only ever read: no shell is given them."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

_OPERATORS = {"&&", "||", ";", "|", ">", ">>", "2>", "2>&1", "<"}
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)


class Invocation(NamedTuple):
    """One program of a shell line, with its arguments, and the folder that it runs in."""

    directory: Path
    words: list[str]


def split_line(line: str) -> list[str]:
    """As `shlex.split`, which however keeps the backslash in CMake's "\\$ORIGIN"."""

    def unescaped(quoted: re.Match[str]) -> str:
        if not quoted[0].startswith('"'):
            return quoted[0]
        return re.sub(r"\\([$`])|(\\.)", r"\1\2", quoted[0])

    return shlex.split(_QUOTED.sub(unescaped, line))


def invocations(words: Sequence[str], directory: Path) -> Iterator[Invocation]:
    """The programs of a line such as `cd x && cc -c a.c && touch done`."""
    for is_operator, group in groupby(words, _OPERATORS.__contains__):
        step = list(group)
        if step[0] == "cd":
            directory = directory / step[-1]
        elif not is_operator:
            yield Invocation(directory, step)


def paths_in(line: str, directory: Path) -> list[Path]:
    """Every file that a line could name, as a word or after an option's `=`."""
    return [
        located(step.directory, word.rpartition("=")[2])
        for step in invocations(split_line(line), directory)
        for word in step.words
    ]


def located(directory: Path, name: str) -> Path:
    """The one path of a file, however a command spells it. The file need not exist."""
    folder, _, last = os.path.normpath(directory / name).rpartition(os.sep)
    return Path(os.path.realpath(folder or os.sep), last)
