import streamlit as st

from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.views import editor, scenarios, what_if
from mlgoscope.ui.visit import this_tab

with open_page("What if", on_link=scenarios.follow_link):
    sources = chosen_sources()
    population = this_tab().population(sources.need_model(), sources.corpus)
    st.markdown(
        "Change a feature, and see what the policy decides. A row is one question from the"
        " compiler; its features are the facts given."
    )
    with st.container():
        scenarios.open_awaited(population)
    scenarios.starting_point(population)
    left, right = st.columns([2, 3])
    with right:
        what_if.answer(population)
    with left:
        editor.editor(population)
