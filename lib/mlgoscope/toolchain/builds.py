"""A build that is ready to be measured: the chosen modules, their flags, compilers and link."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.core.memo import Memo
from mlgoscope.toolchain.build.adjustments import Adjustments
from mlgoscope.toolchain.build.databases import BuildSource, modules_of
from mlgoscope.toolchain.build.flags import (
    Option,
    expanded,
    has_side_effects,
    is_lto,
    options_of,
    selects_a_policy,
    words_of,
)
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import Clang, find_clang
from mlgoscope.toolchain.linking import Linker, default_linker, users_linker
from mlgoscope.toolchain.rejected_flags import FlagJudge

Globs = str | Sequence[str]


@dataclass(frozen=True)
class BuildOptions:
    """The options that `record`, `blame`, `evaluate` and `tune` share; `record` describes each."""

    clang: str | None = None
    flags: Sequence[str] = ()
    only: Globs = ()
    exclude: Globs = ()
    link: str | None = None


@dataclass(frozen=True, eq=False)
class Build:
    """A user's build, ready to be compiled under any policy."""

    name: str
    advisor: Advisor
    modules: list[Module]
    compilers: dict[str, Clang]
    """By the name that the build has for each."""
    extra_flags: list[str]
    linker: Linker | None
    is_lto: bool
    """Whether the objects are bitcode, so that decisions go on in the link."""
    notes: list[str]
    memo: Memo = field(default_factory=Memo, init=False)

    def clang_for(self, module: Module) -> Clang:
        return self.compilers[module.compiler]


def builds_in(given: BuildSource | Sequence[BuildSource]) -> list[BuildSource]:
    """One build or several. A list that holds a flag is the words of one command."""
    if isinstance(given, str | os.PathLike):
        return [given]
    if any(isinstance(word, str) and word.startswith("-") for word in given):
        return [list(map(str, given))]
    if not given:
        raise MlgoscopeError("Name at least one build, with -p on the command line.")
    return list(given)


def plan(
    source: BuildSource, advisor: Advisor, options: BuildOptions, allow_lto: bool = True
) -> Build:
    linker = None if options.link is None else users_linker(options.link)
    keeps_lto, adjustments = allow_lto and linker is not None, Adjustments()
    modules = _selected(modules_of(source, adjustments), options, adjustments)
    examples = {module.compiler: module for module in modules}
    compilers = {
        name: find_clang(options.clang, module, advisor) for name, module in examples.items()
    }

    def cleaned(given: list[Option], directory: Path) -> list[Option]:
        kept = []
        for option in given:
            if is_lto(option) and not keeps_lto:
                hint = "; `record --link` keeps them" if linker is None else ""
                adjustments.note(
                    f"LTO flags were dropped, so these are not the shipped sizes{hint}",
                    shlex.join(option),
                )
            elif selects_a_policy(option, directory):
                adjustments.note(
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
    for module in modules:
        module = module.with_options(cleaned(module.options, module.directory))
        rejected = judges[compilers[module.compiler]].rejected(module)
        for option in rejected:
            adjustments.note("Flags that this clang rejects were dropped", shlex.join(option))
        kept = words_of(option for option in module.options if option not in rejected)
        ready.append(replace(module, flags=(*kept, *extra)))
    uses_lto = any(flag.startswith("-flto") for module in ready for flag in module.flags)
    name = (
        os.fspath(source)
        if isinstance(source, str | os.PathLike)
        else listing(u.name for u in ready)
    )
    linker = linker or default_linker(compilers[ready[0].compiler])
    return Build(
        name, advisor, ready, compilers, list(extra), linker, uses_lto, adjustments.sentences()
    )


def _selected(
    modules: list[Module], options: BuildOptions, adjustments: Adjustments
) -> list[Module]:
    matching = {
        pattern: {module.name for module in modules if _matches(module, pattern)}
        for pattern in (*_as_list(options.only), *_as_list(options.exclude))
    }
    for pattern, names in matching.items():
        if not names:
            adjustments.note("These patterns match no module", pattern)

    def among(module: Module, patterns: Globs) -> bool:
        return any(module.name in matching[pattern] for pattern in _as_list(patterns))

    chosen = [
        u
        for u in modules
        if (not options.only or among(u, options.only)) and not among(u, options.exclude)
    ]
    if not chosen:
        raise MlgoscopeError(
            "--only and --exclude leave none of the build's modules"
            f" ({listing(u.name for u in modules)})."
        )
    return chosen


def _matches(module: Module, pattern: str) -> bool:
    """A pattern may match the module's name, the file's path, or any folder or file within them."""
    parts = module.name.split("/")
    names = {"/".join(parts[i:j]) for j in range(len(parts) + 1) for i in range(j)}
    names.add(os.path.relpath(module.path, os.path.commonpath([module.directory, module.path])))
    if Path(pattern).is_absolute():
        names.add(str(module.path))
    return any(fnmatchcase(name, os.path.normpath(pattern)) for name in names)


def _as_list(given: Globs) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
