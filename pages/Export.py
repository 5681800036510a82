from mlgoscope.ui.page import open_page
from mlgoscope.ui.views import export as view
from mlgoscope.ui.widgets.elements import guarded

choice = open_page("Export")
with guarded():
    if optimization := view.chosen_optimization(choice.need_model(), choice.corpus):
        view.outcome(optimization)
        with guarded():
            view.measurements(optimization)
        view.download(optimization)
