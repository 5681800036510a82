"""One source file, and how to compile it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from mlgoscope.toolchain.build.fat_objects import is_fat
from mlgoscope.toolchain.build.flags import Option, options_of, words_of
from mlgoscope.toolchain.listings.lines import Form, Text

INTERFACE_SUFFIXES = (".cppm", ".ccm", ".cxxm", ".c++m", ".ixx")
NAMING_FLAGS = ("-fno-discard-value-names", "-gline-tables-only", "-gcolumn-info")
"""They keep the names of values and the source's lines, and change no decision."""

_POSITION = re.compile(r"-f(no-)?(pic|PIC|pie|PIE)")
_COUNTS_ARCS = re.compile(r"--?coverage|-fprofile-arcs")
_PROFILE_FOLDER = re.compile(r"-fprofile-dir=.*")
_SPLIT_DWARF = re.compile(r"-g(no-)?split-dwarf.*")
_LINES_AT_MOST = re.compile(r"|-g(gdb)?[01]|-gmlt|-gline-.*")
_DEBUG_LEVEL = re.compile(r"-g(gdb|lldb|dwarf-?)?\d?|-gmlt|-gline-.*")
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
    is_linked_natively: bool = False
    """Whether its object is fat, and no link uses its bitcode."""
    output_name: str = ""
    """How the build's own -o spells its object. It stays when that flag is taken out."""

    def __post_init__(self) -> None:
        if "-o" in self.flags[:-1]:
            object.__setattr__(self, "output_name", self.flags[self.flags.index("-o") + 1])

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
    def is_crate(self) -> bool:
        return self.source.endswith(".rs")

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

    @property
    def is_assembly(self) -> bool:
        return self.path.suffix.lower() in (".s", ".sx", ".asm")

    @cached_property
    def is_lto(self) -> bool:
        """Whether a link optimises it again."""
        has_bitcode = self._last(_LTO).startswith("-flto") and not self.is_assembly
        return has_bitcode and not self.is_linked_natively

    @cached_property
    def is_fat(self) -> bool:
        return is_fat(self.flags)

    @property
    def implied_flags(self) -> list[str]:
        """What the compiler's name says."""
        return ["--driver-mode=g++"] if "++" in Path(self.compiler).name else []

    @property
    def home(self) -> str:
        """Its folder, as a compiler that ran there would name it."""
        real, logical = os.path.realpath(self.directory), os.environ.get("PWD", "")
        return logical if logical.startswith("/") and os.path.realpath(logical) == real else real

    @property
    def companion_flags(self) -> list[str]:
        """An object names files that lie beside it: gcov's counts, and split debug information.
        These flags give it the build's names for them, and not those beside our output."""
        if self.output is None:
            return []
        output = self.output_name or self.output.name
        stem, flags = os.path.splitext(output)[0], []  # noqa: PTH122 - keeps the spelling
        if self._last(_COUNTS_ARCS):
            folder = self._last(_PROFILE_FOLDER).partition("=")[2].rstrip("/")
            flags += [f"-coverage-data-file={folder}{os.path.join(self.home, stem)}.gcda"]  # noqa: PTH118
        split = self._last(_SPLIT_DWARF)
        if split.startswith("-gsplit") and not _LINES_AT_MOST.fullmatch(self._last(_DEBUG_LEVEL)):
            flags += ["-split-dwarf-file", output if split.endswith("=single") else f"{stem}.dwo"]
        return self.front_end(*flags)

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
