"""The overview page. Start the dashboard with `streamlit run app.py`."""

import streamlit as st

from mlgoscope.ui.page import open_page
from mlgoscope.ui.views import overview
from mlgoscope.ui.widgets.elements import guarded

choice = open_page("Overview")
with guarded():
    model = choice.need_model()
    overview.facts(model)
    left, right = st.columns(2, gap="large")
    with left:
        overview.network(model)
    overview.inputs(model)
    with right:  # Last, since it takes longest.
        overview.findings(model, choice.corpus)
