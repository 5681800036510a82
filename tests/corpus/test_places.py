"""`explain --at`, where files share a name."""

import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.corpus.places import row_at
from tests.support import refused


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
