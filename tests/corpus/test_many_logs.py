"""Small logs are kept together, which must not show in their rows."""

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.corpus import keeping, scanning
from tests.support import log_bytes, written


def inliner_log(first, rows, also=None):
    users = np.arange(first, first + rows)
    columns = {"callee_users": users, "cost_estimate": -users} | ({also: users} if also else {})
    return log_bytes(columns, {0: ["f"], 2: ["g"]})


@pytest.fixture(params=[(1 << 20, 1 << 20), (100, 1 << 20), (1 << 20, 200), (100, 0)])
def corpus(request, tmp_path, monkeypatch):
    """With room for a block and for the corpus, or too little for either."""
    monkeypatch.setattr(keeping, "_BLOCK_BYTES", request.param[0])
    monkeypatch.setattr(scanning, "_KEPT_BYTES", request.param[1])
    for name, content in {
        "a.log": inliner_log(0, 3),
        "b.log": b"",
        "c.log": inliner_log(3, 4),
        "d.log": log_bytes({"weather": [1, 2]}),
        "e.log": inliner_log(7, 1) + inliner_log(8, 1, also="node_count"),
        "f.log": inliner_log(9, 2, also="node_count"),
        "g.csv": b"callee_users,cost_estimate\n11,-11\n",
        "h.log": inliner_log(12, 3),
    }.items():
        written(tmp_path / name, content)
    return ms.load_corpus(tmp_path)


def test_each_row_keeps_its_values_and_its_origin(corpus):
    frame = corpus.to_frame()
    assert frame["callee_users"].tolist() == (-frame["cost_estimate"]).tolist() == [*range(15)]
    assert frame["node_count"].tolist() == [0] * 8 + [8, 9, 10] + [0] * 4
    assert "".join(frame["module"].str[0]) == "aaacccceeffghhh"
    assert "".join(frame["context"].replace("", "-")) == "ffgffggffff-ffg"
    assert "".join(map(str, frame["observation"])) == "010010100010010"
    assert corpus.take([14, 4, 8])["callee_users"].ravel().tolist() == [14, 4, 8]


def test_files_are_counted_and_skipped_singly(corpus):
    assert "from 7 files" in str(corpus)
    assert corpus.skipped == ("d.log",)


def test_a_context_ends_with_its_file(corpus):
    assert corpus.rows_in_context_of(3).tolist() == [3, 4]


def test_editing_a_frame_leaves_the_corpus_as_it_was(corpus):
    frame = corpus.to_frame()
    frame.loc[:, "callee_users"] = -1
    corpus.to_columns(["callee_users"])["callee_users"][:] = -1
    assert corpus.to_frame()["callee_users"].tolist() == [*range(15)]
