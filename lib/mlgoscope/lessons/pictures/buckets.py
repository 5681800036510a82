"""A value falls from its skewed scale into one of the buckets that training filled equally."""

import numpy as np

from mlgoscope.ir.specs import Array
from mlgoscope.lessons.pictures.canvas import INK, Box, Picture, Point, side_by_side
from mlgoscope.plots.style import BLUE, ORANGE

_BUCKETS = 20
_TICKS = (-20_000, -2000, -300, -40, -20, 0, 20, 50, 100, 300, 1000, 5000, 20_000)
_SCALE = Box(40, 74, 820, 0)
_ROW = Box(40, 190, 820, 46)


def buckets(feature: str, edges: Array, value: int) -> Picture[int]:
    """`edges` is the feature's quantile table. A click gives a value."""
    picture: Picture[int] = Picture(f"{feature} is ranked among its quantiles", 290)
    rank = int(edges.searchsorted(value, "right")) / len(edges)
    shares = np.linspace(0, 1, _BUCKETS + 1)
    bounds = np.quantile(edges, shares, method="lower")
    for bound, share in zip(bounds, shares, strict=True):
        picture.line(_on_scale(bound), _ROW.at(share, 0), width=0.8)
    picture.text((_SCALE.x, 10), f"{feature}, on a scale that squeezes its far ends", "start")
    picture.line(_SCALE.at(0, 0), _SCALE.at(1, 0))
    for tick in _TICKS:
        x, y = _on_scale(tick)
        with picture.clickable(f"Drop {tick:,}", tick):
            picture.target(Box(x - 15, y - 42, 30, 48))
            picture.text((x, y - 26), f"{tick:,}")
            picture.dot((x, y), INK, 3)
    middles = np.quantile(edges, shares[:-1] + 0.5 / _BUCKETS, method="lower")
    hit = min(int(rank * _BUCKETS), _BUCKETS - 1)
    for index, box in enumerate(side_by_side(_BUCKETS, _ROW, gap=0)):
        with picture.clickable(f"Drop a value of bucket {index + 1}", int(middles[index])):
            picture.box(box, BLUE, is_lit=index == hit, radius=3)
    for share in (0, 0.25, 0.5, 0.75, 1):
        picture.text(_ROW.at(share, 1.3), f"{share:g}", is_faint=True)
    picture.text(
        _ROW.at(0.5, 1.9),
        f"The network sees {rank:.3f}. Each bucket drawn stands for {1 / _BUCKETS:.0%} of the"
        f" training data; the real table has {len(edges) + 1:,} finer ones.",
    )
    picture.dot(_on_scale(value), ORANGE, 8)
    with picture.appearing(0.1):
        picture.arrow(_on_scale(value), _ROW.at(rank, 0), colour=ORANGE, width=3)
    with picture.appearing(0.3):
        picture.dot(_ROW.at(rank, 0.5), ORANGE, 8)
    return picture


def _on_scale(value: float) -> Point:
    """Linear near 0, and logarithmic beyond."""
    squeezed = np.arcsinh(value / 20) / np.arcsinh(_TICKS[-1] / 20)
    return _SCALE.at((1 + float(np.clip(squeezed, -1, 1))) / 2, 0)
