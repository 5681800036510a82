import streamlit as st

from mlgoscope.ui.access import permits
from mlgoscope.ui.page import open_page
from mlgoscope.ui.views import compile as view
from mlgoscope.ui.widgets.elements import guarded

choice = open_page("Compile")
with guarded():
    st.markdown(
        "A real clang asks the model for each decision. The object is measured against the plain"
        " build."
    )
    if permits("compilers") and (recording := view.chosen_recording(choice.model)):
        view.results(recording, choice.model)
