"""Compile's one button: it records the current policy, and then measures whatever was added."""

from dataclasses import replace

import streamlit as st

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.progress import Cancelled
from mlgoscope.models.model import Model
from mlgoscope.recording.recorder import record
from mlgoscope.ui.state.compiling import CompileResult
from mlgoscope.ui.state.results import Inputs, TaskRun
from mlgoscope.ui.views.additions import chosen_additions
from mlgoscope.ui.views.builds import BuildForm, changed_since, offer_targets, source
from mlgoscope.ui.views.recording import POLICIES, show_result
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.tasks import show_progress, stale, start_button
from mlgoscope.ui.widgets.text import md


def compile_and_show(form: BuildForm, model: Model | None) -> None:
    state, space, build = this_tab().compile, workspace(), form.build
    task = state.result
    with form.more:
        added = chosen_additions(build, model)
    recorded_from = {**build.inputs, "the model": model and model.digest}
    inputs = {**recorded_from, **added.inputs}
    last = task.finished

    def run() -> CompileResult:
        # Nothing tells us all that a build command reads, so each click runs it afresh.
        may_reuse = added and not build.options.build_with
        if may_reuse and last and last.value and not _changed(last, recorded_from):
            recording = last.value.recording
        else:
            folder = space.new_folder()
            path = build.path_in(folder)
            recording = record(path, folder / "recording", model, **vars(build.options))
        if not (added and model):
            return CompileResult(recording)
        try:
            evaluation = added.evaluate(model, build, space.new_folder())
        except MlgoscopeError as error:
            return CompileResult(recording, problem=str(error))
        except Cancelled:
            return CompileResult(recording)
        if added.rivals:
            state.tab.set(POLICIES)
        return CompileResult(recording, evaluation)

    with form.actions:
        label = f"Compile with {md(model.name) if model else 'the heuristic'}{added.in_words}"
        start_button(label, task, inputs, run)
    with st.container():
        show_progress(task, inputs)
        shown = task.finished
        changed = _changed(shown, recorded_from) if shown else []
        if changed and not task.is_running and (task.run is shown or not task.is_for(inputs)):
            stale(task, changed)
    if not (shown and shown.value) or changed:
        source(build)
        return
    result = shown.value
    if shown.changed(inputs):
        result = replace(result, evaluation=None, problem=None)
    offer_targets(build, (target.name for target in result.recording.targets))
    show_result(result, build, model, is_lacking=bool(added) and not task.is_running)


def _changed(run: TaskRun[CompileResult], inputs: Inputs) -> list[str]:
    assert run.value
    return changed_since(run, inputs, run.value.recording.inputs)
