import streamlit as st

from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.views import editor, scenarios, what_if
from mlgoscope.ui.visit import this_tab

with open_page("What if", on_link=scenarios.follow_link):
    sources = chosen_sources()
    population = this_tab().population(sources.need_model(), sources.corpus)
    with st.container():
        scenarios.open_awaited(population)
    scenarios.starting_point(population)
    left, right = st.columns([2, 3])
    with right:
        what_if.answer(population)
    with left:
        editor.editor(population)
