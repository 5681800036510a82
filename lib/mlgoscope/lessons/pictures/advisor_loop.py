"""The inliner's loop, with one call site on its way round."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from mlgoscope.core.names import demangled
from mlgoscope.lessons.pictures.canvas import INK, Box, Picture, side_by_side
from mlgoscope.plots.style import BLUE, GREEN

_STOPS = ("Inliner", "Advisor", "Runner", "Inliner again")
_WORK = ("picks a call site", "measures it", "evaluates the model", "acts on the decision")
_CARRIED = ("call", "features", "decision")


def advisor_loop(
    site: Mapping[str, Any], decision: str, place: tuple[int, int]
) -> Picture[tuple[int, int]]:
    """`place` is the call site's number and the stop that it has reached. A click gives another."""
    number, reached = place
    known = [
        [demangled(site["caller"]), f"calls {demangled(site['callee'])}", f"in {site['file']}"],
        [
            f"{name} = {site[name]:,}"
            for name in ("cost_estimate", "callee_users", "nr_ctant_params")
        ],
        [f"“{decision}”"],
        ["in the logged build:", site["outcome"]],
    ]
    picture: Picture[tuple[int, int]] = Picture("The inliner asks its advisor, in a loop", 262)
    boxes = side_by_side(len(_STOPS), Box(2, 50, 896, 140), gap=64)
    mlgo = Box(boxes[1].x - 8, 8, boxes[2].at(1, 0)[0] - boxes[1].x + 16, 192)
    picture.box(mlgo, GREEN)
    picture.text(mlgo.at(0.5, 0.11), "MLGO: what takes the heuristic's place", is_faint=True)
    for stop, box in enumerate(boxes):
        with picture.clickable(f"Go to: {_STOPS[stop]}", (number, stop)):
            picture.box(box, BLUE if stop <= reached else INK, is_lit=stop == reached)
            picture.text(box.at(0.5, 0.14), _STOPS[stop], is_bold=True)
            picture.text(box.at(0.5, 0.28), _WORK[stop], is_faint=True)
            for row, line in enumerate(known[stop] if stop <= reached else ["?"]):
                picture.text(box.at(0.5, 0.54 + 0.15 * row), line, width=box.width - 8)
    for carried, (left, right) in zip(_CARRIED, pairwise(boxes), strict=True):
        (x0, y), (x1, _) = left.at(1, 0.5), right.at(0, 0.5)
        picture.arrow((x0, y), (x1, y))
        picture.text(((x0 + x1) / 2, y - 14), carried, is_faint=True)
    onward = Box(360, 220, 180, 36)
    last, first, level = boxes[-1].at(0.5, 1), boxes[0].at(0.5, 1), onward.at(0, 0.5)[1]
    picture.arrow(last, (last[0], level), onward.at(1, 0.5))
    picture.arrow(onward.at(0, 0.5), (first[0], level), first)
    with picture.clickable("Next call site", (number + 1, 0)):
        picture.card(onward, ["Next call site"], BLUE)
    return picture
