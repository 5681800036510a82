"""Which TOSA op each line came from. Passes carry the location "opN" along for us."""

import re

UNTRACED = -1

_ORIGIN = re.compile(r'"op(\d+)"')
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_STRING_OR_LOCATION = re.compile(rf"{_STRING}| loc\(")
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|[()]")


def origin_in(location: str) -> int:
    found = _ORIGIN.search(location)
    return int(found[1]) if found else UNTRACED


def split_locations(located: str) -> tuple[str, tuple[int, ...]]:
    """The text without its locations, and each line's origin."""
    lines: list[str] = []
    origins: list[int] = []
    open_regions: list[int] = []
    for located_line in located.rstrip("\n").split("\n"):
        line, location = _without_locations(located_line)
        origin = origin_in(location)
        if line.lstrip().startswith("}") and open_regions and not line.endswith("{"):
            # An op with a region has its location after the closing brace.
            for index in range(open_regions.pop(), len(lines)):
                if origins[index] == UNTRACED:
                    origins[index] = origin
        elif line.endswith("{") and not line.lstrip().startswith("}"):
            # linalg.reduce opens its region on a second line, with the block's arguments.
            is_second_line = line.lstrip().startswith("(")
            open_regions.append(len(lines) - 1 if is_second_line else len(lines))
        lines.append(line)
        origins.append(UNTRACED if line.lstrip().startswith("func.func") else origin)
    return "\n".join(lines) + "\n", tuple(origins)


def _without_locations(line: str) -> tuple[str, str]:
    """The line, and the last location that stood in it."""
    location, position = "", 0
    while found := _STRING_OR_LOCATION.search(line, position):
        position = found.end()
        if found[0] == " loc(":
            depth = 1
            for token in _STRING_OR_BRACKET.finditer(line, position):
                depth += {"(": 1, ")": -1}.get(token[0], 0)
                if not depth:
                    location = line[position : token.end()]
                    line, position = line[: found.start()] + line[token.end() :], found.start()
                    break
    return line, location
