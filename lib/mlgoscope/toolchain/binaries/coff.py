"""Read COFF objects, also big ones, and the PE files that they are linked into, with LIEF."""

import re
import struct
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from mlgoscope.corpus.recording_format import Content
from mlgoscope.toolchain.binaries.binary import (
    Binary,
    Damage,
    Function,
    Linkage,
    Section,
    by_distance,
)
from mlgoscope.toolchain.binaries.lief_files import parsed, text

_IMAGE, _BIG_OBJECT = b"MZ", b"\0\0\xff\xff\2\0"
# An object starts with its machine, and has no optional header.
_OBJECT = rb"(?:\x64[\x86\xaa]|[\x4c\xc4]\x01|[\x41\x4e]\xa6)(?:.{14}\0\0|.{0,15}\Z)"
COFF_MAGIC = re.compile(b"|".join([_IMAGE, _BIG_OBJECT, _OBJECT]), re.DOTALL)
_PROCESSORS = {"AMD64": "x86_64", "ARMNT": "arm"}
_CODE, _ZERO_FILL, _FOR_THE_LINKER, _WRITABLE = 0x2000_0020, 0x80, 0xA00, 0x8000_0000
_NOT_LOADED = (".debug", ".gfids$", ".giats$", ".gljmp$", ".gehcont$")
_UNWINDING = (".pdata", ".xdata", ".eh_fram", ".gcc_exc")
"""A linked file may keep only eight letters of a name."""
_FOR_THE_LOADER = (".reloc", ".idata", ".edata", ".didat", ".buildid")
_EXTERNAL, _FILE, _WEAK_EXTERNAL = "EXTERNAL", "FILE", "WEAK_EXTERNAL"
_FUNCTION, _ONLY_COPY = 0x20, "NODUPLICATES"
_SYMBOL_BYTES, _BIG_SYMBOL_BYTES = 18, 20
_BEFORE_SECTION, _AFTER_SECTION = 12, 4
"""The bytes of a symbol on either side of its section's number."""


class _Symbol(NamedTuple):
    name: str
    section: int
    """Counted from 1. It is 0 if the symbol is undefined, common or absolute."""
    value: int
    is_function: bool
    is_weak: bool
    is_local: bool


class Coff(Binary):
    """A Windows object, program or DLL."""

    format = "PE/COFF"

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._is_image = not self.is_object(content)
        if self._is_image:
            self._file = parsed(
                "PE", content, parse_signature=False, parse_rsrc=False, parse_reloc=False
            )
        else:
            self._file = parsed("COFF", content)
        self._symbol_bytes = _BIG_SYMBOL_BYTES if content.startswith(_BIG_OBJECT) else _SYMBOL_BYTES
        self._headers = dict(enumerate(self._file.sections, 1))
        self._require_whole()
        processor = self._file.header.machine.name
        self.machine = f"{_PROCESSORS.get(processor, processor.lower())}-coff"
        self._loaded = {
            number: self._section(each)
            for number, each in self._headers.items()
            if not (each.characteristics & _FOR_THE_LINKER or _name(each).startswith(_NOT_LOADED))
        }
        self.sections = list(self._loaded.values())
        if self._is_image:
            self.sections = [part for n in self._loaded for part in self._with_unwinding_apart(n)]

    @staticmethod
    def is_object(content: bytes) -> bool:
        return not content.startswith(_IMAGE)

    def functions(self) -> list[Function]:
        ends = {n: each.stored for n, each in self._loaded.items() if each.content == "code"}
        starts = [
            Function(each.name, (each.section, each.value), 0, each.is_weak, each.is_local)
            for each in self._symbols()
            if each.is_function and each.section in ends
        ]
        return by_distance(starts, ends)

    def code_of(self, function: Function) -> bytes:
        start = self._loaded[function.place[0]].offset + function.place[1]
        return self.content[start : start + function.size]

    def for_linker(self) -> Linkage:
        shared = [each for each in self._symbols() if not each.is_local]
        return Linkage(
            [each.name for each in shared if each.section or each.value],
            [each.name for each in shared if not (each.section or each.value or each.is_weak)],
            [each.name for each in shared if each.section and not each.is_weak],
        )

    def for_loader(self) -> Linkage:
        if not self._is_image:
            return Linkage()
        exports = self._file.get_export()
        imports = [entry for library in self._file.imports for entry in library.entries]
        return Linkage(
            [text(each.name) for each in (exports.entries if exports else ()) if each.name],
            [text(each.name) for each in imports if each.name],
        )

    def source_name(self) -> str:
        files = (each for each in self._file.symbols if each.storage_class.name == _FILE)
        return next((text(name.filename) for each in files for name in each.auxiliary_symbols), "")

    def _require_whole(self) -> None:
        header = self._file.header
        if self._is_image:
            sections, symbols = header.numberof_sections, header.numberof_symbols
            self.require("its headers", 0, self._file.optional_header.sizeof_headers)
        else:
            sections, symbols = header.nb_sections, header.nb_symbols
        if table := header.pointerto_symbol_table:
            names = table + symbols * self._symbol_bytes
            length = int.from_bytes(self.content[names : names + 4], "little")
            self.require("its symbols", names, max(length, 4))
        if not sections or len(self._headers) != sections:
            raise Damage("it does not hold the sections that it declares")
        for each in self._headers.values():
            if each.pointerto_raw_data:
                self.require("a section", each.pointerto_raw_data, each.sizeof_raw_data)

    def _section(self, header: Any) -> Section:
        size = stored = header.sizeof_raw_data
        if self._is_image:  # It pads a section in the file, and leaves out the zeros at its end.
            size, stored = header.virtual_size, min(header.virtual_size, stored)
        elif header.characteristics & _ZERO_FILL:
            stored = 0
        ram = size if header.characteristics & _WRITABLE else 0
        # The linker joins the sections whose names agree up to a dollar sign.
        name = _name(header).partition("$")[0]
        return Section(name, _content_of(header), header.pointerto_raw_data, stored, ram)

    def _with_unwinding_apart(self, number: int) -> list[Section]:
        """Linkers put .xdata in .rdata, where it is last or comes before the loader's tables."""
        whole, address = self._loaded[number], self._headers[number].virtual_address
        if whole.content != "data":
            return [whole]
        starts = [each - address for each in self._unwind_addresses]
        start = min((each for each in starts if 0 <= each < whole.stored), default=whole.stored)
        tables = [each.rva - address for each in self._file.data_directories if each.size]
        end = min([whole.stored, *(each for each in tables if each > start)])
        unwinding = Section(whole.name, "unwinding", whole.offset + start, end - start, 0)
        return [whole._replace(stored=whole.stored - unwinding.stored), unwinding]

    @cached_property
    def _unwind_addresses(self) -> list[int]:
        """Where the entries of .pdata point into .xdata."""
        table = self._file.exceptions_dir
        entries = (
            bytes(self._file.get_content_from_virtual_address(table.rva, table.size))
            if table.size
            else b""
        )
        words = 3 if self.machine == "x86_64-coff" else 2
        # On ARM an entry may hold the unwinding itself, and then its lowest bits say so.
        return [each[-1] for each in struct.iter_unpack(f"<{words}I", entries) if not each[-1] & 3]

    def _symbols(self) -> Iterator[_Symbol]:
        entries, number = {}, 0
        for each in self._file.symbols:
            entries[number] = each
            number += 1 + len(each.auxiliary_symbols)
        mergeable = {self._section_of(n) for n, each in entries.items() if _is_mergeable(each)}
        for number, each in entries.items():
            kind, name = each.storage_class.name, self._ir_name(text(each.name))
            # A weak symbol names another, which holds its definition, or the address 0.
            body = each.auxiliary_symbols[0].sym_idx if kind == _WEAK_EXTERNAL else number
            section = self._section_of(body)
            if not name.startswith(".weak."):
                yield _Symbol(
                    name,
                    section,
                    entries[body].value,
                    _FUNCTION in (each.type, entries[body].type),
                    kind == _WEAK_EXTERNAL or (kind == _EXTERNAL and section in mergeable),
                    kind not in (_EXTERNAL, _WEAK_EXTERNAL),
                )

    def _section_of(self, symbol: int) -> int:
        """LIEF keeps only 15 bits of this number."""
        start = self._file.header.pointerto_symbol_table + symbol * self._symbol_bytes
        field = self.content[start + _BEFORE_SECTION : start + self._symbol_bytes - _AFTER_SECTION]
        number = int.from_bytes(field, "little")
        return number if number in self._headers else 0

    def _ir_name(self, symbol: str) -> str:
        """i386 adds an underscore, which the IR has too where the name ends as in _f@8."""
        name = symbol.removeprefix("__imp_")
        return name.removeprefix("_") if self.machine == "i386-coff" and "@" not in name else name


def _is_mergeable(symbol: Any) -> bool:
    """Whether it stands for a section of which the linker keeps one copy."""
    rules = (each.selection for each in symbol.auxiliary_symbols if hasattr(each, "selection"))
    return any(rule.name not in ("NONE", _ONLY_COPY) for rule in rules)


def _name(header: Any) -> str:
    return text(header.coff_string.string if header.coff_string else header.name)


def _content_of(header: Any) -> Content:
    if header.characteristics & _CODE:
        return "code"
    if _name(header).startswith(_UNWINDING):
        return "unwinding"
    return "other" if _name(header).startswith(_FOR_THE_LOADER) else "data"
