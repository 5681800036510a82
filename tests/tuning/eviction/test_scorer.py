import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.tuning.eviction.scorer import (
    MASK,
    WEIGHTS,
    as_network,
    imitating,
    slot_values,
    terms,
    weights_of,
)
from mlgoscope.tuning.folder import Round


@pytest.fixture(scope="module")
def corpus():
    return ms.load_corpus("sample-eviction-logs")


@pytest.fixture(scope="module")
def rows(corpus):
    return corpus.to_columns(corpus.specs)


def scores(rows, weights):
    return np.where(rows[MASK][:, 0], terms(slot_values(rows)) @ weights, -np.inf)


@pytest.mark.parametrize("form", ["TOSA", "ONNX"])
def test_the_network_chooses_as_the_weights_do(corpus, rows, form, tmp_path):
    weights = np.random.default_rng(0).normal(size=WEIGHTS)
    network, path = as_network(weights, 33), tmp_path / "model.onnx"
    path.write_bytes(network.onnx().SerializeToString())
    chosen = ms.score(network.model if form == "TOSA" else path, corpus).decisions.astype(int)
    wanted = scores(rows, weights)
    assert np.isnan(rows["use_def_density"]).any() and 0 < np.mean(chosen == 32) < 1
    assert wanted[np.arange(len(chosen)), chosen] == pytest.approx(wanted.max(axis=1), abs=1e-3)
    read = weights_of(network.model if form == "TOSA" else ms.load_model(path))
    assert read == pytest.approx(weights, abs=1e-4)


def test_weights_are_read_only_from_a_network_of_the_tuner_s_shape():
    assert weights_of(ms.load_model("sample-eviction")) is None
    assert weights_of(ms.load_model("first-unmasked")) is None


def test_a_start_is_imitated(rows):
    legal = rows[MASK][:, 0] != 0
    chosen = np.where(legal, rows["liverange_size"][:, 0], -1).argmax(axis=1)
    slots = terms(slot_values(rows))
    weights = imitating((slots[np.arange(len(chosen)), chosen][:, None] - slots)[legal])
    sizes = rows["liverange_size"][:, 0]
    taken = sizes[np.arange(len(sizes)), scores(rows, weights).argmax(axis=1)]
    assert np.mean(taken >= 0.9 * sizes.max(axis=1)) > 0.9


def test_a_round_that_grows_the_code_by_over_half_a_percent_is_never_best():
    start, within, beyond = (
        Round(0, 1000, 1000, 0),
        Round(1, 1004, 1000, -1),
        Round(2, 1006, 1000, -9),
    )
    assert within.cost < start.cost < beyond.cost and "too large to keep" in str(beyond)
