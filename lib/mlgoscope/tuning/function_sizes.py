"""What each function of an object costs: its code, its unwind entry and its exception table."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

_Place = tuple[int, int]
"""A section's number, and an offset in it."""

_FUNCTION_FIELD = 8
"""Where, in an unwind entry, its function's address stands."""


@dataclass(frozen=True)
class FunctionSizes:
    bytes: Counter[str]
    shared: frozenset[str]
    """The functions of which the linker keeps one copy, however many objects have one."""


def function_sizes(path: Path) -> FunctionSizes:
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as stream:
        elf = ELFFile(stream)
        sections = list(elf.iter_sections())
        symbols = [s for t in sections if t["sh_type"] == "SHT_SYMTAB" for s in t.iter_symbols()]
        # Of a constructor's two names, calls within the module use the later in the alphabet.
        functions = {
            (symbol["st_shndx"], symbol["st_value"]): symbol
            for symbol in sorted(symbols, key=lambda symbol: symbol.name)
            if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_size"]
        }
        sizes = Counter({symbol.name: symbol["st_size"] for symbol in functions.values()})
        for place, size in _unwinding(sections, symbols):
            if place in functions:
                sizes[functions[place].name] += size
    shared = (s.name for s in functions.values() if s["st_info"]["bind"] == "STB_WEAK")
    return FunctionSizes(sizes, frozenset(shared))


def _unwinding(sections: list[Any], symbols: list[Any]) -> Iterator[tuple[_Place, int]]:
    """Each unwind entry's and exception table's size, with its function's place."""
    by_name = {section.name: section for section in sections}
    if ".rela.eh_frame" not in by_name:
        return
    targets = {
        entry["r_offset"]: (symbol["st_shndx"], symbol["st_value"] + entry["r_addend"])
        for entry in by_name[".rela.eh_frame"].iter_relocations()
        for symbol in [symbols[entry["r_info_sym"]]]
    }
    frames, start = by_name[".eh_frame"].data(), 0
    order: Literal["little", "big"] = (
        "little" if by_name[".eh_frame"].elffile.little_endian else "big"
    )
    tables: dict[int, list[tuple[int, _Place]]] = defaultdict(list)
    while start < len(frames):
        size = 4 + int.from_bytes(frames[start : start + 4], order)
        if function := targets.get(start + _FUNCTION_FIELD):
            yield function, size
            later = range(start + _FUNCTION_FIELD + 1, start + min(size, 32))
            for section, offset in (targets[field] for field in later if field in targets):
                tables[section].append((offset, function))
        start += size
    for section, starts in tables.items():
        for (offset, function), (end, _) in pairwise(
            [*sorted(starts), (sections[section]["sh_size"], (0, 0))]
        ):
            yield function, end - offset
