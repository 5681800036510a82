"""`mlgoscope score` shares a large corpus among the cores, and writes the same on any number."""

import os
import shutil
import signal
from functools import partial

import pandas as pd
import pytest
from click.testing import CliRunner

from mlgoscope.cli.main import main
from mlgoscope.core.forks import Shared, forking, mapped
from mlgoscope.corpus import rows, scanning
from tests.support import log_bytes, refused, written


@pytest.fixture
def cores(monkeypatch):
    """Makes a small corpus count as large, and gives a way to set the number of cores."""
    monkeypatch.setattr(scanning, "_KEPT_BYTES", 100_000)
    monkeypatch.setattr(scanning, "_JOB_BYTES", 1)
    monkeypatch.setattr(rows, "_BATCH_ROWS", 500)
    return lambda count: monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(count))


def score(*arguments):
    return CliRunner().invoke(main, ["score", *map(str, arguments)])


@pytest.mark.parametrize(("suffix", "is_zipped"), [("csv", False), ("parquet", True)])
def test_the_same_bytes(data, expected, tmp_path, cores, suffix, is_zipped):
    logs, model = data / "logs/inliner", data / "models/inliner-llvm11/model.tflite"
    if is_zipped:
        logs = shutil.make_archive(tmp_path / "logs", "zip", logs)
    outputs = {count: tmp_path / f"{count}.{suffix}" for count in (1, 2, 3)}
    for count, output in outputs.items():
        cores(count)
        assert score(model, logs, "-o", output).exit_code == 0
    assert len({output.read_bytes() for output in outputs.values()}) == 1
    table = getattr(pd, f"read_{suffix}")(outputs[3])
    assert table["row"].tolist() == list(range(16_715))
    assert table["decision"].tolist() == expected("inliner-llvm11")["decision"].tolist()


def test_what_a_copy_finds_wrong_is_told(tmp_path, cores):
    cores(2)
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


def test_copies_work_only_where_allowed_and_are_gone_afterwards(cores):
    cores(2)
    jobs = [partial(list, [(1, number)]) for number in range(6)]
    results = mapped(lambda number: (number, os.getpid()), Shared("Counting", 6, jobs))
    assert {process for _, process in results} == {os.getpid()}
    with forking():
        numbers, processes = zip(*results, strict=True)
    assert numbers == (0, 1, 2, 3, 4, 5)
    assert len(set(processes) - {os.getpid()}) == 2
    for process in processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_a_killed_copy_is_an_error_and_not_a_shorter_table(cores):
    cores(2)
    parent = os.getpid()

    def job():
        assert os.getpid() != parent
        signal.raise_signal(signal.SIGKILL)

    with forking(), refused("was killed"):
        list(Shared("Counting", 4, [job] * 4))
