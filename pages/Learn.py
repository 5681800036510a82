import streamlit as st

from mlgoscope.ui.lessons import LESSONS
from mlgoscope.ui.page import open_page
from mlgoscope.ui.widgets.elements import guarded

open_page("Learn")
with guarded():
    slugs = {title.partition(".")[0].lower(): title for title in LESSONS}
    st.session_state.setdefault("lesson", slugs.get(st.query_params.get("lesson", ""), slugs["1"]))
    lesson = (
        st.pills(
            "Lesson",
            list(LESSONS),
            required=True,
            key="lesson",
            label_visibility="collapsed",
            wrap=True,
        )
        or slugs["1"]
    )
    if st.query_params.get("lesson", "1") != (slug := next(s for s in slugs if slugs[s] == lesson)):
        st.query_params["lesson"] = slug
    st.subheader(lesson, anchor=False)
    LESSONS[lesson]()
