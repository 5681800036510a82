"""Read ELF, with pyelftools."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from mlgoscope.corpus.recording_format import Content
from mlgoscope.ir.specs import Array
from mlgoscope.toolchain.binaries.binary import Binary, Damage, Function, Linkage, Place, Section
from mlgoscope.toolchain.binaries.elf_unwinding import unwinding

ELF_MAGIC = re.compile(rb"\x7fELF")
_WRITABLE, _ALLOCATED, EXECUTABLE = 0x1, 0x2, 0x4
_PADDING = ".relro_padding"
"""lld reserves the rest of a page with it, which no program uses."""
_FIELDS = itemgetter("sh_type", "sh_flags", "sh_offset", "sh_size")
_SUFFIXED = re.compile(r"^(\.(?:text|rodata|data\.rel\.ro|t?data|gcc_except_table|ARM\.ex\w+))\..*")
"""An object may have a section for each function or variable, which a linker joins."""
_FUNCTION, _FILE, _TYPE_BITS = 2, 4, 0xF
LOCAL, GLOBAL, _WEAK = 0, 1, 2
UNDEFINED, _COMMON = 0, 0xFFF2
_IN_A_GROUP = 0x200
_X86_NO_OP = re.compile(rb"\x66*\x2e?\x0f\x1f(\0|\x40\0|\x44\0\0|\x80\0{4}|\x84\0{5})|\x66\x90")
_SYMBOL_FIELDS = {
    32: {"name": "u4", "value": "u4", "size": "u4", "info": "u1", "other": "u1", "section": "u2"},
    64: {"name": "u4", "info": "u1", "other": "u1", "section": "u2", "value": "u8", "size": "u8"},
}


class Symbol(NamedTuple):
    """One entry of a symbol table."""

    name: str
    section: int
    binding: int


class Elf(Binary):
    """An ELF object, program or shared library."""

    format = "ELF"

    def __init__(self, content: bytes) -> None:
        from elftools.elf.elffile import ELFFile

        super().__init__(content)
        self.file = elf = ELFFile(io.BytesIO(content))
        self.require("its table of sections", elf["e_shoff"], elf["e_shnum"] * elf["e_shentsize"])
        self.headers: list[Any] = list(elf.iter_sections())
        """All its sections, as pyelftools gives them."""
        if not self.headers:
            raise Damage("it has no table of sections")
        self.sections = []
        self._by_type: dict[str, list[Any]] = defaultdict(list)
        for each in self.headers:
            kind, flags, offset, size = _FIELDS(vars(each.header))
            stored = 0 if kind in ("SHT_NOBITS", "SHT_NULL") else size
            self.require("a section", offset, stored)
            self._by_type[kind].append(each)
            if flags & _ALLOCATED and each.name != _PADDING:
                held, ram = _content_of(each.name, kind, flags), size if flags & _WRITABLE else 0
                self.sections.append(Section(each.name, held, offset, stored, ram))
        processor = str(elf["e_machine"]).removeprefix("EM_").lower()
        self.machine = f"{processor}-{elf.elfclass}{'' if elf.little_endian else 'be'}"
        # A Thumb function's symbol has its lowest bit set, which is no part of its address.
        self._address_bits = ~1 if elf["e_machine"] == "EM_ARM" else ~0

    @staticmethod
    def is_object(content: bytes) -> bool:
        return content[16:18] in (b"\1\0", b"\0\1")

    def functions(self) -> list[Function]:
        found = [each for table in self._by_type["SHT_SYMTAB"] for each in functions_in(table)]
        if self._address_bits == ~0:
            return found
        return [each._replace(place=self._aligned(each.place)) for each in found]

    def code_of(self, function: Function) -> bytes:
        """x86's padding is given as one-byte no-ops: the assembler spells it its own way."""
        number, start = function.place
        if number >= len(self.headers) or not self.headers[number]["sh_flags"] & EXECUTABLE:
            return b""
        start += self.headers[number]["sh_offset"]
        code = self.content[start : start + function.size]
        if self.file["e_machine"] in ("EM_X86_64", "EM_386"):
            return _X86_NO_OP.sub(lambda no_op: b"\x90" * len(no_op[0]), code)
        return code

    def for_linker(self) -> Linkage:
        return self._linkage("SHT_SYMTAB")

    def for_loader(self) -> Linkage:
        return self._linkage("SHT_DYNSYM") if "SHT_DYNSYM" in self._by_type else Linkage()

    def overheads(self) -> Iterator[tuple[Place, int]]:
        for table in self._by_type["SHT_SYMTAB"]:
            places = symbols_in(table)[["section", "value"]].tolist()
            for place, size in unwinding(self.headers, places):
                yield self._aligned(place), size

    def linked_name(self, section: Section) -> str:
        return _SUFFIXED.sub(r"\1", section.name) if self.is_object(self.content) else section.name

    def source_name(self) -> str:
        for table in self._by_type["SHT_SYMTAB"]:
            is_file = symbols_in(table)["info"] & _TYPE_BITS == _FILE
            if is_file.any():
                return named_symbols_in(table)[int(is_file.argmax())].name
        return ""

    def without_debug_info(self) -> bytes:
        """The file with its debug sections renamed, so that they are not read."""
        names = self.headers[self.file.get_shstrndx()]
        start, end = names["sh_offset"], names["sh_offset"] + names["sh_size"]
        renamed = self.content[start:end].replace(b".debug_", b".nobug_")
        return self.content[:start] + renamed + self.content[end:]

    def _aligned(self, place: Place) -> Place:
        return place[0], place[1] & self._address_bits

    def _linkage(self, kind: str) -> Linkage:
        symbols = [each for table in self._by_type[kind] for each in named_symbols_in(table)]
        grouped = (n for n, each in enumerate(self.headers) if each["sh_flags"] & _IN_A_GROUP)
        mergeable = {_COMMON, *grouped}
        defined = [s for s in symbols if s.binding != LOCAL and s.section != UNDEFINED]
        return Linkage(
            [s.name for s in defined],
            [s.name for s in symbols if s.binding == GLOBAL and s.section == UNDEFINED],
            [s.name for s in defined if s.binding == GLOBAL and s.section not in mergeable],
        )


def _content_of(name: str, kind: str, flags: int) -> Content:
    if flags & EXECUTABLE:
        return "code"
    if name.startswith((".eh_frame", ".gcc_except_table", ".ARM.ex", ".sframe")):
        return "unwinding"
    is_data = kind == "SHT_PROGBITS" and not name.startswith((".got", ".interp"))
    return "data" if is_data else "other"


def symbols_in(table: Any) -> Array:
    """A symbol table as records. pyelftools is slow to parse symbols one by one."""
    elf = table.elffile
    layout = np.dtype(list(_SYMBOL_FIELDS[elf.elfclass].items()))
    return np.frombuffer(table.data(), layout.newbyteorder("<" if elf.little_endian else ">"))


def named_symbols_in(table: Any) -> list[Symbol]:
    names = table.stringtable.data()
    return [
        Symbol(names[name : names.find(b"\0", name)].decode(errors="replace"), section, info >> 4)
        for name, section, info in symbols_in(table)[["name", "section", "info"]].tolist()
    ]


def functions_in(table: Any) -> list[Function]:
    names, symbols = table.stringtable.data(), symbols_in(table)
    functions = symbols[(symbols["info"] & _TYPE_BITS == _FUNCTION) & (symbols["size"] > 0)]
    fields = functions[["name", "section", "value", "size", "info"]].tolist()
    return [
        Function(
            names[name : names.find(b"\0", name)].decode(errors="replace"),
            (section, value),
            size,
            info >> 4 == _WEAK,
            info >> 4 == LOCAL,
        )
        for name, section, value, size, info in fields
    ]
