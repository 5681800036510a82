"""MLIR's text with its weights set apart, since they are nearly all of it and seldom change."""

from dataclasses import dataclass

_OPENING = 'dense<"0x'
WITHOUT_DIGITS = f'{_OPENING}">'


@dataclass(frozen=True)
class Listing:
    """A module's text, with its weights held apart so that stages can share them."""

    outline: str
    """The text without the digits of its hexadecimal constants."""
    weights: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str, known: dict[str, str]) -> "Listing":
        """Listings that are made with the same `known` hold one copy of each constant."""
        parts, weights, position = [], [], 0
        while (opening := text.find(_OPENING, position)) >= 0:
            start = opening + len(_OPENING)
            parts.append(text[position:start])
            position = text.index('"', start)
            digits = text[start:position]
            weights.append(known.setdefault(digits, digits))
        return cls("".join([*parts, text[position:]]), tuple(weights))

    @property
    def pieces(self) -> list[str]:
        first, *rest = self.outline.split(_OPENING)
        pieces = [first]
        for digits, following in zip(self.weights, rest, strict=True):
            pieces += [_OPENING, digits, following]
        return pieces

    @property
    def text(self) -> str:
        return "".join(self.pieces)
