from mlgoscope.comparisons.drift import Drift
from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.state.pages import Against
from mlgoscope.ui.views import checkpoints
from mlgoscope.ui.views import compare as view

with open_page("Compare"):
    sources = chosen_sources()
    model, corpus = sources.model, sources.need_corpus()
    against = view.chosen_side(model, corpus)
    if against == Against.CHECKPOINTS:
        checkpoints.over_time(sources)
    elif isinstance(result := view.chosen_comparison(model, corpus, against), Drift):
        view.drift(result)
    else:
        view.decisions(result, sources)
