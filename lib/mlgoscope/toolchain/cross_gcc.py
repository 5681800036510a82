"""Ask a GCC cross compiler for what clang cannot know: where its C and C++ libraries are."""

import os
import re
import shutil
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from mlgoscope.corpus.files import Stamp, stamp
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import question
from mlgoscope.toolchain.process import with_environment

_CHOOSES_A_VARIANT = re.compile(r"-m(?!llvm).+|-nostdinc(\+\+)?|-f(no-)?(exceptions|rtti)")
_NAMES_A_PLACE = re.compile(r"(--?specs=|--sysroot=|-isysroot|-B)(.+)")
_JOINED = {
    "-specs": "-specs=", "--specs": "-specs=", "--sysroot": "--sysroot=", "-isysroot": "-isysroot",
    "-B": "-B",
}  # fmt: skip
_SEARCH_LIST = re.compile(r"^#include <\.\.\.> .*\n((?: .*\n)*)", re.MULTILINE)
_MENDED_HEADERS = Path(__file__).with_name("headers")
_SHORT_ENUMS = "#define __ARM_SIZEOF_MINIMAL_ENUM 1\n"


def with_library_headers(module: Module) -> Module:
    """The module as it is, unless its compiler is a GCC that is installed."""
    path = shutil.which(module.compiler_path)
    if path is None:
        return module
    program = [*with_environment([*module.environment, "LC_ALL=C"]), str(Path(path).absolute())]
    command = (*program, *_choosing_the_library(module))
    first, last = _flags_for_clang(command, "c++" if module.is_cxx else "c", stamp(Path(path)))
    return replace(module, flags=(*first, *module.flags, *last))


def _choosing_the_library(module: Module) -> list[str]:
    """The flags that do, such as --specs=nano.specs, as they can be given from any folder."""
    flags = [flag for flag in module.flags if _CHOOSES_A_VARIANT.fullmatch(flag)]
    for before, word in pairwise(["", *module.flags]):
        if found := _NAMES_A_PLACE.fullmatch(_JOINED.get(before, "") + word):
            place = os.path.join(module.directory, found[2])  # noqa: PTH118 - keeps a final slash
            flags.append(found[1] + (place if Path(place).exists() else found[2]))
    return flags


@lru_cache(maxsize=256)
def _flags_for_clang(
    command: tuple[str, ...], language: str, stamped: Stamp
) -> tuple[list[str], list[str]]:
    """Those that go before the module's own, and those that go after."""
    said = question([*command, "-E", "-v", "-dM", "-x", language, os.devnull])
    listed = _SEARCH_LIST.search(said.stderr)
    if listed is None or "\ngcc version " not in said.stderr:
        return [], []
    # GCC's own headers use its builtins. Clang's stand in their place in the order of search.
    builtin = Path(question([*command, "-print-file-name=include"]).stdout.strip()).resolve()
    flag, last = "-isystem", ["-nostdlibinc"]
    for folder in (Path(line[1:]).resolve() for line in listed[1].splitlines()):
        if folder in (builtin, builtin.with_name("include-fixed")):
            flag = "-idirafter"
            continue
        if flag == "-idirafter" and (folder / "stdatomic.h").is_file():
            last += [flag, str(_MENDED_HEADERS)]
        last += [flag, str(folder)]
    # The library was built so, and the linker warns of an object that was not.
    return ["-fshort-enums"] if _SHORT_ENUMS in said.stdout else [], last
