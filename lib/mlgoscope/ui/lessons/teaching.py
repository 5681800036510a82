"""What each lesson ends with."""

from collections.abc import Mapping, Sequence

import streamlit as st

from mlgoscope.ui import sources
from mlgoscope.ui.page import go_to
from mlgoscope.ui.widgets.elements import md


def question(text: str, options: Sequence[str], answer: str, why: str) -> None:
    """The key holds the answer, so that a choice is cleared when the live part changes it."""
    with st.container(border=True):
        chosen = st.radio(
            f"**Question.** {text}",
            options,
            None,
            format_func=md,
            horizontal=True,
            key=f"question {text} {answer}",
        )
        if chosen == answer:
            st.success(f"Right. {why}")
        elif chosen is not None:
            st.warning("Not that one. Try again.")


def onward(page: str, label: str, sample: str, state: Mapping[str, object] | None = None) -> None:
    """`state` sets that page up to carry on where the lesson stops."""
    hint = f"Chooses the sample {sample}, and the sample corpus."
    if st.button(f"{label} on the {page} page", icon=":material/arrow_forward:", help=hint):
        sources.use_sample_model(sample)
        sources.request({"corpus kind": sources.SAMPLE, **(state or {})})
        go_to(page)
