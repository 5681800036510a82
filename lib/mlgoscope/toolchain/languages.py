"""Tell C from C++ in code that has no file name, by asking the compiler."""

import math
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mlgoscope.toolchain.clang import find_clang
from mlgoscope.toolchain.process import CompileError, compile_plainly


def suffix_for(code: str, flags: Sequence[str] = ()) -> str:
    """That of the language in which the code parses, or else parses further. C wins a tie."""
    as_c = _first_error_line(code, ".c", flags)
    return ".cpp" if as_c < math.inf and _first_error_line(code, ".cpp", flags) > as_c else ".c"


def _first_error_line(code: str, suffix: str, flags: Sequence[str]) -> float:
    """Infinite if there is no error, and 0 if the flags are at fault."""
    clang, name = find_clang(), f"code{suffix}"
    headers = clang.c_headers if suffix == ".c" else clang.cxx_headers
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(code, encoding="utf-8")
        command = [*clang.command, *headers, *flags, "-fsyntax-only", "-w", name]
        try:
            compile_plainly(command, Path(folder))
        except CompileError as error:
            place = re.search(rf"{re.escape(name)}:(\d+)", str(error))
            return int(place[1]) if place else 0
    return math.inf
