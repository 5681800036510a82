"""The dashboard's figures, as Plotly figures, and a what-if widget for notebooks."""

from mlgoscope.plots.candidate_chart import candidates
from mlgoscope.plots.corpus_charts import (
    confidence,
    confusion,
    decisions,
    distribution,
    importance,
    margins,
    mistakes,
    rate,
    rewards,
)
from mlgoscope.plots.density_map import density
from mlgoscope.plots.explanation_charts import activations, curve, decision_map, waterfall
from mlgoscope.plots.network_charts import network, weights
from mlgoscope.plots.ranking_chart import ranking
from mlgoscope.plots.result_charts import blame, changes, dialects, drift
from mlgoscope.plots.size_charts import evaluation, tuning
from mlgoscope.plots.small_multiples import features
from mlgoscope.plots.widget import what_if

__all__ = [
    "activations",
    "blame",
    "candidates",
    "changes",
    "confidence",
    "confusion",
    "curve",
    "decision_map",
    "decisions",
    "density",
    "dialects",
    "distribution",
    "drift",
    "evaluation",
    "features",
    "importance",
    "margins",
    "mistakes",
    "network",
    "ranking",
    "rate",
    "rewards",
    "tuning",
    "waterfall",
    "weights",
    "what_if",
]
