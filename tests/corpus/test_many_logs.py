"""Many small logs make one corpus, whether their rows are kept or read again."""

import os
import tracemalloc

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.corpus import scanning
from tests.support import log_bytes, written


def inliner_log(first, rows, also=None):
    users = np.arange(first, first + rows)
    columns = {"callee_users": users, "cost_estimate": -users} | ({also: users} if also else {})
    return log_bytes(columns, {0: ["f"], 2: ["g"]})


@pytest.fixture(params=[1 << 20, 200, 0])
def corpus(request, tmp_path, monkeypatch):
    """With room in memory for all of the corpus, for some, or for none."""
    monkeypatch.setattr(scanning, "_KEPT_BYTES", request.param)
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


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("rewards", [np.array([7, 2**40]), np.array([0.1, 1e300])])
def test_a_missing_reward_in_one_log_spoils_none_in_another(tmp_path, rewards, order):
    whole = log_bytes({"callee_users": [1, 2], "cost_estimate": [0, 0]}, rewards=rewards)
    written(tmp_path / f"{order[0]}.log", whole)
    written(tmp_path / f"{order[1]}.log", whole[: whole.index(b'{"outcome"')])
    found = ms.load_corpus(tmp_path).to_frame()["reward"]
    wanted = [*rewards, np.nan] if order == "ab" else [np.nan, *rewards]
    np.testing.assert_array_equal(found, wanted)


def test_a_link_that_cannot_be_followed_hides_no_log(tmp_path):
    for number in range(20):
        written(tmp_path / f"{number}.log", inliner_log(number, 1))
        (tmp_path / f"{number}.link").symlink_to("x" * 300)
    with pytest.warns(UserWarning, match=r"0.link \(the link leads nowhere"):
        assert len(ms.load_corpus(tmp_path)) == 20


def test_links_are_followed_and_no_log_counts_twice(tmp_path):
    written(tmp_path / "logs/real/a.log", inliner_log(0, 1))
    written(tmp_path / "elsewhere/b.log", inliner_log(1, 1))
    written(tmp_path / "unrelated.log", inliner_log(2, 1))
    links = {"alias": "real", "far": "../elsewhere", "far/back": "../logs", "up": ".."}
    for name, target in (links | {"twin.log": "real/a.log", "too": "far"}).items():
        (tmp_path / "logs" / name).symlink_to(target)
    with pytest.warns(UserWarning, match=r"up \(the link leads to a folder that holds it"):
        frame = ms.load_corpus(tmp_path / "logs").to_frame()
    assert frame["module"].str.partition("/")[0].tolist() == ["far", "real"]


def test_an_unreadable_folder_is_named(tmp_path, monkeypatch):
    def scandir(path, original=os.scandir):  # Permissions do not stop root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return original(path)

    written(tmp_path / "locked/a.log", inliner_log(0, 1))
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(ms.MlgoscopeError, match=r"locked \(Permission denied"):
        ms.load_corpus(tmp_path)
    written(tmp_path / "b.log", inliner_log(1, 1))
    with pytest.warns(UserWarning, match=r"locked \(Permission denied"):
        assert len(ms.load_corpus(tmp_path)) == 1


def test_logs_of_little_but_contexts_are_not_all_held_at_once(tmp_path):
    log = log_bytes({"callee_users": [1], "cost_estimate": [0]}, {0: ["f" * 1000] * 100})
    for number in range(100):
        written(tmp_path / f"{number}.log", log)
    tracemalloc.start()
    try:
        assert len(ms.load_corpus(tmp_path)) == 100
        assert tracemalloc.get_traced_memory()[1] < 50 * len(log)
    finally:
        tracemalloc.stop()
