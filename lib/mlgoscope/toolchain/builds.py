"""A build that is ready to be measured: its modules, their flags and compilers, and its targets."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from mlgoscope.advisors import Advisor
from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.core.memo import Memo
from mlgoscope.corpus.recording_format import LINK_MODULE, link_module
from mlgoscope.toolchain.binaries.symbols import Symbols, symbols_of
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.build.dialects import Dialect, dialect_of
from mlgoscope.toolchain.build.fat_objects import takes_their_bitcode
from mlgoscope.toolchain.build.flags import is_lto
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.targets import Recipe, Target
from mlgoscope.toolchain.clang import Clang, is_built_by_clang
from mlgoscope.toolchain.driver import Driver, ask_driver, question_for
from mlgoscope.toolchain.inference import inferred_targets
from mlgoscope.toolchain.linkers import Lld, given_target, lld_for
from mlgoscope.toolchain.machines import triple_of

Globs = str | Sequence[str]


@dataclass(frozen=True)
class BuildOptions:
    """The options that `record`, `blame`, `evaluate` and `tune` share; `record` describes each."""

    clang: str | None = None
    flags: Sequence[str] = ()
    only: Globs = ()
    exclude: Globs = ()
    link: str | None = None
    target: str | Sequence[str] = ()
    build_with: str | None = None


@dataclass(frozen=True, eq=False)
class Build:
    """A user's build, ready to be compiled under any policy."""

    name: str
    advisor: Advisor
    modules: list[Module]
    """Those that count: they are logged, and the policy decides in them."""
    by_name: dict[str, Module]
    """All of the build's modules."""
    chosen: frozenset[str]
    """Those that --only and --exclude leave. A link that needs another gets its plain object."""
    compilers: dict[str, Clang]
    """By the name that the build has for each."""
    extra_flags: list[str]
    targets: list[Target]
    """Those that are known before anything is compiled."""
    linked_libraries: list[Target]
    """The static libraries that other targets hold. They count only if they are asked for."""
    link: tuple[str, ...]
    """The user's own link command, which replaces all others."""
    lacks_lto: bool
    """Whether LTO flags were dropped for want of a link, so that no size is the shipped one."""
    notes: list[str]
    files: dict[str, bytes]
    """The content of each file that the build was read from, or that one of its links names."""
    description: list[str]
    """The files that it was read from."""
    listed: list[str]
    """Its modules' names, in its own order. All else has them in the order of the names."""
    directory: Path = field(default_factory=Path.cwd)
    is_real: bool = False
    """Whether it is measured by running the user's own command, and not by our own compiles."""
    cache_home: Path | None = None
    """Where its baselines are kept, if they could serve no later run."""
    memo: Memo = field(default_factory=Memo, init=False)

    def clang_for(self, module: Module) -> Clang:
        return self.compilers[module.compiler]

    def lld_for(self, module: Module) -> Lld:
        return lld_for(module, self.clang_for(module))

    def example_of(self, recipe: Recipe) -> Module:
        """A module that tells the machine and the compiler of a link."""
        return self.by_name[min(recipe.modules or self.by_name)]

    def dialect_of(self, recipe: Recipe) -> Dialect:
        return dialect_of(triple_of(self.example_of(recipe)), recipe.program)

    def driver_for(self, module: Module) -> Driver:
        """A compiler that was built for a user's advisor need not have clang's driver."""
        if self.advisor.is_users or module.is_crate:
            return Driver()
        clang, question = self.clang_for(module), question_for(module)
        return self.memo.get((clang, question), lambda: ask_driver(clang, question))

    @cached_property
    def compiler_note(self) -> str:
        """For a headline, whose figure is not a change against the user's own compiler."""
        others = {
            Path(module.compiler).name
            for module in self.modules
            if not (module.is_crate or is_built_by_clang(module))
        }
        own = listing(sorted(others))
        return f"Both sides are clang's, though your build compiles with {own}" if own else ""

    @cached_property
    def supporting(self) -> list[Module]:
        """The modules that do not count, but without which the targets cannot be linked."""
        required = {name for target in self.targets if not self.link for name in target.required}
        return [self.by_name[n] for n in sorted(required - {each.name for each in self.modules})]

    @cached_property
    def is_lto(self) -> bool:
        """Whether some objects are bitcode, so that decisions go on in the link."""
        return any(module.is_lto for module in (*self.modules, *self.supporting))

    @cached_property
    def repeated(self) -> "Build":
        """For searches: a real build's captured commands, to be run by ourselves."""
        self.require_repeatable()
        return replace(self, is_real=False) if self.is_real else self

    def require_repeatable(self) -> None:
        if crates := [module for module in self.modules if module.is_crate]:
            raise MlgoscopeError(crates[0].obstacle)

    def as_users(self, text: str) -> str:
        """With the user's own paths in place of any in a scratch copy."""
        return text

    @cached_property
    def deciding_links(self) -> Mapping[Path | None, str]:
        """Under LTO, the module under which each link is logged, by the file that it makes."""
        if self.link:
            return {None: LINK_MODULE} if self.is_lto else {}
        deciding = [target for target in self.targets if self.has_bitcode(target.recipe)]
        return {target.recipe.output: link_module(target.name) for target in deciding}

    def has_bitcode(self, recipe: Recipe) -> bool:
        return self.is_lto and bool(bitcode_in(recipe, self.by_name))

    def symbols(self, content: bytes) -> Symbols:
        return self.memo.get(("symbols", cache.digest(content)), lambda: symbols_of(content))

    def given_target(self, names: Collection[str]) -> Target:
        """The user's own link of these modules."""
        modules = [self.by_name[name] for name in self.listed if name in names]
        return given_target(self.link, self.directory, modules)

    def loose(self, names: Iterable[str]) -> list[str]:
        """Those of these modules that no known target holds."""
        linked = {name for target in self.targets for name in target.required}
        return [name for name in names if name not in linked]

    def infer(self, names: Sequence[str], plain: Callable[[str], bytes]) -> list[Target]:
        symbols = {name: self.symbols(plain(name)) for name in names}
        return inferred_targets([self.by_name[name] for name in names], symbols, self.lld_for)

    def narrowed(self, targets: Sequence[Target]) -> "Build":
        """The same build, of which only these targets count."""
        held = {name for target in targets for name in target.modules}
        modules = [module for module in self.modules if module.name in held]
        if not held:
            raise MlgoscopeError(
                f"{targets[0].name} cannot be measured: its link names no module's object, only"
                " files that the build makes by steps that are not run. Give the build's own"
                " command with --build-with."
            )
        if not modules:
            raise MlgoscopeError("--only and --exclude leave none of the chosen targets' modules.")
        return replace(self, modules=modules, targets=list(targets))

    def without_lto(self) -> "Build":
        """For looking into objects, which under LTO hold no code yet. It is not to be linked."""
        by_name = {
            name: module.with_options([o for o in module.options if not is_lto(o)])
            for name, module in self.by_name.items()
        }
        modules = [by_name[module.name] for module in self.modules]
        return replace(self, modules=modules, by_name=by_name, targets=[], is_real=False)


def bitcode_in(recipe: Recipe, modules: Mapping[str, Module]) -> list[Module]:
    """The modules that a link optimises again."""
    held = (modules[name] for name in sorted(recipe.modules))
    return [module for module in held if module.is_lto and optimises(recipe.words, module)]


def optimises(link: Sequence[str], module: Module) -> bool:
    """Whether a link with these words would use a module's bitcode."""
    return not module.is_fat or takes_their_bitcode(link, is_built_by_clang(module))


def builds_in(given: BuildSource | Sequence[BuildSource]) -> list[BuildSource]:
    """One build or several. A list that holds a flag is the words of one command."""
    if isinstance(given, str | os.PathLike):
        return [given]
    if any(isinstance(word, str) and word.startswith("-") for word in given):
        return [list(map(str, given))]
    if not given:
        raise MlgoscopeError("Name at least one build, with -p on the command line.")
    return list(given)


def as_list(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
