"""What a release stored opens whole. The files in stored/ never change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.explanations.scenario import StoredScenario
from tests.support import ROOT, logged_rows, refused
from tests.tuning.rounds import tune_for

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("version", [1, 2, 3, 4])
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


@pytest.mark.parametrize("version", [1, 2])
def test_a_scenario(version):
    path = STORED / f"scenario-{version}.json"
    saved = StoredScenario.from_json(path.read_bytes())
    assert StoredScenario.from_token(path.with_suffix(".token").read_text().strip()) == saved
    model = ms.load_model(saved.model)
    scenario, unknown = saved.for_model(model)
    assert saved.was_made_with(model)
    values = {name: value.item() for name, value in scenario.features.items()}
    assert values == {"cost_estimate": 10, "callee_users": 1, "nr_ctant_params": 0}
    assert (scenario.row, scenario.start["callee_users"].item(), unknown) == (7, 2, [])


def test_a_tuning_of_version_2_opens_and_knows_its_build(tmp_path, clang):
    shutil.unpack_archive(STORED / "tuning-2.zip", tmp_path)
    assert ms.load_model(tmp_path).kind == "chooser" and len(ms.load_corpus(tmp_path))
    with refused("another build \\(it had /project/emitter.c"):
        ms.tune(
            [clang, "-Oz", "-c", str(ROOT / "sample_models/sources/shapes.c")],
            tmp_path,
            "always-inline",
        )


def test_a_tuning_opens_and_resumes(tmp_path, clang):
    shutil.unpack_archive(STORED / "tuning-1.zip", tmp_path)
    assert len(ms.load_corpus(tmp_path / "priced.parquet")) == 10
    command = [clang, "-Oz", "-c", str(ROOT / "sample_models/sources/emitter.c")]
    resumed = tune_for(0, command, tmp_path, "always-inline")
    assert [done.policy_bytes for done in resumed.rounds] == [687, 653, 537]
    assert (resumed.baseline_bytes, resumed.policy_bytes) == (687, 537)


def test_a_tuning_resumes_through_a_round_that_prices_nothing(tmp_path, clang, monkeypatch):
    def prices():
        table = ms.load_corpus(tmp_path / "priced.parquet").to_frame().round(3)
        return set(table[["caller", "callee", "inlining_decision", "reward"]].itertuples(False))

    shutil.unpack_archive(STORED / "tuning-1.zip", tmp_path)
    before = prices()
    monkeypatch.setattr("mlgoscope.tuning.inlining.trainer.prices", lambda *_: [])
    command = [clang, "-Oz", "-c", str(ROOT / "sample_models/sources/emitter.c")]
    resumed = tune_for(2, command, tmp_path, "always-inline")
    assert len(resumed.rounds) == 5 and prices() == before


def test_a_tuning_that_does_not_know_its_build_is_copied_before_another_is_tuned(tmp_path, clang):
    shutil.unpack_archive(STORED / "tuning-1.zip", tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    command = [clang, "-Oz", "-c", str(ROOT / "sample_models/sources/shapes.c")]
    tune_for(0, command, tmp_path, "always-inline")
    assert {path.name: path.read_bytes() for path in (tmp_path / ".version-1").iterdir()} == before


def test_an_emptied_log_is_noticed(tmp_path):
    copy = shutil.copytree(STORED / "recording-1", tmp_path / "copy")
    (copy / "constants.c.log").write_bytes(b"")
    assert "0 of the 6 rows" in ms.load_corpus(copy).warnings[0]


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    record = shutil.copytree(STORED / "recording-1", tmp_path / "later") / "constants.c.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 99}))
    with refused("Upgrade mlgoscope"):
        ms.load_corpus(record.parent)
