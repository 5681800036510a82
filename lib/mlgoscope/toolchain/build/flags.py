"""Take out of a compile command what would write to the user's tree, or spoil the measurement."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mlgoscope.core.files import reporting_os_errors

Option = tuple[str, ...]
"""A flag with its values, as in ("-Xclang", "-include", "-Xclang", "a.h"); or one input file."""

_DEEPEST = 8
_FORWARDERS = ("-Xclang", "-mllvm", "-Xpreprocessor", "-Xassembler", "-Xlinker")
OUTPUT_FLAGS = {
    "-o", "--output", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics", "-dependency-file",
    "-serialize-diagnostic-file", "-opt-record-file", "-split-dwarf-output", "-dumpdir",
    "-stack-usage-file", "-gen-cdb-fragment-path", "-dependency-dot", "-header-include-file",
    "-diagnostic-log-file", "-module-dependency-dir",
}  # fmt: skip
TAKES_A_VALUE = {
    *_FORWARDERS, *OUTPUT_FLAGS, "-I", "-D", "-U", "-x", "-include", "-imacros", "-isystem",
    "-iquote", "-idirafter", "-isysroot", "-include-pch", "-target", "-main-file-name",
}  # fmt: skip
_SIDE_EFFECTS = re.compile(
    r"-[cSE]|--(precompile)?|-M(M?D?|[PGV])|-M[FTQJ].+|-o(?!bj|pt-|rder).+|--output=.*"
    r"|-Wp,-MM?D,.*|--?save-(temps|stats).*"
    r"|-ftime-trace.*|-f(save-optimization-record|optimization-record-).*|-fproc-stat-report.*"
    r"|-emit-llvm(-bc)?|-fsyntax-only|-fembed-bitcode.*"
    r"|-fcrash-diagnostics.*|-f(module-output|modules-cache-path|thin-link-bitcode).*|-f(color-diagnostics|diagnostics-color.*)"
    r"|-stats-file=.*|-coverage-notes-file=.*|[^-].*\.(o|a|so)"
)
_LLVM_OUTPUTS = re.compile(r"info-output-file|ir-dump-directory|(lto-)?pass-remarks-output")
# GNU as writes a listing for -a and its letters, and a Makefile rule for --MD.
_ASSEMBLER_OUTPUT = r"(?:-a[cdghilmns]*(?:=[^,]*)?|--?MD[,=][^,]*)"
_WRITES_NOTHING = re.compile(
    r"-[DIUOgx].*|-i(nclude|macros|system|quote|dirafter|sysroot).*|--sysroot.*|--?target.*"
    r"|-W(?![alp],).*|-w|-pedantic.*|-ansi|--?std=.*|-stdlib=.*|-nostd.*|-pipe|-pthread"
    r"|-m(?!llvm|odule).*|-S|-emit-llvm(-uselists)?|-disable-llvm-passes|-fno-.*"
    r"|--precompile|-working-directory=.*"
    r"|-f(pic|PIC|pie|PIE|rtti|exceptions|common|wrapv|freestanding|builtin|fast-math|verbose-asm)"
    r"|-f(function-sections|data-sections|(asynchronous-)?unwind-tables|omit-frame-pointer)"
    r"|-f(merge-all-constants|threadsafe-statics|unroll-loops|plt|openmp|permissive|ms-extensions)"
    r"|-f(sanitize|fp-contract|message-length|cf-protection|template-depth)(=.*)?"
    r"|-f(lto|fat-lto|visibility|stack-protector|strict-|short-|(un)?signed-|\w+-prefix-map=).*"
)
_LTO = re.compile(
    r"-flto(=.*|-unit)?|-f(no-)?fat-lto-objects|-fwhole-program-vtables|-fvirtual-function-elimination"
    r"|-f(no-)?sanitize[\w-]*[=-]cfi[\w-]*"
)
# LLVM's options that put a model, or a channel, in a heuristic's place.
_MLGO = re.compile(
    r"enable-ml-inliner|regalloc-enable-(priority-)?advisor|(regalloc-)?mlgo-model|regalloc-(priority-)?model"
    r"|ml-inliner-(model-.*|output-spec-override|stop-immediately)|.*training-log"
    r"|.*-interactive-(channel-base|include-default)"
)
PLUGIN_MARK = b"mlgoscope policy"
"""Stands in every pass plugin that `export` writes."""


def options_of(words: Iterable[str]) -> list[Option]:
    found: list[Option] = []
    remaining = (part for word in words for part in _assembler_outputs_apart(word))
    for word in remaining:
        option = (word, next(remaining, "")) if word in TAKES_A_VALUE else (word,)
        if found and _continues(found[-1], option):
            found[-1] += option
        else:
            found.append(option)
    return found


def words_of(options: Iterable[Option]) -> tuple[str, ...]:
    return tuple(word for option in options for word in option)


def bare(option: Option) -> Option:
    """The option as clang's front end gets it."""
    return tuple(word for word in option if word != "-Xclang") or option


def llvm_option(option: Option) -> str:
    """The name of what -mllvm passes on, or nothing."""
    found = re.match(r"-mllvm[ =]--?([^ =]+)", " ".join(bare(option)))
    return found[1] if found else ""


def behind_mllvm(flags: Iterable[str]) -> list[str]:
    return [word for flag in flags for word in ("-mllvm", flag)]


def has_side_effects(option: Option) -> bool:
    """Whether it writes a file, or makes the compiler stop short of an object."""
    flag = bare(option)[0]
    for_assembler = ",".join(option[1::2]) if flag == "-Xassembler" else flag.partition("-Wa,")[2]
    return flag in OUTPUT_FLAGS or bool(
        _SIDE_EFFECTS.fullmatch(flag)
        or is_llvm_output(llvm_option(option))
        or re.fullmatch(_ASSEMBLER_OUTPUT, for_assembler)
    )


def is_llvm_output(name: str) -> bool:
    return bool(_LLVM_OUTPUTS.fullmatch(name))


def writes_nothing(option: Option) -> bool:
    """Whether that is known. A flag that is missing here only costs a little time."""
    return bool(_WRITES_NOTHING.fullmatch(bare(option)[0]))


def is_lto(option: Option) -> bool:
    return bool(_LTO.fullmatch(bare(option)[0]))


def selects_a_policy(option: Option, directory: Path) -> bool:
    flag, _, plugin = bare(option)[0].partition("=")
    if flag == "-fpass-plugin":
        return is_exported_plugin(directory / plugin)
    return is_mlgo_option(llvm_option(option))


def is_mlgo_option(name: str) -> bool:
    return bool(_MLGO.fullmatch(name))


def is_exported_plugin(path: Path) -> bool:
    with reporting_os_errors(f"read {path}"):
        return path.is_file() and PLUGIN_MARK in path.read_bytes()


def expanded(
    arguments: Sequence[str], directory: Path, read: list[str] | None = None, depth: int = 0
) -> Iterator[str]:
    """With each response file's words in its place. Their paths are added to `read`."""
    for word in arguments:
        path = directory / word[1:]
        # Otherwise it is missing or names itself, and clang says so.
        if word.startswith("@") and depth < _DEEPEST and os.path.isfile(path):  # noqa: PTH113
            with reporting_os_errors(f"read the response file {word[1:]}"):
                words = shlex.split(path.read_text("utf-8-sig", "surrogateescape"))
            if read is not None:
                read.append(str(path))
            yield from expanded(words, directory, read, depth + 1)
        else:
            yield word


def _assembler_outputs_apart(word: str) -> list[str]:
    """So that -Wa,-mthumb,-al=FILE can lose its listing, and keep the rest."""
    if not word.startswith("-Wa,"):
        return [word]
    parts = re.split(rf"(,{_ASSEMBLER_OUTPUT})(?=,|$)", word.removeprefix("-Wa"))
    return [f"-Wa{part}" for part in parts if part]


def _continues(previous: Option, option: Option) -> bool:
    if option[0] in _FORWARDERS:
        is_value = not option[1].startswith("-") or previous[-1] in TAKES_A_VALUE
        return previous[0] == option[0] and is_value
    # A word that is neither a flag nor a file's name is the value of the flag before it.
    is_value = not re.fullmatch(r"[-@].*|.*\.[A-Za-z][\w+]*", option[0])
    return is_value and len(previous) == 1 and bool(re.fullmatch(r"-[\w-]{4,}", previous[0]))
