"""A pinned scenario is the same row, whatever is on screen and whichever model reads it."""

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.explanations.population import Population
from mlgoscope.ui.state.what_if import WhatIf


@pytest.fixture(scope="module")
def corpus():
    return ms.load_corpus("sample-inliner-logs")


@pytest.fixture(scope="module")
def narrow(corpus):
    return Population.of(ms.load_model("three-features"), corpus)


@pytest.fixture(scope="module")
def wide(corpus):
    return Population.of(ms.load_model("sample-inliner"), corpus)


def pinned_values(state, population, row_on_screen):
    state.begin_at(population.model, population.corpus, row_on_screen)
    features = state.pinned(population).features
    return {spec.name: features[spec.name].item() for spec in population.model.used_features}


@pytest.mark.parametrize("row", [0, 700])
def test_another_model_gets_the_pinned_rows_own_features(corpus, narrow, wide, row):
    state = WhatIf()
    if row:
        state.begin_at(narrow.model, corpus, row)
        state.edit(narrow, {"cost_estimate": np.array([[77]])})
    state.pin(narrow)
    wanted = corpus.to_frame().iloc[row].to_dict() | ({"cost_estimate": 77} if row else {})
    for on_screen in (5, 4000):
        assert pinned_values(state, wide, on_screen).items() <= wanted.items()
        assert not state.pinned(wide).guessed


def test_what_the_pin_never_had_is_the_median_and_is_named(narrow, wide):
    own = {spec.name: 7 for spec in narrow.model.used_features}
    state = WhatIf()
    state.pin(Population.of(narrow.model, ms.load_corpus(pd.DataFrame([own]))))
    median = {spec.name: wide.median()[spec.name].item() for spec in wide.model.used_features}
    assert pinned_values(state, wide, 5) == pinned_values(state, wide, 4000) == median | own
    assert set(state.pinned(wide).guessed) == median.keys() - own.keys() != set()
