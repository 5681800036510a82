"""Read Mach-O, with LIEF."""

import re
from typing import Any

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
from mlgoscope.toolchain.process import CompileError

_UNIVERSAL = rb"\xca\xfe\xba[\xbe\xbf]\0\0\0[\x01-\x1f]"
"""A Java class starts alike, but has its version where this has its number of machines."""
MACHO_MAGIC = re.compile(rb"[\xce\xcf]\xfa\xed\xfe|" + _UNIVERSAL)
_OBJECT = b"\1\0\0\0"
_PROCESSORS = {
    7: "i386",
    0x100_0007: "x86_64",
    12: "arm",
    0x100_000C: "arm64",
    0x200_000C: "arm64_32",
}
_HEADER_BYTES = 28
_SEGMENT_BYTES, _SECTION_BYTES = (56, 72), (68, 80)
"""Of their headers, for 32 bits and for 64."""
_ZERO_FILL = (0x1, 0xC, 0x12)
_POINTERS = (0x6, 0x7)
"""The types of the sections that hold the addresses of imports."""
_INSTRUCTIONS, _DEBUG = 0x8000_0400, 0x0200_0000
_UNWINDING = ("__unwind_info", "__eh_frame", "__gcc_except_tab")
_STAB, _PRIVATE, _TYPE_BITS, _EXTERNAL = 0xE0, 0x10, 0x0E, 0x01
_WEAK_REFERENCE, _WEAK_DEFINITION = 0x40, 0x80
_LABEL = re.compile(r"ltmp\d+|L.*")


class MachO(Binary):
    """A Mach-O object, program or dynamic library."""

    format = "Mach-O"

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        if re.match(_UNIVERSAL, content):
            raise CompileError("It is a universal file. Build for one -arch to measure it.")
        # LIEF frees the file with the object that lists it.
        self._listing = parsed(
            "MachO", content, parse_dyld_bindings=False, parse_dyld_rebases=False
        )
        self._file = file = self._listing.at(0)
        self._require_whole()
        processor = int.from_bytes(content[4:8], "little")
        self.machine = f"{_PROCESSORS.get(processor, processor)}-macho"
        loaded = {n: each for n, each in enumerate(file.sections, 1) if _is_loaded(each)}
        self.sections = list(map(_section, loaded.values()))
        self._code = {n: each for n, each in loaded.items() if _content_of(each) == "code"}
        self._symbols = [
            each
            for each in file.symbols
            if each.origin.name == "SYMTAB" and not each.raw_type & _STAB
        ]

    @staticmethod
    def is_object(content: bytes) -> bool:
        return content[12:16] == _OBJECT

    def functions(self) -> list[Function]:
        starts = [
            Function(
                _ir_name(each),
                (each.numberof_sections, each.value),
                0,
                bool(each.description & _WEAK_DEFINITION),
                not each.raw_type & _EXTERNAL,
            )
            for each in self._symbols
            if each.numberof_sections in self._code
            and each.value >= self._code[each.numberof_sections].virtual_address
            and not _LABEL.fullmatch(text(each.name))
        ]
        ends = {n: each.virtual_address + each.size for n, each in self._code.items()}
        # A linked file lists where functions start even if it has lost their symbols.
        listed = self._file.function_starts
        addresses = [self._file.imagebase + each for each in listed.functions] if listed else []
        return by_distance(starts, ends, ((n, each) for n in ends for each in addresses))

    def code_of(self, function: Function) -> bytes:
        section = self._code[function.place[0]]
        start = section.offset + function.place[1] - section.virtual_address
        return self.content[start : start + function.size]

    def for_linker(self) -> Linkage:
        return _linkage([each for each in self._symbols if each.raw_type & _EXTERNAL])

    def for_loader(self) -> Linkage:
        if self.is_object(self.content):
            return Linkage()
        return _linkage(
            [s for s in self._symbols if s.raw_type & (_EXTERNAL | _PRIVATE) == _EXTERNAL]
        )

    def _require_whole(self) -> None:
        file = self._file
        self.require("its load commands", _HEADER_BYTES, file.header.sizeof_cmds)
        sizes = [command.size for command in file.commands]
        if (len(sizes), sum(sizes)) != (file.header.nb_cmds, file.header.sizeof_cmds):
            raise Damage("it does not hold the load commands that it declares")
        if not file.segments or not (self.is_object(self.content) or file.has_segment("__TEXT")):
            raise Damage("it has no segment for code")
        for segment in file.segments:
            self.require("a segment", segment.file_offset, segment.file_size)
            is_64 = segment.command.name == "SEGMENT_64"
            declared = (segment.size - _SEGMENT_BYTES[is_64]) / _SECTION_BYTES[is_64]
            if len(segment.sections) != declared:
                raise Damage("it does not hold the sections that it declares")
            _require_within(segment)
        for section in file.sections:
            self.require("a section", section.offset, _section(section).stored)
        if table := file.symbol_command:
            self.require("its symbols", table.strings_offset, table.strings_size)


def _require_within(segment: Any) -> None:
    end = segment.virtual_address + segment.virtual_size
    for section in segment.sections:
        if not segment.virtual_address <= section.virtual_address <= end - section.size:
            raise Damage("a section lies outside its segment")


def _is_loaded(section: Any) -> bool:
    """__compact_unwind is marked as debug information: the linker makes its own table from it."""
    is_for_tools = section.segment_name in ("__DWARF", "__LLVM") or section.name == "__llvm_addrsig"
    return not (is_for_tools or int(section.flags) & _DEBUG)


def _section(section: Any) -> Section:
    return Section(
        text(section.name),
        _content_of(section),
        section.offset,
        0 if section.type.value in _ZERO_FILL else section.size,
        section.size if text(section.segment_name).startswith("__DATA") else 0,
    )


def _content_of(section: Any) -> Content:
    if int(section.flags) & _INSTRUCTIONS:
        return "code"
    if section.name in _UNWINDING:
        return "unwinding"
    return "other" if section.type.value in _POINTERS else "data"


def _linkage(symbols: list[Any]) -> Linkage:
    # A common symbol has no type, like an undefined one, but has its size as its value.
    defined = [s for s in symbols if s.raw_type & _TYPE_BITS or s.value]
    undefined = [s for s in symbols if not (s.raw_type & _TYPE_BITS or s.value)]
    strong = [
        s for s in defined if s.raw_type & _TYPE_BITS and not s.description & _WEAK_DEFINITION
    ]
    needed = [s for s in undefined if not s.description & _WEAK_REFERENCE]
    return Linkage(*(list(map(_ir_name, each)) for each in (defined, needed, strong)))


def _ir_name(symbol: Any) -> str:
    return text(symbol.name).removeprefix("_")
