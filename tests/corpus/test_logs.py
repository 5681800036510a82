import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mlgoscope as ms
from mlgoscope.core import limits
from mlgoscope.corpus import files, scanning
from mlgoscope.corpus.readers import logs
from tests.support import log_bytes, logged_rows, refused, written

# 10 is a newline byte, and ids pass from one digit to three.
USERS = np.arange(120) * 10
COLUMNS = {"callee_users": USERS, "cost_estimate": -USERS, "inlining_decision": USERS % 20 // 10}
LOG = log_bytes(COLUMNS)


def users(corpus):
    return corpus.to_frame()["callee_users"].tolist()


@pytest.mark.parametrize(
    ("name", "advisor", "rows"),
    [
        ("inliner", "inliner", 16_715),
        ("eviction", "eviction", 2_814),
        ("priority", "priority", 6_124),
        ("invented-rewards.log", "eviction", 311),
    ],
)
def test_real_logs_read_as_a_naive_reader_reads_them(data, name, advisor, rows):
    path = data / "logs" / name
    corpus = ms.load_corpus(path)
    assert (corpus.advisor.name, len(corpus), corpus.warnings) == (advisor, rows, ())
    naive = [row for log in sorted(path.rglob("*.log")) or [path] for row in logged_rows(log)]
    columns = corpus.to_columns(corpus.specs)
    for column in naive[0]:
        wanted = np.array([row[column] for row in naive]).ravel()
        np.testing.assert_array_equal(columns[column].ravel(), wanted.astype(columns[column].dtype))


@pytest.mark.parametrize(
    ("name", "decision", "dtype"),
    [
        ("inline", "inlining_decision", "i8"),
        ("evict", "index_to_evict", "i8"),
        ("priority", "priority", "f4"),
    ],
)
def test_a_channel_stream_takes_its_decisions_from_the_replies(data, name, decision, dtype):
    stream = data / f"logs/wire/clang-22-{name}-lparser.out"
    replies = np.fromfile(stream.with_suffix(".in"), dtype)
    np.testing.assert_array_equal(ms.load_corpus(stream).to_frame()[decision], replies)


@pytest.mark.parametrize("chunk", [37, 4096, 1 << 20])
def test_contexts_rewards_and_repeated_headers(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(logs, "_CHUNK_BYTES", chunk)
    monkeypatch.setattr(files, "_SMALL_BYTES", chunk)
    rewards = USERS.astype("f") / 4
    log = log_bytes(COLUMNS, {0: ["f"], 105: ["empty", "g"]}, rewards)
    frame = ms.load_corpus(written(tmp_path / "a.log", log * 2)).to_frame()
    assert frame["callee_users"].tolist() == [*USERS] * 2
    assert frame["reward"].tolist() == [*rewards] * 2
    assert frame["context"].tolist() == (["f"] * 105 + ["g"] * 15) * 2
    assert frame["observation"].tolist() == [*range(105), *range(15)] * 2


def test_a_context_is_any_text(tmp_path):
    names = ["_Z1fv.cold.1", "\x01-[View init]", 'say "hi"\\', "größe", "x" * 5000]
    log = log_bytes(COLUMNS, {row: [name] for row, name in enumerate(names)})
    assert (
        ms.load_corpus(written(tmp_path / "a.log", log)).to_frame()["context"][:5].tolist() == names
    )


def test_rows_that_were_cut_out_leave_the_others_their_ids(tmp_path):
    log = log_bytes(COLUMNS, rewards=USERS.astype("f"))
    start, end = (log.index(b'{"observation":%d}' % row) for row in (20, 25))
    frame = ms.load_corpus(written(tmp_path / "a.log", log[:start] + log[end:])).to_frame()
    left = [*range(20), *range(25, 120)]
    assert frame["observation"].tolist() == left
    assert frame["callee_users"].tolist() == frame["reward"].tolist() == [*USERS[left]]


def test_a_log_cut_anywhere_yields_its_complete_rows(tmp_path):
    start = LOG.index(b'{"observation":7}')
    for cut in range(start + 1, LOG.index(b'{"observation":8}')):
        corpus = ms.load_corpus(written(tmp_path / "a.log", LOG[:cut]))
        assert users(corpus) == [*USERS[:7]]
        assert "The 7 complete rows before it were read" in corpus.warnings[0]


def test_a_folder_is_read_in_path_order_and_other_files_are_named(tmp_path):
    for name, content in {
        "b/2.log": log_bytes({"callee_users": [2], "cost_estimate": [5]}),
        "a/1.log.gz": gzip.compress(log_bytes({"callee_users": [1], "node_count": [9]})),
        "a/empty.log": b"",
        "notes.txt": b"to do",
        "a.o": b"\x7fELF\0",
    }.items():
        written(tmp_path / name, content)
    corpus = ms.load_corpus(tmp_path)
    assert corpus.to_frame()[["module", "callee_users", "node_count"]].values.tolist() == [
        ["a/1.log.gz", 1, 9],
        ["b/2.log", 2, 0],
    ]
    assert corpus.warnings == ("Skipped 2 other files: a.o, notes.txt.",)


def test_a_zip_is_a_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("logs/a.log", LOG)
        archive.writestr("__MACOSX/._a.log", b"\0\5\26\7")
    corpus = ms.load_corpus(tmp_path / "logs.zip")
    assert (users(corpus), corpus.warnings) == ([*USERS], ())
    assert set(corpus.to_frame()["module"]) == {"logs/a.log"}


def test_a_corpus_too_large_to_keep_streams_and_notices_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "_KEPT_BYTES", 0)
    corpus = ms.load_corpus(written(tmp_path / "a.log", LOG))
    assert corpus.take([119, 3])["callee_users"].ravel().tolist() == [1190, 30]
    written(tmp_path / "a.log", LOG * 2)
    with refused("has changed since it was loaded"):
        corpus.to_frame()


def test_advisors_do_not_mix(tmp_path):
    written(tmp_path / "a.log", LOG)
    written(tmp_path / "b.log", log_bytes({"li_size": [1], "stage": [0]}))
    with refused(r"different advisors: inliner \(a.log\) and priority \(b.log\)"):
        ms.load_corpus(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LOG[:40], "ends inside its header"),
        (LOG.replace(b"\n", b"\r\n"), "damaged at byte"),
        (LOG.replace(b"int64_t", b"int63_t"), "unknown type int63_t"),
        (LOG.replace(b"[1]", b"[99999999999]"), "limit on one logged row"),
        (b'{"features":[{' + b" " * (2 << 20), "limit on a log's text lines"),
        (gzip.compress(LOG)[:-30], "Cannot read a.log"),
        (b"\x7fELF\0\0\0", "is not a corpus"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_log_is_refused_with_its_cause(tmp_path, content, message):
    with refused(message):
        ms.load_corpus(written(tmp_path / "a.log", content))


def test_a_gzip_bomb_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.Limit("unpacking", 100_000, "bytes"))
    with refused("limit on unpacking"):
        ms.load_corpus(written(tmp_path / "a.log.gz", gzip.compress(LOG * 200)))


_PIECES = st.binary(max_size=12) | st.sampled_from(
    [b"\n", b"{", b'"', b"-1", b"1e9", b"[]", b"null", b'{"observation":1}\n', b'{"outcome":0}\n']
)
_SEED = log_bytes({n: v[:12] for n, v in COLUMNS.items()}, rewards=np.ones(12, "f"))


@settings(max_examples=600, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, len(_SEED)), st.integers(0, 30), _PIECES), max_size=4))
def test_any_bytes_give_rows_or_a_message(tmp_path, edits):
    content = _SEED
    for start, length, replacement in edits:
        content = content[:start] + replacement + content[start + length :]
    try:
        corpus = ms.load_corpus(written(tmp_path / "a.log", content))
    except ms.MlgoscopeError as error:
        assert "a.log" in str(error)
    else:
        assert len(corpus.to_frame()) == len(corpus) <= content.count(b"observation")
