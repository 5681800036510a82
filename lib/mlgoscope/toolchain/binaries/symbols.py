"""What an object defines and needs."""

from dataclasses import dataclass

from mlgoscope.toolchain.binaries.binary import Format
from mlgoscope.toolchain.binaries.formats import reading


@dataclass(frozen=True)
class Symbols:
    """One object, as a linker sees it."""

    format: Format
    machine: str
    """It tells the format too."""
    defined: frozenset[str]
    strong: frozenset[str]
    """Those that no other object of the same image may define."""
    needed: frozenset[str]


def symbols_of(content: bytes) -> Symbols:
    with reading(content) as binary:
        defined, needed, strong = map(frozenset, binary.for_linker())
    return Symbols(binary.format, binary.machine, defined, strong, needed)
