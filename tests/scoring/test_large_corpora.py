"""`mlgoscope score` on a corpus that is too large to keep in memory."""

import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from mlgoscope.cli.main import main
from mlgoscope.corpus import rows, scanning
from tests.support import log_bytes, written


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(scanning, "_KEPT_BYTES", 100_000)
    monkeypatch.setattr(rows, "_BATCH_ROWS", 500)


def score(*arguments):
    return CliRunner().invoke(main, ["score", *map(str, arguments)])


@pytest.mark.parametrize(("suffix", "is_zipped"), [("csv", False), ("parquet", True)])
def test_every_row_is_written_in_order(data, expected, tmp_path, suffix, is_zipped):
    logs, model = data / "logs/inliner", data / "models/inliner-llvm11/model.tflite"
    if is_zipped:
        logs = shutil.make_archive(tmp_path / "logs", "zip", logs)
    output = tmp_path / f"scores.{suffix}"
    assert score(model, logs, "-o", output).exit_code == 0
    table = getattr(pd, f"read_{suffix}")(output)
    assert table["row"].tolist() == list(range(16_715))
    assert table["decision"].tolist() == expected("inliner-llvm11")["decision"].tolist()


def test_a_bad_value_in_a_late_file_is_named_and_leaves_no_table(tmp_path):
    for number in range(9):
        costs = [0.5 if number == 7 else 1.0] * 3000
        table = pd.DataFrame({"cost_estimate": costs}, dtype="float32")
        written(tmp_path / f"logs/{number}.log", log_bytes(dict(table.items())))
    written(tmp_path / "logs/notes.bin", b"\0")
    result = score("three-features", tmp_path / "logs", "-o", tmp_path / "scores.csv")
    assert result.exit_code == 2
    assert "Skipped 1 other file: notes.bin" in result.stderr
    assert "row 21000, column cost_estimate holds 0.5" in result.stderr
    assert not (tmp_path / "scores.csv").exists()
