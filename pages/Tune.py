import streamlit as st

from mlgoscope.ui.access import require
from mlgoscope.ui.page import chosen_model, open_page
from mlgoscope.ui.views import tuning

with open_page("Tune"):
    model = chosen_model()
    st.markdown(
        "Trains a policy for your own code. It compiles the code again and again with different"
        " decisions, learns which ones pay, and keeps the best policy found when the time is up."
    )
    require("compilers")
    tuning.tune_and_show(model)
