"""How much smaller a recording could be: search for the best decisions, and put them to use."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from mlgoscope import plots
from mlgoscope.advisors import INLINER
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.headroom_search.headroom import require_searchable
from mlgoscope.headroom_search.result import Headroom
from mlgoscope.models.model import Model
from mlgoscope.plots.headroom_chart import sizes_and_progress
from mlgoscope.recording.recording import Recording
from mlgoscope.ui.page import go_to
from mlgoscope.ui.state.results import Task, TaskRun
from mlgoscope.ui.views.corpus import open_priced
from mlgoscope.ui.views.headroom_work import HeadroomWork
from mlgoscope.ui.views.mistakes import chosen_mistake, show_mistake
from mlgoscope.ui.views.targets import number_table
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import showing
from mlgoscope.ui.widgets.elements import chart, download_button
from mlgoscope.ui.widgets.live_chart import live_chart
from mlgoscope.ui.widgets.sections import NotYet, brought_into_view, guarded
from mlgoscope.ui.widgets.tasks import show_progress, start_button
from mlgoscope.ui.widgets.text import md, message, reworded

HEADROOM = "Headroom"


def headroom(recording: Recording, model: Model | None) -> None:
    state, inputs = this_tab().compile, {"the recording": recording}
    task = state.headroom
    if not task.is_running:
        state.searchable.of(recording, partial(_require_searchable, recording, model))
    assert model, "it was refused otherwise"
    task.look_among(workspace().runs, inputs)
    last = task.finished
    result = last.value if last and not last.changed(inputs) else None
    outcome, details, controls = st.container(), st.container(), st.container()
    with controls:
        _controls(recording, result)
    is_searching = task.is_running and task.is_for(inputs)
    occasion = (id(task.run), is_searching) if task.is_for(inputs) else None
    with outcome, brought_into_view("headroom_outcome", occasion):
        if task.is_for(inputs):
            show_progress(task, inputs, partial(_meanwhile, task))
        if result and not is_searching:
            _outcome(result)
        elif not is_searching:
            st.markdown(
                "How much smaller could the code be? This tries other answers than the policy's, by"
                " compiling again and again, and lists the policy's mistakes in bytes."
            )
    if result and not is_searching:
        with details:
            _uses(recording, result)
            if result.mistakes:
                show = partial(show_mistake, recording, model, result, chosen_mistake(result))
                with guarded():
                    outside_a_search(recording, show)


def outside_a_search(recording: Recording, view: Callable[[], object]) -> None:
    """Draw a view that reads the recording's sources, or compiles them again."""
    if any(isinstance(run.compute, HeadroomWork) for run in _users_of_the_copy(recording)):
        raise NotYet(
            f"The search under {HEADROOM} is using this build's scratch copy. Come back when it has"
            " ended, or cancel it there."
        )
    view()


def _users_of_the_copy(recording: Recording) -> list[TaskRun[Any]]:
    """A search ends by running a build's command, which moves the sources that others read."""
    runs = workspace().runs if recording.compiled.build.is_real else []
    return [run for run in runs if run.is_running and run.inputs.get("the recording") is recording]


def _require_searchable(recording: Recording, model: Model | None) -> None:
    build = recording.compiled.build
    if model is None:
        raise NotYet("The search starts from a policy. Choose an inliner in the sidebar.")
    if build.advisor != INLINER:
        raise NotYet(
            f"The search is for inlining decisions only, and {model.name} is of the"
            f" {build.advisor.name} kind."
        )
    try:
        require_searchable(build)
    except MlgoscopeError as refusal:
        raise NotYet(str(refusal)) from refusal
    if recording.harms:
        raise NotYet("The search starts from a build that works, and this policy breaks it.")
    if not recording.rows:
        raise NotYet("The policy was never asked, so there is nothing to search.")


def _controls(recording: Recording, earlier: Headroom | None) -> None:
    state = this_tab().compile
    task, minutes = state.headroom, state.minutes.value

    def set_minutes(minutes: float) -> None:
        state.minutes.set(minutes)
        if task.run and task.is_running:
            _work_of(task.run).minutes = minutes

    with st.container(horizontal=True, vertical_alignment="bottom"):
        work = HeadroomWork(workspace(), recording, minutes, earlier, _users_of_the_copy(recording))
        label = "Search further" if earlier else "Search for the best decisions"
        start_button(label, task, {"the recording": recording}, work, primary=not earlier)
        shown = showing(state.minutes.key, minutes, set_minutes)
        st.number_input("Minutes", 0.1, value=minutes, step=1.0, format="%g", width=160, **shown)


def _meanwhile(task: Task[Headroom]) -> None:
    assert task.run
    work = _work_of(task.run)
    if not work.start:
        return
    rounds = work.rounds_until_now()
    policy, best = rounds[-1].policy_bytes, rounds[-1].best_bytes
    found = f"{counted(policy - best, 'byte')} smaller" if best < policy else "nothing smaller"
    st.markdown(f"**So far: {found} than the policy's code.**")
    figure = sizes_and_progress(work.start.heuristic_bytes, policy, best, rounds)
    live_chart(figure.to_dict(), "search so far")
    st.caption(
        f"{time.time() - work.began:.0f} of {60 * work.minutes:.0f} seconds. Cancel keeps the best"
        " so far. The search goes on while you look at other pages."
    )


def _outcome(result: Headroom) -> None:
    say = st.error if result.harms else st.success if result.mistakes else st.info
    say(message(f"{result.headline.removesuffix('.')}.", bold=True))
    if result.split.has_changed:
        st.caption(md(f"From the policy to the best. {result.split.sentence}"))
    chart(plots.headroom(result), "headroom")
    st.caption(message(" ".join(result.caveats())))
    if len(result.targets) > 1:
        with st.expander("Each target's three sizes"):
            frame = pd.DataFrame(map(asdict, result.targets)).drop(columns="problem")
            number_table(frame.rename(columns={"name": "target"}))


def _uses(recording: Recording, result: Headroom) -> None:
    folder = result.folder
    with st.container(horizontal=True):
        if result.best_bytes < result.policy_bytes:
            hint = "On the Export page, into a plugin for an ordinary clang."
            if st.button("Export with the corrections", type="primary", help=hint):
                this_tab().export.with_exceptions.set(True)
                go_to("Export")
        if folder.priced.exists():
            open_priced(
                folder.priced, reworded(recording.compiled.build.name), "priced by the search"
            )
        for path in (folder.exceptions, folder.priced):
            if path.exists():
                download_button(f"Download {path.name}", path.read_bytes, path.name)


def _work_of(run: TaskRun[Headroom]) -> HeadroomWork:
    assert isinstance(run.compute, HeadroomWork)
    return run.compute
