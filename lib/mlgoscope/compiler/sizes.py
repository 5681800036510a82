"""The size of an object file, and of the functions in it."""

from pathlib import Path

from mlgoscope.compiler.process import CompileError
from mlgoscope.corpus.recording_format import Size

_ALLOCATED, _EXECUTABLE = 0x2, 0x4


def measure(path: Path, functions: bool = True) -> Size:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as stream:
            sections = list(ELFFile(stream).iter_sections())
            allocated = [section for section in sections if section["sh_flags"] & _ALLOCATED]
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
            "The compiler wrote no ELF object to measure. For another platform's clang, add a flag "
            "such as --target=x86_64-linux-gnu."
        ) from error
    return Size(
        sum(section["sh_size"] for section in allocated),
        sum(section["sh_size"] for section in allocated if section["sh_flags"] & _EXECUTABLE),
        dict(bodies.values()),
    )
