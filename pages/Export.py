from mlgoscope.ui import export_view
from mlgoscope.ui.elements import guarded
from mlgoscope.ui.page import open_page

choice = open_page("Export")
with guarded():
    if optimization := export_view.chosen_optimization(choice.need_model(), choice.corpus):
        export_view.outcome(optimization)
        with guarded():
            export_view.measurements(optimization)
        export_view.download(optimization)
