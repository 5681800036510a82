"""A small file that unpacks to one huge line is refused before the line is in memory."""

import gzip
import tracemalloc
import zipfile

import pytest

import mlgoscope as ms
from tests.support import log_bytes, refused, written

MEGABYTE = b"1" * (1 << 20)


def assert_refused_in_little_memory(path, message, megabytes):
    tracemalloc.start()
    try:
        with refused(message):
            ms.load_corpus(path)
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "opening", "message"),
    [
        ("t.csv.gz", b"", "A line of t.csv.gz is over the limit on one logged row"),
        ("t.csv.gz", b'callee_users\n1\n"', "A line of t.csv.gz is over the limit"),
        ("t.log.gz", b'{"features":[{', "limit on a log's text lines"),
        ("t.log.gz", log_bytes({"callee_users": [1]}), "limit on a log's text lines"),
        ("t.yaml.gz", b"--- !Passed\nPass: ", "limit on one logged row"),
        ("t.gz", b"PK\x03\x04", "is not an .npz"),
    ],
)
def test_gzip(tmp_path, name, opening, message):
    content = gzip.compress(opening) + gzip.compress(MEGABYTE) * 2048
    assert_refused_in_little_memory(written(tmp_path / name, content), message, 100)


def test_a_quote_that_stays_open_over_endless_lines(tmp_path):
    lines = gzip.compress((b"1" * 1023 + b"\n") * 1024)
    path = written(tmp_path / "t.csv.gz", gzip.compress(b'callee_users\n"') + lines * 2048)
    assert_refused_in_little_memory(path, "quote on line 2", 100)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
def test_zip(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "t.zip", "w", method) as archive:
        archive.writestr("t.log", b'{"features":[{' + MEGABYTE * 48)
    assert_refused_in_little_memory(tmp_path / "t.zip", "limit on a log's text lines", 32)


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_of_a_rarer_method_loads(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "t.zip", "w", method) as archive:
        archive.writestr("t.log", log_bytes({"callee_users": range(500)}))
    assert ms.load_corpus(tmp_path / "t.zip").to_frame()["callee_users"].tolist() == [*range(500)]
