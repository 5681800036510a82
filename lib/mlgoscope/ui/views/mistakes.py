"""A policy's mistakes, the costliest first. One is open on its line, with its code either way."""

import pandas as pd
import streamlit as st

from mlgoscope.advisors import INLINER
from mlgoscope.core.errors import counted
from mlgoscope.core.names import short_name
from mlgoscope.engines.binding import typed_values
from mlgoscope.explanations.scenario import Scenario
from mlgoscope.headroom_search.mistakes import Mistake
from mlgoscope.headroom_search.result import Headroom
from mlgoscope.models.model import Model
from mlgoscope.plots.style import colour_of
from mlgoscope.recording.recording import Recording
from mlgoscope.ui.page import go_to
from mlgoscope.ui.views.call_sites import use_as_corpus
from mlgoscope.ui.views.code import show_diff
from mlgoscope.ui.views.targets import readable
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.code_viewer import Pane, show_code
from mlgoscope.ui.widgets.elements import ticked_row
from mlgoscope.ui.widgets.text import md, message

_LIST_ROWS, _LIST_PIXELS, _SOURCE_PIXELS = 5, 213, 110
_KIND = INLINER.decision_kind


def chosen_mistake(result: Headroom) -> Mistake:
    st.markdown(message(" ".join(result.lessons())))
    rows = [
        {
            "bytes": each.bytes,
            "better answer": _KIND.label(each.decision),
            "callee": short_name(each.callee),
            "caller": short_name(each.caller),
            "line": f"{each.file}:{each.line}",
            "calls": each.calls,
        }
        for each in result.mistakes
    ]
    shown, formats = readable(pd.DataFrame(rows, [repr(each) for each in result.mistakes]))
    height = _LIST_PIXELS if len(shown) > _LIST_ROWS else "auto"
    ticked = this_tab().compile.ticked_mistake
    place = ticked_row(shown, ticked, column_config=formats, height=height)
    rest = result.remainder_bytes
    remainder = f" The remainder of the gain is {counted(rest, 'byte')}." if rest else ""
    st.caption(
        f"{counted(len(rows), 'mistake')}. Tick one to open it. Calls that pay only together are"
        f" one mistake.{remainder}"
    )
    return result.mistakes[place]


def show_mistake(recording: Recording, model: Model, result: Headroom, mistake: Mistake) -> None:
    callee, caller = short_name(mistake.callee), short_name(mistake.caller)
    doing = "Inlining" if mistake.decision else "Not inlining"
    others = f", with {counted(mistake.calls - 1, 'other call')}," if mistake.calls > 1 else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        saves = f"{doing} {callee} in {caller}{others} saves {counted(mistake.bytes, 'byte')}."
        st.markdown(f"**{md(saves)}**", width="content")
        if st.button("See why the policy chose wrongly, in What if"):
            use_as_corpus(recording)
            this_tab().what_if.begin(model, Scenario(typed_values(model, mistake.features)))
            go_to("What if")
    find = recording.compiled.module(mistake.module).source_file
    if path := find(mistake.file):
        label = f"better: {_KIND.label(mistake.decision)} {callee}"
        badges = {mistake.line: [(label, colour_of(_KIND, mistake.decision))]}
        pane = Pane(
            mistake.file, path.read_text(errors="replace"), badges=badges, focus=mistake.line
        )
        show_code("mistake", [pane], height=_SOURCE_PIXELS)
    first = result.best.rollouts[mistake.module].calls[mistake.rows[mistake.module][0]]
    show_diff(
        this_tab().compile.corrected_code,
        {"the recording": recording, "the search": result, "the mistake": mistake},
        lambda form: result.diff(mistake, form=form),
        find,
        first.caller,
    )
