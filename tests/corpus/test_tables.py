import csv
import gzip

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from tests.support import log_bytes, refused, written

CLEAN = "callee_users,cost_estimate\n3,-15000\n1,20\n"
VALUES = [[3, -15000], [1, 20]]
NAMES = ["callee_users", "cost_estimate"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.upper(),
        CLEAN.replace("_", " ").title(),
        CLEAN.replace("callee", "feed_callee").replace("cost", "action_cost"),
        "Call sites, March\n\n" + CLEAN,
        "Call sites;\n;\n" + CLEAN.replace(",", ";"),
        "Call sites, March\n\n" + CLEAN.replace(",", ";"),
        "Title\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("3,", "3.0,"),
        CLEAN.replace(",", ";").replace("3;", "3,0;"),
        CLEAN.replace("-15000", "-1.5E+04"),
        CLEAN.replace("20", '"20"'),
        ',note,cost_estimate,callee_users\n0,"a, b",-15000,3\n1,,20,1\n',
    ],
)
def test_a_spreadsheet_s_table_reads_as_a_clean_one(tmp_path, text):
    frame = ms.load_corpus(written(tmp_path / "t [1]*.csv", text)).to_frame()
    assert frame[NAMES].values.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("1,20", ",20"),
            r"row 1 \(line 3 of the file\), column callee_users is empty",
        ),
        (CLEAN.replace("1,20", "1"), "row 1 .* column cost_estimate is empty"),
        ("Title\n\n" + CLEAN.replace("20", "2.5"), r"row 1 \(line 5 .* cost_estimate holds 2.5"),
        (CLEAN.replace("20", "#N/A"), "holds '#N/A', which is not a number"),
        (CLEAN.replace("20", "1e30"), "does not fit int64"),
        (CLEAN.replace("-15000", '"-15,000"'), "thousands separator"),
        (CLEAN.replace("20", "20,7"), "more cells than the header"),
        (CLEAN.replace("cost_estimate", "Callee Users"), "more than one column for callee_users"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("module,callee_users\ncafé.c,1\n".encode("cp1252"), "not UTF-8"),
        ("1,2\n3,4\n", "header row"),
        ("", "is empty"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_place(tmp_path, text, message):
    with refused(message):
        ms.load_corpus(written(tmp_path / "t.csv", text))


@pytest.mark.parametrize("text", ["Title\nx,y\n1.5,2\n", "A title, too\nx;y\n1,5;2\n"])
def test_a_table_without_llvm_s_features(tmp_path, text):
    frame = ms.load_corpus(written(tmp_path / "t.csv", text)).to_frame()
    assert frame[["x", "y"]].values.tolist() == [[1.5, 2]]


def test_large_integers_keep_their_digits(tmp_path):
    path = written(tmp_path / "t.csv", "callee_users\n9007199254740993\n3.0\n")
    assert ms.load_corpus(path).to_frame()["callee_users"].tolist() == [2**53 + 1, 3]


def test_typed_tables(tmp_path):
    frame = pd.DataFrame(VALUES, columns=NAMES)
    frame.to_parquet(tmp_path / "t.parquet")
    np.savez(tmp_path / "t.npz", **frame)
    written(tmp_path / "t.csv.gz", gzip.compress(CLEAN.encode()))
    for source in (frame, frame.astype(float), *tmp_path.iterdir()):
        assert ms.load_corpus(source).to_frame()[NAMES].values.tolist() == VALUES
    with refused("row 1, column callee_users is empty or NaN"):
        ms.load_corpus(frame.assign(callee_users=[1, None]))


def test_an_npz_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "t.npz", callee_users=np.array([{}], object))
    with refused("allow_pickle=False"):
        ms.load_corpus(tmp_path / "t.npz")


def test_the_acpo_table(data, inliner, expected):
    scores = ms.score(inliner, data / "tables/polybench-acpo.csv")
    assert scores.decisions.tolist() == expected("polybench-llvm11")["decision"].tolist()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_download_loads_back_unchanged(tmp_path, suffix):
    density = np.array([[[np.nan, 0.1, -np.inf]], [[1e-42, 16777217, 1 / 3]]], "f")
    columns = {
        "mask": np.ones((2, 1, 3), int),
        "use_def_density": density,
        "index_to_evict": [2, 0],
    }
    names = ['=cmd|"/c calc"!A1', "'a,b\n;c"]
    log = written(tmp_path / "@a.log", log_bytes(columns, {0: names[:1], 1: names[1:]}))
    ms.load_corpus(log).survey().save(tmp_path / f"saved.{suffix}")
    back = ms.load_corpus(tmp_path / f"saved.{suffix}").take([0, 1])
    assert (back["context"].tolist(), back["module"].tolist()) == (names, ["@a.log"] * 2)
    for name, values in columns.items():
        np.testing.assert_array_equal(back[name].ravel(), np.ravel(values), strict=True)
    if suffix == "csv":
        with (tmp_path / "saved.csv").open(newline="") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell[:1] in ("=", "@")]
