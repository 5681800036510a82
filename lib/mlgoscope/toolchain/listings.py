"""A module's code as text: its functions, and the source that each line came from."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Form = Literal["asm", "ir"]
Text = Form | Literal["asm without lines"]
"""What a compile can write in place of an object."""
FORMS: dict[Form, str] = {"asm": "assembly", "ir": "optimised IR"}


class Location(NamedTuple):
    """A place in the source. The file is named as in the debug information."""

    file: str
    line: int
    column: int


class Line(NamedTuple):
    """One instruction or label."""

    text: str
    locations: tuple[Location, ...] = ()
    """Where it was written, then each call that it was inlined through, from the inside out."""


@dataclass(frozen=True)
class Listing:
    """One function's lines, without directives and debug information."""

    symbol: str
    lines: list[Line]
