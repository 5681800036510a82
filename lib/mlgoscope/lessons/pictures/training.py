"""A policy of two weights walks across their plane, and the program shrinks."""

from itertools import product

import numpy as np

from mlgoscope.lessons.experiments.evolution import GENERATIONS, Training, Weights
from mlgoscope.lessons.pictures.canvas import INK, Box, Picture, Point
from mlgoscope.plots.style import BLUE, DOWN, GREY, UP

_PLANE, _CURVE = Box(46, 34, 410, 250), Box(540, 34, 350, 250)
_LIMITS, _BONUSES = range(-120, 121, 40), range(-80, 241, 80)
_SECONDS_A_GENERATION = 0.3


def training(start: Weights | None, run: Training | None) -> Picture[Weights]:
    """A click gives the weights to start from."""
    picture: Picture[Weights] = Picture("Evolution strategies tune two weights", 330)
    picture.text(_PLANE.at(0.5, -0.08), "The two weights: limit across, bonus up", is_bold=True)
    picture.text(_CURVE.at(0.5, -0.08), "Bytes, after each generation", is_bold=True)
    picture.box(_PLANE)
    picture.box(_CURVE)
    for limit in _LIMITS:
        picture.text((_placed(Weights(limit, 0))[0], 296), str(limit), is_faint=True)
    for bonus in _BONUSES:
        picture.text((40, _placed(Weights(0, bonus))[1]), str(bonus), "end", is_faint=True)
    if run:
        _draw_run(picture, run)
    else:
        picture.text(_CURVE.at(0.5, 0.5), "Nothing has been compiled yet.", is_faint=True)
    for weights in map(Weights._make, product(_LIMITS, _BONUSES)):
        x, y = _placed(weights)
        with picture.clickable(f"Start at limit {weights.limit}, bonus {weights.bonus}", weights):
            picture.target(Box(x - 22, y - 20, 44, 40))
            picture.dot((x, y), INK, 2.5, opacity=0.5)
    if start:
        picture.dot(_placed(start), BLUE, 8)
    return picture


def _draw_run(picture: Picture[Weights], run: Training) -> None:
    sizes = [run.heuristic_size, *(trial.size for trial in run.path)]
    low, high = min(sizes) - 30, max(sizes) + 30

    def on_curve(generation: float, size: int) -> Point:
        return _CURVE.at(0.04 + 0.92 * generation / GENERATIONS, (high - size) / (high - low))

    level = on_curve(0, run.heuristic_size)[1]
    picture.line((_CURVE.x, level), (_CURVE.at(1, 0)[0], level), is_dashed=True)
    picture.text((_CURVE.x - 6, level), f"-Oz: {run.heuristic_size}", "end")
    for generation in range(0, GENERATIONS + 1, 2):
        picture.text((on_curve(generation, 0)[0], 296), str(generation), is_faint=True)
    for left, colour, words in (
        (60, DOWN, "a trial smaller than its generation's mean"),
        (340, UP, "larger"),
    ):
        picture.dot((left, 320), colour, 4)
        picture.text((left + 10, 320), words, "start", is_faint=True)
    for generation, tried in enumerate(run.trials):
        before, after = run.path[generation : generation + 2]
        mean = np.mean([trial.size for trial in tried])
        with picture.appearing(generation * _SECONDS_A_GENERATION):
            for weights, size in tried:
                colour = GREY if size == mean else DOWN if size < mean else UP
                picture.dot(_placed(weights), colour, 3, opacity=0.6)
            picture.line(_placed(before.weights), _placed(after.weights), colour=BLUE, width=3)
            end = on_curve(generation + 1, after.size)
            picture.line(on_curve(generation, before.size), end, colour=BLUE, width=3)
            picture.dot(end, BLUE, 4)
    x, y = on_curve(0, run.path[0].size)
    picture.text((x, y - 12), str(run.path[0].size), "start", is_bold=True)
    with picture.appearing(GENERATIONS * _SECONDS_A_GENERATION):
        x, y = on_curve(GENERATIONS, run.path[-1].size)
        picture.text((x, y - 14), str(run.path[-1].size), "end", is_bold=True)


def _placed(weights: Weights) -> Point:
    """What lies beyond the plane is drawn on its edge."""

    def share(value: float, ticks: range) -> float:
        return float(np.clip((value - ticks[0] + ticks.step / 2) / (len(ticks) * ticks.step), 0, 1))

    return _PLANE.at(share(weights.limit, _LIMITS), 1 - share(weights.bonus, _BONUSES))
