"""`explain --at`, where files share a name."""

import json
import os

import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.corpus.places import row_at
from tests.support import refused, written


def calls_in(*files):
    """One row for each, all on line 3."""
    return ms.load_corpus(pd.DataFrame({"file": files, "line": 3, "cost_estimate": 1}))


@pytest.mark.parametrize(
    ("path", "row"),
    [
        ("../util.c", 0),
        ("/project/util.c", 0),
        ("sub/util.c", 1),
        ("./sub/util.c", 1),
        ("other/../sub/util.c", 1),
        ("/project/sub/util.c", 1),
        ("main.c", 2),
        ("tests/main.c", 3),
        ("vector", 4),
    ],
)
def test_a_path_finds_its_own_file(path, row):
    files = "../util.c", "../sub/util.c", "main.c", "tests/main.c", "/usr/bin/../include/vector"
    assert row_at(calls_in(*files), f"{path}:3") == row


@pytest.mark.parametrize("namesake", ["../util.c", "util.c", "../../util.c", "../other/util.c"])
def test_a_file_without_decisions_is_not_taken_for_its_namesake(namesake):
    with refused(f"no decision in sub/util.c. It has some in {namesake}"):
        row_at(calls_in(namesake), "sub/util.c:3")


def test_a_path_that_fits_two_files_is_refused():
    with refused("util.c may be any of ../sub/util.c, ../util.c"):
        row_at(calls_in("../util.c", "../sub/util.c"), "util.c:3")


@pytest.mark.parametrize("each_in_its_folder", [False, True])
def test_a_recording_knows_which_file_a_name_means(tmp_path, clang, each_in_its_folder):
    """idle/util.c has no decision."""
    entries = []
    for folder in ("project", "project/sub", "project/idle"):
        name = folder.rpartition("/")[2]
        call = "0" if name == "idle" else "next(x)"
        text = (
            f"static int next(int x) {{ return x + 1; }}\n\nint {name}(int x) {{ return {call}; }}"
        )
        source = written(tmp_path / folder / "util.c", text)
        directory = source.parent if each_in_its_folder else tmp_path / "project/build"
        file = os.path.relpath(source, directory)
        words = [clang, "-Oz", "-c", file]
        entries.append({"directory": str(directory), "file": file, "arguments": words})
    build = written(tmp_path / "project/build/compile_commands.json", json.dumps(entries))
    ms.record(build, tmp_path / "out", jobs=1)
    corpus = ms.load_corpus(tmp_path / "out")
    callers = corpus.to_frame()["caller"]
    for path in ("project/util.c", "sub/util.c", f"{tmp_path}/project/sub/util.c"):
        assert callers[row_at(corpus, f"{path}:3")] == path.split("/")[-2]
    for path in ("idle/util.c", f"{tmp_path}/project/idle/util.c"):
        with refused("no decision in"):
            row_at(corpus, f"{path}:3")
    with refused("may be any of"):
        row_at(corpus, "util.c:3")
