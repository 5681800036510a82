"""The size of an object or a linked image, and of the functions in it."""

import io
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from mlgoscope.corpus.recording_format import Size
from mlgoscope.ir.specs import Array
from mlgoscope.toolchain.process import CompileError

_ALLOCATED, _EXECUTABLE = 0x2, 0x4
_PADDING = ".relro_padding"
"""lld fills a page with it, which would hide any change of less than a page."""
_FUNCTION, _WEAK, _TYPE_BITS = 2, 2, 0xF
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


def measure(content: bytes, functions: bool = True) -> Size:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with io.BytesIO(content) as stream:
            sections = list(ELFFile(stream).iter_sections())
            allocated = [s for s in sections if s["sh_flags"] & _ALLOCATED and s.name != _PADDING]
            tables = [s for s in sections if functions and s["sh_type"] == "SHT_SYMTAB"]
            # Aliases, such as a constructor's two names, share one body.
            bodies = {body.place: body for table in tables for body in functions_in(table)}
    except (ELFError, OSError, ValueError) as error:
        raise CompileError(
            "No ELF file was written to measure. For another platform's"
            " clang, add a flag such as --target=x86_64-linux-gnu."
        ) from error
    by_name: Counter[str] = Counter()
    for body in bodies.values():  # In an image, several static functions may share a name.
        by_name[body.name.partition(".llvm.")[0]] += body.size
    return Size(
        sum(section["sh_size"] for section in allocated),
        sum(section["sh_size"] for section in allocated if section["sh_flags"] & _EXECUTABLE),
        dict(by_name),
    )


def symbols_in(table: Any) -> Array:
    """A symbol table as records. pyelftools is slow to parse symbols one by one."""
    elf = table.elffile
    layout = np.dtype(list(_SYMBOL_FIELDS[elf.elfclass].items()))
    return np.frombuffer(table.data(), layout.newbyteorder("<" if elf.little_endian else ">"))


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
        )
        for name, section, value, size, info in fields
    ]
