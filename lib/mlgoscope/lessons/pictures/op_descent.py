"""One TOSA op, at each level on its way down to C++."""

from collections.abc import Mapping, Sequence

from mlgoscope.lessons.pictures.canvas import INK, Box, Picture, side_by_side
from mlgoscope.lowering.descent import Level
from mlgoscope.plots.style import BLUE, GREEN

_LINE, _GAP, _TOP = 17, 18, 72


def op_descent(ops: Mapping[str, str], chosen: str, levels: Sequence[Level]) -> Picture[str]:
    """`ops` says what each kind of op does in the policy. A click gives one of them."""
    heights = [max(2, len(level.lines)) * _LINE + 14 for level in levels]
    picture: Picture[str] = Picture(
        f"{chosen}, lowered to C++", _TOP + sum(heights) + _GAP * (len(levels) - 1) + 2
    )
    boxes = dict(zip(ops, side_by_side(len(ops), Box(2, 2, 896, 52)), strict=True))
    for kind, box in boxes.items():
        with picture.clickable(f"Follow {kind}", kind):
            picture.card(box, [kind, ops[kind]], BLUE, is_lit=kind == chosen)
    x, y = boxes[chosen].at(0.5, 1)
    for level, height in zip(levels, heights, strict=True):
        band = Box(2, y + _GAP, 896, height)
        picture.arrow((x, y), (x, band.y), colour=BLUE, width=2)
        picture.box(band, GREEN if level is levels[-1] else INK, is_lit=level is levels[-1])
        picture.text((14, band.y + 15), level.name, "start", is_bold=True)
        if level.other_lines:
            picture.text((14, band.y + 33), f"+ {level.other_lines} lines", "start", is_faint=True)
        for number, line in enumerate(level.lines):
            picture.text(
                (120, band.y + 15 + _LINE * number), line, "start", is_code=True, width=770
            )
        y = band.y + height
    return picture
