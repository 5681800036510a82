"""What each function of an object costs: its code, its unwind entry and its exception table."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mlgoscope.toolchain.binaries.sizes import Place, functions_in, sections_of, symbols_in

_FUNCTION_FIELD = 8
"""Where, in an entry of .eh_frame, its function's address stands."""
_ARM_ENTRY = 8
"""An entry of .ARM.exidx: the function's address, then its unwinding or the address of that."""
_EXCEPTION_TABLES = (".gcc_except_table", ".ARM.extab")

_Entry = tuple[int, int, int]
"""An unwind entry's start, its end, and where its function's address stands."""


@dataclass(frozen=True)
class FunctionSizes:
    """The bytes that each function of one object accounts for."""

    bytes: Counter[str]
    shared: frozenset[str]
    """The functions of which the linker keeps one copy, however many objects have one."""


def function_sizes(content: bytes) -> FunctionSizes:
    sections = sections_of(content)
    table = next((s for s in sections if s["sh_type"] == "SHT_SYMTAB"), None)
    if table is None:
        return FunctionSizes(Counter(), frozenset())
    # A Thumb function's symbol has its lowest bit set, which is no part of its address.
    address = ~1 if table.elffile["e_machine"] == "EM_ARM" else ~0
    # Of a constructor's two names, calls within the module use the later in the alphabet.
    functions = {(f.place[0], f.place[1] & address): f for f in sorted(functions_in(table))}
    sizes = Counter({function.name: function.size for function in functions.values()})
    for (section, offset), size in _unwinding(sections, table):
        if function := functions.get((section, offset & address)):
            sizes[function.name] += size
    return FunctionSizes(sizes, frozenset(f.name for f in functions.values() if f.is_weak))


def _unwinding(sections: list[Any], table: Any) -> Iterator[tuple[Place, int]]:
    """Each unwind entry's and exception table's size, with its function's place."""
    symbols = symbols_in(table)[["section", "value"]].tolist()
    holders = {i for i, s in enumerate(sections) if s.name.startswith(_EXCEPTION_TABLES)}
    tables: dict[int, list[tuple[int, Place]]] = defaultdict(list)
    for relocations in sections:
        if relocations["sh_type"] not in ("SHT_REL", "SHT_RELA"):
            continue
        frames = sections[relocations["sh_info"]]
        entries = list(_entries(frames))
        targets = _targets(relocations, frames, symbols) if entries else {}
        for start, end, field in entries:
            if function := targets.get(field):
                yield function, end - start
                # RISC-V relocates the function's length too, and each step within it.
                for section, offset in filter(None, map(targets.get, range(field, end))):
                    if section in holders:
                        tables[section].append((offset, function))
    for section, starts in tables.items():
        for (offset, function), (end, _) in pairwise(
            [*sorted(starts), (sections[section]["sh_size"], (0, 0))]
        ):
            yield function, end - offset


def _entries(section: Any) -> Iterator[_Entry]:
    if section["sh_type"] == "SHT_ARM_EXIDX":
        for start in range(0, section["sh_size"], _ARM_ENTRY):
            yield start, start + _ARM_ENTRY, start
    elif section.name == ".eh_frame":
        data, start = section.data(), 0
        while start < len(data):
            end = start + 4 + _word(section, data, start)
            yield start, end, start + _FUNCTION_FIELD
            start = end


def _targets(relocations: Any, section: Any, symbols: list[Place]) -> dict[int, Place]:
    """The place that each relocated field of the section points to."""
    data, targets = section.data(), {}
    for entry in relocations.iter_relocations():
        if entry["r_info_type"]:  # One of type NONE only keeps ARM's personality routine linked.
            field, (target, offset) = entry["r_offset"], symbols[entry["r_info_sym"]]
            addend = entry["r_addend"] if entry.is_RELA() else _word(section, data, field)
            targets[field] = target, offset + addend
    return targets


def _word(section: Any, data: bytes, start: int) -> int:
    is_little = section.elffile.little_endian
    return int.from_bytes(data[start : start + 4], "little" if is_little else "big")
