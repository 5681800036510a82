"""The rule language, on any words."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlgoscope as ms
from mlgoscope.rules.parser import labelled, parse_rule


@pytest.fixture(scope="module")
def model():
    return ms.load_model("three-features")


WORDS = "if then and or cost_estimate callee_users [ ] [0] > <= == 0 1 -3.5 1e999 inf sNaN ٣ inline"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=6), st.sampled_from(WORDS.split()))
def test_a_rule_is_refused_or_reads_back_as_it_prints(model, words, answer):
    rule = None
    with suppress(ms.MlgoscopeError):
        rule = parse_rule(f"if {' '.join(words)} then {answer}", model)
    assert rule is None or parse_rule(str(rule), model) == rule
    assert rule is None or parse_rule(labelled(str(rule), model), model) == rule


@pytest.mark.parametrize(
    ("name", "rule", "wanted"),
    [
        ("three-features", "if callee_users > 1 then 0", "if callee_users > 1 then do not inline"),
        ("sample-eviction", "if mask[0] > 0 then 32", "if mask[0] > 0 then evict nothing"),
    ],
)
def test_a_labelled_rule_means_the_same(name, rule, wanted):
    model = ms.load_model(name)
    assert labelled(rule, model) == wanted
    assert parse_rule(wanted, model) == parse_rule(rule, model)


def test_a_rule_copied_from_a_page_is_read(model):
    copied = "if callee_users ≥ 2 and cost_estimate ≤ 5 then inline"
    assert str(parse_rule(copied, model)) == "if callee_users >= 2 and cost_estimate <= 5 then 1"
