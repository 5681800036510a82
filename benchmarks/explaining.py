"""One attribution, against shap's KernelExplainer over LiteRT at no greater error."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import shap

import mlgoscope as ms
from benchmarks.measuring import Figure, reference, seconds
from mlgoscope.engines.binding import with_unused
from mlgoscope.engines.source import prepare_source
from mlgoscope.explanations.explanation import Explanation
from mlgoscope.ir.specs import Array

_ROWS = (100, 5000, 12_000)
_EQUAL = 1e-5
"""Errors this small are the two runtimes' rounding."""


def run(scratch: Path) -> Iterator[Figure]:
    logging.getLogger("shap").setLevel(logging.ERROR)
    model = ms.load_model(reference("models/inliner-llvm11/model.tflite"))
    corpus = ms.load_corpus(reference("logs/inliner"))
    ours = theirs = worst = 0.0
    for row in _ROWS:
        explanation = ms.explain(model, corpus, row)
        ours += seconds(explanation.to_dict)
        found = np.array([explanation.attributions[spec.name] for spec in model.used_inputs])
        exact = _kernel_shap(explanation, 2 ** len(found))
        error = max(_EQUAL, np.abs(found - exact).max())
        worst = max(worst, np.abs(found - exact).max())
        coalitions = 64
        while np.abs(_kernel_shap(explanation, coalitions) - exact).max() > error:
            coalitions *= 2
        theirs += seconds(partial(_kernel_shap, explanation, coalitions))
    yield Figure(
        "`explain` against KernelExplainer over LiteRT",
        theirs / ours,
        f"{ours / len(_ROWS):.2g} and {theirs / len(_ROWS):.2g} s; error {worst:.1g}",
        at_least=10,
    )


def _kernel_shap(explanation: Explanation, coalitions: int) -> Array:
    """The same margin against the same background. With every coalition, it is exact."""
    model, names = explanation.model, [spec.name for spec in explanation.model.used_inputs]
    background = explanation.population.background(explanation.features)[0]

    assert model.source
    run = prepare_source(model.source)

    def margins(table: Array) -> Array:
        feeds = {name: table[:, [index]].astype(np.int64) for index, name in enumerate(names)}
        outputs = run(with_unused(model, feeds, len(table)), len(table))
        return explanation.contest.margins(outputs)

    np.random.seed(0)
    explainer = shap.KernelExplainer(margins, np.hstack([background[name] for name in names]))
    row = np.hstack([explanation.features[name] for name in names])[0]
    return np.asarray(explainer.shap_values(row, nsamples=coalitions, l1_reg=False, silent=True))
