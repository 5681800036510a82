"""A folder of checkpoints, against pandas' reading of the rules that they were made of."""

import json

import pytest

import mlgoscope as ms
from tests.support import MLGOSCOPE, refused, run

LOGS = "sample-inliner-logs"
LIMITS = {"step-2": 5, "step-9": 50, "step-10": 20}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    for name, limit in LIMITS.items():
        rules = [f"if cost_estimate < {limit} then 1", f"if cost_estimate >= {limit} then 0"]
        ms.patch("three-features", output=folder / f"{name}.mlir", rules=rules)
    return folder


def test_each_step_is_held_against_the_one_before(folder):
    rows = ms.load_corpus(LOGS).to_frame()
    cost = rows["cost_estimate"]
    answer = json.loads(run(MLGOSCOPE, "compare", folder, LOGS, "--json"))["checkpoints"]
    assert [step["name"] for step in answer] == [f"{name}.mlir" for name in LIMITS]
    changed = [None, cost.between(5, 49).sum(), cost.between(20, 49).sum()]
    assert [step["changed"] for step in answer] == changed
    assert answer[1]["inline"] == pytest.approx((cost < 50).mean())
    agreed = ((cost < 50) == rows["inlining_default"]).mean()
    assert answer[1]["heuristic_agreement"] == pytest.approx(agreed)
    result = ms.compare(folder, LOGS)
    assert cost[result.flipping()["row"]].between(20, 49).all() and "keep flipping" in str(result)


def test_a_folder_has_no_other_side(folder):
    with refused("each is compared with the one before"):
        ms.compare(folder, LOGS, "three-features")
