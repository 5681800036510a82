"""Take out of a compile command whatever would write to the user's tree or yield no object."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from mlgoscope.core.files import reporting_os_errors

_LAUNCHERS = {"ccache", "sccache", "distcc", "icecc", "buildcache", "gomacc", "env"}

_DROPPED_WITH_VALUE = {
    "-o", "--output", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics", "-dependency-file",
    "-serialize-diagnostic-file", "-opt-record-file", "-split-dwarf-output", "-dumpdir",
    "-stack-usage-file",
}  # fmt: skip
_DROPPED = re.compile(
    r"-[cSE]|--|-M(M?D?|[PGV])|-M[FTQJ].+|-o(?!bj|pt-|rder).+|--output=.*|-Wp,-MM?D,.*|--?save-(temps|stats).*"
    r"|-ftime-trace.*|-f(save-optimization-record|optimization-record-).*|-fproc-stat-report.*"
    r"|-flto(=.*|-unit)?|-fwhole-program-vtables|-emit-llvm(-bc)?|-fsyntax-only|-fembed-bitcode.*"
    r"|-fcrash-diagnostics.*|-f(module-output|thin-link-bitcode).*|-f(color-diagnostics|diagnostics-color.*)"
    r"|-f(no-)?sanitize[\w-]*[=-]cfi[\w-]*|-fvirtual-function-elimination|-f(no-)?fat-lto-objects"
    r"|-stats-file=.*|-coverage-notes-file=.*"
)
_TAKES_A_VALUE = {
    "-I", "-D", "-U", "-x", "-include", "-imacros", "-isystem", "-iquote", "-idirafter",
    "-isysroot", "-include-pch", "-mllvm", "-Xclang", "-target", "-main-file-name",
    "-Xpreprocessor", "-Xassembler",
}  # fmt: skip
_SOURCE = re.compile(r"[^-].*\.(c|cc|cp|cpp|cxx|c\+\+|C|m|mm|i|ii|ll|bc|s|S)")


def without_launchers(arguments: Sequence[str]) -> list[str]:
    words = list(arguments)
    while len(words) > 1 and (Path(words[0]).name in _LAUNCHERS or re.match(r"\w+=", words[0])):
        words.pop(0)
    return words


def split_flags(arguments: Sequence[str], directory: Path) -> tuple[list[str], list[str]]:
    """The flags that may stay, and the source files."""
    flags: list[str] = []
    sources: list[str] = []
    words = _expanded(arguments, directory)
    for word in words:
        if word in _DROPPED_WITH_VALUE:
            next(words, None)
        elif word in _TAKES_A_VALUE:
            value = next(words, "")
            if word == "-Xclang" and value in _DROPPED_WITH_VALUE:
                next(words, None), next(words, None)
            elif word != "-Xclang" or not _DROPPED.fullmatch(value):
                flags += [word, value]
        elif not _DROPPED.fullmatch(word):
            (sources if _SOURCE.fullmatch(word) else flags).append(word)
    return flags, sources


def _expanded(arguments: Sequence[str], directory: Path) -> Iterator[str]:
    for word in arguments:
        if word.startswith("@") and (directory / word[1:]).is_file():  # Else clang says so.
            with reporting_os_errors(f"read the response file {word[1:]}"):
                yield from shlex.split((directory / word[1:]).read_text(errors="surrogateescape"))
        else:
            yield word
