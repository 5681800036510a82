import numpy as np
import pytest

from mlgoscope.advisors.decisions import Choice, Score, Slot


@pytest.mark.parametrize(
    ("kind", "ours", "theirs", "wanted"),
    [
        (Choice(("no", "yes")), [0, 1, -1, 7, 0], [1, 1, 1, 0, np.nan], [1, 0, 0, 1, 0]),
        (Choice(tuple("abcd")), [3, 2, 1], [1, 2, 3], [1, 0, 1]),
        (Slot("mask", width=3), [0, 1, 2], [1, 1, np.nan], [1, 0, 0]),
        (Score(), [0.2, 1, np.nan, np.nan], [0.9, 1.000001, np.nan, 0], [1, 0, 0, 1]),
        (
            Score(unsigned=True),
            [0.2, -5, np.nan, 5e9, 1.9],
            [0.9, 0, 0, np.inf, 2.1],
            [0, 0, 0, 0, 1],
        ),
    ],
)
def test_decisions_differ_where_llvm_would_act_differently(kind, ours, theirs, wanted):
    ours, theirs = np.array(ours, float), np.array(theirs, float)
    assert kind.differs(ours, theirs).tolist() == wanted
    assert not kind.differs(ours, theirs, ties=np.ones(len(ours), bool)).any()


def test_a_masked_slot_is_replaced_by_the_best_legal_one():
    features = {"mask": np.array([[1, 1, 0]] * 3)}
    logits = np.array([[5, 1, 0], [1, 5, 9], [np.nan, -np.inf, 9]])
    assert Slot("mask").reply(np.array([0, 2, 7]), logits, features).tolist() == [0, 1, 0]
