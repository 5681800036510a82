import streamlit as st

from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.views import lowering as view
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.sections import lazy_tabs

with open_page("Lowering"), st.container(gap="xxsmall"):
    sources = chosen_sources()
    model = sources.need_model()
    pipeline, lowering = view.chosen_lowering(model)
    lazy_tabs(
        this_tab().lowering.tab,
        {
            "Stages and C++": lambda: view.explorer(sources, lowering),
            "What a pass changed": lambda: view.difference(lowering),
            "Passes": lambda: view.passes(lowering),
            "Verify": lambda: view.verification(sources, pipeline),
        },
    )
