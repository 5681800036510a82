"""Tell what one of a build's commands does: its compiler, its sources, and whether it compiles."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from mlgoscope.toolchain.build.flags import (
    TAKES_A_VALUE,
    Option,
    bare,
    expanded,
    options_of,
    words_of,
)
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.shell import invocations, located

COMPILER = re.compile(
    r"([\w.]+-)*(clang|clang\+\+|gcc|g\+\+|cc|c\+\+|cc1|cc1plus|icc|icx|icpc|icpx)(-[\d.]+)?"
)
CL = re.compile(r"(clang-cl(-[\d.]+)?|cl)(\.exe)?")
"""The compilers that take Microsoft's options."""
SOURCE = re.compile(
    r"[^-].*\.(c|cc|cp|cpp|cxx|c\+\+|C|cppm|ccm|cxxm|c\+\+m|ixx|m|mm|i|ii|ll|bc|s|S)"
)
_HEADER = re.compile(r"[^-].*\.(h|hh|hpp|hxx|H)")
_LANGUAGE = re.compile(r"(objective-)?c(\+\+)?|c\+\+-module|.*cpp-output|assembler(-with-cpp)?|ir")
_NO_OBJECT = {"-E", "-M", "-MM", "-fsyntax-only"}


@dataclass(frozen=True)
class Command:
    """One run of a compiler, as a build's command line spells it."""

    directory: Path
    launcher: tuple[str, ...]
    compiler: str
    options: list[Option]
    file: str | None
    """The file that the database says it is about."""
    response_files: tuple[str, ...] = ()

    @classmethod
    def parse(
        cls, words: Sequence[str], directory: Path, file: str | None = None
    ) -> "Command | None":
        """None if it runs no compiler. Ninja lists whole shell lines, as in `cd x && cc -c a.c`."""
        for folder, step in invocations(words, directory):
            if (start := _compiler_in(step)) is not None:
                read: list[str] = []
                options = options_of(expanded(step[start + 1 :], folder, read))
                return cls(folder, tuple(step[:start]), step[start], options, file, tuple(read))
        return None

    @property
    def dropped_launcher(self) -> list[str]:
        """The words before the compiler, other than those that set its environment."""
        return [w for w in self.launcher if Path(w).name != "env" and not environment_in([w])]

    @property
    def is_auxiliary(self) -> bool:
        """Whether it is a driver's own child, or only reads its source."""
        flags = {bare(option)[0] for option in self.options}
        is_child = "cc1" in Path(self.compiler).name or flags & {"-cc1", "-cc1as"}
        return bool(is_child or flags & _NO_OBJECT or "scan-deps" in " ".join(self.launcher))

    @property
    def precompiled_header(self) -> tuple[Path, Path] | None:
        """The file that it writes and the header that it reads, if that is what it does."""
        values = {option[0]: option[-1] for option in self.options}
        inputs = [
            word for word, *_ in self.options if _HEADER.fullmatch(word) or self._is_file(word)
        ]
        if not inputs:
            return None
        is_header = (
            self._language.endswith("-header") if self._language else _HEADER.fullmatch(inputs[-1])
        )
        if not is_header:
            return None
        header = self.resolved(inputs[-1])
        return self.resolved(values.get("-o", f"{header}.pch")), header

    @property
    def flag_options(self) -> list[Option]:
        return [option for option in self.options if not self._is_source(option[0])]

    def modules(self) -> list[Module]:
        """One for each source that it compiles in a language that clang has."""
        if self._language and not _LANGUAGE.fullmatch(self._language):
            return []
        flags = words_of(self.flag_options)
        sources = [word for word, *_ in self.options if self._is_source(word)]
        if not sources and self.file and SOURCE.fullmatch(self.file):
            sources = [self.file]
        own = [source for source in sources if self._is_file(source)]
        named = [o[1] for o in self.options if o[0] == "-o"] if len(sources) == 1 else []
        outputs = {s: named[-1] if named else f"{Path(s).stem}.o" for s in own or sources}
        environment = environment_in(self.launcher)
        return [
            Module(
                "",
                self.directory,
                self.compiler,
                flags,
                source,
                located(self.directory, output),
                environment,
                self.response_files,
            )
            for source, output in outputs.items()
        ]

    def resolved(self, name: str) -> Path:
        return Path(os.path.normpath(self.directory / name))

    @cached_property
    def _language(self) -> str:
        """What -x says, if it is given."""
        named = ["".join(o)[2:] for o in map(bare, self.options) if o[0].startswith("-x")]
        return next((name for name in reversed(named) if name != "none"), "")

    def _is_file(self, word: str) -> bool:
        return self.file is not None and self.resolved(word) == self.resolved(self.file)

    def _is_source(self, word: str) -> bool:
        """With -x, a source may have any suffix. A folder may have a source's, as json.cpp has."""
        if SOURCE.fullmatch(word):
            return not self.resolved(word).is_dir()
        is_named = self._is_file(word) if self.file else self.resolved(word).is_file()
        return is_named and not word.startswith("-") and self._language not in ("", "ir")


def program_in(words: Sequence[str], names: re.Pattern[str]) -> int | None:
    """Its place. Whatever stands before it is a launcher, such as ccache or `time -p`."""
    for position, (before, word) in enumerate(zip(["", *words], words, strict=False)):
        is_program = before not in TAKES_A_VALUE and not re.match(r"-|\w+=", word)
        if is_program and names.fullmatch(Path(word).name):
            return position
    return None


def environment_in(launcher: Sequence[str]) -> tuple[str, ...]:
    """What a shell, `env` or `cmake -E env` would set for the compiler."""
    return tuple(word for word in launcher if re.match(r"[A-Za-z_]\w*=", word))


def _compiler_in(words: list[str]) -> int | None:
    for names in (COMPILER, CL):
        if (position := program_in(words, names)) is not None:
            return position
    # A compiler of another name is known by being asked to compile.
    programs = list(
        takewhile(lambda w: not (w.startswith(("-", "@")) or SOURCE.fullmatch(w)), words)
    )
    compiles = any(word == "-c" or word.startswith(("-O", "@")) for word in words)
    return len(programs) - 1 if programs and compiles else None
