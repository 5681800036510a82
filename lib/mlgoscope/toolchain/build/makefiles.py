"""Read the commands of CMake's Makefiles. Running make, even with -n, could regenerate them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.toolchain.build.actions import Action, Generators
from mlgoscope.toolchain.build.dependencies import unescaped
from mlgoscope.toolchain.build.shell import located, paths_in, split_line

TARGET_LIST = "CMakeFiles/TargetDirectories.txt"

# Only CMake's own rules use a language's variables. Those with -E or -S make no object.
_COMPILE = re.compile(r"^\t(.*\$\(\w+_FLAGS\).* -c .*)$", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^(\w+) = (.*)$", re.MULTILINE)
_CONFIGURED_IN = re.compile(r"^CMAKE_CACHEFILE_DIR:INTERNAL=(.+)$", re.MULTILINE)
_REFERENCE = re.compile(r"\$\((\w+)\)|\$\$")
# CMake writes a rule for each prerequisite, and the commands after the last.
_RULE = re.compile(r"^([^#\s].*?):(?: (.*))?\n((?:\t.*\n)*)", re.MULTILINE)
_CLEANED = re.compile(r'^  "(.*)"$', re.MULTILINE)


def target_folders(folder: Path) -> list[Path]:
    return list(map(Path, _text(folder / TARGET_LIST).splitlines()))


def makefile_actions(folder: Path) -> Iterator[Action]:
    _require_unmoved(folder)
    for home in target_folders(folder):
        rules = _text(home / "build.make")
        variables = dict(_ASSIGNMENT.findall(rules + _text(home / "flags.make")))
        for line in _COMPILE.findall(rules):
            words = split_line(_expanded(line, variables))
            yield Action(folder, words, source=words[-1])
        if script := _text(home / "link.txt").splitlines():
            words = split_line(" && ".join(filter(None, script)))
            yield Action(home.parent.parent.resolve(), words, names=(home.stem,))


def makefile_generators(folder: Path) -> Generators:
    read: dict[Path, list[Path]] = defaultdict(list)
    for home in target_folders(folder):
        rules = _RULE.findall(_text(home / "build.make"))
        outputs = [located(folder, unescaped(name)) for name, _, _ in rules]
        # A byproduct has no rule. It is only cleaned, and named by the command that makes it.
        cleaned = _CLEANED.findall(_text(home / "cmake_clean.cmake"))
        byproducts = {located(home.parent.parent, name) for name in cleaned}.difference(outputs)
        for output, (_, prerequisite, commands) in zip(outputs, rules, strict=True):
            named = [path for line in commands.splitlines() for path in paths_in(line, folder)]
            if prerequisite:
                read[output].append(located(folder, unescaped(prerequisite)))
            read[output] += named
            for byproduct in byproducts.intersection(named):
                read[byproduct].append(output)
    return lambda path: read.get(path, ())


def _require_unmoved(folder: Path) -> None:
    """The Makefiles name their folder by its whole path, so a copy's would lead to the original."""
    found = _CONFIGURED_IN.search(_text(folder / "CMakeCache.txt"))
    if found and not (Path(found[1]).is_dir() and folder.samefile(found[1])):
        raise MlgoscopeError(
            f"The build in {folder} was moved or copied from {found[1]}, which its Makefiles still"
            " name. Configure it again where it is now, with `cmake --fresh` or in an empty folder."
        )


def _expanded(line: str, variables: dict[str, str]) -> str:
    def value(reference: re.Match[str]) -> str:
        if reference[0] == "$$":
            return "$"
        return variables.get(reference[1], "").replace("\\#", "#").replace("$$", "$")

    return _REFERENCE.sub(value, line)


def _text(path: Path) -> str:
    """A target that compiles or links nothing lacks the file for it."""
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""
