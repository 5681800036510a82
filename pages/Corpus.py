from mlgoscope.analysis.scoring import survey
from mlgoscope.ui import corpus_view
from mlgoscope.ui.elements import guarded, remembered
from mlgoscope.ui.page import open_page

choice = open_page("Corpus")
with guarded():
    model, corpus = choice.model, choice.need_corpus()
    key = (model and model.digest, corpus.digest)
    whole = remembered("survey", key, lambda: survey(model, corpus) if model else corpus.survey())
    corpus_view.dashboard(whole, model)
