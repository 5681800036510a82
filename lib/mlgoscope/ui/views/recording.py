"""One policy in a real clang: what it did to the size, or to the cost of spills."""

from functools import partial

import pandas as pd
import streamlit as st

from mlgoscope.models.model import Model
from mlgoscope.recording.recorder import record
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.targets import growth
from mlgoscope.toolchain import spills
from mlgoscope.ui.page import go_to
from mlgoscope.ui.views import call_sites
from mlgoscope.ui.views.blame import blame
from mlgoscope.ui.views.builds import ChosenBuild, source, unless_edited
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.elements import table
from mlgoscope.ui.widgets.sections import lazy_tabs
from mlgoscope.ui.widgets.tasks import on_request
from mlgoscope.ui.widgets.text import md, warn

_SHOWN_FUNCTIONS = 1000


def recorded(build: ChosenBuild, model: Model | None) -> bool:
    """Returns whether there was a result to show."""
    space = workspace()

    def run() -> Recording:
        folder = space.new_folder()
        return record(build.path_in(folder), folder / "recording", model, flags=build.flags)

    recording = on_request(
        f"Compile with {md(model.name) if model else 'the heuristic'} deciding",
        space.compile.recording,
        {**build.inputs, "the model": model and model.digest},
        run,
    )
    recording = unless_edited(space.compile.recording, recording)
    if recording is not None:
        _results(recording, build, model)
    return recording is not None


def _results(recording: Recording, build: ChosenBuild, model: Model | None) -> None:
    warn(recording.warnings)
    _figures(recording)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Open this recording as the corpus", disabled=not recording.rows):
            call_sites.use_as_corpus(recording)
            go_to("Corpus")
        st.caption(md(f"{recording.manifest.compiler}. {recording.coverage}"))
    inlines = recording.advisor.call_site_remarks and recording.rows
    offered = {
        "Spill costs": (partial(_spill_costs, recording), recording.spill_cost),
        "Call sites": (partial(call_sites.call_sites, recording, model), inlines),
        "Sizes": (partial(_sizes, recording), True),
        "Blame": (partial(blame, recording, model), inlines and model),
        "Source": (partial(source, build), not inlines and len(recording.jobs) == 1),
    }
    views = {name: draw for name, (draw, suits) in offered.items() if suits}
    lazy_tabs(workspace().compile.tab, views)


def _figures(recording: Recording) -> None:
    """The policy's purpose comes first, and the linked size before the objects'."""
    totals = recording.totals
    pairs: dict[str, tuple[float, float, str]] = {}
    if cost := recording.spill_cost:
        pairs["Spill cost"] = cost.heuristic, cost.policy, "{:,.1f}"
    if linked := recording.linked:
        pairs["Linked"] = linked.heuristic_bytes, linked.policy_bytes, "{:,} bytes"
    pairs["Objects"] = recording.heuristic_bytes, recording.policy_bytes, "{:,} bytes"
    pairs["Of which .text"] = totals["heuristic_text"], totals["policy_text"], "{:,} bytes"
    *columns, last = st.columns(len(pairs) + 1)
    for column, (label, (before, after, form)) in zip(columns, pairs.items(), strict=True):
        change = f"{round(after - before, 1):+,} ({growth(before, after):+.1%})"
        with column.container(gap=None):
            st.metric(label, form.format(after), change if after != before else None, "inverse")
            st.caption(f"Plain build: {form.format(before)}")
    last.metric("Decisions", f"{recording.rows:,}")
    if cost:
        st.caption(spills.CAVEAT)


def _spill_costs(recording: Recording) -> None:
    frame = workspace().compile.functions.of((recording, "spills"), recording.spill_costs)
    if frame.empty:
        st.info("No function spills, reloads or copies, in either build.")
    else:
        table(frame.head(_SHOWN_FUNCTIONS).round(2))


def _sizes(recording: Recording) -> None:
    read = recording.linked_functions if recording.linked else recording.functions
    functions = workspace().compile.functions.of((recording, "sizes"), read)
    st.caption(f"Each function's code in {'the linked program' if recording.linked else 'objects'}")
    _size_table(functions.head(_SHOWN_FUNCTIONS))
    st.caption("Each object")
    _size_table(recording.sizes())


def _size_table(frame: pd.DataFrame) -> None:
    table(
        frame.rename(
            columns=lambda name: name.replace("heuristic_", "plain ").replace("policy_", "decided ")
        )
    )
