"""What pandas makes of a corpus loads again, and what cannot load says why."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.core import limits
from mlgoscope.corpus.readers import csv_text
from tests.advisors.unroll import unroll_files
from tests.support import log_bytes, refused, written


def assert_same_values(loaded, original):
    assert list(loaded) == list(original)
    for name in original:
        np.testing.assert_array_equal(loaded[name].tolist(), original[name].tolist(), name)


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("advisor", ["inliner", "eviction", "priority"])
def test_a_samples_frame_loads(tmp_path, advisor, index):
    corpus = ms.load_corpus(f"sample-{advisor}-logs")
    frame = corpus.to_frame().iloc[::20]
    frame.to_csv(tmp_path / "t.csv", index=index)
    loaded = ms.load_corpus(tmp_path / "t.csv")
    assert loaded.advisor == corpus.advisor
    assert_same_values(loaded.to_frame(), frame)
    assert not loaded.warnings


@pytest.mark.parametrize("options", [{}, {"index": False}, {"sep": ";"}, {"sep": "\t"}])
def test_long_arrays_small_numbers_and_nan_survive(tmp_path, options):
    chance = np.random.default_rng(0)
    columns = {
        "embedding": chance.random((3, 40, 50)).astype("f") / 100,
        "doubles": np.array([[1 / 3, np.nan], [1e-300, np.inf], [-0.1, 2]]),
        "counts": np.array([[2**62 + 1, -1]] * 3),
        "weight": np.array([0.1, np.nan, 3], "f"),
    }
    log = written(tmp_path / "a.log", log_bytes(columns))
    ms.load_corpus(log).to_frame().to_csv(tmp_path / "t.csv", **options)
    loaded = ms.load_corpus(tmp_path / "t.csv")
    assert loaded.warnings == ("t.csv has empty cells for weight, which were read as NaN.",)
    for name, wanted in columns.items():
        got = loaded.take(range(3))[name].astype(wanted.dtype)
        np.testing.assert_array_equal(got.ravel(), wanted.ravel())


def test_a_packed_input_of_a_users_advisor(tmp_path):
    model = ms.load_model(*unroll_files(tmp_path))
    trips = np.array([[5, 1, 0], [15, 1, 0], [25, 1, 0], [35, 1, 0]], "f")
    log = written(tmp_path / "a.log", log_bytes({"input.1": trips}))
    ms.load_corpus(log).to_frame().to_csv(tmp_path / "t.csv")
    assert ms.score(model, tmp_path / "t.csv").decisions.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("form", [list, np.array, lambda row: np.reshape(row, (2, -1))])
def test_arrays_as_python_and_numpy_print_them(tmp_path, form, index):
    rows = (np.arange(180).reshape(3, 60) / 4).tolist()
    pd.DataFrame({"a": map(form, rows), "b": map(form, rows)}).to_csv(
        tmp_path / "t.csv", index=index
    )
    for source in (tmp_path / "t.csv", pd.read_csv(tmp_path / "t.csv")):
        loaded = ms.load_corpus(source)
        assert list(loaded.features) == ["a", "b"] and not loaded.warnings
        assert loaded.take(range(3))["b"].tolist() == rows


def test_arrays_under_a_name_of_ours_are_kept_whole(tmp_path):
    loaded = ms.load_corpus(written(tmp_path / "t.csv", "observation\n[7 8]\n"))
    assert loaded.take([0])["observation tensor"].tolist() == [[7, 8]]


def test_a_cell_is_still_an_array():
    cell = ms.load_corpus(pd.DataFrame({"a": [[1.5, 2]]})).to_frame()["a"][0]
    assert isinstance(cell, np.ndarray) and repr(cell) == "array([1.5, 2. ])"
    assert (type(cell.sum()), type(cell + 1)) == (np.float64, np.ndarray)
    assert pickle.loads(pickle.dumps(cell)).tolist() == [1.5, 2]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (str(np.ones(2000, int)), "an array that was printed with “...”"),
        ("[1 0]", "an array of 2, but those above have 3 numbers"),
        ("[]", "an array of 0, but those above have 3 numbers"),
        ("1", "'1', but the rows above hold arrays"),
        ("[1 0 x]", "'x', which is not a number"),
        ("[1 0 0.5]", "0.5, but the feature is an integer"),
    ],
)
def test_an_array_that_cannot_be_read_is_named(tmp_path, cell, message):
    text = f"mask,index_to_evict\n[1 1 0],0\n{cell},0\n"
    with refused(rf"row 1 \(line 3 of the file\), column mask holds {message}"):
        ms.load_corpus(written(tmp_path / "t.csv", text))


@pytest.mark.parametrize("name", ["t.jsonl", "t.csv", "t.log"])
@pytest.mark.parametrize(
    "text",
    [
        '{"callee_users":3,"cost_estimate":5}\n' * 2,
        '{"features": {"callee_users": 3}}\n' * 2,
        '{"context":"f","callee_users":3}\n' * 2,
        "\ufeff" + json.dumps([{"callee_users": 3}], indent=2),
    ],
)
def test_json_is_refused_as_json(tmp_path, name, text):
    for source in (written(tmp_path / name, text), tmp_path):
        with refused(f"{name} is JSON or JSON Lines"):
            ms.load_corpus(source)


def test_a_log_without_its_header_is_not_taken_for_json(tmp_path):
    body = log_bytes({"callee_users": [1]}).partition(b"\n")[2]
    with refused("log without its first line"):
        ms.load_corpus(written(tmp_path / "a.log", body))


@pytest.fixture
def small_limit(monkeypatch):
    """A block is an eighth of the limit, as it really is."""
    monkeypatch.setattr(limits, "ROW_BYTES", replace(limits.ROW_BYTES, most=8000))
    monkeypatch.setattr(csv_text, "_BLOCK_CHARACTERS", 1000)


@pytest.mark.parametrize("filling", ["x", "€", "x" * 99 + "\n"], ids=["ascii", "wide", "quoted"])
def test_a_line_just_past_the_limit_is_refused(tmp_path, small_limit, filling):
    note = filling * (limits.ROW_BYTES.most // len(filling.encode()) + 1)
    with refused("A line of t.csv is over the limit on one logged row"):
        ms.load_corpus(written(tmp_path / "t.csv", f'callee_users,note\n1,"{note}"\n'))


def test_a_line_at_the_limit_loads(tmp_path, small_limit):
    line = "1,".ljust(limits.ROW_BYTES.most, "x")
    assert len(ms.load_corpus(written(tmp_path / "t.csv", f"callee_users,note\n{line}\n"))) == 1


@pytest.mark.parametrize("suffix", [".log", ".txt", ".jsonl", ".feather", ".csv.bz2", ".onnx"])
def test_a_suffix_that_is_not_written_is_refused(tmp_path, suffix):
    survey = ms.load_corpus(pd.DataFrame({"callee_users": [1]})).survey()
    for result in (survey, ms.patch("three-features", bias=1)):
        with refused("would not hold what it says"):
            result.save(tmp_path / f"x{suffix}")
    assert not list(tmp_path.iterdir())
