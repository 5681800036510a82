"""What a network and its rules each do to the size of real projects."""

from mlgoscope.core.numbers import percent_text
from mlgoscope.lessons.experiments.remembering import Contest, Project
from mlgoscope.lessons.pictures.canvas import Box, Picture, side_by_side
from mlgoscope.plots.style import GREEN, PINK

_GROUPS = {True: "Code that it was trained on", False: "Validation projects"}
_TOP, _ZERO, _PIXELS_A_PERCENT = 66, 132, 9


def contest_on(contest: Contest, was_seen: bool) -> Picture[bool]:
    """A click gives whether to show the projects that the network saw."""
    picture: Picture[bool] = Picture("A network and its rules, against -Oz", 290)
    for (group, title), box in zip(
        _GROUPS.items(), side_by_side(2, Box(2, 2, 520, 36)), strict=True
    ):
        with picture.clickable(title, group):
            picture.card(box, [title], is_lit=group == was_seen)
    for x, title, colour in ((620, "the network", PINK), (760, "its rules", GREEN)):
        picture.box(Box(x, 13, 14, 14), colour, is_lit=True, radius=2)
        picture.text((x + 22, 20), title, "start")
    projects = [each for each in contest.projects if each.was_seen == was_seen]
    shown = [*projects, contest.total(was_seen)]
    picture.line((2, _ZERO), (898, _ZERO))
    for project, box in zip(shown, side_by_side(len(shown), Box(2, _TOP, 896, 0), 2), strict=True):
        _draw_pair(picture, project, box, is_total=project is shown[-1])
    return picture


def _draw_pair(picture: Picture[bool], project: Project, place: Box, is_total: bool) -> None:
    middle = place.at(0.5, 0)[0]
    picture.text((middle, 278), project.name, is_bold=is_total, width=place.width + 4)
    for x, size, colour in (
        (middle - 34, project.network, PINK),
        (middle + 2, project.rules, GREEN),
    ):
        change = size / project.heuristic - 1
        end = _ZERO - 100 * change * _PIXELS_A_PERCENT
        picture.box(Box(x, min(end, _ZERO), 32, abs(end - _ZERO)), colour, is_lit=True, radius=0)
        label = x + 16, end + (-10 if change > 0 else 11)
        words = percent_text(change).removesuffix("%") if change else "0"
        picture.text(label, words, is_bold=is_total, is_code=True)
