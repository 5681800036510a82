"""The dashboard's server, and its first page. Start it with `streamlit run app.py`."""

import streamlit as st
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from mlgoscope.ui.internals import confine_polls, keep_downloads
from mlgoscope.ui.origins import origin_check

# Streamlit imports this file once, for the server, and then runs it as the page for each visit.
if __name__ != "__main__":
    confine_polls()
    keep_downloads()
    plotly = Mount("/{base:path}plotly-files", StaticFiles(packages=[("plotly", "package_data")]))
    app = st.App(__file__, routes=[plotly], middleware=[origin_check()])
else:
    from mlgoscope.ui.page import chosen_sources, open_page
    from mlgoscope.ui.views import findings, gist, overview

    with open_page("Overview"):
        sources = chosen_sources()
        model = sources.need_model()
        overview.purpose(model)
        found = findings.verdict(sources)
        gist.gist(sources)
        overview.facts(model)
        left, right = st.columns(2, gap="medium")
        with left:
            overview.network(model)
        with right:
            findings.findings(found)
        overview.inputs(model)
