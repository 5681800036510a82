import streamlit as st

from mlgoscope.ui.access import require
from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.views import builds, tuning

with open_page("Tune"):
    model = chosen_sources().model
    st.markdown(
        "Makes a policy for this code. It tries other decisions in real compiles, fits a network to"
        " what they cost, and repeats until its time is up."
    )
    require("compilers")
    advisor = tuning.chosen_advisor(model)
    tuning.tuned(builds.chosen_build(advisor), advisor, model)
