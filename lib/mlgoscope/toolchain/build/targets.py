"""A build's targets: the files that ship, each with the commands that make it."""

import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from mlgoscope.toolchain.build.actions import Action
from mlgoscope.toolchain.build.dialects import dialect_of
from mlgoscope.toolchain.build.link_commands import FileKind, LinkCommand, Word
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.shell import located

Origin = Literal["build", "given", "inferred", "real"]

# No argument can hold a NUL, so these never stand for anything else.
TREE, OUTPUT = "\0tree", "\0output"
"""In a recipe's words: the root of the mirror in which it runs, and the file that it writes."""
_VERSION = re.compile(r"(?<=\.so)[.\d]+$|(\.\d+)+(?=\.dylib$)")


@dataclass(frozen=True, eq=False)
class Recipe:
    """How one file is linked or archived, from modules' objects and other recipes' files."""

    output: Path
    kind: FileKind
    directory: Path
    program: tuple[str, ...]
    words: tuple[str, ...]
    objects: Mapping[Path, str]
    """The module of each object that it names."""
    needs: tuple["Recipe", ...] = ()
    aliases: tuple[Path, ...] = ()
    """The other paths under which the build offers the file, such as its soname."""
    environment: tuple[str, ...] = ()
    is_driver: bool = False
    is_mirrored: bool = True
    """False for a link of the user's own, which runs in `directory` itself."""
    obstacle: str = ""
    """Why it cannot be made as the build would make it, if it cannot."""
    import_library: Path | None = None
    """The file through which other links read it, if it is a DLL."""

    @property
    def written(self) -> tuple[Path, ...]:
        """The paths at which we put a file for it."""
        return (*self.offered, *self.objects)

    @property
    def offered(self) -> tuple[Path, ...]:
        """The paths by which another link may read it."""
        return (self.output, *self.aliases, *filter(None, [self.import_library]))

    @property
    def named_files(self) -> list[Path]:
        """Whatever its words could name, such as linker scripts and ready-made libraries."""
        return named_files(self.words, self.directory)

    @cached_property
    def contributors(self) -> tuple["Recipe", ...]:
        """Itself, and the archives and partial links whose code it may hold."""
        held = [need.contributors for need in self.needs if need.kind != "shared library"]
        return (self, *dict.fromkeys(each for recipes in held for each in recipes))

    @cached_property
    def modules(self) -> frozenset[str]:
        """Those whose code it may hold."""
        return frozenset(name for each in self.contributors for name in each.objects.values())

    @cached_property
    def closure(self) -> tuple["Recipe", ...]:
        """All that must be made for it, in order, and then itself."""
        return (*dict.fromkeys(each for need in self.needs for each in need.closure), self)


@dataclass(frozen=True, eq=False)
class Target:
    """One file that ships: a program, a shared library, or a library that nothing links."""

    name: str
    kind: FileKind
    origin: Origin
    """Where its link came from."""
    recipe: Recipe
    names: tuple[str, ...] = ()
    """What else the build calls it."""
    assumed: str = ""
    """For an inferred link, what was assumed."""

    @property
    def modules(self) -> frozenset[str]:
        return self.recipe.modules

    @property
    def required(self) -> frozenset[str]:
        """Its modules, and those of the shared libraries that it is linked against."""
        return frozenset[str]().union(*(recipe.modules for recipe in self.recipe.closure))


def named_files(words: Sequence[str], directory: Path) -> list[Path]:
    names = {re.sub(r"^(-T|@|.*=)", "", part) for word in words for part in word.split(",")}
    return [located(directory, name) for name in names if re.fullmatch("[^-\0][^\0]*", name)]


def targets_called(name: str, targets: Sequence[Target]) -> list[Target]:
    """By the file's path, or else by the build system's name, or else by the file's own."""

    def spellings(target: Target) -> set[str]:
        file = Path(target.name).name
        unversioned = _VERSION.sub("", file)
        bare = re.sub(
            r"^lib(.+)\.(?:so|a|dylib)$|^(.+)\.(?:dll|lib|exe|wasm)$", r"\1\2", unversioned
        )
        return {file, unversioned, bare}

    return (
        [target for target in targets if target.name == os.path.normpath(name)]
        or [target for target in targets if name.removeprefix("//") in target.names]
        or [target for target in targets if name in spellings(target)]
    )


def parts_of_others(targets: Sequence[Target]) -> set[Target]:
    """The static libraries and partial links that other targets hold, and so do not ship."""
    read = {need.output for target in targets for need in target.recipe.needs}
    return {t for t in targets if t.kind in ("static library", "image") and t.recipe.output in read}


def declared_targets(
    links: Sequence[tuple[Action, LinkCommand]], modules: Sequence[Module], folder: Path
) -> Iterator[Target]:
    """One for every file that the build links or archives from objects.

    One that names no module may yet hold some, in an object that a custom step makes.
    """
    book = _RecipeBook(links, modules)
    for action, link in links:
        recipe = book.recipe_for(link)
        if recipe.modules or (link.reads_objects and not link.obstacle):
            name = os.path.relpath(link.output, folder)
            yield Target(name, link.kind, "build", recipe, action.names)


class _RecipeBook:
    """Joins a build's links to the modules and to the other links that they read."""

    def __init__(
        self, links: Sequence[tuple[Action, LinkCommand]], modules: Sequence[Module]
    ) -> None:
        self._modules = {module.output: module.name for module in modules if module.output}
        self._sources = {located(m.directory, m.source): m for m in modules}
        self._aliases = {
            link.output: aliases_of(link, [located(a.directory, a.output)] if a.output else [])
            for a, link in links
        }
        inputs = [link for _, link in links if link.kind != "program"]
        self._links = {path: link for link in inputs for path in self._aliases[link.output]}
        self._links |= {link.import_library: link for link in inputs if link.import_library}
        self._links |= {link.output: link for link in inputs}
        self._ours = {*self._modules, *self._links, *(path.parent for path in self._links)}
        self._recipes: dict[Path, Recipe] = {}
        self._begun: set[Path] = set()

    def recipe_for(self, link: LinkCommand) -> Recipe:
        if link.output not in self._recipes:
            self._begun.add(link.output)
            paths = list(link.inputs())
            read = {self._links[p].output: self._links[p] for p in paths if p in self._links}
            # A library names itself, as its soname.
            others = [each for each in read.values() if each.output not in self._begun]
            # What we cannot make, and holds no module, is an input like any other.
            needs = tuple(r for r in map(self.recipe_for, others) if r.modules or not r.obstacle)
            compiled = [self._sources.get(located(link.directory, s)) for s in link.sources]
            paths += [module.output for module in compiled if module and module.output]
            self._begun.remove(link.output)
            self._recipes[link.output] = Recipe(
                link.output,
                link.kind,
                link.directory.resolve(),
                (link.program,),
                link_words(link, self._ours),
                {path: self._modules[path] for path in paths if path in self._modules},
                needs,
                tuple(path for path in self._aliases[link.output] if self._links[path] is link),
                link.environment,
                link.is_driver,
                obstacle=link.obstacle,
                import_library=link.import_library,
            )
        return self._recipes[link.output]


def link_words(link: LinkCommand, ours: Container[Path]) -> tuple[str, ...]:
    """A recipe's words. `ours` are the files that we make, and the folders of such libraries."""
    words = [word._replace(text=_mirrored(link, word.text, ours)) for word in link.words]
    for place, word in enumerate(link.words[:-1], 1):
        if word.text in ("-rpath", "--rpath", "-R", "-soname", "-install_name"):  # It stores these.
            words[place] = link.words[place]
    if link.kind == "static library":
        flags = next((i for i, w in enumerate(words) if i and w.text[:1] != "-"), len(words))
        words.insert(flags, Word(OUTPUT))
    else:
        spelling = dialect_of("", [] if link.is_driver else [link.program]).output
        words += [Word(word.format(OUTPUT)) for word in spelling]
    return tuple(text for word in words for text in word.spelled)


def _mirrored(link: LinkCommand, text: str, ours: Container[Path]) -> str:
    """A path to one of our files that would lead out of the mirror is made to stay in it."""
    name = re.sub(r"^(-L|(?i:[-/](libpath|wholearchive):))", "", text)
    flag = text.removesuffix(name)
    if not name or name.startswith("-"):
        return text
    path = located(link.directory, name)
    stays = not Path(name).is_absolute() and os.path.normpath(link.directory / name) == str(path)
    return f"{flag}{TREE}{path}" if path in ours and not stays else text


def aliases_of(link: LinkCommand, declared: Sequence[Path] = ()) -> list[Path]:
    """The links to a versioned library are made by steps that we do not run."""
    if link.kind != "shared library":
        return []
    names = [link.soname, _VERSION.sub("", link.output.name)]
    paths = [link.output.parent / Path(name).name for name in names if name]
    return [path for path in dict.fromkeys([*paths, *declared]) if path != link.output]
