"""Figures for one decision."""

import plotly.graph_objects as go

from mlgoscope.explanations.explanation import Explanation
from mlgoscope.plots import explanation_sketches as sketches


def waterfall(explanation: Explanation) -> go.Figure:
    """From the background's mean margin to this row's, one input at a time."""
    return go.Figure(sketches.waterfall(explanation))


def curve(explanation: Explanation, feature: str) -> go.Figure:
    """The output along one feature. Values are evenly spaced in rank, which suits any skew."""
    return go.Figure(sketches.curve(explanation, feature))


def decision_map(explanation: Explanation, x: str, y: str) -> go.Figure:
    """The output over two features, with the corpus's rows as dots."""
    return go.Figure(sketches.decision_map(explanation, x, y))


def activations(explanation: Explanation, layer: str) -> go.Figure:
    """One layer's values: bars, or a heat map with a line for each candidate."""
    return go.Figure(sketches.activations(explanation, layer))
