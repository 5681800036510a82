"""What each lesson ends with."""

from collections.abc import Callable, Sequence

import streamlit as st

from mlgoscope.ui.page import go_to
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import bound
from mlgoscope.ui.widgets.text import md


def question(text: str, options: Sequence[str], answer: str, why: str) -> None:
    given = workspace().learn.answers.setdefault((text, answer), Setting(None))
    with st.container(border=True):
        chosen = bound(
            st.radio, f"**Question.** {text}", given, options, None, format_func=md, horizontal=True
        )
        if chosen == answer:
            st.success(f"Right. {why}")
        elif chosen is not None:
            st.warning("Not that one. Try again.")


def onward(page: str, label: str, sample: str, prepare: Callable[[], object] | None = None) -> None:
    """`prepare` sets that page up to carry on where the lesson stops."""
    hint = f"Chooses the sample {sample}, and the sample corpus."
    if st.button(f"{label} on the {page} page", icon=":material/arrow_forward:", help=hint):
        workspace().model.use_sample(sample)
        workspace().corpus.use_sample()
        if prepare:
            prepare()
        go_to(page)
