"""One policy in a real clang: what it did to the size, or to the cost of spills."""

from functools import partial

import pandas as pd
import streamlit as st

from mlgoscope.corpus.recording_format import LinkedSizes
from mlgoscope.models.model import Model
from mlgoscope.recording.changes import FrameChanges, of_linked_functions
from mlgoscope.recording.harms import headline
from mlgoscope.recording.recorder import record
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.spill_cost import CAVEAT
from mlgoscope.recording.target_change import NOTHING_MEASURED, growth
from mlgoscope.ui.page import go_to
from mlgoscope.ui.views import call_sites
from mlgoscope.ui.views.blame import blame
from mlgoscope.ui.views.builds import ChosenBuild, Snippet, offer_targets, source, unless_edited
from mlgoscope.ui.views.code import policys_code
from mlgoscope.ui.views.spills import spills
from mlgoscope.ui.views.targets import harm, show_targets
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.elements import table
from mlgoscope.ui.widgets.sections import lazy_tabs
from mlgoscope.ui.widgets.tasks import on_request
from mlgoscope.ui.widgets.text import md, message, warn

_SHOWN_FUNCTIONS = 1000


def recorded(build: ChosenBuild, model: Model | None) -> bool:
    """Returns whether there was a result to show."""
    tab, space = this_tab(), workspace()

    def run() -> Recording:
        folder = space.new_folder()
        return record(build.path_in(folder), folder / "recording", model, **vars(build.options))

    recording = on_request(
        f"Compile with {md(model.name) if model else 'the heuristic'} deciding",
        tab.compile.recording,
        {**build.inputs, "the model": model and model.digest},
        run,
    )
    recording = unless_edited(tab.compile.recording, recording)
    if recording is not None:
        offer_targets(build, (target.name for target in recording.targets))
        _results(recording, build, model)
    return recording is not None


def _results(recording: Recording, build: ChosenBuild, model: Model | None) -> None:
    if model and recording.harms:
        harm(headline(model.name, recording.compiled.measurement.harms), recording.harms[1:])
    if not isinstance(build, Snippet):  # A single file's one target is in the Sizes tab.
        _targets(recording)
    if recording.compiled.build.compiler_note:
        st.markdown(f"**{md(recording.compiled.build.compiler_note)}.**")
    if recording.linked:
        _figures(recording, recording.linked)
    elif not recording.harms:
        st.markdown(f"**{NOTHING_MEASURED}**")
    warn(recording.warnings)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Open this recording as the corpus", disabled=not recording.rows):
            call_sites.use_as_corpus(recording)
            go_to("Corpus")
        st.caption(message(f"{recording.manifest.compiler}. {recording.compiled.coverage}"))
    inlines = recording.compiled.build.advisor.call_site_remarks and recording.rows
    cost = recording.spill_cost
    frames = this_tab().compile.frames.of(recording, lambda: FrameChanges.of(recording.compiled))
    offered = {
        "Errors": (partial(_errors, recording), _messages(recording)),
        "Spill costs": (partial(spills, recording, model), cost),
        "Call sites": (partial(call_sites.call_sites, recording, model), inlines),
        "Code": (
            partial(policys_code, recording),
            model and recording.modules and not cost,
        ),
        "Sizes": (partial(_sizes, recording, build), recording.modules),
        "Stack": (partial(_stack, frames), frames.largest),
        "Blame": (partial(blame, recording, model), inlines and model),
        "Source": (
            partial(source, build),
            not inlines and len(recording.compiled.build.modules) == 1,
        ),
    }
    views = {name: draw for name, (draw, suits) in offered.items() if suits}
    if views:
        lazy_tabs(this_tab().compile.tab, views)


def _targets(recording: Recording) -> None:
    if recording.targets:
        show_targets(recording.targets)


def _messages(recording: Recording) -> dict[str, str]:
    """What the compiler and the linker said where only the policy's build fails."""
    broken = recording.compiled.measurement.objects.broken
    return dict(broken) | {
        each.name: each.problem
        for each in recording.targets
        if each.before and each.problem and each.target.required.isdisjoint(broken)
    }


def _errors(recording: Recording) -> None:
    for name, said in _messages(recording).items():
        st.markdown(message(f"{name}:\n{said}"))


def _figures(recording: Recording, linked: LinkedSizes) -> None:
    """The policy's purpose comes first, and the linked size before the objects'."""
    totals = recording.compiled.totals
    pairs = {"Linked": (linked.heuristic_bytes, linked.policy_bytes)}
    if not recording.manifest.lto:  # Bitcode has no size of its own.
        pairs["Objects"] = recording.heuristic_bytes, recording.policy_bytes
    pairs["Of which .text"] = totals["heuristic_text"], totals["policy_text"]
    cost = recording.spill_cost
    *columns, last = st.columns(len(pairs) + 1 + bool(cost))
    if cost:
        with columns.pop(0).container(gap=None):
            st.metric("Spill cost", f"{cost.percent:+z.2f}%", help=CAVEAT)
            st.caption(cost.tally)
    for column, (label, (before, after)) in zip(columns, pairs.items(), strict=True):
        change = f"{after - before:+,} ({growth(before, after):+z.1%})"
        with column.container(gap=None):
            st.metric(label, f"{after:,} bytes", change if after != before else None, "inverse")
            st.caption(f"Plain build: {before:,} bytes")
    last.metric("Decisions", f"{recording.rows:,}")
    if cost:
        st.caption(
            f"Spill cost is given {cost.method}. Its sum goes from {cost.heuristic:,.1f} to"
            f" {cost.policy:,.1f}. It estimates run time, and does not measure it."
        )


def _stack(frames: FrameChanges) -> None:
    st.markdown(f"{md(frames.sentence)}.")
    if len(grown := frames.grown):
        st.caption("The frames that grew, most first")
        _size_table(grown.head(_SHOWN_FUNCTIONS))
    else:
        st.caption("No function that is in both builds has a larger frame.")


def _sizes(recording: Recording, build: ChosenBuild) -> None:
    if isinstance(build, Snippet):
        _targets(recording)
    read = (
        partial(of_linked_functions, recording.compiled)
        if recording.linked
        else recording.functions
    )
    functions = this_tab().compile.functions.of((recording, "sizes"), read)
    st.caption(f"Each function's code in {'each target' if recording.linked else 'objects'}")
    _size_table(functions.head(_SHOWN_FUNCTIONS))
    if not recording.manifest.lto:
        st.caption("Each object")
        _size_table(recording.sizes())


def _size_table(frame: pd.DataFrame) -> None:
    table(
        frame.rename(
            columns=lambda name: name.replace("heuristic_", "plain ").replace("policy_", "decided ")
        )
    )
