"""One feature of one call site, on its way through two checkpoints."""

import math
from collections.abc import Sequence

from mlgoscope.explanations.explanation import Explanation
from mlgoscope.lessons.pictures.canvas import Box, Picture, side_by_side
from mlgoscope.plots.style import BLUE, SKY, colour_of

_COLUMNS, _ROW = 3, 32


def two_checkpoints(pair: Sequence[Explanation], feature: str) -> Picture[str]:
    """`pair` explains the same row by each. A click gives another feature."""
    names = sorted(pair[0].model.quantiles)
    top = _ROW * math.ceil(len(names) / _COLUMNS) + 16
    picture: Picture[str] = Picture(f"{feature} in two checkpoints", top + 68 * len(pair))
    for index, name in enumerate(names):
        row, column = divmod(index, _COLUMNS)
        box = side_by_side(_COLUMNS, Box(2, 2 + _ROW * row, 896, _ROW - 5), gap=5)[column]
        with picture.clickable(f"Probe {name}", name):
            picture.box(box, BLUE, is_lit=name == feature)
            picture.text(box.at(0.5, 0.5), name, width=box.width)
    value = pair[0].features[feature].item()
    source = Box(2, top + 32, 130, 60)
    picture.card(source, ["its value here", f"{value:,}"], BLUE, is_lit=True)
    for index, explanation in enumerate(pair):
        model, table = explanation.model, Box(180, top + 68 * index, 500, 58)
        edges = model.quantiles[feature]
        rank = int(edges.searchsorted(value, "right")) / len(edges)
        picture.arrow(source.at(1, 0.5), table.at(0, 0.5))
        picture.box(table)
        picture.text(table.at(0.03, 0.3), f"{model.name} ranks it at {rank:.3f}", "start")
        picture.line(table.at(0.03, 0.72), table.at(0.97, 0.72))
        picture.dot(table.at(0.03 + 0.94 * rank, 0.72), SKY, 8)
        answer = table._replace(x=728, width=170)
        picture.arrow(table.at(1, 0.5), answer.at(0, 0.5))
        colour = colour_of(model.decision_kind, explanation.decision)
        picture.card(answer, [f"“{explanation.outcome.label}”", "from all the ranks"], colour, True)
    return picture
