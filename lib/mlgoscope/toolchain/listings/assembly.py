"""Read the assembly that clang writes for an ELF target."""

import re
from bisect import bisect
from collections.abc import Iterator
from functools import lru_cache
from itertools import starmap

from mlgoscope.core import cache
from mlgoscope.toolchain.listings.lines import Line, Listing, Location

_FUNCTION = re.compile(
    r"(?P<marker>\S+) -- Begin function (?P<symbol>.+)\n(?P<body>(?s:.*?))^\.Lfunc_end\d+:", re.M
)
_LOCATION = re.compile(r"(?:^|@\[ )(.*?):(\d+)(?::(\d+))?(?= @\[| \]|$)")
_DATA = re.compile(r"\.(inst\S*|insn|byte|short|hword|half|long|word|quad|xword|zero)\b")
_LOCAL_LABEL = re.compile(r"\.L[\w$]+")
_FUNCTION_NUMBER = re.compile(r"(\.L[A-Z]+)\d+_")
_OUTLINED = re.compile(r"\bOUTLINED_FUNCTION_\d+\b")


def read_assembly(text: str) -> dict[str, Listing]:
    """Each function, under a name that is the same in every compile of the module."""
    listings = []
    for found in _FUNCTION.finditer(text):
        # Constant pools come first, and are left out with the function's own label.
        body = re.split(rf'(?m)^"?{re.escape(found["symbol"])}"?:.*\n', found["body"])[-1]
        lines = _with_spills_placed(_without_unused_labels(list(_lines(body, found["marker"]))))
        listings.append(Listing(found["symbol"], lines))
    return _with_outlined_named_by_content(listings)


def _lines(body: str, marker: str) -> Iterator[Line]:
    """`marker` starts a comment. It differs between machines."""
    locations: tuple[Location, ...] = ()
    for written in body.splitlines():
        line = _line(written, marker)
        if line and not line.text:
            locations = line.locations
        elif line:
            is_instruction = line.text.startswith(" ") and not line.text.startswith("  .")
            yield Line(line.text, locations) if is_instruction else line


@lru_cache(1 << 15)  # Two compiles of a module have most of their lines in common.
def _line(written: str, marker: str) -> Line | None:
    """A line without text says where the next ones come from. Noise gives None."""
    code, _, comment = written.partition(f"{marker} ")
    code = _FUNCTION_NUMBER.sub(r"\1", code.strip())
    if code.startswith(".loc\t"):
        places = _LOCATION.findall(comment)
        return Line("", tuple(Location(f, int(n), int(c or 0)) for f, n, c in places))
    if code.endswith(":"):
        return Line(code)
    if _DATA.match(code):
        return Line(_indented(code))
    if code and not code.startswith((".", marker)):
        remark = f"  {marker} {comment}" if comment.endswith(("Spill", "Reload")) else ""
        return Line(_indented(code) + remark)
    return None


def _indented(code: str) -> str:
    operation, _, operands = code.partition("\t")
    return f"  {operation:7} {' '.join(operands.split())}".rstrip()


def _without_unused_labels(lines: list[Line]) -> list[Line]:
    """Debug information needs labels of its own. A block's may be used by a jump table alone."""
    used = {
        name for line in lines if line.text[-1] != ":" for name in _LOCAL_LABEL.findall(line.text)
    }
    return [
        line
        for line in lines
        if not line.text.startswith(".L") or line.text.startswith(".LBB") or line.text[:-1] in used
    ]


def _with_spills_placed(lines: list[Line]) -> list[Line]:
    """The allocator gives its own code no line. A reload serves the next instruction that has one,
    and a spill the last."""
    if not any(line.spill_mark for line in lines):
        return lines
    placed = [n for n, line in enumerate(lines) if line.has_place and not line.spill_mark]

    def served(number: int, line: Line) -> Line:
        is_own = line.has_place and (line.spill_mark == "spill" or "Folded" in line.text)
        if is_own or not (line.spill_mark and placed):
            return line
        nearest = bisect(placed, number) - (line.spill_mark == "spill")
        return line._replace(
            locations=lines[placed[min(max(nearest, 0), len(placed) - 1)]].locations
        )

    return list(starmap(served, enumerate(lines)))


def _with_outlined_named_by_content(listings: list[Listing]) -> dict[str, Listing]:
    """The machine outliner numbers its functions, so one more would rename all the others."""
    names = {
        each.symbol: f"OUTLINED_{cache.digest([line.text for line in each.lines])[:6]}"
        for each in listings
        if _OUTLINED.fullmatch(each.symbol)
    }

    def renamed(text: str) -> str:
        return _OUTLINED.sub(lambda found: names.get(found[0], found[0]), text)

    return {
        renamed(each.symbol): Listing(
            each.symbol, [line._replace(text=renamed(line.text)) for line in each.lines]
        )
        for each in listings
    }
