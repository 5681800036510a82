from mlgoscope.ui.page import open_page
from mlgoscope.ui.views import lowering as view
from mlgoscope.ui.widgets.elements import guarded, lazy_tabs

choice = open_page("Lowering")
with guarded():
    model = choice.need_model()
    pipeline, lowering = view.chosen_lowering(model)
    lazy_tabs(
        "lowering",
        {
            "Stages and C++": lambda: view.explorer(model, choice.corpus, lowering),
            "What a pass changed": lambda: view.difference(lowering),
            "Passes": lambda: view.passes(lowering),
            "Verify": lambda: view.verification(model, choice.corpus, pipeline),
        },
    )
