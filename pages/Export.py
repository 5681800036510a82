from mlgoscope.ui.page import chosen_sources, open_page
from mlgoscope.ui.views import export as view
from mlgoscope.ui.widgets.sections import guarded

with open_page("Export"):
    if optimization := view.chosen_optimization(chosen_sources()):
        view.outcome(optimization)
        with guarded():
            view.download(optimization)
        view.measurements(optimization)
