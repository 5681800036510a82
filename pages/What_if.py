import streamlit as st

from mlgoscope.ui import scenarios, what_if_view
from mlgoscope.ui.elements import guarded, warn
from mlgoscope.ui.page import open_page

scenarios.read_url()
choice = open_page("What if")
with guarded():
    model = choice.need_model()
    with st.container():
        warn(scenarios.take_arrival(model, choice.corpus))
    what_if_view.starting_point(model, choice.corpus)
    what_if_view.workbench(model, choice.corpus)
