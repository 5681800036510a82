"""Short lessons. Each has something live, a question that the model answers, and a way onward."""

from collections.abc import Mapping

import streamlit as st

from mlgoscope.ui.lessons import basics, embedding, practice
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.browser import show_query

LESSONS = {
    "1. Where the compiler asks": basics.where_the_compiler_asks,
    "2. Features and quantiles": basics.features_and_quantiles,
    "3. A policy by hand": basics.policy_by_hand,
    "4. From TOSA to C++": embedding.tosa_to_cpp,
    "5. How LLVM binds a model": embedding.binding_a_model,
    "6. Eviction and the mask": practice.eviction_and_the_mask,
    "7. A debugging case": practice.debugging_case,
    "Glossary": practice.glossary,
}


def follow_link(query: Mapping[str, str]) -> None:
    for title in LESSONS:
        if _slug(title) == query.get("lesson"):
            workspace().learn.lesson.set(title)


def chosen_lesson() -> str:
    return one_of(
        st.pills,
        "Lesson",
        workspace().learn.lesson,
        list(LESSONS),
        required=True,
        label_visibility="collapsed",
        wrap=True,
    )


def teach(title: str) -> None:
    show_query(lesson=_slug(title))
    st.subheader(title, anchor=False)
    LESSONS[title]()


def _slug(title: str) -> str:
    return title.partition(".")[0].lower()
