"""The overview page. Start the dashboard with `streamlit run app.py`."""

import streamlit as st

from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.views import findings, overview

with open_page("Overview"):
    sources = chosen_sources()
    model = sources.need_model()
    overview.facts(model)
    left, right = st.columns(2, gap="medium")
    with left:
        overview.network(model)
    with right:
        findings.findings(sources)
    overview.inputs(model)
