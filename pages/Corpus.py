from mlgoscope.scoring.scores import survey
from mlgoscope.ui.page import open_page
from mlgoscope.ui.views import corpus as view
from mlgoscope.ui.widgets.elements import guarded, remembered

choice = open_page("Corpus")
with guarded():
    model, corpus = choice.model, choice.need_corpus()
    key = (model and model.digest, corpus.digest)
    whole = remembered("survey", key, lambda: survey(model, corpus) if model else corpus.survey())
    view.dashboard(whole, model, corpus)
