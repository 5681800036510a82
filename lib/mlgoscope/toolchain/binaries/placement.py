"""Where a linked ELF file has each function, and which calls go from one section to another.

The file must have been linked with `KEEPING_CALLS`. Nothing is disassembled: the linker's own
relocations say who calls whom, before any veneer or thunk stands between them.
"""

import re
import struct
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from mlgoscope.toolchain.binaries.elf import (
    EXECUTABLE,
    GLOBAL,
    LOCAL,
    Elf,
    named_symbols_in,
    symbols_in,
)
from mlgoscope.toolchain.process import CompileError
from mlgoscope.toolchain.remarks.spills import source_symbol

KEEPING_CALLS = (
    "--emit-relocs",
    "--strip-debug",
    "--discard-none",
    "--orphan-handling=place",
    "--no-fatal-warnings",
)
"""For GNU ld and lld. In both, --strip-debug overrides an earlier -s."""
PROBE = "__mlgoscope_ordinary_code"
"""The symbol of `probe_for`'s object."""
OUTLINED = "OUTLINED_FUNCTION"
"""The name of all that the machine outliner makes, since their numbers change between builds."""

_FUNCTION, _SECTION, _FILE, _TYPE_BITS = 2, 3, 4, 0xF
_ALLOCATED, _VISIBILITY_BITS = 0x2, 0x3
_USUAL_TEXT = re.compile(r"\.l?text(\.(unlikely|hot|startup|exit|split|unknown))?\.?")
_RUNTIME = re.compile(r"\.(init|fini|i?plt(\..*)?)|__libc_.*")
"""The linker's and the C library's own sections."""
_BRANCHES = {
    "EM_ARM": {1, 10, 27, 28, 29, 30, 51, 102, 103},
    "EM_AARCH64": {279, 280, 282, 283},
    "EM_RISCV": {16, 17, 18, 19, 44, 45},
    "EM_AVR": {2, 3, 18},
}
"""The relocations of calls and tail calls. x86 has none that is only for them."""
_X86 = ("EM_X86_64", "EM_386")
_X86_BRANCH = re.compile(rb".?[\xe8\xe9]|\x0f[\x80-\x8f]", re.DOTALL)
_ARM_ADDRESS = 2


class Function(NamedTuple):
    """A function of a linked file. It is equal to itself in another build of that file."""

    name: str
    file: str
    """The source of a static one."""
    section: str
    """Empty if the file does not hold it."""


@dataclass(frozen=True)
class Placement:
    """The functions of one linked file."""

    named: Mapping[str, set[Function]]
    calls: set[tuple[Function, Function]]
    """Each caller and callee that lie in different sections."""
    ordinary: str
    """The section that holds the probe, if the file has one."""

    def is_placed(self, function: Function) -> bool:
        """Whether someone put it apart from the ordinary code."""
        section = function.section
        # A linker script that does not mention .text.NAME leaves it as a section of the file.
        is_unmentioned = section != ".text" and _USUAL_TEXT.fullmatch(
            section.removesuffix(function.name)
        )
        return not (section == self.ordinary or is_unmentioned or _RUNTIME.fullmatch(section))


def may_hold_placed_code(code_sections: Iterable[str]) -> bool:
    return not all(_USUAL_TEXT.fullmatch(n) or _RUNTIME.fullmatch(n) for n in code_sections)


def probe_for(linked: Elf) -> bytes:
    """An object for the same machine, with a symbol in an empty .text.

    A linker script may call its sections anything, and the ordinary one need not be the largest.
    It is the one in which this symbol lands.
    """
    elf, blank = linked.file, linked.headers[0].header
    names = f"\0.text\0.symtab\0.strtab\0{PROBE}\0".encode()
    symbols = symbols_in(_symbol_table(linked))[[0, 0]]
    symbols[1]["name"], symbols[1]["section"] = names.index(PROBE.encode()), 1
    symbols[1]["info"] = GLOBAL << 4
    body, headers = bytearray(elf["e_ehsize"]), bytes(elf["e_shentsize"])
    table = {"sh_link": 3, "sh_info": 1, "sh_entsize": symbols.itemsize}
    for name, content, fields in [
        (b".text", b"", {"sh_type": "SHT_PROGBITS", "sh_flags": _ALLOCATED | EXECUTABLE}),
        (b".symtab", symbols.tobytes(), {"sh_type": "SHT_SYMTAB", **table}),
        (b".strtab", names, {"sh_type": "SHT_STRTAB"}),
    ]:
        header = blank.copy()
        header.update(sh_name=names.index(name), sh_offset=len(body), sh_size=len(content))
        header.update(fields)
        headers += elf.structs.Elf_Shdr.build(header)
        body += content + bytes(-len(content) % 8)
    start = elf.header.copy()
    start.update(e_type="ET_REL", e_entry=0, e_phoff=0, e_phnum=0, e_phentsize=0)
    start.update(e_shoff=len(body), e_shnum=4, e_shstrndx=3)
    body[: elf["e_ehsize"]] = elf.structs.Elf_Ehdr.build(start)
    return bytes(body) + headers


def placement_of(linked: Elf, calls_by_address: bool, by_file: bool) -> Placement:
    """With `calls_by_address`, code that takes a function's address is taken to call it.

    `by_file` tells static functions apart by their sources, which LTO does not keep.
    """
    image = _Image(linked, by_file)
    named = defaultdict(set)
    for body in image.bodies:
        named[body.function.name].add(body.function)
    probe = next((each.section for each in image.symbols if each.name == PROBE), "")
    return Placement(dict(named), set(image.calls(calls_by_address)), probe or ".text")


class _Body(NamedTuple):
    section: int
    start: int
    end: int
    function: Function


class _Image:
    """Reads one linked file."""

    def __init__(self, linked: Elf, by_file: bool) -> None:
        self._sections, self._elf = linked.headers, linked.file
        self._order = "<" if self._elf.little_endian else ">"
        table = _symbol_table(linked)
        self._fields = symbols_in(table)[["info", "section", "value", "size", "other"]].tolist()
        self.symbols: list[Function] = []
        self.bodies: list[_Body] = []
        file, is_arm = "", self._elf["e_machine"] == "EM_ARM"
        for symbol, (info, number, value, size, other) in zip(
            named_symbols_in(table), self._fields, strict=True
        ):
            file = symbol.name if info & _TYPE_BITS == _FILE else file
            section = self._sections[number].name if number < len(self._sections) else ""
            # A linker makes a hidden function local, too.
            is_static = symbol.binding == LOCAL and not other & _VISIBILITY_BITS
            source = file if by_file and is_static else ""
            name = OUTLINED if symbol.name.startswith(OUTLINED) else source_symbol(symbol.name)
            self.symbols.append(Function(name, source, section))
            if info & _TYPE_BITS == _FUNCTION and size and section:
                start = value & ~1 if is_arm else value  # A Thumb function's address is odd.
                self.bodies.append(_Body(number, start, start + size, self.symbols[-1]))
        self.bodies.sort()
        self._starts = [(body.section, body.start) for body in self.bodies]

    def calls(self, by_address: bool) -> Iterator[tuple[Function, Function]]:
        machine = self._elf["e_machine"]
        by_address = by_address or machine not in (*_BRANCHES, *_X86)
        for table in (s for s in self._sections if s["sh_type"] in ("SHT_REL", "SHT_RELA")):
            number = table["sh_info"]
            home = self._sections[number]
            if not home["sh_flags"] & EXECUTABLE:
                continue
            code = home.data()
            for address, symbol, kind, addend in self._relocations(table):
                info, section, value, *_ = self._fields[symbol]
                if not symbol or section == number:
                    continue
                offset = address - home["sh_addr"]
                if machine in _X86:
                    is_call = bool(_X86_BRANCH.fullmatch(code[max(offset - 2, 0) : offset]))
                else:
                    is_call = kind in _BRANCHES.get(machine, ())
                if not (is_call or by_address):
                    continue
                callees = []
                if info & _TYPE_BITS != _SECTION:
                    if is_call or info & _TYPE_BITS == _FUNCTION:
                        callees = [self.symbols[symbol]]
                # A static function may be given as a place in its section.
                elif is_call and machine in _X86:
                    callees = self._at(section, address + 4 + self._word(code, offset))
                elif addend is not None:
                    callees = self._at(section, value + addend)
                elif machine == "EM_ARM" and kind == _ARM_ADDRESS:
                    callees = self._at(section, self._word(code, offset) % 2**32)
                for caller in self._at(number, address):
                    yield from ((caller, callee) for callee in callees[:1])

    def _relocations(self, table: Any) -> Iterator[tuple[int, int, int, int | None]]:
        """Each one's address, symbol, type and addend. pyelftools is slow to parse them."""
        word, type_bits = ("Q", 32) if self._elf.elfclass == 64 else ("I", 8)
        layout = self._order + word * 2 + (word.lower() if table["sh_type"] == "SHT_RELA" else "")
        for address, info, *addend in struct.iter_unpack(layout, table.data()):
            symbol, kind = divmod(info, 1 << type_bits)
            yield address, symbol, kind, addend[0] if addend else None

    def _word(self, code: bytes, offset: int) -> int:
        return int(struct.unpack_from(f"{self._order}i", code, offset)[0])

    def _at(self, section: int, address: int) -> list[Function]:
        """The function that covers an address, under each of its names."""
        end = bisect_right(self._starts, (section, address))
        aliases = self.bodies[bisect_left(self._starts, self._starts[end - 1]) : end] if end else []
        return [each.function for each in aliases if each.section == section and address < each.end]


def _symbol_table(linked: Elf) -> Any:
    table = next((each for each in linked.headers if each["sh_type"] == "SHT_SYMTAB"), None)
    if table is None:
        raise CompileError("Its link drops the symbol table.")
    return table
