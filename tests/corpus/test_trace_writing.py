"""Traces for ml-compiler-opt's `train_bc`. TensorFlow is the judge."""

import json
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mlgoscope as ms
from mlgoscope.core.errors import MlgoscopeWarning
from mlgoscope.core.tools import SAMPLES
from mlgoscope.corpus import trace_writing
from mlgoscope.corpus.trace_format import messages
from tests.advisors.unroll import unroll_files
from tests.corpus.tfrecords import trace
from tests.support import log_bytes, logged_rows, refused, run, written

ADVISORS = ("inliner", "eviction", "priority")
ROWS = pd.DataFrame(
    {
        "module": [*"aaabbc"],
        "cost_estimate": [-15000, -100, 0, 10, 2**40, 300],
        "callee_users": [1, 2, 3, 4, 5, 6],
        "inlining_decision": [0, 1, 0, 1, 1, 0],
    }
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rows.tfrecord"


def saved(source, path):
    ms.load_corpus(source).survey().save(path)
    return ms.load_corpus(path)


def lengths_in(path):
    content, lengths = path.read_bytes(), []
    while content:
        (size,) = struct.unpack_from("<Q", content)
        sequence = messages()["Sequence"].FromString(content[12 : 12 + size])
        lengths.append(len(sequence.features.entry[0].steps.step))
        content = content[size + 16 :]
    return lengths


def test_tensorflow_reads_back_what_llvm_logged(tensorflow, tmp_path):
    logged = {}
    for advisor in ADVISORS:
        logs = tmp_path / advisor
        with zipfile.ZipFile(SAMPLES / f"corpora/sample-{advisor}-logs.zip") as archive:
            archive.extractall(logs, [n for n in archive.namelist() if n.endswith(".log")])
        rows = [row for log in sorted(logs.rglob("*.log")) for row in logged_rows(log)]
        names = rows[0].keys() - {"observation", "context"}
        logged[advisor] = {name: np.array([row[name] for row in rows]).squeeze() for name in names}
        logged[advisor]["reward"] = np.zeros(len(rows), np.float32)
        ms.load_corpus(logs).survey().save(tmp_path / f"{advisor}.tfrecord")
    # A table need not have LLVM's types, nor all of its features.
    table = ROWS.assign(reward=[1.5, np.nan, 0, 2, 3, 4]).astype({"callee_users": float})
    ms.load_corpus(table).survey().save(tmp_path / "table.tfrecord")
    logged["table"] = {
        **{name: np.zeros(6, values.dtype) for name, values in logged["inliner"].items()},
        **{name: ROWS[name].to_numpy() for name in ROWS.columns[1:]},
        "reward": np.array([1.5, 0, 0, 2, 3, 4], np.float32),
    }
    for case, columns in logged.items():
        specs = {name: (values.dtype.name, values.shape[1:]) for name, values in columns.items()}
        written(tmp_path / f"{case}.json", json.dumps(specs))

    run(sys.executable, Path(__file__).with_name("parse_traces.py"), tmp_path)

    assert logged["eviction"]["mask"].shape[1:] == (33,)
    for case, columns in logged.items():
        with np.load(tmp_path / f"{case}.npz") as parsed:
            assert parsed["lengths"].min() >= 3
            for name, values in columns.items():
                np.testing.assert_array_equal(parsed[name], values, f"{case} {name}", strict=True)


@pytest.mark.filterwarnings("error::mlgoscope.core.errors.MlgoscopeWarning")
@pytest.mark.parametrize("advisor", ADVISORS)
def test_a_recording_loads_again(advisor, path):
    corpus = ms.load_corpus(f"sample-{advisor}-logs")
    again = saved(corpus, path)
    assert again.advisor == corpus.advisor and again.features.keys() == corpus.features.keys()
    names = [*corpus.features, corpus.advisor.decision_name, "module", "context", "observation"]
    before, after = (each.to_columns(each.specs) for each in (corpus, again))
    for name in (*names, *({"reward"} & before.keys())):
        np.testing.assert_array_equal(after[name].ravel(), before[name].ravel(), name)
    assert "tensorflow" not in sys.modules


@pytest.mark.parametrize(
    ("modules", "lengths"),
    [("aaabbbb", [3, 4]), ("abbbccc", [4, 3]), ("aaabbbc", [3, 4]), ("abababa", [3, 4])],
)
def test_a_small_module_joins_a_neighbour(path, modules, lengths):
    table = pd.DataFrame({"module": [*modules], "x": range(7), "decision": 1})
    again = saved(table, path).to_frame()
    assert lengths_in(path) == lengths
    assert again[list(table)].values.tolist() == table.values.tolist()


@settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.integers(1, 12), min_size=3, max_size=6), st.integers(1, 8))
def test_no_sequence_is_too_short_or_long(path, monkeypatch, sizes, longest):
    monkeypatch.setattr(trace_writing, "_SEQUENCE_VALUES", 3 * longest)
    modules = np.repeat([*"abcdef"][: len(sizes)], sizes)
    table = pd.DataFrame({"module": modules, "x": range(len(modules)), "decision": 1})
    assert saved(table, path).to_frame()["x"].tolist() == list(table["x"])
    assert all(3 <= length <= longest + 4 for length in lengths_in(path))


def test_a_filtered_survey_of_a_policy_gives_the_logged_decisions(path):
    survey = ms.score("always-inline", ROWS).survey()
    survey.where(ranges={"callee_users": (2, 6)}).save(path)
    assert ms.load_corpus(path).to_frame()["inlining_decision"].tolist() == [1, 0, 1, 1, 0]


def test_features_that_were_filled_in_are_named_and_do_not_load(path):
    with pytest.warns(MlgoscopeWarning, match="has 0 where DataFrame lacks callee_basic_block"):
        assert set(saved(ROWS, path).features) == {"cost_estimate", "callee_users"}


def test_rows_without_a_decision_are_left_out_aloud(tmp_path, path):
    table = written(tmp_path / "t.csv", "x,decision\n1,0\n2,unknown\n3,1\n4,1\n")
    with pytest.warns(MlgoscopeWarning, match="leaves out 1 row with no logged decision"):
        assert saved(table, path).to_frame()["x"].tolist() == [1, 3, 4]


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        (ROWS[:2], "needs at least 3 rows"),
        (pd.DataFrame({"mask": [[1, 1]] * 3, "index_to_evict": 1}), "have 2 slots"),
    ],
)
def test_what_train_bc_cannot_use_as_it_is_gets_a_warning(path, table, warning):
    with pytest.warns(MlgoscopeWarning, match=warning):
        assert len(saved(table, path)) == len(table)


def test_a_user_s_advisor(tmp_path, path):
    model = ms.load_model(*unroll_files(tmp_path))
    table = pd.DataFrame({"input.1": [[5.0, 0.5, 0.0]] * 3, "unroll_count": [0, 3, 2]})
    ms.score(model, table).survey().save(path)
    again = ms.load_corpus(path).to_frame()
    assert again[["loop_size", "unroll_count"]].values.tolist() == [[0.5, 0], [0.5, 3], [0.5, 2]]


def test_a_log_s_own_tensor_called_observation(tmp_path, path):
    values = np.arange(6, dtype=np.float32).reshape(3, 2)
    log = written(tmp_path / "a.log", log_bytes({"observation": values, "decision": [1, 0, 1]}))
    ms.load_corpus(log).survey().save(tmp_path / "rows.csv")
    for corpus in (ms.load_corpus(log), saved(log, path), ms.load_corpus(tmp_path / "rows.csv")):
        rows = corpus.take([0, 1, 2])
        assert rows["observation tensor"].tolist() == values.tolist()
        assert rows["observation"].tolist() == [0, 1, 2]
    assert b"observation tensor" not in path.read_bytes()


def test_nothing_to_train_on_is_refused(path):
    undecided = ROWS.drop(columns="inlining_decision")
    for survey in (
        ms.load_corpus(undecided).survey(),
        ms.score("always-inline", undecided).survey(),
    ):
        with refused("no logged decision.*column called inlining_decision"):
            survey.save(path)
    with refused("No row passes the filters"):
        ms.load_corpus(ROWS).survey().where(modules="z").save(path)
    with refused("Use .csv, .parquet or .tfrecord"):
        ms.load_corpus(ROWS).survey().save(path.with_suffix(".json"))
    assert not list(path.parent.glob("rows.*"))


def test_only_our_own_trace_is_replaced_and_only_by_a_whole_one(path):
    theirs = trace(cost_estimate=[[1]], inlining_decision=[[1]])
    with refused("exists and is not an earlier result"):
        saved(ROWS, written(path, theirs))
    assert path.read_bytes() == theirs
    path.unlink()
    assert [len(saved(table, path)) for table in (ROWS, ROWS[:4])] == [6, 4]
    before = path.read_bytes()
    with refused("x holds 1e[+]300, which does not fit float32"):
        saved(pd.DataFrame({"x": [0.5, 1.5, 1e300], "decision": 1}), path)
    assert path.read_bytes() == before


def test_a_later_release_s_trace_is_refused(path, monkeypatch):
    monkeypatch.setattr(trace_writing, "VERSION", 2)
    with refused("has format version 2"):
        saved(ROWS, path)


def test_an_empty_reward_is_0_and_a_bad_one_is_refused(tmp_path, path):
    text = "x,note,reward,decision\n1,a,2.5,0\n2,b,{},1\n3,c,4,1\n"
    with pytest.warns(MlgoscopeWarning, match="not all numbers: note"):
        again = saved(written(tmp_path / "empty.csv", text.format("")), path)
    assert again.to_frame()["reward"].tolist() == [2.5, 0, 4]
    corpus = ms.load_corpus(written(tmp_path / "bad.csv", text.format("#DIV/0!")))
    assert "column reward holds '#DIV/0!'" in corpus.warnings[0]
    with refused("column reward holds '#DIV/0!'"):
        corpus.survey().save(path)


def test_rows_whose_observations_cannot_be_read_are_numbered(tmp_path, path):
    corpus = ms.load_corpus(ROWS.assign(observation=[7, *[np.nan] * 5]))
    assert "column observation is empty" in corpus.warnings[0]
    for output in (path, tmp_path / "rows.csv"):
        assert saved(corpus, output).to_frame()["observation"].tolist() == [0, 1, 2, 3, 4, 5]
