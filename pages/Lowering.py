from mlgoscope.ui import lowering_view
from mlgoscope.ui.elements import guarded, lazy_tabs
from mlgoscope.ui.page import open_page

choice = open_page("Lowering")
with guarded():
    model = choice.need_model()
    pipeline, lowering = lowering_view.chosen_lowering(model)
    lazy_tabs(
        "lowering",
        {
            "Stages and C++": lambda: lowering_view.explorer(model, choice.corpus, lowering),
            "What a pass changed": lambda: lowering_view.difference(lowering),
            "Passes": lambda: lowering_view.passes(lowering),
            "Verify": lambda: lowering_view.verification(model, choice.corpus, pipeline),
        },
    )
