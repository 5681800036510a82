"""The unwind entry and the exception table of each function in an ELF object."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from mlgoscope.toolchain.binaries.binary import Damage, Place

_FUNCTION_FIELD = 8
"""Where, in an entry of .eh_frame, its function's address stands."""
_ARM_ENTRY = 8
"""An entry of .ARM.exidx: the function's address, then its unwinding or the address of that."""
_EXCEPTION_TABLES = (".gcc_except_table", ".ARM.extab")

_Entry = tuple[int, int, int]
"""An unwind entry's start, its end, and where its function's address stands."""


def unwinding(sections: list[Any], symbols: list[Place]) -> Iterator[tuple[Place, int]]:
    """Each unwind entry's and exception table's size, with its function's place."""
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
            if end > len(data):
                raise Damage("an unwind entry runs past the end of its section")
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
