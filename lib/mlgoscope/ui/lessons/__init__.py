"""Short lessons. Each has a picture to act on, a question, and a way onward."""

from collections.abc import Callable
from typing import NamedTuple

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


class Lesson(NamedTuple):
    """What draws a lesson, and the plain words that come before its picture."""

    draw: Callable[[], None]
    opening: str


LESSONS = {
    "1. Where the compiler asks": Lesson(
        basics.where_the_compiler_asks,
        "At each function call, LLVM must decide whether to inline it: to copy the called function"
        " into its caller. A hand-written heuristic usually decides. With MLGO, a small trained"
        " model does, which is called a policy.",
    ),
    "2. Features and quantiles": Lesson(
        basics.features_and_quantiles,
        "A policy never sees code, only numbers about it, called features. It first ranks each"
        " number among the values that it met in training. Below is `cost_estimate`, LLVM's guess"
        " of how much inlining a call would add.",
    ),
    "3. A policy by hand": Lesson(
        basics.policy_by_hand,
        "A policy is only arithmetic: it multiplies, adds, and takes the answer with the highest"
        " score, or logit. This one is small enough to follow by hand.",
    ),
    "4. From TOSA to C++": Lesson(
        embedding.tosa_to_cpp,
        "LLVM's build takes a model in a format called TOSA, and rewrites it step by step until it"
        " is plain C++.",
    ),
    "5. How LLVM binds a model": Lesson(
        embedding.binding_a_model,
        "LLVM hands each number to the model's input of the same name. If a name is wrong, nothing"
        " says so.",
    ),
    "6. Eviction and the mask": Lesson(
        practice.eviction_and_the_mask,
        "When a value needs a register and none is free, a policy picks one to clear: an eviction."
        " A list called the mask says which it may pick.",
    ),
    "7. A debugging case": Lesson(
        practice.debugging_case,
        "Two versions of one policy should decide alike, and do not. Find the input that is at"
        " fault.",
    ),
    "8. Where a policy comes from": Lesson(
        training.where_a_policy_comes_from,
        "Training tries small changes to a policy, compiles with each, and moves towards those"
        " that made the code smaller.",
    ),
    "9. Can you beat the compiler?": Lesson(
        game.beat_the_compiler,
        "Here you are the policy. Decide for each call whether to inline it, and make the program"
        " as small as you can.",
    ),
    "10. Why objects lie": Lesson(
        linking.why_objects_lie,
        "The size of each compiled file, or object, can mislead. The linker drops repeated code,"
        " so only the linked program tells what a decision costs.",
    ),
    "11. Did it learn, or remember?": Lesson(
        remembering.learn_or_remember,
        "A policy can do well on the code that it was trained on just by remembering it. The test"
        " is code that it has never seen.",
    ),
}
_CONTENTS = LESSONS | {
    "Glossary": Lesson(glossary.glossary, "The words that the pages use, and then LLVM's features.")
}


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
    st.markdown(_CONTENTS[title].opening)
    _CONTENTS[title].draw()


def _slug(title: str) -> str:
    return title.partition(".")[0].lower()
