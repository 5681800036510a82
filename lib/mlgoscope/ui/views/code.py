"""The code that a policy made, against the heuristic's; and what reversing its decisions does."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from mlgoscope.core.errors import counted
from mlgoscope.corpus.recording_format import is_link
from mlgoscope.recording.cautions import UNCONFIRMED
from mlgoscope.recording.diffs import CodeDiff
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.reversal import Reversal
from mlgoscope.recording.versions import NO_CODE_UNDER_LTO
from mlgoscope.toolchain.listings.lines import Form
from mlgoscope.ui.state.compiling import CodeChoice
from mlgoscope.ui.state.results import Inputs
from mlgoscope.ui.views.code_diff import SourceFile, chosen_form, chosen_function, show_function
from mlgoscope.ui.views.split import split_in_words
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.elements import table
from mlgoscope.ui.widgets.sections import NotYet, brought_into_view
from mlgoscope.ui.widgets.tasks import unasked
from mlgoscope.ui.widgets.text import md, message

_NAMED_TARGETS = 6


def policys_code(recording: Recording) -> None:
    if recording.manifest.lto:
        raise NotYet(NO_CODE_UNDER_LTO)
    changed = {each.module for each in recording.modules if not each.identical}
    modules = [name for name in recording.sizes()["module"] if name in changed]
    if not modules:
        raise NotYet("The policy's objects are the heuristic's, byte for byte.")
    module = chosen_module(modules)
    choice = this_tab().compile.policys_code
    with brought_into_view("policys_code", choice.diff.finished and id(choice.diff.finished)):
        show_diff(
            choice,
            {"the recording": recording, "the module": module},
            lambda form: recording.diff(module, form=form),
            recording.compiled.module(module).source_file,
        )


def chosen_module(modules: list[str]) -> str:
    """Those that grew most come first, but a link's rows, which have no source, come last."""
    if len(modules) == 1:
        return modules[0]
    return one_of(st.selectbox, "Module", this_tab().compile.module, sorted(modules, key=is_link))


def caution_if_unconfirmed(recording: Recording) -> None:
    """For figures that come from repeating a build command's steps, and not from running it."""
    if recording.compiled.build.is_real:
        st.caption(message(UNCONFIRMED))


def show_reversal(
    recording: Recording, reversal: Reversal, module: str, caller: str = ""
) -> tuple[str, int]:
    """It opens on the symbol `caller` in `module`, or else on the first reversed decision.

    Returns the module on screen, and its reversed decision that is on screen or else its first.
    """
    choice = this_tab().compile.reversed_code
    modules = list(reversal.modules)
    with brought_into_view("reversal", (id(reversal), id(choice.diff.finished))):
        _outcome(reversal)
        caution_if_unconfirmed(recording)
        if len(modules) > 1:
            module = one_of(st.selectbox, "Code of", choice.module, modules, module)
        else:
            (module,) = modules
        shown = reversal.modules[module]
        inputs = {"the recording": recording, "the reversal": reversal, "the module": module}
        calls = shown.by_caller()
        first = next(iter(calls))
        caller = show_diff(choice, inputs, shown.diff, shown.recorded.source_file, caller or first)
    if len(functions := reversal.functions()):
        st.caption("The functions whose size changed, in bytes")
        table(functions)
    later = reversal.consequences()
    st.caption(
        "Later decisions were taken afresh. "
        + ("These changed as a consequence:" if len(later) else "None of them changed.")
    )
    if len(later):
        table(later)
    return module, calls.get(caller, calls[first])


def _outcome(reversal: Reversal) -> None:
    changes = sorted(reversal.target_bytes.items(), key=lambda each: -abs(each[1]))
    parts = [
        f"the linked {md(name)} by **{change:+,} bytes**"
        for name, change in changes[:_NAMED_TARGETS]
    ]
    if others := changes[_NAMED_TARGETS:]:
        parts.append(f"{counted(len(others), 'other')} by {sum(c for _, c in others):+,} in all")
    what = "this decision" if reversal.decisions == 1 else counted(reversal.decisions, "decision")
    objects = "the object" if len(reversal.modules) == 1 else f"{len(reversal.modules)} objects"
    beside = f"{objects} by {reversal.object_bytes:+,} bytes"
    total = sum(reversal.target_bytes.values())
    say = st.warning if total > 0 or reversal.problems else st.success if total else st.info
    say(f"Reversing {what} changes {', '.join(parts)}{', and ' if parts else ''}{beside}.")
    for problem in reversal.problems:
        st.error(message(problem))
    split_in_words(reversal.split)


def show_diff(
    choice: CodeChoice,
    inputs: Inputs,
    make: Callable[[Form], CodeDiff],
    find: SourceFile,
    first: str = "",
) -> str:
    """Returns the symbol of the function on screen, if one is."""
    with st.container(horizontal=True, vertical_alignment="center"):
        form = chosen_form(choice)
        diff = unasked(choice.diff, {**inputs, "the form": form}, partial(make, form))
        function = None if diff is None else chosen_function(choice, diff, first)
    if diff and function:
        show_function("code", diff, function, find)
    return function.before.key if function else ""
