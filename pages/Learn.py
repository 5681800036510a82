import streamlit as st

from mlgoscope.ui.elements import guarded
from mlgoscope.ui.lessons import LESSONS
from mlgoscope.ui.page import open_page

open_page("Learn")
with guarded():
    lesson = st.pills(
        "Lesson",
        list(LESSONS),
        default=next(iter(LESSONS)),
        required=True,
        key="lesson",
        bind="query-params",
        label_visibility="collapsed",
        wrap=True,
    )
    st.subheader(lesson, anchor=False)
    LESSONS[lesson]()
