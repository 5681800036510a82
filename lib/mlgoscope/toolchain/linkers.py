"""The links that are not a build's own: the user's command, and lld's for an inferred target."""

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.tools import CLANG_VERSIONS, zig
from mlgoscope.corpus.recording_format import LINK_MODULE
from mlgoscope.toolchain.build.adjustments import DROPPED_POLICY, Adjustments
from mlgoscope.toolchain.build.dialects import ELF, MACH_O, WASM, Dialect, dialect_of
from mlgoscope.toolchain.build.link_commands import (
    EMSCRIPTEN,
    LINKER,
    NOT_EMSCRIPTEN,
    FileKind,
    kind_made_by,
    without_policy,
)
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.targets import OUTPUT, TREE, Recipe, Target
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.machines import effective_triple, triple_of

NO_LINKER = "There is no lld. Install it, run `pip install ziglang`, or give a command with --link."

_HOME = Path("/.mlgoscope")
"""Where these links' files lie in the mirror."""
_APPLE_TRIPLE = re.compile(r"(\w+)-\w+-([a-z]+)([\d.]*)(?:-(\w+))?")


@dataclass(frozen=True)
class Lld:
    """The lld that links one machine's objects where the build names no link."""

    dialect: Dialect
    command: tuple[str, ...]
    """Empty if there is none."""
    machine_flags: tuple[str, ...] = ()

    @property
    def words(self) -> list[str]:
        output = [word.format(OUTPUT) for word in self.dialect.output]
        return [*self.machine_flags, *self.dialect.lenient, *output]


def find_lld(clang: Clang, dialect: Dialect = ELF) -> tuple[str, ...]:
    """The one beside the compiler, one on PATH, or the ziglang wheel's. Empty if there is none."""
    beside = str(Path(clang.command[0]).resolve().with_name(dialect.lld))
    names = [beside, *(f"{dialect.lld}-{version}" for version in CLANG_VERSIONS), dialect.lld]
    if path := next(filter(None, map(shutil.which, names)), None):
        return (path,)
    # Zig links Mach-O by itself, and leaves out that lld.
    return (path, dialect.lld) if dialect is not MACH_O and (path := zig()) else ()


def lld_for(module: Module, clang: Clang) -> Lld:
    """Only two of them need to be told the machine."""
    triple = triple_of(module)
    dialect, flags = dialect_of(triple), tuple[str, ...]()
    if dialect is WASM and triple.startswith("wasm64"):
        flags = ("-mwasm64",)
    elif dialect is MACH_O:
        flags = _apple_platform(effective_triple(module, clang))
    return Lld(dialect, find_lld(clang, dialect), flags)


def _apple_platform(triple: str) -> tuple[str, ...]:
    """As in arm64-apple-ios17.0.0-simulator. For bare metal there is none, and lld says so."""
    if not (found := _APPLE_TRIPLE.fullmatch(triple)):
        return ()
    processor, system, version, variant = found.groups()
    platforms = {None: system.replace("macosx", "macos"), "macabi": "mac-catalyst"}
    platform = platforms.get(variant, f"{system}-{variant}")
    return "-arch", processor, "-platform_version", platform, version or "0", version or "0"


def inferred_recipe(
    lld: Lld,
    name: str,
    kind: FileKind,
    whole: Sequence[Module],
    if_needed: Sequence[Module] = (),
) -> Recipe:
    """The modules `if_needed` are linked as an archive's members are."""
    dialect = lld.dialect
    words = [*lld.words, *(dialect.as_library if kind == "shared library" else dialect.as_program)]
    words += [f"objects/{module.name}.o" for module in whole]
    if if_needed:
        start, end = dialect.as_archive
        words += [start, *(f"objects/{module.name}.o" for module in if_needed), end]
    objects = _objects([*whole, *if_needed])
    return Recipe(_HOME / "linked" / name, kind, _HOME, lld.command, tuple(words), objects)


def as_image(library: Target, members: Sequence[Module], clang: Clang) -> Target:
    """A static library has no size that ships, so it stands as one image of all its members."""
    archive = library.recipe
    lld = lld_for(members[0], clang) if members else Lld(ELF, find_lld(clang))
    dialect, is_lto = lld.dialect, any(module.is_lto for module in members)
    kept = dialect.as_lto_image if is_lto else dialect.as_program
    words = (*lld.words, *kept, dialect.whole_archives, f"{TREE}{archive.output}")
    output = _HOME / "images" / archive.output.relative_to(archive.output.anchor)
    recipe = Recipe(output, "image", _HOME, lld.command, words, {}, (archive,))
    return replace(library, origin="inferred", recipe=recipe, assumed="One image of its members.")


def parse_link(command: str, adjustments: Adjustments) -> tuple[str, ...]:
    try:
        words, dropped = without_policy(shlex.split(command), Path.cwd())
    except ValueError as error:
        raise MlgoscopeError(f"The link command cannot be split into words: {error}.") from error
    if "{objects}" not in words or not any("{output}" in word for word in words):
        raise MlgoscopeError(
            "The link command must hold the words {objects} and {output}, as in 'clang"
            " -fuse-ld=lld {objects} -lm -o {output}'."
        )
    if EMSCRIPTEN.fullmatch(name := Path(words[0]).name):
        raise MlgoscopeError(NOT_EMSCRIPTEN.format(name))
    for flag in dropped:
        adjustments.note(DROPPED_POLICY, flag)
    return tuple(words)


def given_target(link: Sequence[str], directory: Path, modules: Sequence[Module]) -> Target:
    objects = _objects(modules)
    words: list[str] = []
    for word in link:
        if word == "{objects}":
            words += [f"{TREE}{path}" for path in objects]
        else:
            words.append(word.replace("{output}", OUTPUT))
    start = next(place for place, word in enumerate(link) if word[:1] in "-{" or "{output}" in word)
    kind: FileKind = "shared library" if kind_made_by(link) == "shared library" else "program"
    recipe = Recipe(
        _HOME / LINK_MODULE,
        kind,
        directory,
        tuple(words[:start]),
        tuple(words[start:]),
        objects,
        is_driver=not any(LINKER.fullmatch(Path(word).name) for word in link[:start]),
        is_mirrored=False,
    )
    return Target(LINK_MODULE, kind, "given", recipe)


def _objects(modules: Sequence[Module]) -> dict[Path, str]:
    return {_HOME / "objects" / f"{module.name}.o": module.name for module in modules}
