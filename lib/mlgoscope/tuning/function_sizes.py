"""What each function of an object costs: its code, its unwind entry and its exception table."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from mlgoscope.toolchain.sizes import Place, functions_in, symbols_in

_FUNCTION_FIELD = 8
"""Where, in an unwind entry, its function's address stands."""


@dataclass(frozen=True)
class FunctionSizes:
    """The bytes that each function of one object accounts for."""

    bytes: Counter[str]
    shared: frozenset[str]
    """The functions of which the linker keeps one copy, however many objects have one."""


def function_sizes(content: bytes) -> FunctionSizes:
    from elftools.elf.elffile import ELFFile

    with io.BytesIO(content) as stream:
        sections = list(ELFFile(stream).iter_sections())
        table = next((s for s in sections if s["sh_type"] == "SHT_SYMTAB"), None)
        if table is None:
            return FunctionSizes(Counter(), frozenset())
        # Of a constructor's two names, calls within the module use the later in the alphabet.
        functions = {function.place: function for function in sorted(functions_in(table))}
        sizes = Counter({function.name: function.size for function in functions.values()})
        for place, size in _unwinding(sections, table):
            if place in functions:
                sizes[functions[place].name] += size
    return FunctionSizes(sizes, frozenset(f.name for f in functions.values() if f.is_weak))


def _unwinding(sections: list[Any], table: Any) -> Iterator[tuple[Place, int]]:
    """Each unwind entry's and exception table's size, with its function's place."""
    by_name = {section.name: section for section in sections}
    if ".rela.eh_frame" not in by_name:
        return
    symbols = symbols_in(table)[["section", "value"]].tolist()
    targets = {}
    for entry in by_name[".rela.eh_frame"].iter_relocations():
        section, offset = symbols[entry["r_info_sym"]]
        targets[entry["r_offset"]] = section, offset + entry["r_addend"]
    frames, start = by_name[".eh_frame"].data(), 0
    order: Literal["little", "big"] = (
        "little" if by_name[".eh_frame"].elffile.little_endian else "big"
    )
    tables: dict[int, list[tuple[int, Place]]] = defaultdict(list)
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
