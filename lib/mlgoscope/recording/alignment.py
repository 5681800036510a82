"""Set two listings of a function side by side, so that only real changes differ.

One more block or value renumbers all the later ones. So the lines are first paired with their local
names blanked, the second listing takes the first one's names, and only then is the text compared.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from mlgoscope.core.line_diff import runs
from mlgoscope.toolchain.listings.lines import Line

Pair = tuple[Line | None, Line | None]

_WORD = r"[\w.$]+(?:-\w[\w.$]*)*"
_NAME = re.compile(rf"(?<=%){_WORD}|\.L{_WORD}|^{_WORD}(?=:$)")
_DEFINITION = re.compile(rf"\s*%({_WORD}) = |({_WORD}):$")


def is_same_code(before: Sequence[Line], after: Sequence[Line]) -> bool:
    return before == after or _numbered(before) == _numbered(after)


def side_by_side(before: Sequence[Line], after: Sequence[Line]) -> list[Pair]:
    """A line that has no counterpart is paired with None."""
    names = _names_from(before, after)
    after = [line._replace(text=_renamed(line.text, names)) for line in after]
    texts = [[line.text for line in side] for side in (before, after)]
    pairs: list[Pair] = []
    for run in runs(*texts):
        pairs += zip_longest(before[run.before], after[run.after])
    return pairs


def with_locations_of(located: Sequence[Line], lines: Sequence[Line]) -> list[Line]:
    """`lines`, each with the place in the source of the same instruction in `located`."""
    found = list(lines)
    texts = [[line.text for line in side] for side in (located, lines)]
    for run in runs(*texts):
        if run.is_equal:
            found[run.after] = located[run.before]
    return found


def _names_from(before: Sequence[Line], after: Sequence[Line]) -> dict[str, str]:
    """For each name that `after` defines, its counterpart's, or else one that is free."""
    shapes = [_texts(side, dict.fromkeys(_defined(side), "")) for side in (before, after)]
    taken = set(_defined(before))
    names = {name: f"{name}.new" if name in taken else name for name in _defined(after)}
    for run in runs(*shapes):
        if run.is_equal:
            own, others = before[run.before], after[run.after]
            names.update(zip(_defined(others), _defined(own), strict=False))
    return names


def _numbered(lines: Sequence[Line]) -> list[str]:
    return _texts(lines, {name: str(number) for number, name in enumerate(_defined(lines))})


def _defined(lines: Sequence[Line]) -> Iterator[str]:
    for line in lines:
        if found := _DEFINITION.match(line.text):
            yield found[1] or found[2]


def _texts(lines: Sequence[Line], names: Mapping[str, str]) -> list[str]:
    return [_renamed(line.text, names) for line in lines]


def _renamed(text: str, names: Mapping[str, str]) -> str:
    return _NAME.sub(lambda found: names.get(found[0], found[0]), text)
