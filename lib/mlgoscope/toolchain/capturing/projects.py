"""What can be told of a project's folder before its build is run."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors

# Each of these stores the whole path of the folder in which it was written.
_CONFIGURATIONS = {
    "CMakeCache.txt": "CMake",
    "meson-info.json": "Meson",
    "config.status": "configure",
}
_SOURCE = re.compile(r".*\.(c|cc|cp|cpp|cxx|c\+\+|C|cppm|ixx|m|mm|rs)")
_OTHER_INPUT = re.compile(
    r".*\.(h|hh|hpp|hxx|H|inc|inl|def|[it]pp|tcc|[sS]|asm|[ly]|lds?|in|am|ac|mk|cmake|gni?|sh)"
    r"|(GNUm|[Mm])akefile.*|configure|CMakeLists\.txt|meson\.build|meson[._]options.*|Cargo\.toml"
)


def require_unconfigured(folder: Path, spelled: Path, files: Iterable[Path]) -> None:
    """A copy of a configured tree would build the original. `spelled` is the user's name for it."""
    names = b"|".join(re.escape(os.fsencode(path)) for path in (folder, spelled))
    pointing_back = re.compile(rb"(%s)(?![\w.+-])" % names)
    for path in files:
        if system := _CONFIGURATIONS.get(path.name):
            with reporting_os_errors(f"read {path}"):
                if pointing_back.search(path.read_bytes()):
                    raise MlgoscopeError(
                        f"{folder} was configured in place by {system}: {path.relative_to(folder)}"
                        " points back to it, so a build in a copy could write to your own folder."
                        " Use a clean checkout, and let the command configure it."
                    )


def is_source(path: Path) -> bool:
    """Whether it is in a language whose compiler could ask a policy."""
    return bool(_SOURCE.fullmatch(path.name))


def is_input(path: Path) -> bool:
    """Whether an edit to it should make a result out of date. Nothing tells us all of those."""
    return is_source(path) or bool(_OTHER_INPUT.fullmatch(path.name))
