"""Find out which functions each target's link keeps, by linking it once more."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlgoscope.core import cache
from mlgoscope.corpus.recording_format import Size, is_link, link_module
from mlgoscope.recording.targets import link_all
from mlgoscope.toolchain.binaries.markers import Copy, Markers
from mlgoscope.toolchain.binaries.sizes import function_names, is_bitcode
from mlgoscope.toolchain.build.targets import Recipe, Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.linking import ObjectOf, plainly
from mlgoscope.toolchain.remarks.spills import source_symbol
from mlgoscope.toolchain.steps import Link

Place = tuple[str, str]
"""A module, and a function's symbol in it."""

_STRIPPING = re.compile(r"(?:(?:^|(?<=,))(?:-s|--?(?:strip|discard)-all)|(?<=,)-x)(?=,|$)")
_IGNORED = "-g"
"""Both drivers and linkers take it, and do nothing."""


@dataclass(frozen=True)
class KeptFunctions:
    """Which of a recording's functions ship."""

    by_target: Mapping[str, Collection[Place]]
    unlinked: Collection[Place]
    """For want of a link: every function, but only the first copy of each."""
    sources: Mapping[Place, Path]
    """The file that defines each function. Weak ones have none, nor do those of a link with LTO."""
    guessed: Sequence[str]
    """The targets that are not ELF or did not link again. They count one copy of everything."""


def kept_functions(
    build: Build, targets: Sequence[Target], plain: ObjectOf, places: Collection[Place]
) -> KeptFunctions:
    """Register allocation adds and removes no function, so the plain objects answer for both."""
    names = {n for target in targets for n in target.required} | {module for module, _ in places}
    objects = {name: plain(name) for name in sorted(names) if not is_link(name)}
    key = cache.digest([target.name for target in targets], sorted(places), *objects.values())
    return build.memo.get(("kept", key), lambda: _by_linking(build, targets, objects, places))


def _by_linking(
    build: Build, targets: Sequence[Target], plain: Mapping[str, bytes], places: Collection[Place]
) -> KeptFunctions:
    own = [place for place in places if not is_link(place[0])]
    markers = Markers({symbol for _, symbol in own})
    objects = {
        n: each if is_bitcode(each) else markers.marked(n, each) for n, each in plain.items()
    }
    copies = {(c.module, c.symbol): c for held in (*markers.copies, markers.unmarked) for c in held}
    unmarked = {each.module for each in markers.unmarked}
    found: dict[Path, tuple[list[Copy], set[str]]] = {}

    def inspected(recipe: Recipe, link: Link) -> Size:
        size, content = plainly(recipe, link), link.output.read_bytes()
        found[recipe.output] = markers.kept_in(content), function_names(content)
        return size

    def kept_by(target: Target) -> set[Place]:
        held = [place for place in own if place[0] in target.modules]
        compiled = {place for place in places if place[0] == link_module(target.name)}
        if target.recipe.output not in found:
            return _first_copies(held, copies) | compiled
        winners, names = found[target.recipe.output]
        return {
            *((each.module, each.symbol) for each in winners),
            *(place for place in held if place not in copies),  # It has no symbol to mark.
            *(place for place in compiled if not names or source_symbol(place[1]) in names),
        }

    marked = [target for target in targets if unmarked.isdisjoint(target.modules)]
    unstripped = [_with_symbols(t) if build.has_bitcode(t.recipe) else t for t in marked]
    link_all(build, unstripped, objects.__getitem__, 1, inspected, label=None)
    return KeptFunctions(
        {target.name: kept_by(target) for target in targets},
        _first_copies(own, copies),
        {p: build.by_name[p[0]].path for p in own if not (p in copies and copies[p].is_weak)},
        [target.name for target in targets if target.recipe.output not in found],
    )


def _first_copies(places: Sequence[Place], copies: Mapping[Place, Copy]) -> set[Place]:
    firsts: dict[object, Place] = {}
    for place in places:
        firsts.setdefault(place[1] if place in copies and copies[place].is_weak else place, place)
    return set(firsts.values())


def _with_symbols(target: Target) -> Target:
    """Bitcode cannot be marked, so only the linked file's symbols tell what became of it."""
    words = tuple(_STRIPPING.sub(_IGNORED, word) for word in target.recipe.words)
    return replace(target, recipe=replace(target.recipe, words=words))
