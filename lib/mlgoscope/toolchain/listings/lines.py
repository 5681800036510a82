"""A module's code as text: its functions, and the source that each line came from."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Form = Literal["asm", "ir"]
Text = Form | Literal["asm without lines", "bare ir"]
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

    @property
    def has_place(self) -> bool:
        return bool(self.locations and self.locations[0].line)

    @property
    def spill_mark(self) -> str:
        """Whether clang's comment calls it a "spill" or a "reload"; otherwise empty."""
        return {"Spill": "spill", "Reload": "reload"}.get(self.text.rpartition(" ")[2], "")


@dataclass(frozen=True)
class Listing:
    """One function's lines, without directives and debug information."""

    symbol: str
    lines: list[Line]
