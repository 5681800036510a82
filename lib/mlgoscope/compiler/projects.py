"""A build that is ready to be measured: the chosen modules, their flags, compilers and link."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from mlgoscope.advisors import Advisor
from mlgoscope.compiler.builds import Build, units_of
from mlgoscope.compiler.changes import Changes
from mlgoscope.compiler.clang import Clang, find_clang
from mlgoscope.compiler.flags import (
    Option,
    expanded,
    has_side_effects,
    is_lto,
    options_of,
    selects_a_policy,
    words_of,
)
from mlgoscope.compiler.linking import Linker, default_linker, users_linker
from mlgoscope.compiler.rejected_flags import FlagJudge
from mlgoscope.compiler.units import Unit
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.core.memo import Memo

Globs = str | Sequence[str]


@dataclass(frozen=True)
class BuildOptions:
    """What `record`, `blame`, `evaluate` and `tune` all take. `record` describes each."""

    clang: str | None = None
    flags: Sequence[str] = ()
    only: Globs = ()
    exclude: Globs = ()
    link: str | None = None


@dataclass(frozen=True, eq=False)
class Project:
    name: str
    advisor: Advisor
    units: list[Unit]
    compilers: dict[str, Clang]
    """By the name that the build has for each."""
    extra_flags: list[str]
    linker: Linker | None
    is_lto: bool
    """Whether the objects are bitcode, so that decisions go on in the link."""
    notes: list[str]
    memo: Memo = field(default_factory=Memo, init=False)

    def clang_for(self, unit: Unit) -> Clang:
        return self.compilers[unit.compiler]


def builds_in(given: Build | Sequence[Build]) -> list[Build]:
    """One build or several. A list that holds a flag is the words of one command."""
    if isinstance(given, str | os.PathLike):
        return [given]
    if any(isinstance(word, str) and word.startswith("-") for word in given):
        return [list(map(str, given))]
    if not given:
        raise MlgoscopeError("Name at least one build, with -p on the command line.")
    return list(given)


def plan(build: Build, advisor: Advisor, options: BuildOptions, allow_lto: bool = True) -> Project:
    linker = None if options.link is None else users_linker(options.link)
    keeps_lto, changes = allow_lto and linker is not None, Changes()
    units = _selected(units_of(build, changes), options, changes)
    examples = {unit.compiler: unit for unit in units}
    compilers = {name: find_clang(options.clang, unit, advisor) for name, unit in examples.items()}

    def cleaned(given: list[Option], directory: Path) -> list[Option]:
        kept = []
        for option in given:
            if is_lto(option) and not keeps_lto:
                hint = "; `record --link` keeps them" if linker is None else ""
                changes.note(
                    f"LTO flags were dropped, so these are not the shipped sizes{hint}",
                    shlex.join(option),
                )
            elif selects_a_policy(option, directory):
                changes.note(
                    "Flags that select a policy were dropped, so that the baseline is the"
                    " heuristic",
                    shlex.join(option),
                )
            elif not has_side_effects(option):
                kept.append(option)
        return kept

    extra = words_of(cleaned(options_of(expanded(_as_list(options.flags), Path.cwd())), Path.cwd()))
    judges = {clang: FlagJudge(clang, extra) for clang in compilers.values()}
    ready = []
    for unit in units:
        unit = unit.with_options(cleaned(unit.options, unit.directory))
        rejected = judges[compilers[unit.compiler]].rejected(unit)
        for option in rejected:
            changes.note("Flags that this clang rejects were dropped", shlex.join(option))
        kept = words_of(option for option in unit.options if option not in rejected)
        ready.append(replace(unit, flags=(*kept, *extra)))
    uses_lto = any(flag.startswith("-flto") for unit in ready for flag in unit.flags)
    name = (
        os.fspath(build)
        if isinstance(build, str | os.PathLike)
        else listing(u.module for u in ready)
    )
    linker = linker or default_linker(compilers[ready[0].compiler])
    return Project(
        name, advisor, ready, compilers, list(extra), linker, uses_lto, changes.sentences()
    )


def _selected(units: list[Unit], options: BuildOptions, changes: Changes) -> list[Unit]:
    matching = {
        pattern: {unit.module for unit in units if _matches(unit, pattern)}
        for pattern in (*_as_list(options.only), *_as_list(options.exclude))
    }
    for pattern, modules in matching.items():
        if not modules:
            changes.note("These patterns match no module", pattern)

    def among(unit: Unit, patterns: Globs) -> bool:
        return any(unit.module in matching[pattern] for pattern in _as_list(patterns))

    chosen = [
        u
        for u in units
        if (not options.only or among(u, options.only)) and not among(u, options.exclude)
    ]
    if not chosen:
        raise MlgoscopeError(
            "--only and --exclude leave none of the build's modules"
            f" ({listing(u.module for u in units)})."
        )
    return chosen


def _matches(unit: Unit, pattern: str) -> bool:
    """A pattern may match the module's name, the file's path, or any folder or file within them."""
    parts = unit.module.split("/")
    names = {"/".join(parts[i:j]) for j in range(len(parts) + 1) for i in range(j)}
    names.add(os.path.relpath(unit.path, os.path.commonpath([unit.directory, unit.path])))
    if Path(pattern).is_absolute():
        names.add(str(unit.path))
    return any(fnmatchcase(name, os.path.normpath(pattern)) for name in names)


def _as_list(given: Globs) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
