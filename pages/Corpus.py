from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.views import corpus as view

with open_page("Corpus"):
    sources = chosen_sources()
    view.dashboard(sources.model, sources.need_corpus())
