"""The game's call graph, as the answers so far have left it."""

from collections import Counter

import numpy as np

from mlgoscope.lessons.experiments.game import Game, Play
from mlgoscope.lessons.pictures.canvas import INK, Box, Picture, side_by_side
from mlgoscope.plots.style import BLUE, ORANGE, SKY

Moves = tuple[bool, ...]

_GRAPH, _PANEL = Box(2, 2, 580, 48), Box(620, 2, 278, 280)
_LEVEL = 116


def call_graph(game: Game, moves: Moves) -> Picture[Moves]:
    """A click gives the answers so far: one more, one fewer, or none."""
    picture: Picture[Moves] = Picture("The call graph, and the call to decide on", 286)
    play, boxes = game.after(moves), _layout(game.after(()))
    for name, box in boxes.items():
        if name in play.functions:
            picture.card(box, [name, f"{play.functions[name]} bytes"], SKY, is_lit=True)
        else:
            picture.card(box, [name, "deleted"])
    drawn: Counter[tuple[str, str]] = Counter()
    for turn, call in play.calls_left.items():
        caller, callee = boxes[call.caller], boxes[call.callee]
        shift = 0.2 * drawn[call.caller, call.callee]
        drawn[call.caller, call.callee] += 1
        side = float(np.sign(caller.x - callee.x))  # So that a long arrow passes the box between.
        colour = ORANGE if turn < len(moves) else BLUE if turn == len(moves) else INK
        picture.arrow(
            caller.at(0.45 + shift + 0.15 * side, 1),
            callee.at(0.45 + shift + 0.35 * side, 0),
            colour=colour,
            width=4 if turn == len(moves) else 2,
        )
    _draw_panel(picture, play, moves)
    return picture


def _draw_panel(picture: Picture[Moves], play: Play, moves: Moves) -> None:
    picture.box(_PANEL)
    answers, corrections = (side_by_side(2, Box(632, y, 254, 40)) for y in (176, 230))
    if len(moves) < len(play.asked):
        call = play.asked[len(moves)]
        lines = [
            f"Inline {call.callee} into {call.caller}?",
            f"the blue arrow, from line {call.line}",
            f"cost_estimate = {call.cost:,}",
            "",
            f"{play.size} bytes, if you inline no more",
        ]
        for box, label, answer, colour in zip(
            answers, ("Inline", "Keep the call"), (True, False), (BLUE, ORANGE), strict=True
        ):
            with picture.clickable(label, (*moves, answer)):
                picture.card(box, [label], colour, is_lit=True)
    else:
        lines = ["The compiler has no more to ask", f"Your program has {play.size} bytes."]
    for number, line in enumerate(lines):
        picture.text(_PANEL.at(0.5, 0.1 + 0.08 * number), line, is_bold=number == 0)
    if moves:
        for box, label, kept in zip(
            corrections, ("Undo", "Start again"), (moves[:-1], ()), strict=True
        ):
            with picture.clickable(label, kept):
                picture.card(box, [label])


def _layout(untouched: Play) -> dict[str, Box]:
    """Callers stand above their callees, and nothing moves as the game goes on."""

    def callers(name: str) -> list[str]:
        return sorted({call.caller for call in untouched.asked if call.callee == name})

    def depth(name: str) -> int:
        return max((depth(caller) + 1 for caller in callers(name)), default=0)

    roots = [name for name in untouched.functions if not callers(name)]
    boxes = dict(zip(roots, side_by_side(len(roots), _GRAPH, gap=110), strict=True))
    for name in sorted(untouched.functions.keys() - roots, key=lambda name: (depth(name), name)):
        above = [boxes[caller] for caller in callers(name)]
        x = sum(box.x for box in above) / len(above)
        boxes[name] = above[0]._replace(x=x, y=_GRAPH.y + _LEVEL * depth(name))
    return boxes
