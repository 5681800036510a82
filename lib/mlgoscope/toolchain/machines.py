"""Find the machine that a build's compiler builds for, so that it is never taken for the host."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from mlgoscope.corpus.files import Stamp, stamp
from mlgoscope.toolchain.build.commands import CL, COMPILER
from mlgoscope.toolchain.build.dialects import MACH_O, dialect_of
from mlgoscope.toolchain.build.flags import Option, words_of
from mlgoscope.toolchain.build.link_commands import EMSCRIPTEN
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import Clang, question
from mlgoscope.toolchain.cross_gcc import with_library_headers
from mlgoscope.toolchain.process import with_environment

_PREFIXED = re.compile(r"(\w[\w.]*(?:-[\w.]+){0,3})-(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-.+)?")
_PLAIN = re.compile(r"(([\w.]+-){2,4})?(gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(-[\d.]+)?")
_WRAPS_THE_HOSTS = re.compile(r"musl|afl|zig|hfuzz|ccache|sccache|host|llvm")
_VENDORS = re.compile(
    r"sdcc|xc(8|16|32)(-\w+)?|icc(arm|avr|430|rx|rl78|riscv|stm8|8051)|arm(cc|cl)"
    r"|cl(430|2000|6x|pru)|c51|cc65|cc(rx|rl|rh)"
)
"""Cross-compilers that neither say their machine nor have it in their names as a triple."""
_CHOOSES_A_PROCESSOR = re.compile(r"-m(cpu|mcu|arch|abi|fpu|float-abi|processor)=.*|-m(thumb|arm)")
_CHOOSES_AN_APPLE = re.compile(r"-arch|-m[\w-]+-version-min=.*|-mtargetos=.*")
NOT_CL = (
    "clang-cl and cl take Microsoft's options, which we do not read. A Windows build can be"
    " measured with `clang --target=x86_64-pc-windows-msvc` as its compiler."
)


def on_its_machine(module: Module, clang: Clang, extra_flags: Sequence[str]) -> Module:
    """The module with the --target and the headers that its compiler implies, or with why it
    cannot be measured."""
    if takes_cl_options(module):
        return replace(module, obstacle=NOT_CL)
    named = _named_target([*module.flags, *extra_flags])
    if named is None and _VENDORS.fullmatch(Path(module.compiler).name):
        return _of_unknown_machine(module, "builds for another machine")
    own = None if module.is_cc1 else _triple_of(module)
    if own and is_cross(module, clang):
        module = with_library_headers(module)
        if named is None:
            module = replace(module, flags=(f"--target={own}", *module.flags))
    apples = list(filter(_CHOOSES_AN_APPLE.fullmatch, module.flags))
    if apples and not named and dialect_of(own or "") is not MACH_O:
        why = f"is given {apples[0]}, which is for Apple's machines"
        return _of_unknown_machine(module, why, "arm64-apple-macos13")
    return module


def triple_of(module: Module) -> str:
    """Empty if neither its flags nor its compiler say."""
    return _named_target(module.flags) or _triple_of(module) or ""


def effective_triple(module: Module, clang: Clang) -> str:
    """For Apple's machines, with the processor and the system's version that its flags choose."""
    flags = words_of(each for each in module.options if _CHOOSES_AN_APPLE.fullmatch(each[0]))
    driver = (*with_environment(module.environment), *clang.command)
    command = (*driver, f"--target={triple_of(module)}", *flags)
    return _front_ends_triple(command, clang.stamp)


def takes_cl_options(module: Module) -> bool:
    return bool(CL.fullmatch(Path(module.compiler).name)) or "--driver-mode=cl" in module.flags


def is_cross(module: Module, clang: Clang) -> bool:
    """Whether its compiler builds for another machine than this clang does by itself."""
    own = _triple_of(module)
    return bool(own and _platform(own) != _platform(_asked(clang.command, clang.stamp) or ""))


def becomes_clang(module: Module, clang: Clang) -> bool:
    """Whether clang can take its compiler's place in every call. musl-gcc's it cannot."""
    return bool(_PLAIN.fullmatch(Path(module.compiler).name)) and not is_cross(module, clang)


def unless_for_another_processor(module: Module, rejected: Sequence[Option]) -> Module:
    """With no --target, dropping a flag that names a processor would measure the host."""
    flags = [option[0] for option in rejected if _CHOOSES_A_PROCESSOR.fullmatch(option[0])]
    if flags and not _named_target(module.flags):
        return _of_unknown_machine(module, f"is given {flags[0]}, which is for another machine")
    return module


def _triple_of(module: Module) -> str | None:
    """What the compiler says, if it is installed; or else what its name does."""
    name = Path(module.compiler).name
    if EMSCRIPTEN.fullmatch(name):
        return "wasm32-unknown-emscripten"
    path = shutil.which(module.compiler_path) if COMPILER.fullmatch(name) else None
    if path and (said := _asked((path,), stamp(Path(path)))):
        return said
    found = _PREFIXED.fullmatch(name)
    return found[1] if found and not _WRAPS_THE_HOSTS.fullmatch(found[1].split("-")[0]) else None


def _named_target(flags: Sequence[str]) -> str | None:
    found = re.findall(r"(?:^|\0)(?:--target=|-target\0|-triple\0)([^\0]*)", "\0".join(flags))
    return found[-1] if found else None


@lru_cache(maxsize=64)
def _asked(command: tuple[str, ...], stamped: Stamp) -> str | None:
    said = question([*command, "-dumpmachine"]).stdout.strip()
    return said if re.fullmatch(r"\w[\w.-]*", said) else None


@lru_cache(maxsize=64)
def _front_ends_triple(command: tuple[str, ...], stamped: Stamp) -> str:
    """-print-effective-triple overlooks -arch."""
    shown = question([*command, "-###", "-c", "-x", "c", os.devnull]).stderr
    return _named_target(re.findall(r'"([^"]*)"', shown)) or ""


def _platform(triple: str) -> tuple[str, bool, str]:
    """GCC and clang spell one platform's triple differently."""
    processor = triple.split("-")[0].replace("arm64", "aarch64")
    return processor, "linux" in triple, dialect_of(triple).format


def _of_unknown_machine(module: Module, why: str, example: str = "thumbv7em-none-eabi") -> Module:
    obstacle = f"{module.compiler} {why}. Name it for clang, as in --flags=--target={example}."
    return replace(module, obstacle=obstacle)
