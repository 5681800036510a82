import streamlit as st

from mlgoscope.ui.access import require
from mlgoscope.ui.page import chosen_model, open_page
from mlgoscope.ui.views import builds, compiling

with open_page("Compile"):
    model = chosen_model()
    st.markdown(
        "Compiles code twice, once with the policy deciding and once with LLVM's built-in"
        " heuristic, and compares the two."
    )
    require("compilers")
    compiling.compile_and_show(builds.build_form(model.advisor if model else None), model)
