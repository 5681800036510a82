"""A function's assembly or IR in two compiles, side by side, under the source that it came from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import streamlit as st

from mlgoscope.core.errors import counted
from mlgoscope.core.names import short_name
from mlgoscope.corpus.columns import tidy_path
from mlgoscope.plots.style import ORANGE, PINK, SKY
from mlgoscope.recording.diffs import UNCONFIRMED, CodeDiff, FunctionCode, FunctionDiff, is_changed
from mlgoscope.toolchain.listings.lines import FORMS, Form, Line
from mlgoscope.ui.state.compiling import CodeChoice
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.code_viewer import Pane, Tracing, show_code

SourceFile = Callable[[str], Path | None]
"""From a file's name in the debug information to the file."""
SourceLine = tuple[str, int]

_SOURCE_PIXELS, _CODE_PIXELS = 110, 270
_COLOURS = {"spill": PINK, "reload": ORANGE}
_HINT = "Click an instruction to light its source line, or a source line to light its code."
_COSTS = "Those in loops cost more, and copies count too."
_UNTRACED = "The compiler ties this line to no line of the source."


def chosen_form(choice: CodeChoice) -> Form:
    names = {"asm": "Assembly", "ir": "IR"}
    return one_of(
        st.radio,
        "Form",
        choice.form,
        list(FORMS),
        format_func=names.get,
        horizontal=True,
        label_visibility="collapsed",
        width="content",
    )


def chosen_function(choice: CodeChoice, diff: CodeDiff, first: str = "") -> FunctionDiff | None:
    """`first` is the symbol to open on, if it changed."""
    functions = {each.before.key: each for each in diff.functions}
    if not functions:
        st.info(f"No function's {FORMS[diff.form]} differs.")
        return None

    def describe(key: str) -> str:
        return f"{short_name(functions[key].name)}: {functions[key].sizes}"

    key = one_of(
        st.selectbox,
        "Changed function",
        choice.function,
        list(functions),
        first,
        format_func=describe,
        label_visibility="collapsed",
    )
    return functions[key]


def show_function(key: str, diff: CodeDiff, function: FunctionDiff, find: SourceFile) -> None:
    before, after = zip(*function.pairs, strict=True)
    places = sorted({_place(line) for line in (*before, *after)} - {("", 0)})
    origins = {place: number for number, place in enumerate(places)}
    changed = list(map(is_changed, function.pairs))
    telling = [row for row, differs in enumerate(changed) if differs]
    if diff.is_of_allocation:  # Most of its changes only rename a register.
        telling.sort(key=lambda row: not any(e and e.spill_mark for e in function.pairs[row]))

    def pane(title: str, code: FunctionCode, lines: Sequence[Line | None], sign: str) -> Pane:
        return Pane(
            f"{title.capitalize()}: {f'{code.size:,} bytes' if code.lines else 'no such function'}",
            "\n".join(line.text if line else " " for line in lines),
            [origins.get(_place(line), -1) for line in lines],
            _marks(code, lines),
            "".join(sign if line and c else " " for line, c in zip(lines, changed, strict=True)),
            focus=telling[0] + 1 if telling else 0,
        )

    first_changed = [line for row in telling for line in function.pairs[row]]
    panes = [
        _excerpts(function.name, origins, find, [_place(line) for line in first_changed]),
        pane(diff.titles[0], function.before, before, "-"),
        pane(diff.titles[1], function.after, after, "+"),
    ]
    if diff.is_of_allocation:
        stops = [place + 1 for place in function.new_spills]
        panes[-1] = replace(panes[-1], stops=stops, step_label="Next new spill")
        st.markdown(f"{_spill_counts(diff, function)} :small[{_COSTS}]")
    descriptions = [f"{tidy_path(file)}, line {line}" for file, line in places]
    show_code(key, panes, Tracing(descriptions, _HINT, _UNTRACED), _CODE_PIXELS)
    if not function.is_confirmed:
        st.warning(UNCONFIRMED)


def _spill_counts(diff: CodeDiff, function: FunctionDiff) -> str:
    return " ".join(
        f"{title.capitalize()}: **{counted(code.count('spill'), 'spill')}** to the stack and"
        f" **{counted(code.count('reload'), 'reload')}**."
        for title, code in zip(diff.titles, (function.before, function.after), strict=True)
    )


def _place(line: Line | None) -> SourceLine:
    return line.locations[0][:2] if line and line.has_place else ("", 0)


def _marks(code: FunctionCode, lines: Sequence[Line | None]) -> dict[int, list[tuple[str, str]]]:
    """Each spill and reload, and the callee of each line that was inlined."""
    marks = {}
    for number, line in enumerate(lines, 1):
        if line:
            own = [
                (line.spill_mark, _COLOURS.get(line.spill_mark, "")),
                (code.callees_of(line), SKY),
            ]
            marks[number] = [mark for mark in own if mark[0]]
    return {number: own for number, own in marks.items() if own}


def _excerpts(
    title: str, origins: dict[SourceLine, int], find: SourceFile, changed: list[SourceLine]
) -> Pane:
    """The lines that have code in the function, each with its neighbours, file by file."""
    rows: list[tuple[SourceLine, str]] = []
    for file in dict.fromkeys(file for file, _ in origins):
        path = find(file)
        text = path.read_text(errors="replace").split("\n") if path else []
        near = {line + step for name, line in origins if name == file for step in (-1, 0, 1)}
        rows.append(((file, 0), f"// {tidy_path(file)}"))
        rows += [((file, n), text[n - 1]) for n in sorted(near) if 0 < n <= len(text)]
    numbers = {place: number for number, (place, _) in enumerate(rows, 1)}
    return Pane(
        title,
        "\n".join(text or " " for _, text in rows),
        [origins.get(place, -1) for place, _ in rows],
        focus=next((numbers[place] for place in changed if place in numbers), 0),
        numbers=[str(line or "") for (_, line), _ in rows],
        banner_height=_SOURCE_PIXELS,
    )
