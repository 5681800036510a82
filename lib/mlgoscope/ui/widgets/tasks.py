"""Start long work, watch it, cancel it, and tell whether its result still holds."""

from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

from mlgoscope.ui.state.results import Inputs, Task, TaskRun
from mlgoscope.ui.visit import workspace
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
    if task.run is None or task.run.changed(inputs):
        _start(task, inputs, compute)
    result = result_of(task, inputs)
    if result is None and not task.is_running:
        start_button("Try again", task, inputs, compute, primary=False)
    return result


def start_button(
    label: str, task: Task[T], inputs: Inputs, compute: Callable[[], T], primary: bool = True
) -> None:
    # Not a callback, which would have the inputs from before an edit that came with the click.
    if st.button(label, key=f"start {task.title}", type="primary" if primary else "secondary"):
        _start(task, inputs, compute)


def result_of(
    task: Task[T], inputs: Inputs, meanwhile: Callable[[], object] | None = None
) -> T | None:
    """The result, if it holds. Otherwise this draws why there is none.

    `meanwhile` is drawn below the bar, again and again while the task runs.
    """
    run = task.run
    if run is None:
        return None
    if run.is_running:
        watch(task, run, meanwhile)
    elif changed := run.changed(inputs):
        if run.value is not None:
            stale(task, changed)
    elif run.error:
        st.error(message(run.error))
    elif run.value is None:
        st.info(f"{task.title} was cancelled.")
    else:
        return run.value
    return None


def stale(task: Task[Any], changed: list[str]) -> None:
    st.warning(
        f"The last result is stale: {' and '.join(changed)} changed since. {task.again}",
        icon=":material/history:",
    )


def watch(
    task: Task[Any], run: TaskRun[Any], meanwhile: Callable[[], object] | None = None
) -> None:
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
            else:
                st.progress(0, f"{task.title}…")
            st.button(
                "Cancel", f"cancel {task.title}", on_click=run.cancel, disabled=run.was_cancelled
            )
        if meanwhile:
            meanwhile()

    bar()


def _start(task: Task[T], inputs: Inputs, compute: Callable[[], T]) -> None:
    task.start(inputs, compute, workspace().folder)
    if task.run:
        task.run.wait(_QUICK_SECONDS)
