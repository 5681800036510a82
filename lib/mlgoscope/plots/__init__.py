"""The dashboard's figures, as Plotly figures, and a what-if widget for notebooks."""

from mlgoscope.plots.corpus_charts import (
    confidence,
    confusion,
    decisions,
    distribution,
    importance,
    ranking,
    rate,
    rewards,
)
from mlgoscope.plots.explanation_charts import activations, curve, decision_map, waterfall
from mlgoscope.plots.network_charts import network, weights
from mlgoscope.plots.result_charts import blame, changes, dialects, drift
from mlgoscope.plots.widget import what_if

__all__ = [
    "activations",
    "blame",
    "changes",
    "confidence",
    "confusion",
    "curve",
    "decision_map",
    "decisions",
    "dialects",
    "distribution",
    "drift",
    "importance",
    "network",
    "ranking",
    "rate",
    "rewards",
    "waterfall",
    "weights",
    "what_if",
]
