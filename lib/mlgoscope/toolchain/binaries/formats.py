"""Tell a file's format, and read it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mlgoscope.toolchain.binaries.binary import Binary, Damage, Format
from mlgoscope.toolchain.binaries.coff import COFF_MAGIC, Coff
from mlgoscope.toolchain.binaries.elf import ELF_MAGIC, Elf
from mlgoscope.toolchain.binaries.macho import MACHO_MAGIC, MachO
from mlgoscope.toolchain.binaries.wasm import WASM_MAGIC, Wasm
from mlgoscope.toolchain.process import CompileError

_READERS: dict[re.Pattern[bytes], type[Binary]] = {
    ELF_MAGIC: Elf,
    WASM_MAGIC: Wasm,
    MACHO_MAGIC: MachO,
    COFF_MAGIC: Coff,
}


def format_of(content: bytes) -> Format | None:
    """By its first bytes. An archive or bitcode has none."""
    reader = _reader_of(content)
    return reader.format if reader else None


def is_object(content: bytes) -> bool:
    """Whether it is for a linker, and not for a loader."""
    reader = _reader_of(content)
    return reader is not None and reader.is_object(content)


@contextmanager
def reading(content: bytes) -> Iterator[Binary]:
    """The file, to ask things of. Damage may show only then, so the block should do no more."""
    reader = _reader_of(content)
    if reader is None:
        raise CompileError("No ELF, WebAssembly, Mach-O or PE/COFF file was written to measure.")
    try:
        yield reader(content)
    except CompileError:
        raise
    except Exception as error:  # The libraries raise whatever a wrong number leads to.
        why = error if isinstance(error, Damage) else "its tables cannot be read"
        raise CompileError(f"The {reader.format} file is cut short or damaged: {why}.") from error


def without_debug_info(content: bytes) -> bytes:
    """An ELF file whose debug information is hidden. Any other file stays as it is."""
    if format_of(content) != Elf.format:
        return content
    with reading(content) as binary:
        return binary.without_debug_info() if isinstance(binary, Elf) else content


def _reader_of(content: bytes) -> type[Binary] | None:
    return next((reader for magic, reader in _READERS.items() if magic.match(content)), None)
