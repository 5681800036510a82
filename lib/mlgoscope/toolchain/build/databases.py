"""Read what to compile: one command, a build's folder, its database, or a bitcode corpus."""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.files import StrPath, reporting_os_errors
from mlgoscope.toolchain.build.actions import Action
from mlgoscope.toolchain.build.adjustments import DROPPED_POLICY, Adjustments
from mlgoscope.toolchain.build.commands import Command
from mlgoscope.toolchain.build.flags import Option, bare, options_of, words_of
from mlgoscope.toolchain.build.link_commands import LinkCommand, link_command
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.shell import split_line
from mlgoscope.toolchain.build.systems import (
    BITCODE_CORPUS,
    DATABASE,
    actions_in,
    build_folder,
    source_folder,
)
from mlgoscope.toolchain.build.targets import Target, declared_targets

BuildSource = StrPath | Sequence[str]
"""A path, or the words of one compile command."""

_DESCRIPTIONS = (DATABASE, BITCODE_CORPUS)
_HEADERS_READ = "Precompiled headers were read from their sources"


class _Entry(msgspec.Struct):
    """One entry of a compile_commands.json."""

    directory: str
    file: str
    arguments: list[str] | None = None
    command: str | None = None


class _BitcodeCorpus(msgspec.Struct):
    """A corpus_description.json, as mlgo-utils writes it."""

    modules: list[str]
    has_thinlto: bool = False
    global_command_override: list[str] | None = None


def described(
    source: BuildSource, adjustments: Adjustments, with_links: bool = True
) -> tuple[list[Module], list[Target]]:
    """The build's modules, in its own order, and the targets whose links it knows."""
    if not isinstance(source, str | os.PathLike):
        return _named(_of_command(list(map(str, source)))), []
    path = Path(source).expanduser()
    folder = build_folder(path)
    if folder and (with_links or not (folder / DATABASE).is_file()):
        return _of_build_system(folder, adjustments)
    home = folder or (path if path.is_dir() else path.parent).resolve()
    return _named(_of_description(path, adjustments), home), []


def _of_command(words: list[str]) -> list[Module]:
    if not words:
        raise MlgoscopeError("The compile command is empty.")
    try:
        _require_passable(words)
        command = Command.parse(words, Path.cwd()) or Command.parse([*words, "-c"], Path.cwd())
    except ValueError as error:
        raise MlgoscopeError(f"The compile command cannot be run: {error}.") from error
    return command.modules() if command else []


def _of_build_system(folder: Path, adjustments: Adjustments) -> tuple[list[Module], list[Target]]:
    entries: list[_Entry] = []
    links: list[tuple[Action, LinkCommand]] = []
    for action in actions_in(folder):
        if link := link_command(action):
            links.append((action, link))
            for flag in link.dropped:
                adjustments.note(DROPPED_POLICY, flag)
        if (link is None or link.sources) and Command.parse(action.words, action.directory):
            entries.append(_Entry(str(action.directory), action.source, action.words))
    modules = _named(_database(entries, folder, adjustments), folder)
    return modules, list(declared_targets(links, modules, folder))


def _of_description(path: Path, adjustments: Adjustments) -> list[Module]:
    if path.is_dir():
        found = [path / name for name in _DESCRIPTIONS if (path / name).is_file()]
        if not found:
            raise MlgoscopeError(
                f"{path} is not a build of Ninja or of CMake's Makefiles, and holds neither"
                f" {' nor '.join(_DESCRIPTIONS)}. To measure any other build, give its command"
                " with --build-with."
            )
        path = found[0]
    folder = path.absolute().parent
    try:
        with reporting_os_errors(f"read {path}"):
            fields: Any = json.loads(path.read_bytes())
        listed = msgspec.convert(fields, list[_Entry] | _BitcodeCorpus)
        if isinstance(listed, _BitcodeCorpus):
            modules = [_bitcode(folder, name, listed) for name in listed.modules]
        else:
            modules = _database(listed, folder, adjustments)
        for module in modules:
            _require_passable((str(module.path), module.compiler, *module.flags))
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise MlgoscopeError(
            f"{path} is not a compilation database or corpus description: {first_line(error)}."
        ) from error
    return modules


def _require_passable(words: Sequence[str]) -> None:
    """JSON can spell characters that no program can be given."""
    for word in words:
        if re.search("[\0\ud800-\udc7f\udd00-\udfff]", word):
            raise ValueError(f"{word[:80]!a} holds a NUL, or half of a character")


def _database(entries: list[_Entry], folder: Path, adjustments: Adjustments) -> list[Module]:
    compiles: list[Module] = []
    auxiliaries: list[Module] = []
    headers: dict[Path, Path] = {}
    for entry in entries:
        if entry.command is None and entry.arguments is None:
            raise ValueError(f"the entry for {entry.file} lacks `command` and `arguments`")
        words = entry.arguments or split_line(entry.command or "")
        _require_passable([entry.directory, entry.file, *words])
        command = Command.parse(words, folder / entry.directory, entry.file)
        if command and command.precompiled_header:
            headers.update([command.precompiled_header])
        elif command and (modules := command.modules()):
            (auxiliaries if command.is_auxiliary else compiles).extend(modules)
            if command.dropped_launcher:
                adjustments.note("Launchers were dropped", shlex.join(command.dropped_launcher))
        else:
            adjustments.note("Entries that compile no C, C++ or assembly were skipped", entry.file)
    if entries and not (compiles or auxiliaries):
        raise MlgoscopeError(
            f"None of the build's {len(entries):,} entries compiles C, C++ or assembly. The first,"
            f" for {entries[0].file}, {_why_skipped(entries[0], folder)}."
        )
    compiled = {module.path for module in compiles}
    for module in auxiliaries:
        if module.path in compiled:
            adjustments.note(
                "Entries that are only part of another's work were skipped", module.source
            )
        else:
            compiles.append(module)
    if len(distinct := dict.fromkeys(compiles)) < len(compiles):
        for module in Counter(compiles) - Counter(list(distinct)):
            adjustments.note("Entries that repeat another's command count once", module.source)
    for header in headers.values():
        adjustments.note(_HEADERS_READ, header.name)
    return [_without_precompiled(module, headers, adjustments) for module in distinct]


def _why_skipped(entry: _Entry, folder: Path) -> str:
    words = entry.arguments or split_line(entry.command or "")
    command = Command.parse(words, folder / entry.directory, entry.file)
    if not words:
        return "has an empty command"
    if command is None:
        return f"runs no compiler: `{shlex.join(words)[:200]}`"
    if command.precompiled_header:
        return "only precompiles a header"
    return f"gives {command.compiler} no source in one of those languages"


def _without_precompiled(
    module: Module, headers: dict[Path, Path], adjustments: Adjustments
) -> Module:
    """A precompiled header may not be built yet, and serves only the clang that built it."""

    def path(option: Option) -> Path:
        return Path(os.path.normpath(module.directory / option[-1]))

    included = [path(option) for option in module.options if bare(option)[0] == "-include"]
    options = []
    for option in module.options:
        if bare(option)[0] == "-include-pch":
            header = headers.get(path(option), path(option).with_suffix(""))
            if header.is_file() or (included and not path(option).is_file()):
                adjustments.note(_HEADERS_READ, header.name)
                if header in included or not header.is_file():
                    continue
                option = ("-include", str(header))
        options.append(option)
    return module.with_options(options)


def _bitcode(folder: Path, module: str, corpus: _BitcodeCorpus) -> Module:
    override, path = corpus.global_command_override, folder / f"{module}.cmd"
    if override == ["<UNSPECIFIED>"]:
        raise MlgoscopeError("Fill in global_command_override in corpus_description.json first.")
    if override is None or (not override and path.exists()):
        with reporting_os_errors(f"read {module}.cmd"):
            words = path.read_text(errors="surrogateescape").strip("\0\n").split("\0")
    else:
        words = [w.replace("{context.module_full_path}", str(folder / module)) for w in override]
    command = Command(folder, (), "", options_of(words), None)
    flags = [*words_of(o for o in command.flag_options if not o[0].startswith("-fthinlto-index="))]
    if corpus.has_thinlto:
        index = f"-fthinlto-index={folder / module}.thinlto.bc"
        flags += [index, "-mllvm", "-thinlto-assume-merged"]
    if flags[:1] == ["-cc1"]:
        flags.append("-emit-obj")
    return Module(module, folder, "", (*flags, "-x", "ir"), str(folder / f"{module}.bc"))


def _named(modules: list[Module], folder: Path | None = None) -> list[Module]:
    """Name each by its path in the project, which the build's `folder` may tell."""
    if not modules:
        raise MlgoscopeError(
            "The build names no source file to compile. Give one compiler command, or with -p a "
            "build's folder or a compile_commands.json, which CMake and Bear can write. Or give"
            " the command that builds it with --build-with."
        )
    paths = list(map(_path_of, modules))
    roots = [Path(os.path.commonpath([module.directory for module in modules]))]
    if not all(roots[0] in path.parents for path in paths):
        roots = [Path(os.path.commonpath([path.parent for path in paths]))]
    if folder and (project := source_folder(folder)):
        roots[:0] = project, project.resolve(), folder.parent  # The last, for generated files.
    return named_within(modules, roots)


def named_within(modules: Sequence[Module], roots: Sequence[Path]) -> list[Module]:
    """Name each by its path in the first of these folders that holds it."""
    seen: Counter[str] = Counter()
    named = []
    for module in modules:
        path = _path_of(module)
        root = next(each for each in roots if each in path.parents)
        # A corpus skips hidden files, so no part of a log's path may start with a dot.
        name = "/".join(re.sub(r"^\.", "_.", part) for part in path.relative_to(root).parts)
        seen[name] += 1
        named.append(replace(module, name=name if seen[name] == 1 else f"{name}~{seen[name]}"))
    return named


def _path_of(module: Module) -> Path:
    return Path(os.path.normpath(module.directory / (module.name or module.source)))
