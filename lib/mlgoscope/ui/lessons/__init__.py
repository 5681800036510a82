"""Short lessons. Each has a picture to act on, a question, and a way onward."""

import streamlit as st

from mlgoscope.ui.lessons import (
    basics,
    embedding,
    game,
    glossary,
    linking,
    practice,
    remembering,
    training,
)
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import among, showing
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
    "11. Did it learn, or remember?": remembering.learn_or_remember,
}
_CONTENTS = LESSONS | {"Glossary": glossary.glossary}


def chosen_lesson() -> str:
    """The address says which, so that Back and Forward do. Without one, it is the last one open."""
    lesson, done = this_tab().learn.lesson, workspace().lessons_done
    named = {_slug(title): title for title in _CONTENTS}.get(st.query_params.get("lesson", ""))
    title = among(list(_CONTENTS), named, lesson.value)
    lesson.set(title)

    def go_to(chosen: str) -> None:
        st.query_params["lesson"] = _slug(chosen)

    st.pills(
        "Lesson",
        list(_CONTENTS),
        default=title,
        format_func=lambda title: f"{md(title)} :green[✓]" if title in done else md(title),
        required=True,
        label_visibility="collapsed",
        wrap=True,
        **showing(lesson.key, title, go_to),
    )
    return title


def teach(title: str) -> None:
    show_query(lesson=_slug(title))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(title, anchor=False)
        st.caption(
            f"{len(workspace().lessons_done)} of {len(LESSONS)} lessons done", width="content"
        )
    _CONTENTS[title]()


def _slug(title: str) -> str:
    return title.partition(".")[0].lower()
