"""The size of an object or a linked image, and of the functions in it."""

from collections import Counter
from pathlib import Path

from mlgoscope.compiler.process import CompileError
from mlgoscope.corpus.recording_format import Size

_ALLOCATED, _EXECUTABLE = 0x2, 0x4
_PADDING = ".relro_padding"
"""lld fills a page with it, which would hide any change of less than a page."""


def measure(path: Path, functions: bool = True) -> Size:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as stream:
            sections = list(ELFFile(stream).iter_sections())
            allocated = [s for s in sections if s["sh_flags"] & _ALLOCATED and s.name != _PADDING]
            tables = [
                section for section in sections if functions and section["sh_type"] == "SHT_SYMTAB"
            ]
            # Aliases, such as a constructor's two names, share one body.
            bodies = {
                (symbol["st_shndx"], symbol["st_value"]): (symbol.name, symbol["st_size"])
                for table in tables
                for symbol in table.iter_symbols()
                if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_size"]
            }
    except (ELFError, OSError) as error:
        raise CompileError(
            "No ELF file was written to measure. For another platform's"
            " clang, add a flag such as --target=x86_64-linux-gnu."
        ) from error
    by_name: Counter[str] = Counter()
    for name, size in bodies.values():  # In an image, several static functions may share a name.
        by_name[name.partition(".llvm.")[0]] += size
    return Size(
        sum(section["sh_size"] for section in allocated),
        sum(section["sh_size"] for section in allocated if section["sh_flags"] & _EXECUTABLE),
        dict(by_name),
    )
