import streamlit as st

from mlgoscope.ui.access import require
from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.views import builds, evaluation, recording

with open_page("Compile"):
    model = chosen_sources().model
    st.markdown(
        "A real clang asks the model for each decision. Each file that ships is measured against"
        " the plain build."
    )
    require("compilers")
    build = builds.chosen_build(model.advisor if model else None)
    rivals = evaluation.chosen_rivals(model) if model else []
    command = evaluation.chosen_command(build) if model else None
    if model and (rivals or command):
        is_shown = evaluation.evaluated(build, model, rivals, command)
    else:
        is_shown = recording.recorded(build, model)
    if not is_shown:
        builds.source(build)
