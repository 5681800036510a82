"""Two objects and the program that they are linked into, function by function."""

from mlgoscope.core.names import demangled
from mlgoscope.corpus.recording_format import Size
from mlgoscope.lessons.experiments.two_files import SHARED, SOURCES, Built, Inlined
from mlgoscope.lessons.pictures.canvas import Box, Picture, side_by_side
from mlgoscope.plots.style import BLUE, ORANGE, PINK, SKY

_LEAST_HEIGHT, _PIXELS_A_BYTE = 22, 0.7


def link(built: Built, inlined: Inlined) -> Picture[Inlined]:
    """A click gives the answers with one of them reversed."""
    picture: Picture[Inlined] = Picture("Two objects, before and after the link", 290)
    objects, program = side_by_side(len(SOURCES), Box(2, 30, 520, 256)), Box(644, 30, 254, 256)
    picture.text((262, 12), f"The objects: {built.summed} bytes together", is_bold=True)
    picture.text(
        (program.at(0.5, 0)[0], 12), f"What ships: {built.linked.total} bytes", is_bold=True
    )
    for index, (source, box) in enumerate(zip(SOURCES, objects, strict=True)):
        _draw_file(
            picture, box, f"{source}: {built.objects[index].total} bytes", built.objects[index]
        )
        answer = inlined[index]
        reversed_one = (*inlined[:index], not answer, *inlined[index + 1 :])
        with picture.clickable(f"Reverse the decision in {source}", reversed_one):
            picture.card(
                Box(box.x + 12, box.y + 196, box.width - 24, 50),
                [f"{SHARED} is {'inlined' if answer else 'called'}", "click to reverse"],
                BLUE if answer else ORANGE,
                is_lit=True,
            )
    picture.arrow(objects[-1].at(1, 0.4), program.at(0, 0.4), width=3)
    picture.text((583, 114), "the linker")
    if sum(SHARED in _functions(size) for size in built.objects) > 1:
        picture.text((583, 152), "keeps one copy", is_faint=True)
    _draw_file(picture, program, "the program", built.linked)
    return picture


def _draw_file(picture: Picture[Inlined], box: Box, title: str, size: Size) -> None:
    picture.box(box)
    picture.text((box.at(0.5, 0)[0], box.y + 16), title)
    y = box.y + 34
    for name, length in _functions(size).items():
        block = Box(box.x + 12, y, box.width - 24, max(_LEAST_HEIGHT, length * _PIXELS_A_BYTE))
        picture.card(block, [f"{name}: {length}"], PINK if name == SHARED else SKY, is_lit=True)
        y += block.height + 4
    rest = size.total - sum(size.functions.values())
    picture.text((box.at(0.5, 0)[0], y + 10), f"unwind tables and padding: {rest}", is_faint=True)


def _functions(size: Size) -> dict[str, int]:
    return {demangled(name).partition("(")[0]: length for name, length in size.functions.items()}
