import streamlit as st

from mlgoscope.ui.access import require
from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.views import builds, tuning

with open_page("Tune"):
    model = chosen_sources().model
    st.markdown(
        "Makes an inliner for this code. It prices decisions by real compiles, fits a network to"
        " them, and repeats until its time is up."
    )
    require("compilers")
    tuning.tuned(builds.chosen_build(None), model)
