"""Tune a policy in the background, and put the result to use."""

import time

import streamlit as st

from mlgoscope import plots
from mlgoscope.advisors import INLINER, Advisor
from mlgoscope.advisors.eviction import EVICTION
from mlgoscope.core.numbers import percent_text
from mlgoscope.models.model import Model
from mlgoscope.plots.size_charts import cost_against_time
from mlgoscope.recording.target_change import growth
from mlgoscope.tuning.folder import EVICTION_START
from mlgoscope.tuning.tuner import Tuning
from mlgoscope.ui.state.results import Task, TaskRun
from mlgoscope.ui.views.builds import Snippet, build_form, changed_since, offer_targets
from mlgoscope.ui.views.corpus import open_priced
from mlgoscope.ui.views.split import split_in_detail, split_in_words
from mlgoscope.ui.views.targets import show_targets
from mlgoscope.ui.views.tuning_work import TuningWork
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import one_of, showing
from mlgoscope.ui.widgets.live_chart import live_chart
from mlgoscope.ui.widgets.tasks import show_progress, stale, start_button
from mlgoscope.ui.widgets.text import md

_MODEL = "the current model"


def _chosen_advisor(model: Model | None) -> Advisor:
    """Until the visitor says otherwise, it is the current model's."""
    aims = {"Smaller code": INLINER, "Fewer spills": EVICTION}
    captions = ["Learns which calls to inline", "Learns which values to keep in registers"]
    own = next((aim for aim, advisor in aims.items() if model and model.advisor is advisor), None)
    aim = this_tab().tune.aim
    return aims[one_of(st.radio, "Goal", aim, list(aims), own, captions=captions)]


def tune_and_show(model: Model | None) -> None:
    state, space = this_tab().tune, workspace()
    task = state.tuning

    def set_minutes(minutes: float) -> None:
        state.minutes.set(minutes)
        if task.run and task.is_running:
            _work_of(task.run).minutes = minutes

    with st.container(horizontal=True, gap="medium"):
        advisor = _chosen_advisor(model)
        default = EVICTION_START if advisor is EVICTION else "the heuristic"
        starts = {default: "A ready-made policy" if advisor is EVICTION else "LLVM's own choices"}
        if model and model.advisor is advisor:
            starts[_MODEL] = md(model.name)
        captions = list(starts.values())
        chosen = one_of(st.radio, "Start from", state.start, list(starts), captions=captions)
        start, minutes = model if chosen == _MODEL else None, state.minutes.value
        shown = showing(state.minutes.key, minutes, set_minutes)
        st.number_input("Minutes", 0.1, value=minutes, step=1.0, format="%g", width=160, **shown)
    build, actions, _ = build_form(advisor)
    inputs = {
        **build.inputs,
        "the advisor": advisor.name,
        "the starting model": start and start.digest,
    }
    last = task.finished
    earlier = last.value if last and not last.changed(inputs) else None
    work = TuningWork(space, build, advisor, start, minutes, earlier, last is not None)
    with actions:
        start_button("Tune further" if earlier else "Tune", task, inputs, work)
    show_progress(task, inputs, lambda: _meanwhile(task))
    if (last := task.finished) and last.value:
        # Using the result must not make it stale.
        compared = build.inputs if _is_current(last.value, model) else inputs
        if changed := changed_since(last, compared, last.value.inputs):
            stale(task, changed)
        else:
            offer_targets(build, (target.name for target in last.value.targets))
        _outcome(last.value, _work_of(last), model, with_chart=not task.is_running)
        _before_the_cancelled(task, model)


def _before_the_cancelled(task: Task[Tuning], model: Model | None) -> None:
    """A cancelled tuning's result does not push aside one that it did not go on from."""
    run, before = task.run, task.earlier
    if not (run and run.value and run.value.interrupted and before and before.value):
        return
    if before is not run and _work_of(run).earlier is not before.value:
        st.subheader(f"The tuning before it, on {md(_work_of(before).build.name)}", anchor=False)
        _outcome(before.value, _work_of(before), model, with_chart=False)


def _answer(tuning: Tuning) -> str:
    if gain := tuning.spill_cost_against_start:
        change = percent_text(gain.percent / 100, 2)
        return f"The tuned policy changes the spill cost by {change}, against {tuning.start}"
    before, after = tuning.baseline_bytes, tuning.policy_bytes
    return (
        f"The tuned policy makes the code {percent_text(-growth(before, after)).removeprefix('+')}"
        f" smaller than {tuning.start} does: {after:,} bytes, not {before:,}"
    )


def _outcome(tuning: Tuning, work: TuningWork, model: Model | None, with_chart: bool) -> None:
    """It stays, with its downloads, until another tuning has ended with a result."""
    tab = this_tab()
    headline, *rest = tuning.summary()
    if tuning.model:
        note = f". {tuning.compiler_note}" if tuning.compiler_note else ""
        headline, rest = f"{_answer(tuning)}{note}.", [headline.removesuffix(note), *rest]
    own = id(tuning)
    (st.success if tuning.model else st.info)(f"**{md(headline)}**")
    split_in_words(tuning.split)
    if not isinstance(work.build, Snippet):
        show_targets(tuning.targets, "start")
    st.caption(md("\n".join(rest)))
    with st.container(horizontal=True):
        if tuning.model:
            is_current = _is_current(tuning, model)
            label = "It is the current model" if is_current else "Make it the current model"
            if st.button(label, f"adopt {own}", type="primary", disabled=is_current):
                tab.adopt(work.keep(tuning), model, tab.model)
                st.rerun()
            for label, path in (("TOSA", tuning.folder.tosa), ("ONNX", tuning.folder.onnx)):
                st.download_button(
                    f"Download {label}",
                    path.read_bytes,
                    path.name,
                    key=f"{label} {own}",
                    on_click="ignore",
                )
        if tuning.folder.priced.exists():
            open_priced(tuning.folder.priced, work.build.name, f"priced {own}")
    if tuning.rounds and with_chart:
        live_chart(plots.tuning(tuning).to_dict(), "rounds")
    if tuning.model and with_chart:
        split_in_detail(tuning.split, "split", "start")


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
