"""A Python function in a model's place."""

from dataclasses import astuple

import numpy as np
import pytest

import mlgoscope as ms
from tests.support import refused
from tests.toolchain.projects import SOURCES, project

pytestmark = pytest.mark.usefixtures("clang")


@pytest.fixture
def build(tmp_path):
    return project(tmp_path / "build")


def test_a_function_decides_as_the_same_model_does(build, tmp_path):
    costs = []

    def eager(features):
        costs.append(features["cost_estimate"])
        return "inline"

    by_model = ms.record(build, tmp_path / "model", "always-inline", jobs=2)
    assert ms.record(build, tmp_path / "function", eager, jobs=2).linked == by_model.linked
    assert sorted(costs) == sorted(by_model.corpus.to_frame()["cost_estimate"])


def test_a_changed_function_is_run_again(build, tmp_path):
    limit = -(10**6)

    def idea(features):
        return features["cost_estimate"] < limit

    never = ms.record(build, tmp_path / "logs", idea).linked, ms.evaluate(idea, build).results[0]
    limit = 10**6
    always = ms.record(build, tmp_path / "logs", idea).linked, ms.evaluate(idea, build).results[0]
    assert never[0].policy_bytes == never[1].policy_bytes != always[0].policy_bytes
    assert astuple(always[0]) == (always[1].baseline_bytes, always[1].policy_bytes)


def test_evaluate_says_that_it_did_not_check_a_function(build, tmp_path):
    evaluation = ms.evaluate([lambda f: 1, "always-inline"], build, tmp_path / "report.html")
    assert evaluation.to_frame()["policy_bytes"].nunique() == 1
    assert str(evaluation).count("`check` was not run") == 1


def test_a_function_for_eviction(tmp_path):
    command = ["clang-22", "-O2", "-c", str(SOURCES / "pressure.c")]
    first = ms.record(command, tmp_path / "a", lambda f: np.argmax(f["mask"]), advisor="eviction")
    assert (
        first.rows and first.linked == ms.record(command, tmp_path / "b", "first-unmasked").linked
    )
    with refused("not a legal eviction decision"):
        ms.record(command, tmp_path / "c", lambda f: np.argmin(f["mask"]), advisor="eviction")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda f: f["cost_estimat"], "Did you mean cost_estimate"),
        (lambda f: 1 / 0, "ZeroDivisionError"),
        (lambda f: None, "returned None"),
        (lambda f: 0.5, "returned 0.5"),
        (lambda f: 2, "returned 2"),
    ],
)
def test_a_function_s_mistake_is_named(build, tmp_path, function, message):
    with refused(message):
        ms.record(build, tmp_path / "logs", function, jobs=2)
