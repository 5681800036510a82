"""The files that a run left behind, and the compiles and links that each came from."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.toolchain.binaries.archives import is_archive
from mlgoscope.toolchain.capturing.copies import Copies
from mlgoscope.toolchain.capturing.products import (
    Archive,
    Product,
    Products,
    SeenLink,
    SeenObject,
    Stranger,
    held_by,
)

# What CMake, Meson, autoconf, SCons, waf and qmake build only to learn about the compiler.
_PROBE = re.compile(
    r"(.*/)?(CMakeFiles|meson-private|conftest[^/]*|\.sconf_temp|\.conf_check_\w+|config\.tests)(/.*)?"
)
_HEAD_BYTES = 8


class LeftFiles:
    """A look at a built tree, which must lie at the copies' path meanwhile."""

    def __init__(self, copies: Copies, products: Products) -> None:
        self._copies, self._products = copies, products

    def name_of(self, path: Path) -> str:
        return os.path.relpath(path, self._copies.path)

    def is_probe(self, path: Path) -> bool:
        return bool(_PROBE.fullmatch(self.name_of(path)))

    @cached_property
    def linked(self) -> dict[Path, SeenLink]:
        """Each link's file, where it was written or where the build then moved it."""
        links = list(filter(self._may_ship, self._products.links.values()))
        found = {self._outermost(link.output): link for link in links if link.output in self._made}
        gone = [link for link in links if link.output not in self._made]
        for link in (*gone, *filter(self._may_ship, reversed(self._products.overwritten))):
            if path := self._moved_file(link, found):
                found[path] = link
        return found

    @cached_property
    def archives(self) -> dict[Path, Archive]:
        """Those with an object of this run in them. Of several alike, the outermost stands."""
        found: dict[frozenset[Product], Archive] = {}
        for path in self._made:
            archive = self._products.at(path) if is_archive(_head(path)) else None
            if isinstance(archive, Archive) and (own := frozenset(objects_of(archive))):
                found.setdefault(own, archive)
        return {archive.output: archive for archive in found.values()}

    def file_called(self, name: str) -> Path | None:
        """libtool leaves a script under a program's name, and the program in .libs."""
        path = (self._copies.path / name).resolve()
        if not path.is_relative_to(self._copies.surroundings) or not path.is_file():
            return None
        hidden = path.parent / ".libs" / path.name
        return hidden if hidden in self.linked else path

    def sources_of(self, path: Path) -> list[Product]:
        """What a file was made from. For one that some other tool wrote, such as a .hex, the links
        whose code or name it has; failing that, it may come from any."""
        if self._copies.is_as_copied(path):
            raise MlgoscopeError(
                f"{self.name_of(path)} was in the folder already, and the command did not make it"
                " again. Use a clean checkout, or let the command clean first."
            )
        known = self.linked.get(path) or self._products.at(path)
        if known and not isinstance(known, Stranger):
            return [known]
        content, stem = path.read_bytes(), path.name.partition(".")[0]
        links = [each for each in self._products.links.values() if not self.is_probe(each.output)]
        return [
            *(
                [link for link in links if link.code and link.code in content]
                or [link for link in links if link.output.name.partition(".")[0] == stem]
                or self.linked.values()
                or links
            )
        ]

    def _may_ship(self, link: SeenLink) -> bool:
        return link.kind != "static library" and not self.is_probe(link.output)

    def _moved_file(self, link: SeenLink, found: Mapping[Path, SeenLink]) -> Path | None:
        """The file with its bytes. Or else with its code, unless that is another link's too."""
        others = [path for path in self._executables if path not in found]
        same = next((path for path in others if self._products.at(path) is link), None)
        if same or not link.code or any(link.code == each.code for each in found.values()):
            return same
        return next((path for path in others if link.code in path.read_bytes()), None)

    @cached_property
    def _made(self) -> dict[Path, None]:
        return dict.fromkeys(path for path in self._copies.made_files() if not self.is_probe(path))

    @cached_property
    def _executables(self) -> list[Path]:
        return [path for path in self._made if os.access(path, os.X_OK)]

    def _outermost(self, path: Path) -> Path:
        """Cargo links in deps/, and gives the file its usual name by a hard link."""
        return next(filter(path.samefile, self._made)) if path.stat().st_nlink > 1 else path


def objects_of(product: Product) -> Iterator[SeenObject]:
    return (each for each in held_by(product) if isinstance(each, SeenObject))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
