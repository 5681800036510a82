"""A whole explanation, against shap's KernelExplainer over LiteRT at no greater error."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import shap

import mlgoscope as ms
from benchmarks.measuring import Figure, reference, seconds
from mlgoscope.engines.engine import Engine, engine_for, with_unused
from mlgoscope.engines.outputs import Outputs
from mlgoscope.engines.source import prepare_source
from mlgoscope.ir.specs import Array, Columns

_EQUAL = 1e-5
"""Errors this small are the two runtimes' rounding."""
_CHUNK_ROWS = 4096
_TRUE_COALITIONS = 8192
"""Every one, for up to 13 features. For more, far more than either contender draws."""


def run(scratch: Path) -> Iterator[Figure]:
    logging.getLogger("shap").setLevel(logging.ERROR)
    yield _explaining("inliner-llvm11", "inliner", (100, 12_000), 10)
    yield _explaining("eviction-untrained", "eviction", (100,), 1.3)


def _explaining(name: str, logs: str, rows: tuple[int, ...], target: float) -> Figure:
    model = ms.load_model(reference(f"models/{name}/model.tflite"))
    assert model.source
    source = prepare_source(model.source)

    def litert(feeds: Columns, count: int) -> Outputs:
        return source(with_unused(model, feeds, count), count)

    def explain(row: int) -> None:
        ms.explain(model, reference(f"logs/{logs}"), row).to_dict()

    ours = theirs = worst = 0.0
    for row in rows:
        ours += seconds(explain, row)
        explanation = ms.explain(model, reference(f"logs/{logs}"), row)
        found = np.array([explanation.attributions[player] for player in _players(model)])
        coalitions, error = _coalitions_to_match(explanation, found)
        theirs += seconds(_kernel_shap, explanation, litert, coalitions)
        worst = max(worst, error)
    path = "sampled" if explanation.attribution.errors else "exact"
    return Figure(
        f"`explain`, {path}, `{name}`, speed against KernelExplainer over LiteRT",
        theirs / ours,
        f"{ours / len(rows):.2g} and {theirs / len(rows):.2g} s; error {worst:.1g}",
        at_least=target,
    )


def _coalitions_to_match(explanation: ms.Explanation, found: Array) -> tuple[int, float]:
    """The fewest that are as near the truth as `found`, and how near that is. This is not timed."""
    estimate = partial(_kernel_shap, explanation, engine_for(explanation.model))
    truth, coalitions = estimate(_TRUE_COALITIONS), 64
    error = np.abs(found - truth).max()
    while np.abs(estimate(coalitions) - truth).max() > max(_EQUAL, error):
        coalitions *= 2
    return coalitions, error


def _players(model: ms.Model) -> list[str]:
    return [spec.name for spec in model.used_features if spec != model.mask]


def _kernel_shap(explanation: ms.Explanation, run: Engine, coalitions: int) -> Array:
    """Values for the same margin against the same background."""
    players, row = _players(explanation.model), explanation.features
    background, count = explanation.population.background(row)
    values = {name: np.concatenate([others, row[name]]) for name, others in background.items()}
    # shap takes one number for a feature, so it gets the first row that holds the value.
    firsts = []
    for name in players:
        _, first, kind = np.unique(values[name], return_index=True, return_inverse=True, axis=0)
        firsts.append(first[kind.ravel()])
    table = np.column_stack(firsts)

    def some_margins(chosen: Array) -> Array:
        places = dict(zip(players, chosen.astype(int).T, strict=True))
        own = np.full(len(chosen), count)
        feeds = {name: column[places.get(name, own)] for name, column in values.items()}
        return explanation.contest.margins(run(feeds, len(chosen)))

    def margins(chosen: Array) -> Array:
        starts = range(0, len(chosen), _CHUNK_ROWS)
        return np.concatenate([some_margins(chosen[i : i + _CHUNK_ROWS]) for i in starts])

    np.random.seed(0)
    explainer = shap.KernelExplainer(margins, table[:count])
    found = explainer.shap_values(table[count], nsamples=coalitions, l1_reg=False, silent=True)
    return np.asarray(found)
