"""Mark an object's code, to see which copy of each function a link keeps.

A linker keeps or drops a section whole. So a few bytes put in a section turn up in the linked
file exactly if its functions do, whatever the linker, and even if the file is stripped.
"""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import Any, NamedTuple

from mlgoscope.toolchain.binaries.elf import Elf, functions_in
from mlgoscope.toolchain.binaries.formats import reading

_MAGIC, _NUMBER_BYTES = b"\xd7\x9b\xe3\x5a\xc1", 3
_MARKER = re.compile(re.escape(_MAGIC) + b"(.{%d})" % _NUMBER_BYTES, re.DOTALL)
_RESERVED_SECTIONS = 0xFF00
_LEAST_GAP = 48
"""Bytes between two relocations. A linker reads and rewrites the instructions around each."""


class Copy(NamedTuple):
    """One module's definition of a function."""

    module: str
    symbol: str
    is_local: bool
    is_weak: bool


class Markers:
    """Marks the sections that hold some functions, and then finds them in linked files."""

    def __init__(self, symbols: Collection[str]) -> None:
        self._symbols = symbols
        self.copies: list[list[Copy]] = []
        """Those in each marked section, by its marker's number."""
        self.unmarked: list[Copy] = []
        """Those in objects of other formats than ELF."""

    def marked(self, module: str, content: bytes) -> bytes:
        """The object, which is not to be run."""
        with reading(content) as binary:
            if isinstance(binary, Elf):
                return self._marked(module, binary)
            functions = [each for each in binary.functions() if each.name in self._symbols]
        self.unmarked += [Copy(module, f.name, f.is_local, f.is_weak) for f in functions]
        return content

    def _marked(self, module: str, binary: Elf) -> bytes:
        """Each marked section is moved to the object's end."""
        sections = binary.headers
        held: dict[int, list[Copy]] = {}
        for table in (each for each in sections if each["sh_type"] == "SHT_SYMTAB"):
            for each in functions_in(table):
                if each.name in self._symbols and each.place[0] < _RESERVED_SECTIONS:
                    copy = Copy(module, each.name, each.is_local, each.is_weak)
                    held.setdefault(each.place[0], []).append(copy)
        relocations: dict[int, list[Any]] = {}
        for table in (each for each in sections if each.name.startswith((".rel", ".crel"))):
            relocations.setdefault(table["sh_info"], []).append(table)
        elf, result = binary.file, bytearray(binary.content)
        for number, copies in held.items():
            header = sections[number].header
            marker = _MAGIC + len(self.copies).to_bytes(_NUMBER_BYTES, "big")
            self.copies.append(copies)
            code = _with_marker(sections[number].data(), marker, relocations.get(number, []))
            result += bytes(-len(result) % max(header["sh_addralign"], 1))
            header["sh_offset"], header["sh_size"] = len(result), len(code)
            start = elf["e_shoff"] + number * elf["e_shentsize"]
            result[start : start + elf["e_shentsize"]] = elf.structs.Elf_Shdr.build(header)
            result += code
        return bytes(result)

    def kept_in(self, linked: bytes) -> list[Copy]:
        """A weak function that lost to another may stay in the file, but is never called."""
        numbers = [int.from_bytes(found, "big") for found in _MARKER.findall(linked)]
        present = [copy for n in numbers if n < len(self.copies) for copy in self.copies[n]]
        winners: dict[object, Copy] = {}
        for copy in sorted(present, key=lambda copy: copy.is_weak):
            winners.setdefault(copy if copy.is_local else copy.symbol, copy)
        return list(winners.values())


def _with_marker(code: bytes, marker: bytes, relocations: list[Any]) -> bytes:
    """It replaces code where there is room, since a longer section may overflow a full flash."""
    if all(table["sh_type"] in ("SHT_REL", "SHT_RELA") for table in relocations):
        offsets = [each["r_offset"] for table in relocations for each in table.iter_relocations()]
        start, end = max(pairwise([0, *sorted(offsets), len(code)]), key=lambda g: g[1] - g[0])
        if end - start >= _LEAST_GAP:
            middle = (start + end) // 2
            return code[:middle] + marker + code[middle + len(marker) :]
    return code + marker
