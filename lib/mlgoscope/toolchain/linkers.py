"""The links that are not a build's own: the user's command, and lld's for an inferred target."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.tools import CLANG_VERSIONS, zig
from mlgoscope.corpus.recording_format import LINK_MODULE
from mlgoscope.toolchain.build.adjustments import DROPPED_POLICY, Adjustments
from mlgoscope.toolchain.build.link_commands import LINKER, FileKind, without_policy
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.targets import OUTPUT, TREE, Recipe, Target
from mlgoscope.toolchain.clang import Clang

NO_LINKER = "There is no lld. Install it, run `pip install ziglang`, or give a command with --link."

_HOME = Path("/.mlgoscope")
"""Where these links' files lie in the mirror."""
# The system's libraries are not known, so whatever is undefined stays so. Only --noinhibit-exec
# lets a part of a library link, where it needs the hidden symbols of the rest.
_LENIENT = (
    "--unresolved-symbols=ignore-all", "--allow-multiple-definition", "--noinhibit-exec",
    "-z", "norelro", "-o", OUTPUT,
)  # fmt: skip


def find_lld(clang: Clang) -> tuple[str, ...]:
    """The one beside the compiler, one on PATH, or the ziglang wheel's. Empty if there is none."""
    beside = str(Path(clang.command[0]).resolve().with_name("ld.lld"))
    names = [beside, *(f"ld.lld-{version}" for version in CLANG_VERSIONS), "ld.lld"]
    if path := next(filter(None, map(shutil.which, names)), None):
        return (path,)
    return (path, "ld.lld") if (path := zig()) else ()


def inferred_recipe(
    lld: Sequence[str],
    name: str,
    kind: FileKind,
    whole: Sequence[Module],
    if_needed: Sequence[Module] = (),
) -> Recipe:
    """The modules `if_needed` are linked as an archive's members are."""
    words = [*_LENIENT, *(["-shared"] if kind == "shared library" else ["-e", "0"])]
    words += [f"objects/{module.name}.o" for module in whole]
    if if_needed:
        words += ["--start-lib", *(f"objects/{module.name}.o" for module in if_needed), "--end-lib"]
    objects = _objects([*whole, *if_needed])
    return Recipe(_HOME / "linked" / name, kind, _HOME, tuple(lld), tuple(words), objects)


def as_image(library: Target, lld: Sequence[str], is_lto: bool) -> Target:
    """A static library has no size that ships, so it stands as one image of all its members."""
    archive = library.recipe
    # LTO would drop all that an entry point does not reach, unless the output is relocatable.
    words = (*_LENIENT, *(["-r"] if is_lto else ["-e", "0"]), "--whole-archive")
    output = _HOME / "images" / archive.output.relative_to(archive.output.anchor)
    recipe = Recipe(
        output, "image", _HOME, tuple(lld), (*words, f"{TREE}{archive.output}"), {}, (archive,)
    )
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
    kind: FileKind = "shared library" if {"-shared", "--shared"} & set(link) else "program"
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
