"""The compiler's features, wired to a model's fields by name."""

from collections.abc import Mapping

from mlgoscope.lessons.pictures.canvas import INK, Box, Picture
from mlgoscope.plots.style import BLUE, RED


def wiring(
    call: Mapping[str, int], renamed: frozenset[str], others: int, decision: str
) -> Picture[frozenset[str]]:
    """The compiler also offers `others` features. A click gives the new set of renamed ones."""
    picture: Picture[frozenset[str]] = Picture("Features reach the model's fields by name", 270)
    for x, heading in (
        (122, "The compiler writes"),
        (345, "reflectionMap"),
        (570, "The class's fields"),
    ):
        picture.text((x, 12), heading, is_bold=True)
    scratch, run = Box(450, 218, 240, 48), Box(738, 80, 160, 76)
    for index, (name, value) in enumerate(call.items()):
        feature = Box(2, 32 + 62 * index, 240, 48)
        field, is_renamed = feature._replace(x=scratch.x), name in renamed
        with picture.clickable(f"Rename {name}, or undo that", renamed ^ {name}):
            picture.card(feature, [f"{name}_v2" if is_renamed else name, f"{value:,}"], BLUE, True)
        if is_renamed:
            picture.arrow(feature.at(1, 0.5), scratch.at(0, 0.1 + 0.1 * index), colour=RED)
            picture.card(field, [name, "never written: 0"], RED, is_lit=True)
        else:
            picture.arrow(feature.at(1, 0.5), field.at(0, 0.5), colour=BLUE, width=2)
            picture.card(field, [name, f"{value:,}"], INK)
        picture.arrow(field.at(1, 0.5), run.at(0, 0.25 * (index + 1)))
    rest = scratch._replace(x=2)
    picture.card(rest, [f"{others} other features"])
    picture.arrow(rest.at(1, 0.6), scratch.at(0, 0.6))
    picture.card(scratch, ["scratch memory", "which nothing reads"])
    picture.card(run, ["operator()", f"“{decision}”"])
    return picture
