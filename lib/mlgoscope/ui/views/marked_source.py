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
    """One call on a line, and what came of it."""

    verdict: str
    callee: str
    colour: str
    caller: str = ""
    observation: int | None = None
    """None if the policy was not asked."""
    departs: bool = False

    @property
    def label(self) -> str:
        """The verdict leads, so that a long name cannot push it out of view."""
        return f"{'≠ ' * self.departs}{self.verdict}: {self.callee}".removesuffix(": ")

    @property
    def in_menu(self) -> str:
        """Its number tells it from another call of the same callee."""
        is_asked = self.observation is not None
        return f"{self.label} in {self.caller} ({self.observation})" if is_asked else self.label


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
    badges = {line: [summary(own)] for line, own in marks.items()}
    busy = {line: own for line, own in marks.items() if len(own) > 1}
    menus = {line: [(mark.in_menu, mark.colour) for mark in own] for line, own in busy.items()}
    text = path.read_text(errors="replace")
    pane = Pane(
        file, text, badges=badges, menus=menus, focus=int(lines.iloc[0]) if len(lines) else 0
    )
    site = this_tab().compile.site
    show_code("source", [pane], height=_PIXELS, on_badge=lambda *at: _choose(site, marks, *at))


def summary(marks: Sequence[Mark]) -> tuple[str, str]:
    """The label and the colour of the one mark that stands for a line's calls."""
    if len(marks) == 1:
        return marks[0].label, marks[0].colour
    inlined = sum(mark.verdict == "inline" for mark in marks)
    departs, colours = any(mark.departs for mark in marks), {mark.colour for mark in marks}
    label = f"{'≠ ' * departs}{len(marks)} calls, {inlined or 'none'} inlined"
    if any(mark.observation is None for mark in marks):  # LLVM may have inlined those itself.
        asked = sum(mark.observation is not None for mark in marks)
        label = f"{'≠ ' * departs}{len(marks)} calls, {asked or 'none'} asked"
    return label, colours.pop() if len(colours) == 1 else GREY


def _choose(site: Setting[int | None], marks: dict[int, list[Mark]], line: int, place: int) -> None:
    for mark in marks.get(line, [])[place : place + 1]:
        if mark.observation is not None:
            site.set(mark.observation)


def _unasked(module: RecordedModule, path: Path) -> list[tuple[int, Mark]]:
    inputs = module.job.digest, module.record.fingerprint
    calls = this_tab().compile.unasked.of(inputs, module.unasked_calls)
    names = {name for name in {c.location.file for c in calls} if module.source_file(name) == path}
    own = dict.fromkeys(
        (call.location.line, call.why_unasked, short_name(demangled(call.callee)))
        for call in calls
        if call.location.file in names
    )
    return [(line, Mark(f"not asked, {why}", callee, GREY)) for line, why, callee in own]


def _decisions(module: RecordedModule, sites: pd.DataFrame) -> dict[int, list[Mark]]:
    kind = module.job.advisor.decision_kind
    colours = {kind.label(choice): colour_of(kind, choice) for choice in range(kind.choices)}
    marks: dict[int, list[Mark]] = defaultdict(list)
    for site in sites.to_dict("records"):
        decision, departs = site["decision"], site["decision"] != site["heuristic"]
        callee, caller = short_name(site["callee"]), short_name(site["caller"])
        mark = Mark(decision, callee, colours[decision], caller, site["observation"], departs)
        marks[site["line"]].append(mark)
    return marks
