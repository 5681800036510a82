from mlgoscope.comparisons.drift import Drift
from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.views import compare as view

with open_page("Compare"):
    sources = chosen_sources()
    result = view.chosen_comparison(sources.model, sources.need_corpus())
    if isinstance(result, Drift):
        view.drift(result)
    else:
        view.decisions(result, sources)
