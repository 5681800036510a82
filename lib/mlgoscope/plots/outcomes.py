"""The name and colour of an outcome, in the charts that split a scorer's rows by quarter."""

import numpy as np

from mlgoscope.corpus.survey.feature_bins import QUARTERS
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.plots.style import BLUE, GREY, ORANGE, RED, SKY, outcome_colour, text

_QUARTER_COLOURS = (RED, ORANGE, SKY, BLUE)


def look_of(survey: Survey, outcome: float) -> tuple[str, str]:
    if np.isnan(outcome):
        return "no answer", GREY
    if survey.is_scorer:
        return QUARTERS[int(outcome)], _QUARTER_COLOURS[int(outcome)]
    kind = survey.decision_kind
    return text(kind.outcome_label(outcome)), outcome_colour(kind, outcome)
