import streamlit as st

from mlgoscope.ui import scenarios
from mlgoscope.ui.page import open_page
from mlgoscope.ui.views import what_if as view
from mlgoscope.ui.widgets.elements import guarded, warn

scenarios.read_url()
choice = open_page("What if")
with guarded():
    model = choice.need_model()
    with st.container():
        warn(scenarios.take_arrival(model, choice.corpus))
    view.starting_point(model, choice.corpus)
    view.workbench(model, choice.corpus)
