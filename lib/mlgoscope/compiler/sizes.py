"""The size of an object or a linked image, and of the functions in it."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from mlgoscope.compiler.process import CompileError
from mlgoscope.corpus.recording_format import Size

_ALLOCATED, _EXECUTABLE = 0x2, 0x4
_PADDING = ".relro_padding"
"""lld fills a page with it, which would hide any change of less than a page."""
_FUNCTION, _TYPE_BITS = 2, 0xF
_SYMBOL_FIELDS = {
    32: {"name": "u4", "value": "u4", "size": "u4", "info": "u1", "other": "u1", "section": "u2"},
    64: {"name": "u4", "info": "u1", "other": "u1", "section": "u2", "value": "u8", "size": "u8"},
}


def measure(path: Path, functions: bool = True) -> Size:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as stream:
            sections = list(ELFFile(stream).iter_sections())
            allocated = [s for s in sections if s["sh_flags"] & _ALLOCATED and s.name != _PADDING]
            tables = [s for s in sections if functions and s["sh_type"] == "SHT_SYMTAB"]
            bodies = [body for table in tables for body in _bodies(table)]
    except (ELFError, OSError, ValueError) as error:
        raise CompileError(
            "No ELF file was written to measure. For another platform's"
            " clang, add a flag such as --target=x86_64-linux-gnu."
        ) from error
    by_name: Counter[str] = Counter()
    for name, size in bodies:  # In an image, several static functions may share a name.
        by_name[name.partition(".llvm.")[0]] += size
    return Size(
        sum(section["sh_size"] for section in allocated),
        sum(section["sh_size"] for section in allocated if section["sh_flags"] & _EXECUTABLE),
        dict(by_name),
    )


def _bodies(table: Any) -> list[tuple[str, int]]:
    """Each function's name and size. pyelftools is slow to parse symbols one by one."""
    elf, names = table.elffile, table.stringtable.data()
    layout = np.dtype(list(_SYMBOL_FIELDS[elf.elfclass].items()))
    symbols = np.frombuffer(table.data(), layout.newbyteorder("<" if elf.little_endian else ">"))
    functions = symbols[(symbols["info"] & _TYPE_BITS == _FUNCTION) & (symbols["size"] > 0)]
    # Aliases, such as a constructor's two names, share one body.
    bodies = {
        (section, value): (names[name : names.find(b"\0", name)].decode(errors="replace"), size)
        for section, value, name, size in functions[["section", "value", "name", "size"]].tolist()
    }
    return list(bodies.values())
