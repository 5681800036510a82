"""What an object defines and needs, and which of its specially placed functions call out."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mlgoscope.toolchain.binaries.binary import Format
from mlgoscope.toolchain.binaries.elf import (
    EXECUTABLE,
    UNDEFINED,
    Elf,
    Symbol,
    functions_in,
    named_symbols_in,
)
from mlgoscope.toolchain.binaries.formats import reading

# What the compiler calls a section by itself, with or without -ffunction-sections.
_USUAL_TEXT = re.compile(r"\.l?text(\.(unlikely|hot|startup|exit|split|unknown))?\.?")
_CALLS = {
    "EM_X86_64": {4},
    "EM_386": {2, 4},
    "EM_ARM": {10, 28, 29, 30},
    "EM_AARCH64": {282, 283},
    "EM_RISCV": {17, 18, 19},
    "EM_AVR": {3, 18},
}
"""The relocations of a call, which tell an undefined function from undefined data."""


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
    placed: Mapping[str, str]
    """The section of each function that was put in one of its own."""
    calls_out: Mapping[str, frozenset[str]]
    """What each of those functions calls that this object does not have in the same section."""


def symbols_of(content: bytes) -> Symbols:
    with reading(content) as binary:
        defined, needed, strong = map(frozenset, binary.for_linker())
        placed = _placed(binary.headers) if isinstance(binary, Elf) else ({}, {})
    return Symbols(binary.format, binary.machine, defined, strong, needed, *placed)


def _placed(sections: list[Any]) -> tuple[dict[str, str], dict[str, frozenset[str]]]:
    table = next((section for section in sections if section["sh_type"] == "SHT_SYMTAB"), None)
    if table is None:
        return {}, {}
    symbols = named_symbols_in(table)
    placed = [
        function
        for function in functions_in(table)
        if function.place[0] < len(sections)
        and not _USUAL_TEXT.fullmatch(sections[function.place[0]].name.removesuffix(function.name))
    ]
    calls: dict[str, set[str]] = defaultdict(set)
    for section, offset, callee in _calls_out(sections, symbols, {f.place[0] for f in placed}):
        for function in placed:
            start = function.place[1] & ~1  # The lowest bit marks Thumb code.
            if function.place[0] == section and start <= offset < start + function.size:
                calls[function.name].add(callee)
    return (
        {function.name: sections[function.place[0]].name for function in placed},
        {name: frozenset(callees) for name, callees in calls.items()},
    )


def _calls_out(
    sections: list[Any], symbols: list[Symbol], own: set[int]
) -> Iterator[tuple[int, int, str]]:
    """Each call from one of these sections to another: its section, its offset and its callee."""
    call_types = _CALLS.get(sections[0].elffile["e_machine"], set())
    for table in sections:
        if table["sh_type"] not in ("SHT_REL", "SHT_RELA") or table["sh_info"] not in own:
            continue
        home = sections[table["sh_info"]]
        for entry in table.iter_relocations():
            name, section, _ = symbols[entry["r_info_sym"]]
            if section == UNDEFINED:
                if entry["r_info_type"] in call_types:
                    yield table["sh_info"], entry["r_offset"], name
            elif section < len(sections):
                there = sections[section]
                if there["sh_flags"] & EXECUTABLE and there.name != home.name:
                    yield table["sh_info"], entry["r_offset"], name or f"code in {there.name}"
