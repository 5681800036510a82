"""What can be asked of an object or a linked file, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import ClassVar, Literal, NamedTuple

from mlgoscope.corpus.recording_format import Content

Format = Literal["ELF", "WebAssembly", "Mach-O", "PE/COFF"]
STATING_FUNCTION_SIZES: tuple[Format, ...] = ("ELF", "WebAssembly")
"""In the others a function is taken to reach to the next, and so includes its padding."""

Place = tuple[int, int]
"""A section's number, and an offset or an address in it."""


class Damage(Exception):
    """What a reader found wrong with a file, as the end of a sentence."""


class Section(NamedTuple):
    """A section that is loaded."""

    name: str
    content: Content
    offset: int
    stored: int
    """The bytes that the file holds of it, without zero fill."""
    ram: int
    """All its bytes, if it is writable."""


class Function(NamedTuple):
    """A function's symbol. Aliases have the same place."""

    name: str
    place: Place
    size: int
    is_weak: bool
    is_local: bool


class Linkage(NamedTuple):
    """The symbols that a file shares with others."""

    defined: Sequence[str] = ()
    needed: Sequence[str] = ()
    """Weak references are left out."""
    strong: Sequence[str] = ()
    """Those that no other object of the same image may define."""


class Binary(ABC):
    """A file that has been found whole. Its symbols have the names that they have in LLVM's IR."""

    format: ClassVar[Format]

    machine: str
    """Objects can be linked together only if this is the same. It tells the format too."""
    sections: list[Section]

    def __init__(self, content: bytes) -> None:
        self.content = content

    @staticmethod
    @abstractmethod
    def is_object(content: bytes) -> bool:
        """Told without reading it all, since a library may have thousands of members."""

    @abstractmethod
    def functions(self) -> list[Function]:
        """A stripped file has none."""

    @abstractmethod
    def code_of(self, function: Function) -> bytes:
        """An object's, before relocation."""

    @abstractmethod
    def for_linker(self) -> Linkage:
        """An object's symbols."""

    @abstractmethod
    def for_loader(self) -> Linkage:
        """A linked file's exports and imports."""

    def overheads(self) -> Iterable[tuple[Place, int]]:
        """The bytes that an object's functions bring beside their code."""
        return ()

    def linked_name(self, section: Section) -> str:
        """That of the section in which a linker would put it."""
        return section.name

    def source_name(self) -> str:
        return ""

    def require(self, what: str, offset: int, size: int) -> None:
        if size and offset + size > len(self.content):
            raise Damage(f"it ends at byte {len(self.content):,}, before the end of {what}")


def by_distance(
    starts: Sequence[Function], ends: Mapping[int, int], unnamed: Iterable[Place] = ()
) -> list[Function]:
    """Each function, reaching to the next start, or to its section's end."""
    if any(start > ends[section] for section, start in (each.place for each in starts)):
        raise Damage("a function starts after the end of its section")
    bounds = {section: {end} for section, end in ends.items()}
    for section, start in (*(function.place for function in starts), *unnamed):
        if start < ends[section]:
            bounds[section].add(start)
    sizes = {(n, a): b - a for n, own in bounds.items() for a, b in pairwise(sorted(own))}
    return [each._replace(size=sizes[each.place]) for each in starts if each.place in sizes]
