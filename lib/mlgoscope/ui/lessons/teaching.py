"""What lessons share: a compiler if there is one, a question, and a way onward."""

from collections.abc import Callable, Sequence

import streamlit as st

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.lessons.experiments.samples import assembly_change, path_of
from mlgoscope.toolchain.clang import Clang, find_clang
from mlgoscope.ui.access import require
from mlgoscope.ui.page import go_to
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.views.code_diff import chosen_function, show_function
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import showing
from mlgoscope.ui.widgets.text import md, message


def compiler_for(activity: str) -> Clang | None:
    """Where there is none, this says so, and the lesson goes on without."""
    try:
        require("compilers")
        return find_clang()
    except MlgoscopeError as reason:
        st.info(f"{activity} needs a clang. {message(reason)} The rest of the lesson needs none.")
        return None


def question(text: str, options: Sequence[str], answer: str, why: str) -> None:
    """The right answer marks the lesson as done."""
    page = this_tab().learn
    given, lesson = page.answers.setdefault((text, answer), Setting(None)), page.lesson.value

    def mark(chosen: str | None) -> None:
        given.set(chosen)
        if lesson and chosen == answer:
            workspace().lessons_done.add(lesson)

    with st.container(border=True):
        st.radio(
            f"**Question.** {text}",
            options,
            options.index(given.value) if given.value in options else None,
            format_func=md,
            horizontal=True,
            **showing(given.key, given.value, mark),
        )
        if given.value == answer:
            st.success(f"Right. {why}")
        elif given.value is not None:
            st.warning("Not that one. Try again.")


def choose_source(name: str) -> None:
    """For the Compile and Tune pages."""
    build = this_tab().compile.build
    build.kind.set("Sample")
    build.sample.set(name)


def onward(page: str, label: str, sample: str, prepare: Callable[[], object] | None = None) -> None:
    """`prepare` sets that page up to carry on where the lesson stops."""
    hint = f"Chooses the sample {sample}, and the sample corpus."
    if st.button(f"{label} on the {page} page", icon=":material/arrow_forward:", help=hint):
        this_tab().model.use_sample(sample)
        this_tab().corpus.use_sample()
        if prepare:
            prepare()
        go_to(page)


def show_inlining(clang: Clang, source: str, earlier: Sequence[bool], caller: str = "") -> None:
    """What inlining the call after the `earlier` answers does to a sample's assembly."""
    page = this_tab().learn
    diff = page.diff.of(
        (clang, source, *earlier),
        lambda: assembly_change(clang, source, [*earlier, False], [*earlier, True]),
    )
    if function := chosen_function(page.code, diff, caller):
        show_function("lesson code", diff, function, path_of)
