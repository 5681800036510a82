"""Read WebAssembly, and the `linking` section that LLVM's objects have.

The layouts are those of the core specification's "Binary Format", and of Linking.md in
WebAssembly's tool conventions.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mlgoscope.core.names import WASM_MAIN
from mlgoscope.corpus.recording_format import Content
from mlgoscope.toolchain.binaries.binary import Binary, Damage, Function, Linkage, Place, Section

WASM_MAGIC = re.compile(rb"\0asm")
_HEADER = b"\0asm\1\0\0\0"
_LINKING = re.compile(rb"\0[\x80-\xff]{0,4}[\0-\x7f]\x07linking\x02")
_SECTIONS = (
    *("CUSTOM", "TYPE", "IMPORT", "FUNCTION", "TABLE", "MEMORY", "GLOBAL", "EXPORT", "START"),
    *("ELEM", "CODE", "DATA", "DATACOUNT", "TAG"),
)
"""By their numbers, as llvm-size calls them."""
_CODE = _SECTIONS.index("CODE")
_CONTENTS: dict[str, Content] = {"CODE": "code", "DATA": "data", "TAG": "unwinding"}
_FUNCTION, _TABLE, _MEMORY, _GLOBAL, _TAG = range(5)
"""The kinds of imports and exports."""
_DATA_SYMBOL, _SECTION_SYMBOL = 1, 3
_IMPORT_KINDS = {0: _FUNCTION, 2: _GLOBAL, 4: _TAG, 5: _TABLE}
"""That of each other kind of symbol."""
_WEAK, _LOCAL, _UNDEFINED, _NAMED = 0x1, 0x2, 0x10, 0x40
_FUNCTION_NAMES, _SEGMENTS, _SYMBOLS = 1, 5, 8
"""Subsections: the first is of `name`, and the others are of `linking`."""
_REFERENCE_TYPES = (0x63, 0x64)
_PASSIVE, _HAS_MEMORY, _END = 1, 2, 0x0B
_OBJECTS_MEMORY = "__linear_memory"
_RENAMED = {"__original_main": "main"}
"""The backend gives main(void) this name."""


class _Cursor:
    """Reads a stretch of the file from its start."""

    def __init__(self, content: bytes, start: int, end: int) -> None:
        self._content, self.place, self.end = content, start, end

    def __len__(self) -> int:
        return self.end - self.place

    def byte(self) -> int:
        self._skip(1)
        return self._content[self.place - 1]

    def number(self) -> int:
        """In LEB128."""
        value = 0
        for shift in range(0, 70, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise Damage(f"the number before byte {self.place:,} has no end")

    def part(self) -> "_Cursor":
        """What follows its own length."""
        size = self.number()
        self._skip(size)
        return _Cursor(self._content, self.place - size, self.place)

    def name(self) -> str:
        part = self.part()
        return self._content[part.place : part.end].decode(errors="replace")

    def entries(self) -> Iterator[int]:
        """The numbers of a list's entries, each of which the caller reads. They must fill it."""
        yield from range(self.number() if self else 0)
        if self:
            raise Damage(f"the list that ends at byte {self.place:,} does not fill its section")

    def copy(self) -> "_Cursor":
        return _Cursor(self._content, self.place, self.end)

    def _skip(self, size: int) -> None:
        if size > len(self):
            raise Damage(f"what starts at byte {self.place:,} runs past byte {self.end:,}")
        self.place += size


class _Symbol(NamedTuple):
    name: str
    flags: int
    function: int | None
    """Its number among all functions, of which the imported ones come first."""


class Wasm(Binary):
    """A WebAssembly object or module."""

    format = "WebAssembly"

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._parts = _sections_in(content)
        self._imports: dict[int, list[str]] = {kind: [] for kind in range(_TAG + 1)}
        self.machine = "wasm32"
        self._read_imports()
        if _OBJECTS_MEMORY in self._imports[_MEMORY] and "custom linking" not in self._parts:
            raise Damage("it is an object, but ends before its symbols")
        self._bodies = self._read_bodies()
        count, data = self._section("DATACOUNT"), self._section("DATA")
        if count and count.number() != (data.number() if data else 0):
            raise Damage("it does not hold the data that it declares")
        self.sections = []
        for name, part in self._parts.items():
            if name in _SECTIONS:
                held = _CONTENTS.get(name, "other")
                section = Section(name, held, part.place, len(part), 0)
                self.sections.append(
                    self._without_zero_fill(section) if name == "DATA" else section
                )

    @staticmethod
    def is_object(content: bytes) -> bool:
        return _LINKING.search(content) is not None

    def functions(self) -> list[Function]:
        return [
            Function(name, (_CODE, start), end - start, bool(flags & _WEAK), bool(flags & _LOCAL))
            for name, flags, number in self._symbols() or self._debug_names()
            if number in self._bodies
            for start, end in [self._bodies[number]]
        ]

    def code_of(self, function: Function) -> bytes:
        return self.content[function.place[1] : function.place[1] + function.size]

    def for_linker(self) -> Linkage:
        shared = [each for each in self._symbols() if not each.flags & _LOCAL]
        shared += [each._replace(name="main") for each in shared if each.name == WASM_MAIN]
        return Linkage(
            [each.name for each in shared if not each.flags & _UNDEFINED],
            [each.name for each in shared if each.flags & (_UNDEFINED | _WEAK) == _UNDEFINED],
            [each.name for each in shared if not each.flags & (_UNDEFINED | _WEAK)],
        )

    def for_loader(self) -> Linkage:
        if "custom linking" in self._parts:
            return Linkage()
        exports, names = self._section("EXPORT"), []
        for _ in exports.entries():
            names.append(exports.name())
            exports.byte()
            exports.number()
        return Linkage(names, [name for own in self._imports.values() for name in own])

    def overheads(self) -> Iterator[tuple[Place, int]]:
        """Each function's type is given apart from its code."""
        types = self._section("FUNCTION")
        for _, (start, _) in zip(types.entries(), self._bodies.values(), strict=True):
            before = types.place
            types.number()
            yield (_CODE, start), types.place - before

    def _section(self, name: str) -> _Cursor:
        return self._parts[name].copy() if name in self._parts else _Cursor(b"", 0, 0)

    def _subsection(self, name: str, wanted: int) -> _Cursor:
        section = self._section(f"custom {name}")
        if name == "linking" and section:
            section.number()  # Its version.
        while section:
            kind, part = section.byte(), section.part()
            if kind == wanted:
                return part
        return section

    def _read_imports(self) -> None:
        imports = self._section("IMPORT")
        for _ in imports.entries():
            _, name, kind = imports.name(), imports.name(), imports.byte()
            self._imports[kind].append(name)
            if kind in (_TABLE, _GLOBAL, _TAG) and imports.byte() in _REFERENCE_TYPES:
                imports.number()
            first = imports.number()
            if kind in (_TABLE, _MEMORY):  # Flags, the least size, and what the flags add.
                for _ in range(1 + bool(first & 0x1) + bool(first & 0x8)):
                    imports.number()
                if first & 0x4:
                    self.machine = "wasm64"

    def _read_bodies(self) -> dict[int, tuple[int, int]]:
        """Where each function starts and ends, with its length, as llvm-nm counts it."""
        code, types, bodies = self._section("CODE"), self._section("FUNCTION"), {}
        for number in code.entries():
            start = code.place
            bodies[len(self._imports[_FUNCTION]) + number] = start, code.part().end
        if len(bodies) != (types.number() if types else 0):
            raise Damage("it does not hold the functions that it declares")
        return bodies

    def _without_zero_fill(self, whole: Section) -> Section:
        """Only an object says what its data is. It spells out its zero fill, which a link drops."""
        data, described = self._section("DATA"), self._subsection("linking", _SEGMENTS)
        zeros = ram = 0
        for _ in zip(described.entries(), data.entries(), strict=False):
            name, _, _ = described.name(), described.number(), described.number()
            flags = data.number()
            if flags & _HAS_MEMORY:
                data.number()
            while not flags & _PASSIVE and data.byte() != _END:
                data.number()
            size = len(data.part())
            zeros += size if name.startswith((".bss", ".tbss")) else 0
            ram += 0 if name.startswith(".rodata") else size
        return whole._replace(stored=whole.stored - zeros, ram=ram)

    def _symbols(self) -> list[_Symbol]:
        table, symbols = self._subsection("linking", _SYMBOLS), []
        for _ in table.entries():
            kind, flags = table.byte(), table.number()
            if kind == _DATA_SYMBOL:
                symbols.append(_Symbol(table.name(), flags, None))
                for _ in range(0 if flags & _UNDEFINED else 3):  # Its segment, offset and size.
                    table.number()
            elif kind == _SECTION_SYMBOL:
                table.number()
            else:
                number, is_named = table.number(), flags & _NAMED or not flags & _UNDEFINED
                name = table.name() if is_named else self._imports[_IMPORT_KINDS[kind]][number]
                function = number if kind == _FUNCTION else None
                symbols.append(_Symbol(_RENAMED.get(name, name), flags, function))
        # Of aliases the last names the body, so clang's __main_void must not follow main.
        return sorted(symbols, key=lambda symbol: symbol.name == "main")

    def _debug_names(self) -> list[_Symbol]:
        """A linked module's. wasm-ld demangles them, unless it is given --no-demangle."""
        names, symbols = self._subsection("name", _FUNCTION_NAMES), []
        for _ in names.entries():
            number, name = names.number(), names.name()
            symbols.append(_Symbol(_RENAMED.get(name, name), 0, number))
        return symbols


def _sections_in(content: bytes) -> dict[str, _Cursor]:
    """A custom section's name starts with "custom"."""
    if not content.startswith(_HEADER):
        raise Damage("its header is not that of a core module of version 1")
    file, sections = _Cursor(content, len(_HEADER), len(content)), {}
    while file:
        number, part = file.byte(), file.part()
        if number >= len(_SECTIONS) or _SECTIONS[number] in sections:
            raise Damage(f"its section at byte {part.place:,} is of no known kind, or repeats one")
        sections[_SECTIONS[number] if number else f"custom {part.name()}"] = part
    # Cut between two early sections, a file is still a module, but one that does nothing.
    if sections.keys().isdisjoint(("CODE", "DATA", "EXPORT", "custom linking")):
        raise Damage("it ends before any code or data")
    return sections
