"""One source file, and how to compile it."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from mlgoscope.toolchain.build.flags import Option, options_of, words_of


@dataclass(frozen=True)
class Module:
    """One source file of a build, with the compiler and flags that the build gives it."""

    name: str
    """A relative path that names its log."""
    directory: Path
    compiler: str
    flags: tuple[str, ...]
    source: str

    @property
    def path(self) -> Path:
        return Path(os.path.normpath(self.directory / self.source))

    @property
    def options(self) -> list[Option]:
        return options_of(self.flags)

    @property
    def is_cc1(self) -> bool:
        return self.flags[:1] == ("-cc1",)

    @property
    def is_cxx(self) -> bool:
        suffixes = (".cc", ".cpp", ".cxx", ".C")
        return "++" in Path(self.compiler).name or Path(self.source).suffix in suffixes

    @property
    def optimisation(self) -> str:
        levels = [flag for flag, *_ in self.options if flag.startswith("-O")]
        return levels[-1] if levels else "-O0"

    @property
    def implied_flags(self) -> list[str]:
        """What the compiler's name says, as in aarch64-linux-gnu-g++."""
        name = Path(self.compiler).name
        cross = re.fullmatch(r"(\w+(?:-\w+){1,3})-(?:gcc|g|cc|c|clang)(?:\+\+)?(?:-[\d.]+)?", name)
        flags = ["--driver-mode=g++"] if "++" in name else []
        return [*flags, f"--target={cross[1]}"] if cross else flags

    def with_options(self, options: list[Option]) -> "Module":
        return replace(self, flags=words_of(options))

    def front_end(self, *flags: str) -> list[str]:
        """Flags for clang's front end, behind -Xclang where the driver is in between."""
        return (
            list(flags) if self.is_cc1 else [word for flag in flags for word in ("-Xclang", flag)]
        )
