"""What to compile: one command, a compile_commands.json, or a bitcode corpus."""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlgoscope.compiler.flags import split_flags, without_launchers
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.files import StrPath, reporting_os_errors

Build = StrPath | Sequence[str]
"""A path, or the words of one compile command."""

_DESCRIPTIONS = ("compile_commands.json", "corpus_description.json")


@dataclass(frozen=True)
class Unit:
    """One source file, and how to compile it."""

    module: str
    """A relative path that names its log."""
    directory: Path
    compiler: str
    flags: tuple[str, ...]
    source: str

    @property
    def is_cc1(self) -> bool:
        return self.flags[:1] == ("-cc1",)

    @property
    def is_cxx(self) -> bool:
        return "++" in Path(self.compiler).name or Path(self.source).suffix in (
            ".cc",
            ".cpp",
            ".cxx",
            ".C",
        )

    @property
    def implied_flags(self) -> list[str]:
        """What the compiler's name says, as in aarch64-linux-gnu-g++."""
        name = Path(self.compiler).name
        cross = re.fullmatch(r"(\w+(?:-\w+){1,3})-(?:gcc|g|cc|c|clang)(?:\+\+)?(?:-[\d.]+)?", name)
        flags = ["--driver-mode=g++"] if "++" in name else []
        return [*flags, f"--target={cross[1]}"] if cross else flags

    def front_end(self, *flags: str) -> list[str]:
        """Flags for clang's front end, behind -Xclang where the driver is in between."""
        return (
            list(flags) if self.is_cc1 else [word for flag in flags for word in ("-Xclang", flag)]
        )


def units_of(build: Build, extra_flags: Sequence[str] = ()) -> list[Unit]:
    units = (
        _described(Path(build))
        if isinstance(build, str | os.PathLike)
        else _command(list(map(str, build)), Path.cwd())
    )
    if not units:
        raise MlgoscopeError(
            "The build names no source file to compile. Give one compiler command, or with -p a "
            "compile_commands.json, which CMake and Bear can write."
        )
    extra = split_flags(extra_flags, Path.cwd())[0]
    return [replace(unit, flags=(*unit.flags, *extra)) for unit in _named(units)]


def _described(path: Path) -> list[Unit]:
    if path.is_dir():
        found = [path / name for name in _DESCRIPTIONS if (path / name).is_file()]
        if not found:
            raise MlgoscopeError(f"{path} holds neither {' nor '.join(_DESCRIPTIONS)}.")
        path = found[0]
    folder = path.absolute().parent
    try:
        with reporting_os_errors(f"read {path}"):
            described = json.loads(path.read_bytes())
        if isinstance(described, dict) and "modules" in described:
            return [_bitcode(folder, module, described) for module in described["modules"]]
        return [unit for entry in described for unit in _entry(entry, folder)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        problem = f"an entry lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise MlgoscopeError(
            f"{path} is not a compilation database or corpus description: {problem}."
        ) from error


def _entry(entry: Any, folder: Path) -> list[Unit]:
    directory = folder / entry["directory"]
    words = entry.get("arguments") or shlex.split(entry["command"])
    units = _command(words, directory, entry["file"])
    file = os.path.normpath(directory / entry["file"])
    return [unit for unit in units if os.path.normpath(directory / unit.source) == file] or units


def _command(words: list[str], directory: Path, file: str | None = None) -> list[Unit]:
    if not words:
        raise MlgoscopeError("The compile command is empty.")
    compiler, *arguments = without_launchers(words)
    flags, sources = split_flags(arguments, directory)
    if file and not sources:  # Its suffix is not one that clang knows, so the command has -x.
        flags, sources = [flag for flag in flags if flag != file], [file]
    return [Unit("", directory, compiler, tuple(flags), source) for source in sources]


def _bitcode(folder: Path, module: str, description: dict[str, Any]) -> Unit:
    if override := description.get("global_command_override"):
        if override == ["<UNSPECIFIED>"]:
            raise MlgoscopeError(
                "Fill in global_command_override in corpus_description.json first."
            )
        words = [
            word.replace("{context.module_full_path}", str(folder / module)) for word in override
        ]
    else:
        with reporting_os_errors(f"read {module}.cmd"):
            words = (
                (folder / f"{module}.cmd")
                .read_text(errors="surrogateescape")
                .strip("\0\n")
                .split("\0")
            )
    flags = [
        flag for flag in split_flags(words, folder)[0] if not flag.startswith("-fthinlto-index=")
    ]
    if description.get("has_thinlto"):
        flags += [
            f"-fthinlto-index={folder / module}.thinlto.bc",
            "-mllvm",
            "-thinlto-assume-merged",
        ]
    if flags[:1] == ["-cc1"]:
        flags.append("-emit-obj")
    return Unit(module, folder, "", (*flags, "-x", "ir"), str(folder / f"{module}.bc"))


def _named(units: list[Unit]) -> list[Unit]:
    """Name each by its path below the build's folder, or below the folder that all files share."""
    paths = [
        Path(os.path.normpath(unit.directory / (unit.module or unit.source))) for unit in units
    ]
    root = Path(os.path.commonpath([unit.directory for unit in units]))
    if not all(path.is_relative_to(root) for path in paths):
        root = Path(os.path.commonpath([path.parent for path in paths]))
    seen: Counter[str] = Counter()
    named = []
    for unit, path in zip(units, paths, strict=True):
        # A corpus skips hidden files, so no part of a log's path may start with a dot.
        name = "/".join(re.sub(r"^\.", "_.", part) for part in path.relative_to(root).parts)
        seen[name] += 1
        named.append(replace(unit, module=name if seen[name] == 1 else f"{name}~{seen[name]}"))
    return sorted(named, key=lambda unit: unit.module.split("/"))
