"""A corpus that has none of a model's inputs is the wrong file."""

import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope import plots
from tests.support import refused

WRONG = pd.DataFrame({"price": [1, 2], "node_count": [3, 4], "inlining_default": [0, 1]})


@pytest.mark.parametrize(
    "use",
    [
        ms.score,
        ms.check,
        ms.explain,
        ms.compare,
        ms.optimize,
        plots.what_if,
        lambda model, rows: ms.compare(model, rows, "training"),
        lambda model, rows: ms.compare(model, rows, ms.load_corpus("sample-inliner-logs")),
        lambda model, rows: ms.compare("always-inline", rows, model),
    ],
)
def test_it_is_an_error_everywhere(use):
    with refused("none of the inputs that three-features uses .* are: price, node_count"):
        use("three-features", WRONG)


def test_unless_the_model_uses_none_or_there_are_no_rows(tmp_path):
    assert ms.score("always-inline", WRONG).decisions.tolist() == [1, 1]
    (tmp_path / "empty.log").touch()
    with pytest.warns(UserWarning, match="is empty"):
        assert len(ms.score("three-features", tmp_path)) == 0


def test_one_input_is_enough():
    with pytest.warns(UserWarning, match="lacks .*callee_users"):
        assert len(ms.score("three-features", WRONG.assign(cost_estimate=0))) == 2
