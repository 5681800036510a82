"""The size of an object or a linked image, and of the functions in it."""

import io
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from mlgoscope.corpus.recording_format import Content, SectionSize, Size
from mlgoscope.ir.specs import Array
from mlgoscope.toolchain.process import CompileError
from mlgoscope.toolchain.remarks.spills import source_symbol

_OTHER_FORMATS = {
    "WebAssembly": re.compile(rb"\0asm"),
    "Mach-O": re.compile(rb"[\xce\xcf]\xfa\xed\xfe|\xfe\xed\xfa[\xce\xcf]|\xca\xfe\xba\xbe"),
    "PE/COFF": re.compile(rb"MZ|\x64[\x86\xaa]|[\x4c\xc4]\x01|\x41\xa6|\0\0\xff\xff"),
}
_WRITABLE, _ALLOCATED, EXECUTABLE = 0x1, 0x2, 0x4
_PADDING = ".relro_padding"
"""lld reserves the rest of a page with it, which no program uses."""
_FUNCTION, _FILE, _TYPE_BITS = 2, 4, 0xF
_SAMPLE_BYTES = 4096
LOCAL, GLOBAL, _WEAK = 0, 1, 2
UNDEFINED = 0
_X86_NO_OP = re.compile(rb"\x66*\x2e?\x0f\x1f(\0|\x40\0|\x44\0\0|\x80\0{4}|\x84\0{5})|\x66\x90")
_SYMBOL_FIELDS = {
    32: {"name": "u4", "value": "u4", "size": "u4", "info": "u1", "other": "u1", "section": "u2"},
    64: {"name": "u4", "info": "u1", "other": "u1", "section": "u2", "value": "u8", "size": "u8"},
}


Place = tuple[int, int]
"""A section's number, and an offset in it."""


class Function(NamedTuple):
    """A function's symbol in an ELF file."""

    name: str
    place: Place
    size: int
    is_weak: bool
    is_local: bool


class Symbol(NamedTuple):
    """One entry of a symbol table."""

    name: str
    section: int
    binding: int


def measure(content: bytes, functions: bool = True) -> Size:
    sections = sections_of(content)
    allocated = [s for s in sections if s["sh_flags"] & _ALLOCATED and s.name != _PADDING]
    stored = [section for section in allocated if section["sh_type"] != "SHT_NOBITS"]
    tables = [s for s in sections if functions and s["sh_type"] == "SHT_SYMTAB"]
    # Aliases, such as a constructor's two names, share one body.
    bodies = {body.place: body for table in tables for body in functions_in(table)}
    by_name: Counter[str] = Counter()
    for body in bodies.values():  # In an image, several static functions may share a name.
        by_name[source_symbol(body.name)] += body.size
    dynamic = [s for t in sections if t["sh_type"] == "SHT_DYNSYM" for s in named_symbols_in(t)]
    return Size(
        total=sum(section["sh_size"] for section in stored),
        text=sum(section["sh_size"] for section in stored if section["sh_flags"] & EXECUTABLE),
        functions=dict(by_name),
        ram=sum(section["sh_size"] for section in allocated if section["sh_flags"] & _WRITABLE),
        exported=[s.name for s in dynamic if s.binding != LOCAL and s.section != UNDEFINED],
        undefined=[s.name for s in dynamic if s.binding == GLOBAL and s.section == UNDEFINED],
        sections=_by_name(stored) if sections[0].elffile["e_type"] != "ET_REL" else [],
        file_bytes=len(content),
    )


def _by_name(sections: list[Any]) -> list[SectionSize]:
    sizes: Counter[tuple[str, Content]] = Counter()
    for section in sections:
        sizes[section.name, _content_of(section)] += section["sh_size"]
    return [SectionSize(name, content, size) for (name, content), size in sizes.items()]


def _content_of(section: Any) -> Content:
    if section["sh_flags"] & EXECUTABLE:
        return "code"
    if section.name.startswith((".eh_frame", ".gcc_except_table", ".ARM.ex", ".sframe")):
        return "unwinding"
    is_data = section["sh_type"] == "SHT_PROGBITS" and not section.name.startswith(
        (".got", ".interp")
    )
    return "data" if is_data else "other"


def function_names(content: bytes) -> set[str]:
    """With every alias. A stripped file has none."""
    tables = [each for each in sections_of(content) if each["sh_type"] == "SHT_SYMTAB"]
    return {source_symbol(each.name) for table in tables for each in functions_in(table)}


def function_bytes(content: bytes) -> dict[str, bytes]:
    """The machine code of each function in an object, before relocation.

    x86's padding is given as one-byte no-ops, since the assembler spells it unlike the compiler.
    """
    sections = sections_of(content)
    code = {n: s.data() for n, s in enumerate(sections) if s["sh_flags"] & EXECUTABLE}
    found = {}
    for table in (s for s in sections if s["sh_type"] == "SHT_SYMTAB"):
        machine = table.elffile["e_machine"]
        for name, (section, start), size, *_ in functions_in(table):
            if machine == "EM_ARM":  # A Thumb function's address is odd.
                start &= ~1
            found[name] = code.get(section, b"")[start : start + size]
            if machine in ("EM_X86_64", "EM_386"):
                found[name] = _X86_NO_OP.sub(lambda no_op: b"\x90" * len(no_op[0]), found[name])
    return found


def source_name(content: bytes) -> str:
    """The file that an object says it was compiled from, if it does."""
    for table in (each for each in sections_of(content) if each["sh_type"] == "SHT_SYMTAB"):
        is_file = symbols_in(table)["info"] & _TYPE_BITS == _FILE
        if is_file.any():
            return named_symbols_in(table)[int(is_file.argmax())].name
    return ""


def code_sections(content: bytes) -> list[bytes]:
    """What stays the same when a file is stripped, or its sections and symbols are renamed."""
    stored = [each for each in sections_of(content) if each["sh_type"] != "SHT_NOBITS"]
    return [bytes(s.data()) for s in stored if s["sh_flags"] & EXECUTABLE and s["sh_size"]]


def code_sample(content: bytes) -> bytes:
    """A stretch of a linked file's code, which a stripped copy or a raw image of it holds too."""
    if not has_known_format(content):
        return b""
    code = max(code_sections(content), key=len, default=b"")
    return code[max(0, len(code) - _SAMPLE_BYTES) // 2 :][:_SAMPLE_BYTES]


def has_known_format(content: bytes) -> bool:
    return content.startswith(b"\x7fELF")


def is_bitcode(content: bytes) -> bool:
    """As an object is under LTO, and a compiled C++20 interface."""
    return content.startswith((b"BC\xc0\xde", b"CPCH"))


def sections_of(content: bytes) -> list[Any]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    for name, magic in _OTHER_FORMATS.items():
        if magic.match(content):
            raise CompileError(unmeasurable(name))
    try:
        return list(ELFFile(io.BytesIO(content)).iter_sections())
    except (ELFError, ValueError) as error:
        raise CompileError("No ELF file was written to measure.") from error


def unmeasurable(file_format: str) -> str:
    return f"It is built as {file_format}, whose sizes cannot be measured: only ELF files' can."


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
