import streamlit as st

from mlgoscope.ui import compile_view
from mlgoscope.ui.access import permits
from mlgoscope.ui.elements import guarded
from mlgoscope.ui.page import open_page

choice = open_page("Compile")
with guarded():
    st.markdown(
        "A real clang asks the model for each decision. The object is measured against the plain"
        " build."
    )
    if permits("compilers") and (recording := compile_view.chosen_recording(choice.model)):
        compile_view.results(recording, choice.model)
