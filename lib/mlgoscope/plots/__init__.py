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
from mlgoscope.plots.distillation_chart import distillation
from mlgoscope.plots.explanation_charts import activations, curve, decision_map, waterfall
from mlgoscope.plots.headroom_chart import headroom
from mlgoscope.plots.network_charts import network, weights
from mlgoscope.plots.ranking_chart import ranking
from mlgoscope.plots.result_charts import blame, changes, dialects, drift
from mlgoscope.plots.size_charts import evaluation, tuning
from mlgoscope.plots.small_multiples import features
from mlgoscope.plots.split_chart import split
from mlgoscope.plots.step_charts import (
    agreement_by_step,
    changes_by_step,
    confidence_by_step,
    importance_by_step,
    rates_by_step,
    size_by_step,
)
from mlgoscope.plots.widget import what_if

__all__ = [
    "activations",
    "agreement_by_step",
    "blame",
    "candidates",
    "changes",
    "changes_by_step",
    "confidence",
    "confidence_by_step",
    "confusion",
    "curve",
    "decision_map",
    "decisions",
    "density",
    "dialects",
    "distillation",
    "distribution",
    "drift",
    "evaluation",
    "features",
    "headroom",
    "importance",
    "importance_by_step",
    "margins",
    "mistakes",
    "network",
    "ranking",
    "rate",
    "rates_by_step",
    "rewards",
    "size_by_step",
    "split",
    "tuning",
    "waterfall",
    "weights",
    "what_if",
]
