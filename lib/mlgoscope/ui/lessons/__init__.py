"""Short lessons. Each has a picture to act on, a question, and a way onward."""

from collections.abc import Mapping

import streamlit as st

from mlgoscope.ui.lessons import basics, embedding, game, glossary, linking, practice, training
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.browser import show_query
from mlgoscope.ui.widgets.text import md

LESSONS = {
    "1. Where the compiler asks": basics.where_the_compiler_asks,
    "2. Features and quantiles": basics.features_and_quantiles,
    "3. A policy by hand": basics.policy_by_hand,
    "4. From TOSA to C++": embedding.tosa_to_cpp,
    "5. How LLVM binds a model": embedding.binding_a_model,
    "6. Eviction and the mask": practice.eviction_and_the_mask,
    "7. A debugging case": practice.debugging_case,
    "8. Where a policy comes from": training.where_a_policy_comes_from,
    "9. Can you beat the compiler?": game.beat_the_compiler,
    "10. Why objects lie": linking.why_objects_lie,
}
_CONTENTS = LESSONS | {"Glossary": glossary.glossary}


def follow_link(query: Mapping[str, str]) -> None:
    for title in _CONTENTS:
        if _slug(title) == query.get("lesson"):
            workspace().learn.lesson.set(title)


def chosen_lesson() -> str:
    page = workspace().learn
    return one_of(
        st.pills,
        "Lesson",
        page.lesson,
        list(_CONTENTS),
        format_func=lambda title: f"{md(title)} :green[✓]" if title in page.done else md(title),
        required=True,
        label_visibility="collapsed",
        wrap=True,
    )


def teach(title: str) -> None:
    page = workspace().learn
    page.lesson.set(title)  # The first is open without having been chosen.
    show_query(lesson=_slug(title))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(title, anchor=False)
        st.caption(f"{len(page.done)} of {len(LESSONS)} lessons done", width="content")
    _CONTENTS[title]()


def _slug(title: str) -> str:
    return title.partition(".")[0].lower()
