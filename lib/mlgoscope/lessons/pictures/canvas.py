"""Draw SVG. Text takes the page's colour and fills are tints, so it suits light and dark alike."""

import html
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, Literal, NamedTuple, TypeVar

T = TypeVar("T")
Point = tuple[float, float]

WIDTH = 900
INK = "currentColor"
_HEAD = 9


class Box(NamedTuple):
    """A rectangle in a picture."""

    x: float
    y: float
    width: float
    height: float

    def at(self, across: float, down: float) -> Point:
        """The point at these shares of its width and height."""
        return self.x + across * self.width, self.y + down * self.height


class Picture(Generic[T]):
    """An SVG drawing in the making. A click on one of its parts yields a `T`."""

    def __init__(self, description: str, height: float) -> None:
        self.description, self.height = description, height
        self.actions: dict[str, T] = {}
        """By the label of the part that is clicked."""
        self._parts: list[str] = []

    @property
    def svg(self) -> str:
        frame = _attributes(
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {WIDTH} {self.height}",
            role="group",
            aria_label=self.description,
        )
        return f"<svg {frame}>{''.join(self._parts)}</svg>"

    @contextmanager
    def clickable(self, label: str, action: T) -> Iterator[None]:
        """What is drawn inside is one button."""
        self.actions[label] = action
        with self._group(role="button", tabindex=0, aria_label=label):
            self._parts.append(f"<title>{html.escape(label)}</title>")
            yield

    @contextmanager
    def appearing(self, after_seconds: float) -> Iterator[None]:
        with self._group(style=f"animation: appear .3s {after_seconds:.2f}s backwards"):
            yield

    def box(self, box: Box, colour: str = INK, is_lit: bool = False, radius: float = 8) -> None:
        self._shape(
            "rect",
            **box._asdict(),
            rx=radius,
            fill=colour,
            fill_opacity=0.28 if is_lit else 0.06,
            stroke=colour,
            stroke_opacity=1 if is_lit else 0.35,
            stroke_width=2 if is_lit else 1,
        )

    def card(self, box: Box, lines: Sequence[str], colour: str = INK, is_lit: bool = False) -> None:
        """A box with a heading, and any further lines below that."""
        self.box(box, colour, is_lit)
        x, y = box.at(0.5, 0.5)
        for number, line in enumerate(lines):
            down = 19 * (number - (len(lines) - 1) / 2)
            self.text((x, y + down), line, is_bold=number == 0, width=box.width - 10)

    def target(self, box: Box) -> None:
        """An area that takes clicks, and shows only under the pointer."""
        self._shape("rect", **box._asdict(), rx=4, fill=INK, fill_opacity=0)

    def text(
        self,
        at: Point,
        words: str,
        anchor: Literal["start", "middle", "end"] = "middle",
        *,
        is_bold: bool = False,
        is_faint: bool = False,
        is_code: bool = False,
        width: float = WIDTH,
    ) -> None:
        """Words that would be wider than `width` lose their end."""
        most = int(width / (7.6 if is_code else 6.6))
        shown = words if len(words) <= most else f"{words[: most - 1]}…"
        look = _attributes(
            x=at[0],
            y=at[1],
            fill=INK,
            text_anchor=anchor,
            dominant_baseline="central",
            font_size=12.5 if is_code else 14,
            font_family="Source Code Pro, monospace" if is_code else "inherit",
            font_weight=600 if is_bold else 400,
            opacity=0.7 if is_faint else 1,
            style="white-space: pre",
        )
        self._parts.append(f"<text {look}>{html.escape(shown)}</text>")

    def dot(self, at: Point, colour: str, radius: float = 6, opacity: float = 1) -> None:
        self._shape("circle", cx=at[0], cy=at[1], r=radius, fill=colour, opacity=opacity)

    def line(
        self, *points: Point, colour: str = INK, width: float = 1.5, is_dashed: bool = False
    ) -> None:
        self._shape(
            "polyline",
            points=_listed(points),
            fill="none",
            stroke=colour,
            stroke_width=width,
            stroke_opacity=0.45 if colour == INK else 1,
            stroke_dasharray="5 4" if is_dashed else "none",
        )

    def arrow(self, *points: Point, colour: str = INK, width: float = 1.5) -> None:
        (x0, y0), (x, y) = points[-2:]
        angle = math.atan2(y - y0, x - x0)

        def behind(turn: float, length: float) -> Point:
            return x - length * math.cos(angle + turn), y - length * math.sin(angle + turn)

        self.line(*points[:-1], behind(0, _HEAD), colour=colour, width=width)
        head = (x, y), behind(0.45, _HEAD + width), behind(-0.45, _HEAD + width)
        self._shape(
            "polygon", points=_listed(head), fill=colour, opacity=0.55 if colour == INK else 1
        )

    def _shape(self, tag: str, **attributes: object) -> None:
        self._parts.append(f"<{tag} {_attributes(**attributes)}/>")

    @contextmanager
    def _group(self, **attributes: object) -> Iterator[None]:
        self._parts.append(f"<g {_attributes(**attributes)}>")
        yield
        self._parts.append("</g>")


def side_by_side(count: int, within: Box, gap: float = 10) -> list[Box]:
    width = (within.width - gap * (count - 1)) / count
    return [within._replace(x=within.x + i * (width + gap), width=width) for i in range(count)]


def _listed(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _attributes(**values: object) -> str:
    return " ".join(
        f'{name.replace("_", "-")}="{html.escape(str(value))}"' for name, value in values.items()
    )
