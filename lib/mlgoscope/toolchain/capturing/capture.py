"""Run a user's command plainly, and make a `Build` of the compiles and links that it ran."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.toolchain.build.adjustments import Adjustments
from mlgoscope.toolchain.build.databases import BuildSource, named_within
from mlgoscope.toolchain.build.dependencies import content_digest
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.builds import Build, BuildOptions, as_list
from mlgoscope.toolchain.capturing.cargo import ONLY_RUST_LIBRARIES
from mlgoscope.toolchain.capturing.copies import Copies
from mlgoscope.toolchain.capturing.left_files import LeftFiles, objects_of
from mlgoscope.toolchain.capturing.products import (
    Archive,
    Product,
    SeenLink,
    SeenObject,
    Stranger,
    held_by,
    needed_by,
)
from mlgoscope.toolchain.capturing.projects import is_input, require_unconfigured
from mlgoscope.toolchain.capturing.recipes import Recipes
from mlgoscope.toolchain.capturing.runs import OwnCommand, Run
from mlgoscope.toolchain.capturing.steps import plainly
from mlgoscope.toolchain.capturing.strangers import Strangers, unasked_problem
from mlgoscope.toolchain.linkers import as_image
from mlgoscope.toolchain.planning import extra_flags_of, selected

NO_COMPILE = (
    "The command compiled nothing that we could see. Most likely the folder is built already, so"
    " that there was nothing to do, or the build names its compiler by an absolute path. It must"
    " start the compiler through CC, CXX or PATH."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class CapturedBuild(Build):
    """A build that the user's own command makes. Its modules and recipes are the plain run's."""

    command: OwnCommand
    plain: Run
    seen: dict[str, SeenObject]
    """Each module's compile in that run."""
    problems: dict[str, str]
    """Why a target cannot be measured, by its name."""
    links_behind: dict[str, str]
    """For a target that another tool made from a link's file, as a .bin is, that file's name."""

    @cached_property
    def repeated(self) -> Build:
        """Its sizes are those of the links, so its targets bear their names."""
        build = super().repeated
        targets = [replace(t, name=self.links_behind.get(t.name, t.name)) for t in build.targets]
        return replace(build, targets=targets) if self.is_real else self

    def as_users(self, text: str) -> str:
        return self.command.copies.as_users(text)


def captured(source: BuildSource, advisor: Advisor, options: BuildOptions) -> CapturedBuild:
    spelled = _folder_in(source, options)
    folder, noted, read = spelled.resolve(), Adjustments(), list[str]()
    extra = extra_flags_of(options, noted, read)
    copies = Copies(folder, check=lambda files: require_unconfigured(folder, spelled, files))
    read += map(str, filter(is_input, copies.files))
    files = {path: content_digest(path) for path in read}
    command = OwnCommand(str(options.build_with), copies, advisor, options.clang, extra, noted)
    plain = command.new_run(None, plainly)
    command.build(plain, "Building plainly")
    if plain.failure:
        raise MlgoscopeError(
            f"The command fails without any policy: it {plain.failure}. Its output ends:\n"
            + (plain.last_lines or "(It wrote none.)")
        )
    with reporting_os_errors("read what the command left"):
        found = _Findings(copies, plain, as_list(options.target))
    modules = [each.module for each in found.seen.values()]
    chosen = selected(modules, options, noted)
    targets, others = found.targets()
    held = {name for each in (*targets, *others) for name in each.modules}
    counted = held if options.target else {name for each in targets for name in each.modules}
    if not (counting := [each for each in modules if each.name in chosen & counted]):
        raise MlgoscopeError("--only and --exclude leave none of the targets' modules.")
    return CapturedBuild(
        name=os.fspath(source),  # type: ignore[arg-type]
        advisor=advisor,
        modules=counting,
        by_name={module.name: module for module in modules},
        chosen=frozenset(chosen),
        compilers={each.module.compiler: each.clang for each in found.seen.values()},
        extra_flags=list(extra),
        targets=targets,
        linked_libraries=others,
        link=(),
        lacks_lto=False,
        notes=[*map(copies.as_users, noted.sentences()), *found.notes],
        files=files,
        description=[],
        listed=list(found.seen),
        is_real=True,
        cache_home=copies.scratch / "cache",
        command=command,
        plain=plain,
        seen=found.seen,
        problems=found.problems,
        links_behind=found.links_behind,
    )


def _folder_in(source: BuildSource, options: BuildOptions) -> Path:
    if options.link is not None:
        raise MlgoscopeError("--build-with runs the build's own links, so it takes no --link.")
    if not str(options.build_with).strip() or "\0" in str(options.build_with):
        raise MlgoscopeError("--build-with needs a shell command, such as 'make'.")
    if not isinstance(source, str | os.PathLike):
        raise MlgoscopeError("--build-with needs a source folder, with -p, and no compile command.")
    folder = Path(source).expanduser().absolute()
    if not folder.is_dir():
        raise MlgoscopeError(f"--build-with needs a source folder, and {source} is none.")
    return folder


class _Findings:
    """The plain run's modules and targets. `wanted` may name any file that it left."""

    def __init__(self, copies: Copies, run: Run, wanted: Sequence[str]) -> None:
        self._copies = copies
        self._left, self._strangers = (
            LeftFiles(copies, run.products),
            Strangers(copies, run.products),
        )
        for path, link in self._left.linked.items():
            if link in run.products.overwritten:  # No two recipes may make one file.
                link.output = path
        made: dict[Path, Product] = {**self._left.linked, **self._left.archives}
        self._sources = {path: [product] for path, product in made.items()}
        self._shipped = _shipped(made)
        for path in filter(None, map(self._left.file_called, wanted)):
            self._sources.setdefault(path, self._left.sources_of(path))
        needed = {x: None for own in self._sources.values() for s in own for x in needed_by(s)}
        self.seen = _named(self._compiles_among(needed), copies.path)
        if not self.seen or not (wanted or any(map(self._holds_a_module, self._shipped))):
            raise MlgoscopeError(self._why_nothing(run))
        self._recipes = Recipes(
            (each for each in needed if isinstance(each, SeenLink)),
            {each: name for name, each in self.seen.items()},
            self._strangers.origin_of,
            copies.scratch / "members",
        )
        self._wanted = wanted
        self.problems: dict[str, str] = {}
        self.links_behind: dict[str, str] = {}
        self.notes: list[str] = []

    def targets(self) -> tuple[list[Target], list[Target]]:
        """Those that ship, and those that count only if they are asked for."""
        found = {path: self._target(path) for path in sorted(self._sources)}
        shipped = [target for path, target in found.items() if path in self._shipped]
        return shipped, [target for path, target in found.items() if path not in self._shipped]

    def _target(self, path: Path) -> Target:
        name, sources = self._left.name_of(path), self._sources[path]
        if len(sources) == 1 and isinstance(sources[0], Archive | SeenLink):
            recipe = self._recipes.of(sources[0])
            if path not in self._left.linked and path not in self._left.archives:
                self.links_behind[name] = f"{self._left.name_of(recipe.output)} (for {name})"
        else:
            why = f"{name} does not come from one link, so a search cannot make it again."
            recipe = self._recipes.unrepeatable(path, sources, why)
        if problem := self._strangers.problem_in(sources):
            self.problems[name], recipe = problem, replace(recipe, obstacle=problem)
        elif note := self._strangers.note_on(name, sources):
            self.notes.append(note)
        spellings = tuple(each for each in self._wanted if self._left.file_called(each) == path)
        target = Target(name, recipe.kind, "real", recipe, spellings)
        if any(isinstance(each, Archive) for each in sources):
            members = [self.seen[each].module for each in sorted(target.modules)]
            clang = next(iter(self.seen.values())).clang
            return replace(as_image(target, members, clang), origin="real")
        return target

    def _compiles_among(self, products: Iterable[Product]) -> Iterator[SeenObject]:
        for each in products:
            found = self._strangers.origin_of(each) if isinstance(each, Stranger) else each
            if isinstance(found, SeenObject):
                yield found

    def _holds_a_module(self, path: Path) -> bool:
        return any(self._compiles_among(held_by(self._sources[path][0])))

    def _why_nothing(self, run: Run) -> str:
        if problem := unasked_problem(self._left.linked.values()):
            return problem
        if any(link.kind == "static library" for link in run.products.links.values()):
            return ONLY_RUST_LIBRARIES
        outputs = (each.module.output for own in run.products.objects.values() for each in own)
        if not any(path and path.exists() and not self._left.is_probe(path) for path in outputs):
            return NO_COMPILE
        return (
            "The command compiled, but left no program or library of those objects in the folder."
            " Let it link one there, or name a file that it leaves with --target."
        )


def _shipped(made: dict[Path, Product]) -> set[Path]:
    """All but the static libraries and partial links that went into another of these files."""
    parts = {
        path: own
        for path, product in made.items()
        if (own := _objects_of_part(product)) is not None
    }
    linked = {
        _objects_of_part(each)
        for product in made.values()
        for each in held_by(product)
        if each is not product
    }
    # libtool unpacks a convenience library into the one that ships.
    merged = {own for own in parts.values() if any(own < other for other in parts.values())}
    return {path for path in made if path not in parts or parts[path] not in linked | merged}


def _objects_of_part(product: Product) -> frozenset[SeenObject] | None:
    """They tell a static library or a partial link from another, and not from its own copy."""
    if isinstance(product, Archive) or (isinstance(product, SeenLink) and product.kind == "image"):
        return frozenset(objects_of(product))
    return None


def _named(compiles: Iterable[SeenObject], project: Path) -> dict[str, SeenObject]:
    """In an order that does not depend on which job of a parallel build ended first."""
    ordered = sorted(
        set(compiles),
        key=lambda x: (x.module.path, len(str(x.module.output)), x.module.output, x.module.flags),
    )
    # Cargo compiles a dependency in its own folder, which is named after it.
    packages = dict.fromkeys(
        each.module.directory.parent for each in ordered if each.module.is_crate
    )
    roots = [project, project.parent, *packages, Path(project.anchor)]
    for each, module in zip(ordered, named_within([x.module for x in ordered], roots), strict=True):
        each.module = module
    return {
        each.module.name: each for each in sorted(ordered, key=lambda x: x.module.name.split("/"))
    }
