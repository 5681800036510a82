"""A source file with the inliner's decisions marked, in which a click chooses one."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import streamlit as st

from mlgoscope.core.names import demangled, short_name
from mlgoscope.plots.style import GREY, colour_of
from mlgoscope.recording.modules import RecordedModule
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.code_viewer import Pane, show_code

_PIXELS = 290


class Mark(NamedTuple):
    """What a line's calls of one callee came to."""

    label: str
    colour: str
    observations: Sequence[int] = ()


def marked_source(
    module: RecordedModule, file: str, sites: pd.DataFrame, chosen: int | None, is_whole: bool
) -> None:
    """`sites` are the file's. If they are all of them, the calls without a question show too."""
    path = module.source_file(file)
    if path is None:
        st.info("The source of these calls is not among the files that the compile read.")
        return
    marks = _decisions(module, sites)
    for line, mark in _unasked(module, path) if is_whole else ():
        marks[line].append(mark)
    lines = sites.loc[sites["observation"] == chosen, "line"]
    badges = {line: [mark[:2] for mark in own] for line, own in marks.items()}
    text = path.read_text(errors="replace")
    pane = Pane(file, text, badges=badges, focus=int(lines.iloc[0]) if len(lines) else 0)
    site = this_tab().compile.site
    show_code("source", [pane], height=_PIXELS, on_badge=lambda *at: _choose(site, marks, *at))


def _choose(site: Setting[int | None], marks: dict[int, list[Mark]], line: int, badge: int) -> None:
    for mark in marks.get(line, [])[badge : badge + 1]:
        if mark.observations and site.value not in mark.observations:
            site.set(mark.observations[0])


def _unasked(module: RecordedModule, path: Path) -> list[tuple[int, Mark]]:
    inputs = module.job.digest, module.record.fingerprint
    calls = this_tab().compile.unasked.of(inputs, module.unasked_calls)
    names = {name for name in {c.location.file for c in calls} if module.source_file(name) == path}
    labels = dict.fromkeys(
        (call.location.line, f"not asked, {call.why_unasked}: {short_name(demangled(call.callee))}")
        for call in calls
        if call.location.file in names
    )
    return [(line, Mark(label.removesuffix(": "), GREY)) for line, label in labels]


def _decisions(module: RecordedModule, sites: pd.DataFrame) -> dict[int, list[Mark]]:
    """The decision leads each label, so that a long name cannot push it out of view."""
    kind = module.job.advisor.decision_kind
    colours = {kind.label(choice): colour_of(kind, choice) for choice in range(kind.choices)}
    marks: dict[int, list[Mark]] = defaultdict(list)
    alike: dict[tuple[int, str, str, str], list[int]] = defaultdict(list)
    for site in sites.to_dict("records"):
        key = site["line"], short_name(site["callee"]), site["decision"], site["heuristic"]
        alike[key].append(site["observation"])
    for (line, callee, decision, heuristic), observations in alike.items():
        count = f" ×{len(observations)}" if len(observations) > 1 else ""
        departs = "≠ " if decision != heuristic else ""
        marks[line].append(
            Mark(f"{departs}{decision}{count}: {callee}", colours[decision], observations)
        )
    return marks
