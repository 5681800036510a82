"""What one run of a build made, and from what.

A build copies, renames and archives its objects by tools that we do not see. So an object is
known by its content, wherever a link finds it.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlgoscope.core import cache
from mlgoscope.corpus.files import Stamp, stamp
from mlgoscope.toolchain.binaries.archives import is_archive, objects_in
from mlgoscope.toolchain.build.link_commands import FileKind, LinkCommand
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import Clang


@dataclass(eq=False)
class SeenObject:
    """The compile of one source, and its object."""

    module: Module
    clang: Clang
    content: bytes = field(default=b"", repr=False)
    """Empty if the compiler kept it to itself, as in `cc a.c -o a`."""
    remarks: bytes = field(default=b"", repr=False)
    is_text: bool = False
    """Whether it stopped at assembly or IR."""


@dataclass(frozen=True)
class Stranger:
    """An object that no compile of this run wrote."""

    name: str
    content: bytes = field(repr=False)


@dataclass(eq=False)
class Archive:
    """A static library, as a link found it or as the build left it."""

    output: Path
    members: Sequence[tuple[str, "Product"]]


@dataclass(eq=False)
class SeenLink:
    """One link, and its file."""

    output: Path
    kind: FileKind
    inputs: Sequence[tuple[Path, "Product"]]
    own: Sequence[SeenObject] = ()
    """The sources that the same command compiled."""
    command: LinkCommand | None = None
    """None for rustc's, which cannot be repeated apart from its compile."""
    program: tuple[str, ...] = ()
    unasked: Sequence[str] = ()
    """The sources that it compiled, if its compiler is one that clang cannot stand in for."""
    code: bytes = field(default=b"", repr=False)
    """A stretch of its code, by which a stripped or converted copy is known."""
    remarks: bytes = field(default=b"", repr=False)


Product = SeenObject | Stranger | Archive | SeenLink


def held_by(product: Product) -> Iterator[Product]:
    """Itself, and all whose code it may hold."""
    return _reached(
        product, lambda each: isinstance(each, SeenLink) and each.kind == "shared library"
    )


def needed_by(product: Product) -> Iterator[Product]:
    """The same, with the shared libraries that it is linked against."""
    return _reached(product, lambda each: False)


def _reached(start: Product, is_apart: Callable[[Product], bool]) -> Iterator[Product]:
    pending, found = [start], {start}
    for product in pending:
        yield product
        parts: list[Product] = []
        if isinstance(product, Archive):
            parts = [member for _, member in product.members]
        elif isinstance(product, SeenLink):
            parts = [*product.own, *(each for _, each in product.inputs if not is_apart(each))]
        pending += [each for each in dict.fromkeys(parts) if each not in found]
        found.update(parts)


class Products:
    """The compiles and links of one run that succeeded, in order. Threads may share it."""

    def __init__(self, may_be_the_builds: Callable[[Path], bool]) -> None:
        self._may_be_the_builds = may_be_the_builds
        self.objects: dict[Path, list[SeenObject]] = defaultdict(list)
        """By their sources."""
        self.links: dict[Path, SeenLink] = {}
        """The last to write each path."""
        self.overwritten: list[SeenLink] = []
        """The others. The build may have moved their files first, as in `mv a.out one`."""
        self._imported_through: dict[Path, SeenLink] = {}
        self._by_content: dict[str, list[SeenObject | SeenLink]] = defaultdict(list)
        self._read: dict[tuple[Path, Stamp], Product | None] = {}
        self._lock = threading.RLock()

    def add(self, product: SeenObject | SeenLink, content: bytes) -> None:
        with self._lock:
            if isinstance(product, SeenLink):
                if earlier := self.links.get(product.output):
                    self.overwritten.append(earlier)
                self.links[product.output] = product
                if product.command and product.command.import_library:
                    self._imported_through[product.command.import_library] = product
            for each in product.own if isinstance(product, SeenLink) else [product]:
                self.objects[each.module.path].append(each)
            self._by_content[cache.digest(content)].append(product)

    def at(self, path: Path) -> Product | None:
        """What a file is now. None for the system's, and for one that holds no code of any kind."""
        key = path, stamp(path)
        with self._lock:
            if key not in self._read:
                self._read[key] = self._identified(path)
            return self._read[key]

    def twin_of(self, module: Module) -> SeenObject | None:
        """The same compile, where the module is from another run. A name or a flag may differ
        between runs, as one that holds the time does."""

        def likeness(each: SeenObject) -> tuple[bool, bool, int]:
            own = each.module
            return (
                own.output == module.output,
                own.flags == module.flags,
                own.flags_in_common(module),
            )

        return max(reversed(self.objects.get(module.path, [])), key=likeness, default=None)

    def _identified(self, path: Path) -> Product | None:
        if not self._may_be_the_builds(path):
            return None
        content = path.read_bytes()
        if known := self._known(content, path):
            return known
        if link := self.links.get(path.resolve()):  # It was stripped where it lay.
            return link
        if dll := self._imported_through.get(path.resolve()):
            return dll
        members = objects_in(path)
        if not is_archive(content):
            return Stranger(path.name, content) if members else None
        found = [
            (name, self._known(own, path.parent / name) or Stranger(f"{path.name}({name})", own))
            for name, own in members
        ]
        return Archive(path, found)

    def _known(self, content: bytes, path: Path) -> SeenObject | SeenLink | None:
        """Two compiles may give the same bytes. Then it is the one written here, or moved away."""

        def likeness(each: SeenObject | SeenLink) -> tuple[bool, bool, str]:
            output = each.output if isinstance(each, SeenLink) else each.module.output
            return output == path, not (output and output.exists()), str(output)

        candidates = self._by_content.get(cache.digest(content), []) if content else []
        return max(reversed(candidates), key=likeness, default=None)
