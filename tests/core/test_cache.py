import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import mlgoscope as ms
from mlgoscope.core import cache, limits


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MLGOSCOPE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def holding(key, text):
    return cache.cached_file(key, lambda path: path.write_text(text))


def test_a_file_is_built_once_and_again_after_deletion(home):
    assert holding("a", "first").read_text() == "first"
    assert holding("a", "second").read_text() == "first"
    shutil.rmtree(home)
    assert holding("a", "third").read_text() == "third"


def test_the_least_recently_used_file_goes_first(monkeypatch):
    monkeypatch.setattr(limits, "CACHE_BYTES", limits.Limit("the cache", 25, "bytes"))
    old, unused = holding("old", "x" * 10), holding("unused", "x" * 10)
    os.utime(old, (1, 1))
    os.utime(unused, (2, 2))
    holding("old", "")
    new = holding("new", "x" * 10)
    assert [path.exists() for path in (old, unused, new)] == [True, False, True]


def test_a_kill_in_mid_write_leaves_no_entry_and_no_lock():
    script = (
        "import os; from mlgoscope.core import cache\n"
        "cache.cached_file('a', lambda path: (path.write_text('half'), os.kill(os.getpid(), 9)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert holding("a", "whole").read_text() == "whole"


def test_two_users_share_one_build():
    builds = []

    def build(path):
        builds.append(path)
        path.write_text("half")
        time.sleep(0.2)
        path.write_text("whole")

    with ThreadPoolExecutor() as threads:
        texts = list(threads.map(lambda _: cache.cached_file("a", build).read_text(), range(2)))
    assert (texts, len(builds)) == (["whole", "whole"], 1)


def test_parts_do_not_run_together():
    distinct = [
        (1, 23),
        (12, 3),
        (b"1", b"23"),
        (b"12", b"3"),
        ("123",),
        (123,),
        (b"123",),
        (1, 2, 3),
    ]
    assert len({cache.digest(*parts) for parts in distinct}) == len(distinct)


def test_an_upgrade_serves_nothing_old(monkeypatch):
    cache.store("kept", "old")
    assert (cache.load("kept", str), holding("a", "old").read_text()) == ("old", "old")
    monkeypatch.setattr(cache, "code_digest", lambda: "a later release")
    assert (cache.load("kept", str), holding("a", "new").read_text()) == (None, "new")


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-2] + b"xx"])
def test_a_damaged_entry_is_made_again(home, damage):
    cache.store("kept", "whole")
    holding("a", "whole")
    for path in home.glob("derived/*"):
        if not path.suffix:
            path.write_bytes(damage(path.read_bytes()))
    assert (cache.load("kept", str), holding("a", "again").read_text()) == (None, "again")


def test_a_survey_outlives_damage_to_its_file(home):
    survey = ms.load_corpus("sample-inliner-logs").survey()
    whole = survey.decisions()
    (path,) = home.glob("derived/*.parquet")
    path.write_bytes(path.read_bytes()[:1000])
    assert survey.decisions().equals(whole)
