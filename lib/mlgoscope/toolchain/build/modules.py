"""One source file, and how to compile it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from mlgoscope.toolchain.build.flags import Option, options_of, words_of
from mlgoscope.toolchain.listings import Form, Text

INTERFACE_SUFFIXES = (".cppm", ".ccm", ".cxxm", ".c++m", ".ixx")
NAMING_FLAGS = ("-fno-discard-value-names", "-gline-tables-only", "-gcolumn-info")
"""They keep the names of values and the source's lines, and change no decision."""

_POSITION = re.compile(r"-f(no-)?(pic|PIC|pie|PIE)")
_LTO = re.compile(r"-flto(=.*)?|-fno-lto")


@dataclass(frozen=True)
class Module:
    """One source file of a build, with the compiler and flags that the build gives it."""

    name: str
    """A relative path that names its log."""
    directory: Path
    compiler: str
    flags: tuple[str, ...]
    source: str
    output: Path | None = None
    """Where the build itself would write its object."""
    environment: tuple[str, ...] = ()
    """What its command sets, as in `env NAME=VALUE clang`."""
    response_files: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """Those that its flags were read from."""
    imports: Mapping[str, "Module"] = field(default_factory=dict, repr=False, compare=False)
    """The sources of the C++20 modules that it imports, by their names."""
    obstacle: str = ""
    """Why it cannot be measured, if it cannot."""

    @property
    def path(self) -> Path:
        return Path(os.path.normpath(self.directory / self.source))

    @property
    def compiler_path(self) -> str:
        """The compiler, as it can be run from any folder."""
        return str(self.directory / self.compiler) if "/" in self.compiler else self.compiler

    @property
    def options(self) -> list[Option]:
        return options_of(self.flags)

    @property
    def is_cc1(self) -> bool:
        return self.flags[:1] == ("-cc1",)

    @property
    def is_cxx(self) -> bool:
        suffixes = (".cc", ".cpp", ".cxx", ".c++", ".C", *INTERFACE_SUFFIXES)
        return "++" in Path(self.compiler).name or Path(self.source).suffix in suffixes

    @property
    def optimisation(self) -> str:
        levels = [flag for flag, *_ in self.options if flag.startswith("-O")]
        return levels[-1] if levels else "-O0"

    @cached_property
    def is_pic(self) -> bool:
        """Whether it is compiled for a shared library, which PIE is not."""
        return self._last(_POSITION) in ("-fPIC", "-fpic")

    @cached_property
    def is_lto(self) -> bool:
        return self._last(_LTO).startswith("-flto") and self.path.suffix not in (".s", ".S")

    @property
    def implied_flags(self) -> list[str]:
        """What the compiler's name says."""
        return ["--driver-mode=g++"] if "++" in Path(self.compiler).name else []

    def flags_in_common(self, other: "Module") -> int:
        return len(set(self.flags) & set(other.flags))

    def with_options(self, options: list[Option]) -> "Module":
        return replace(self, flags=words_of(options))

    def front_end(self, *flags: str) -> list[str]:
        """Flags for clang's front end, behind -Xclang where the driver is in between."""
        return (
            list(flags) if self.is_cc1 else [word for flag in flags for word in ("-Xclang", flag)]
        )

    def writing(self, form: Text) -> "Module":
        """The same compile, stopped at assembly or IR. Unless `bare`, it names its source lines."""
        # Code generation depends on the order of a value's uses.
        uses = self.front_end("-emit-llvm-uselists") if form == "ir" else []
        stop = ["-emit-llvm", *uses] if form.endswith("ir") else ["-S"]
        if self.is_cc1:  # It takes one action, and its bitcode has what lines it has.
            return replace(self, flags=(*(f for f in self.flags if f != "-emit-obj"), *stop))
        if form == "bare ir":
            return replace(self, flags=(*self.flags, "-S", *stop, "-g0"))
        flags = ["-S", *stop, "-fverbose-asm", "-gno-split-dwarf"]
        if form != "asm without lines":
            flags += NAMING_FLAGS
        return replace(self, flags=(*self.flags, *flags))

    def reading(self, form: Form) -> "Module":
        """The rest of the compile, from what `writing` gave."""
        if form == "ir":
            flags = [*self.flags, *self.front_end("-disable-llvm-passes"), "-x", "ir"]
        elif self.is_cc1:  # The front end does not assemble.
            triples = [f"--target={b}" for a, b in pairwise(self.flags) if a == "-triple"]
            flags = [*triples, "-x", "assembler"]
        else:
            flags = [*self.flags, "-g0", "-x", "assembler"]
        return replace(self, flags=tuple(flags))

    def _last(self, pattern: re.Pattern[str]) -> str:
        return next((flag for flag in reversed(self.flags) if pattern.fullmatch(flag)), "")
