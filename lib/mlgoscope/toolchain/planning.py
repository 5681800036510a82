"""From what a build says, and the user's options, to what we will run."""

import os
import shlex
import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.toolchain.build.adjustments import DROPPED_POLICY, Adjustments
from mlgoscope.toolchain.build.databases import BuildSource, described
from mlgoscope.toolchain.build.dependencies import content_digest
from mlgoscope.toolchain.build.flags import (
    Option,
    expanded,
    has_side_effects,
    is_lto,
    options_of,
    selects_a_policy,
    words_of,
)
from mlgoscope.toolchain.build.interfaces import with_imports
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.systems import describing_files
from mlgoscope.toolchain.build.targets import Recipe, Target, named_files, parts_of_others
from mlgoscope.toolchain.builds import Build, BuildOptions, as_list, bitcode_in, optimises
from mlgoscope.toolchain.clang import Clang, find_clang
from mlgoscope.toolchain.linkers import as_image, parse_link
from mlgoscope.toolchain.machines import on_its_machine, unless_for_another_processor
from mlgoscope.toolchain.rejected_flags import FlagJudge

_DROPPED_LTO = (
    "LTO flags were dropped, so these are not the shipped sizes; the build's folder or --link"
    " keeps them"
)
_LEFT_OUT_OF_LINK = "Because of --only or --exclude, the link's {objects} leave out"


def plan(source: BuildSource, advisor: Advisor, options: BuildOptions) -> Build:
    adjustments = Adjustments()
    link = () if options.link is None else parse_link(options.link, adjustments)
    listed, targets = described(source, adjustments, with_links=not link or bool(options.target))
    found = sorted(listed, key=lambda module: module.name.split("/"))
    chosen = selected(found, options, adjustments)
    for module in found:
        if link and module.name not in chosen:
            adjustments.note(_LEFT_OUT_OF_LINK, module.name)
    linked = chosen if link else {name for target in targets for name in target.required}
    examples = {module.compiler: module.compiler_path for module in found}
    compilers = {name: find_clang(options.clang, path, advisor) for name, path in examples.items()}
    read = [path for module in found for path in module.response_files]
    extra = extra_flags_of(options, adjustments, read)
    judges = {clang: FlagJudge(clang, extra) for clang in compilers.values()}

    def ready(module: Module) -> Module:
        is_used = module.name in chosen or module.name in linked
        noted, clang = adjustments if is_used else Adjustments(), compilers[module.compiler]
        module = module.with_options(cleaned(module.options, module.directory, noted))
        module = accepted(on_its_machine(module, clang, extra), judges[clang], noted)
        module = replace(module, flags=(*module.flags, *extra))
        if module.name in linked:
            return _fat_as_needed(module, link, targets) if module.is_fat else module
        if not module.is_lto:
            return module
        for option in filter(is_lto, module.options):
            noted.note(_DROPPED_LTO, shlex.join(option))
        return module.with_options([option for option in module.options if not is_lto(option)])

    by_name = {module.name: module for module in with_imports(list(map(ready, found)))}
    modules = [module for module in by_name.values() if module.name in chosen]
    targets = _linking_bitcode(targets, by_name, options.clang, advisor, adjustments)
    shipped, libraries = _shipped(targets, by_name, compilers[modules[0].compiler])
    if isinstance(source, str | os.PathLike):
        read += map(str, describing_files(Path(source).expanduser().absolute()))
    description = list(read)
    read += map(str, named_files(link, Path.cwd()) if link else _read_by_links(targets))
    return Build(
        os.fspath(source) if isinstance(source, str | os.PathLike) else listing(sorted(chosen)),
        advisor,
        modules,
        by_name,
        frozenset(chosen),
        compilers,
        list(extra),
        shipped,
        libraries,
        link,
        lacks_lto=_DROPPED_LTO in adjustments,
        notes=adjustments.sentences(),
        files={path: content_digest(path) for path in dict.fromkeys(read)},
        description=description,
        listed=[module.name for module in listed],
    )


def extra_flags_of(
    options: BuildOptions, adjustments: Adjustments, read: list[str]
) -> tuple[str, ...]:
    """The user's --flags. The response files that they name are added to `read`."""
    given = options_of(expanded(as_list(options.flags), Path.cwd(), read))
    return words_of(cleaned(given, Path.cwd(), adjustments))


def _read_by_links(targets: Sequence[Target]) -> list[Path]:
    """Such as linker scripts and ready-made libraries, but none of the files that we make."""
    recipes = [target.recipe for target in targets]
    made = {path for each in recipes for path in each.written}
    return [path for each in recipes for path in each.named_files if path not in made]


def cleaned(options: list[Option], directory: Path, adjustments: Adjustments) -> list[Option]:
    kept = []
    for option in options:
        if selects_a_policy(option, directory):
            adjustments.note(DROPPED_POLICY, shlex.join(option))
        elif not has_side_effects(option):
            kept.append(option)
    return kept


def accepted(module: Module, judge: FlagJudge, adjustments: Adjustments) -> Module:
    rejected = [] if module.obstacle else judge.rejected(module)
    for option in rejected:
        adjustments.note("Flags that this clang rejects were dropped", shlex.join(option))
    module = unless_for_another_processor(module, rejected)
    return module.with_options([option for option in module.options if option not in rejected])


def _fat_as_needed(module: Module, link: Sequence[str], targets: Sequence[Target]) -> Module:
    """A fat object whose machine code no link uses is compiled to bitcode alone."""
    holders = [t for t in targets if module.name in t.modules and t.kind != "static library"]
    links = [link] if link else [target.recipe.words for target in holders]
    uses = [optimises(words, module) for words in links]
    if not any(uses):
        return replace(module, is_linked_natively=True)
    if all(uses):
        return replace(module, flags=(*module.flags, "-fno-fat-lto-objects"))
    return module


def _shipped(
    targets: Sequence[Target], modules: dict[str, Module], clang: Clang
) -> tuple[list[Target], list[Target]]:
    """The files that ship, and apart from them those that are only parts of others."""
    held = parts_of_others(targets)
    shipped: list[Target] = []
    parts: list[Target] = []
    for target in targets:
        is_part = target in held
        if target.kind == "static library":
            target = as_image(target, [modules[name] for name in sorted(target.modules)], clang)
        (parts if is_part else shipped).append(target)
    return shipped, parts


def _linking_bitcode(
    targets: Sequence[Target],
    modules: dict[str, Module],
    chosen_clang: str | None,
    advisor: Advisor,
    adjustments: Adjustments,
) -> list[Target]:
    """Only the LLVM that wrote bitcode can read it, so under LTO its tools replace any others."""

    @cache
    def adapted(recipe: Recipe) -> Recipe:
        recipe = replace(recipe, needs=tuple(map(adapted, recipe.needs)))
        bitcode = bitcode_in(recipe, modules)
        if bitcode and recipe.kind == "static library":
            clang = find_clang(chosen_clang, bitcode[0].compiler_path, advisor)
            archiver = shutil.which(Path(clang.command[0]).resolve().with_name("llvm-ar"))
            return replace(recipe, program=(str(archiver),)) if archiver else recipe
        if recipe.obstacle or not (bitcode and recipe.is_driver):
            return recipe
        driver = replace(bitcode[0], compiler=recipe.program[0], directory=recipe.directory)
        clang = find_clang(chosen_clang, driver.compiler_path, advisor)
        if clang.command == (shutil.which(driver.compiler_path),):
            return recipe
        adjustments.note("Under LTO, clang and lld link in place of", driver.compiler)
        return _linked_by(clang, recipe, driver)

    return [replace(target, recipe=adapted(target.recipe)) for target in targets]


def _linked_by(clang: Clang, recipe: Recipe, driver: Module) -> Recipe:
    machine = [flag for flag in driver.flags if flag.startswith("--target=")]
    words = (*driver.implied_flags, *machine, *recipe.words, "-fuse-ld=lld", "-w")
    if driver.is_fat:
        words += ("-Wl,--fat-lto-objects",)
    return replace(recipe, program=clang.command, words=words)


def selected(modules: list[Module], options: BuildOptions, adjustments: Adjustments) -> set[str]:
    def matching(patterns: Collection[str]) -> set[str]:
        names: set[str] = set()
        for pattern in patterns:
            found = {module.name for module in modules if _matches(module, pattern)}
            if not found:
                adjustments.note("These patterns match no module", pattern)
            names |= found
        return names

    everything = [module.name for module in modules]
    included = matching(as_list(options.only)) if options.only else set(everything)
    if chosen := included - matching(as_list(options.exclude)):
        return chosen
    raise MlgoscopeError(
        f"--only and --exclude leave none of the build's modules ({listing(everything)})."
    )


def _matches(module: Module, pattern: str) -> bool:
    """A pattern may match the module's name, the file's path, or any folder or file within them."""
    parts = module.name.split("/")
    names = {"/".join(parts[i:j]) for j in range(len(parts) + 1) for i in range(j)}
    names.add(os.path.relpath(module.path, os.path.commonpath([module.directory, module.path])))
    if Path(pattern).is_absolute():
        names.add(str(module.path))
    return any(fnmatchcase(name, os.path.normpath(pattern)) for name in names)
