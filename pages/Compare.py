import streamlit as st

from mlgoscope.analysis.drift import Drift
from mlgoscope.ui import compare_view
from mlgoscope.ui.elements import guarded
from mlgoscope.ui.page import open_page

choice = open_page("Compare")
with guarded():
    result = compare_view.chosen_comparison(choice.model, choice.need_corpus())
    if result is None:
        st.info("Choose what to compare with, above.")
    elif isinstance(result, Drift):
        compare_view.drift(result)
    else:
        compare_view.decisions(result)
