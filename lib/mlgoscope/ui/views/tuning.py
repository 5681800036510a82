"""Tune a policy in the background, and put the result to use."""

import time

import streamlit as st

from mlgoscope import plots
from mlgoscope.advisors import INLINER, Advisor
from mlgoscope.advisors.eviction import EVICTION
from mlgoscope.models.model import Model
from mlgoscope.plots.size_charts import cost_against_time
from mlgoscope.tuning.folder import EVICTION_START
from mlgoscope.tuning.tuner import Tuning
from mlgoscope.ui.page import go_to
from mlgoscope.ui.state.results import Task, TaskRun
from mlgoscope.ui.views.builds import ChosenBuild, Snippet, offer_targets
from mlgoscope.ui.views.corpus import MISTAKES
from mlgoscope.ui.views.targets import show_targets
from mlgoscope.ui.views.tuning_work import TuningWork
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import one_of, showing
from mlgoscope.ui.widgets.live_chart import live_chart
from mlgoscope.ui.widgets.tasks import show_progress, stale, start_button
from mlgoscope.ui.widgets.text import md

_MODEL = "the current model"


def chosen_advisor(model: Model | None) -> Advisor:
    """Until the visitor says otherwise, it is the current model's."""
    aims = {"An inliner, for size": INLINER, "Eviction, for spill cost": EVICTION}
    own = next((aim for aim, advisor in aims.items() if model and model.advisor is advisor), None)
    return aims[one_of(st.radio, "Policy", this_tab().tune.aim, list(aims), own, horizontal=True)]


def tuned(build: ChosenBuild, advisor: Advisor, model: Model | None) -> None:
    state, space = this_tab().tune, workspace()
    task = state.tuning
    default = EVICTION_START if advisor is EVICTION else "the heuristic"
    starts = [default, _MODEL] if model and model.advisor is advisor else [default]

    def set_minutes(minutes: float) -> None:
        state.minutes.set(minutes)
        if task.run and task.is_running:
            _work_of(task.run).minutes = minutes

    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        chosen = one_of(st.radio, "Start from", state.start, starts, horizontal=True)
        start, minutes = model if chosen == _MODEL else None, state.minutes.value
        shown = showing(state.minutes.key, minutes, set_minutes)
        st.number_input("Minutes", 0.1, value=minutes, step=1.0, width=160, **shown)
        inputs = {
            **build.inputs,
            "the advisor": advisor.name,
            "the starting model": start and start.digest,
        }
        last = task.finished
        earlier = last.value if last and not last.changed(inputs) else None
        work = TuningWork(space, build, advisor, start, minutes, earlier)
        start_button("Tune further" if earlier else "Tune", task, inputs, work)
    show_progress(task, inputs, lambda: _meanwhile(task))
    if (last := task.finished) and last.value:
        # Using the result must not make it stale.
        changed = last.changed(build.inputs if _is_current(last.value, model) else inputs)
        if not changed and last.value.inputs.change():
            changed = ["a file of the build"]
        if changed:
            stale(task, changed)
        else:
            offer_targets(build, (target.name for target in last.value.targets))
        _outcome(last.value, _work_of(last), model, with_chart=not task.is_running)


def _outcome(tuning: Tuning, work: TuningWork, model: Model | None, with_chart: bool) -> None:
    """It stays, with its downloads, until another tuning has ended with a result."""
    tab, space = this_tab(), workspace()
    headline, *rest = tuning.summary()
    (st.success if tuning.model else st.info)(f"**{md(headline)}**")
    if not isinstance(work.build, Snippet):
        show_targets(tuning.targets, "start")
    for line in rest:
        st.caption(md(line))
    with st.container(horizontal=True):
        if tuning.model:
            is_current = _is_current(tuning, model)
            label = "It is the current model" if is_current else "Make it the current model"
            if st.button(label, type="primary", disabled=is_current):
                tab.adopt(work.keep(tuning), model, tab.model)
                st.rerun()
            for label, path in (("TOSA", tuning.folder.tosa), ("ONNX", tuning.folder.onnx)):
                st.download_button(
                    f"Download {label}", path.read_bytes, path.name, on_click="ignore"
                )
        if tuning.folder.priced.exists() and st.button("Open the priced decisions as the corpus"):
            name = f"priced decisions of {work.build.name}"
            tab.corpus.use(space.corpora.link(name, tuning.folder.priced))
            tab.corpus_page.tab.set(MISTAKES)
            go_to("Corpus")
    if tuning.rounds and with_chart:
        live_chart(plots.tuning(tuning).to_dict(), "rounds")


def _work_of(run: TaskRun[Tuning]) -> TuningWork:
    assert isinstance(run.compute, TuningWork)
    return run.compute


def _is_current(tuning: Tuning, model: Model | None) -> bool:
    return bool(tuning.model and model and tuning.model.digest == model.digest)


def _meanwhile(task: Task[Tuning]) -> None:
    assert task.run
    work = _work_of(task.run)
    st.caption(
        f"{time.monotonic() - task.run.began:.0f} of {60 * work.minutes:.0f} seconds. Cancel keeps"
        " the best so far. Tuning goes on while you look at other pages."
    )
    if rounds := list(work.rounds):
        live_chart(cost_against_time(rounds, rounds[-1].baseline_bytes).to_dict(), "rounds so far")
