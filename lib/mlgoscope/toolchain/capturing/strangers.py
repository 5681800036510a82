"""Judge the objects in a target that no compile of the run wrote. No policy decided in them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from mlgoscope.core import cache
from mlgoscope.core.errors import listing
from mlgoscope.core.names import demangled, short_name
from mlgoscope.toolchain.binaries.archives import objects_in
from mlgoscope.toolchain.binaries.sizes import (
    code_sections,
    function_names,
    is_bitcode,
    source_name,
)
from mlgoscope.toolchain.capturing.copies import Copies
from mlgoscope.toolchain.capturing.products import (
    Product,
    Products,
    SeenLink,
    SeenObject,
    Stranger,
    held_by,
)
from mlgoscope.toolchain.capturing.projects import is_source
from mlgoscope.toolchain.process import CompileError

_OBJECT_SUFFIXES = (".o", ".lo", ".obj", ".a", ".lib")


class Strangers:
    """A look at a built tree, which must lie at the copies' path meanwhile."""

    def __init__(self, copies: Copies, products: Products) -> None:
        self._copies, self._products = copies, products
        self._origins: dict[Stranger, SeenObject | None] = {}

    def origin_of(self, stranger: Stranger) -> SeenObject | None:
        """The compile whose code it has, where a tool such as objcopy or `as` came after that."""
        if stranger not in self._origins:
            self._origins[stranger] = self._find_origin(stranger)
        return self._origins[stranger]

    def problem_in(self, products: Sequence[Product]) -> str | None:
        """Why a target of these cannot be measured, if it holds the project's own code."""
        held = (each for product in products for each in held_by(product))
        if problem := unasked_problem(each for each in held if isinstance(each, SeenLink)):
            return problem
        own = [each for each in self._unseen_in(products) if self._is_the_projects(each)]
        if not own:
            return None
        remedy = (
            "Use a clean checkout, or let the command clean first."
            if all(map(self._is_old, own))
            else "The build must start its compiler through CC, CXX or PATH."
        )
        return f"It holds the project's own code in {self._described(own)}. {remedy}"

    def note_on(self, name: str, products: Iterable[Product]) -> str | None:
        unseen = self._unseen_in(products)
        return (
            f"No policy reaches what {name} holds in {self._described(unseen)}." if unseen else None
        )

    def _unseen_in(self, products: Iterable[Product]) -> list[Stranger]:
        held = {each: None for product in products for each in held_by(product)}
        return [each for each in held if isinstance(each, Stranger) and not self.origin_of(each)]

    def _described(self, strangers: list[Stranger]) -> str:
        old = [each.name for each in strangers if self._is_old(each)]
        new = [each.name for each in strangers if not self._is_old(each)]
        kinds = {"was in the folder already": old, "a compiler that we did not see made": new}
        return "; and in ".join(f"{listing(n)}, which {why}" for why, n in kinds.items() if n)

    def _is_old(self, stranger: Stranger) -> bool:
        return not stranger.content or cache.digest(stranger.content) in self._old_objects

    @cached_property
    def _old_objects(self) -> set[str]:
        copies = self._copies
        old = [path for path in copies.files if path.suffix in _OBJECT_SUFFIXES]
        kept = [copies.snapshot / path.relative_to(copies.folder) for path in old]
        return {cache.digest(member.content) for path in kept for member in objects_in(path)}

    def _is_the_projects(self, stranger: Stranger) -> bool:
        """Whether the project has a source of its name, which names one of its functions."""
        if not stranger.content or is_bitcode(stranger.content):  # A crate, or LTO's.
            return True
        with suppress(CompileError):
            functions = set(map(_identifier, function_names(stranger.content)))
            texts = (path.read_bytes() for path in self._sources_of(stranger))
            return any(name in text for text in texts for name in functions)
        return False

    def _sources_of(self, stranger: Stranger) -> list[Path]:
        named = source_name(stranger.content)
        stem = Path(named or stranger.name.rpartition("(")[2]).name.partition(".")[0]
        # Automake puts its target's name before an object's.
        namesakes = self._by_stem.get(stem) or self._by_stem.get(stem.partition("-")[2], [])
        if named:
            namesakes = [path for path in namesakes if path.name == Path(named).name]
        elif any(path.suffix.lower() in (".s", ".asm") for path in namesakes):
            return []
        return list(filter(is_source, namesakes))

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = defaultdict(list)
        for path in (*self._copies.files, *self._copies.made_files()):
            found[path.name.partition(".")[0]].append(path)
        return found

    def _find_origin(self, stranger: Stranger) -> SeenObject | None:
        if self._is_old(stranger):
            return None
        with suppress(CompileError):
            return self._by_code.get(_code_of(stranger.content)) or self._written_as_text.get(
                Path(source_name(stranger.content)).name
            )
        return None

    @cached_property
    def _by_code(self) -> dict[tuple[bytes, ...], SeenObject]:
        found = {}
        for each in self._seen:
            with suppress(CompileError):
                if code := _code_of(each.content):
                    found[code] = each
        return found

    @cached_property
    def _written_as_text(self) -> dict[str, SeenObject]:
        """By their sources' names, the compiles that stopped at assembly or IR."""
        return {each.module.path.name: each for each in self._seen if each.is_text}

    @property
    def _seen(self) -> list[SeenObject]:
        return [each for own in self._products.objects.values() for each in own]


def unasked_problem(links: Iterable[SeenLink]) -> str | None:
    """What to do about the first of these that compiled sources with no policy deciding."""
    for link in links:
        if link.unasked:
            return (
                f"{Path(link.program[0]).name} compiles {listing(link.unasked)} as it links"
                f" {link.output.name}, and asks no policy. Clang can take a cross GCC's place only"
                " in a compile with -c, and a wrapper's never."
            )
    return None


def _code_of(content: bytes) -> tuple[bytes, ...]:
    return tuple(sorted(code_sections(content)))


def _identifier(symbol: str) -> bytes:
    return short_name(demangled(symbol)).rpartition("::")[2].partition(".")[0].encode()
