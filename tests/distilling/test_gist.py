"""What Overview shows of a policy's rules, against pandas' reading of their text."""

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.distilling.fitting import Fitting
from mlgoscope.distilling.gist import gist_of, has_gist, own_rules
from mlgoscope.plots.distillation_chart import distillation
from mlgoscope.scoring.scores import survey
from tests.advisors.unroll import ELEMENTS, unroll_files

OVERLAPPING = [
    "if callee_users >= 9 and cost_estimate >= -40 then 0",
    "if callee_users == 2 and cost_estimate <= 90 then 1",
]


@pytest.fixture(scope="module")
def corpus():
    return ms.load_corpus("sample-inliner-logs")


@pytest.fixture(scope="module")
def found(corpus):
    return gist_of(ms.patch("sample-inliner-next", rules=OVERLAPPING).model, corpus)


def test_a_survey_of_a_rules_rows_has_those_that_no_earlier_rule_took(found, corpus):
    rows, decisions = corpus.to_frame(), ms.score(found.original, corpus).decisions
    whole, tally = survey(found.original, corpus), found.tally
    tests = [*(rule[3:].split(" then ") for rule in found.rules), ("index >= 0", found.otherwise)]
    left = np.ones(len(rows), bool)
    assert len(tests) > 2 and found.exceptions.any()
    for place, (test, answer) in enumerate(tests):
        taken = left & rows.eval(test).to_numpy()
        left &= ~taken
        exceptions = taken & (decisions != int(answer))
        departures = taken & (decisions != rows["inlining_default"].to_numpy())
        own = whole.marked(tally.deciding == place)
        for narrowed, count, wanted in (
            (own, found.taken, taken),
            (own.marked(tally.is_exception), found.exceptions, exceptions),
            (own.where(disagreeing_with="heuristic"), tally.counts(tally.is_departure), departures),
        ):
            assert narrowed.query('"row"')["row"].tolist() == np.flatnonzero(wanted).tolist()
            assert count[place] == wanted.sum()


def test_the_rules_are_distills_and_are_fitted_once(found, corpus, monkeypatch):
    wanted = ms.distill(found.original, corpus).to_dict()
    monkeypatch.delattr(Fitting, "lists")
    assert found.to_dict() == gist_of(found.original, corpus).to_dict() == wanted
    with pytest.raises(AttributeError, match="lists"):
        gist_of(found.original, ms.load_corpus(corpus.to_frame().head(100)))


def test_a_policy_of_rules_shows_its_own(corpus):
    rules = ["if callee_users > 100000 then 0", "if cost_estimate > 7 then 0"]
    shown = gist_of(ms.patch(ms.distill("three-features", corpus), rules=rules).model, corpus)
    assert (shown.rules, shown.otherwise, shown.agreement) == (
        [*rules, "if cost_estimate >= 5 then 0"],
        1,
        1,
    )
    assert own_rules(ms.patch("three-features", rules=rules).model) is None


def test_a_users_advisor_with_a_packed_input(tmp_path):
    model, advisor = unroll_files(tmp_path)
    loops = pd.DataFrame({"trip_count": np.arange(400) % 40 + 0.5, "loop_size": 1, "depth": 0})
    table = ms.load_corpus(loops[ELEMENTS])
    shown = gist_of(ms.load_model(model, advisor), table)
    assert shown.taken.tolist() == [100] * 4 and not shown.exceptions.any()
    assert gist_of(shown.model, table).rules == shown.rules
    assert [trace.name for trace in distillation(shown).data] == ["rules", "chosen"]
    assert not has_gist(ms.load_model(model))


def test_the_figure_has_each_length_and_the_heuristic(found):
    rules, chosen, heuristic = distillation(found).data
    assert dict(zip(rules.x, rules.y, strict=True)) == found.agreement_by_length
    assert (chosen.x, chosen.y) == ((len(found.rules),), (found.agreement,))
    assert set(heuristic.y) == {found.heuristic_agreement}
