import streamlit as st

from mlgoscope.comparisons.drift import Drift
from mlgoscope.ui.page import open_page
from mlgoscope.ui.views import compare as view
from mlgoscope.ui.widgets.elements import guarded

choice = open_page("Compare")
with guarded():
    result = view.chosen_comparison(choice.model, choice.need_corpus())
    if result is None:
        st.info("Choose what to compare with, above.")
    elif isinstance(result, Drift):
        view.drift(result)
    else:
        view.decisions(result)
