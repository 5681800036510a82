"""Start long work, watch it, cancel it, and tell whether its result still holds."""

from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

from mlgoscope.core.errors import counted
from mlgoscope.ui.state.results import Inputs, Task, TaskRun
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.text import md, message

T = TypeVar("T")

_POLL_SECONDS = 0.5
_QUICK_SECONDS = 0.3
"""Work that ends within this time is waited for, so that no bar flashes by."""


def on_request(label: str, task: Task[T], inputs: Inputs, compute: Callable[[], T]) -> T | None:
    """A button that starts the task. Returns the result only if it was made from `inputs`."""
    start_button(label, task, inputs, compute)
    return result_of(task, inputs)


def unasked(task: Task[T], inputs: Inputs, compute: Callable[[], T]) -> T | None:
    """As `on_request`, but it starts by itself whenever its inputs are new."""
    task.look_among(workspace().runs, inputs)
    if not task.is_for(inputs):
        _start(task, inputs, compute)
    result = result_of(task, inputs)
    if result is None and not task.is_running:
        start_button("Try again", task, inputs, compute, primary=False)
    return result


def start_button(
    label: str, task: Task[T], inputs: Inputs, compute: Callable[[], T], primary: bool = True
) -> None:
    # Not a callback, which would have the inputs from before an edit that came with the click.
    if st.button(
        label, key=f"start {task.title} {label}", type="primary" if primary else "secondary"
    ):
        _start(task, inputs, compute)


def result_of(task: Task[T], inputs: Inputs) -> T | None:
    """The result, if it holds. Otherwise this draws why there is none."""
    show_progress(task, inputs)
    finished = task.finished
    if finished is None or task.is_running:
        return None
    if changed := finished.changed(inputs):
        if task.run is finished or (task.run and task.run.changed(inputs)):
            stale(task, changed)
        return None
    return finished.value


def show_progress(
    task: Task[Any], inputs: Inputs, meanwhile: Callable[[], object] | None = None
) -> None:
    """A bar while the task runs, with `meanwhile` drawn again and again below it; or why it ended
    without a result."""
    task.look_among(workspace().runs, inputs)
    run = task.run
    if run and run.is_running:
        watch(run, meanwhile)
    elif run and run.value is None and not run.changed(inputs):
        if run.error:
            st.error(message(run.error))
        else:
            st.info(f"{task.title} was cancelled.")


def stale(task: Task[Any], changed: list[str]) -> None:
    causes = " and ".join(filter(None, [", ".join(changed[:-1]), changed[-1]]))
    st.warning(
        f"The last result is stale: {causes} changed since. {task.again}",
        icon=":material/history:",
    )


def watch(run: TaskRun[Any], meanwhile: Callable[[], object] | None = None, key: str = "") -> None:
    """A bar that keeps itself up to date, and redraws the page when the work has ended."""

    @st.fragment(run_every=_POLL_SECONDS)
    def bar() -> None:
        if not run.is_running:
            st.rerun()
        with st.container(horizontal=True, vertical_alignment="bottom"):
            step = run.progress
            if run.was_cancelled:
                st.progress(0, "Stopping…")
            elif step and step.total:
                counts = f"{md(step.label)}: {step.done:,} of {step.total:,}"
                st.progress(min(1, step.done / step.total), counts)
            elif step and step.done:  # Its total is unknown.
                st.progress(0, f"{md(step.label)}: {counted(step.done, 'step')} so far")
            else:
                st.progress(0, f"{run.title}…")
            st.button(
                "Cancel",
                f"cancel {key or run.title}",
                on_click=run.cancel,
                disabled=run.was_cancelled,
            )
        if meanwhile:
            meanwhile()

    bar()


def _start(task: Task[T], inputs: Inputs, compute: Callable[[], T]) -> None:
    is_wanted_elsewhere = task.run and workspace().is_shown_elsewhere(task.run, this_tab())
    task.start(inputs, compute, workspace().folder, may_cancel=not is_wanted_elsewhere)
    if task.run:
        task.run.wait(_QUICK_SECONDS)
