"""What a release stored opens whole. The files in stored/ never change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.explanations.scenario import StoredScenario
from tests.support import logged_rows, refused

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("version", [1, 2])
def test_a_recording(version):
    folder = STORED / f"recording-{version}"
    corpus = ms.load_corpus(folder)
    frame, rows = corpus.to_frame(), logged_rows(folder / "constants.c.log")
    sites = json.loads((folder / "constants.c.json").read_text())["call_sites"]
    assert corpus.warnings == ()
    assert len(frame) == len(rows) == 6
    for name in rows[0]:
        np.testing.assert_array_equal(frame[name], np.ravel([row[name] for row in rows]))
    assert frame[list(sites)].to_dict("list") == sites


def test_a_scenario_of_version_1():
    saved = StoredScenario.from_json((STORED / "scenario-1.json").read_bytes())
    assert StoredScenario.from_token((STORED / "scenario-1.token").read_text().strip()) == saved
    scenario, unknown = saved.for_model(ms.load_model(saved.model))
    values = {name: value.item() for name, value in scenario.features.items()}
    assert values == {"cost_estimate": 10, "callee_users": 1, "nr_ctant_params": 0}
    assert (scenario.row, scenario.start["callee_users"].item(), unknown) == (7, 2, [])


def test_an_emptied_log_is_noticed(tmp_path):
    copy = shutil.copytree(STORED / "recording-1", tmp_path / "copy")
    (copy / "constants.c.log").write_bytes(b"")
    assert "0 of the 6 rows" in ms.load_corpus(copy).warnings[0]


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    record = shutil.copytree(STORED / "recording-1", tmp_path / "later") / "constants.c.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 99}))
    with refused("Upgrade mlgoscope"):
        ms.load_corpus(record.parent)
