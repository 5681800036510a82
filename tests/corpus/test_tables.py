import csv
import gzip

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.corpus import scanning
from mlgoscope.corpus.readers import csv_text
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
        CLEAN.replace("3,", "3,  ").replace("-15000", '"-15000" '),
        CLEAN.replace("20", "20,,"),
        'callee_users,note,cost_estimate\n3,5" disk,-15000\n1, "a, ""b""\nc",20\n',
        'callee_users,note,cost_estimate\n3,"big" one,-15000\n1,"",20\n',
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
        (CLEAN.replace("20", "0x10"), "holds '0x10', which is not a number"),
        ('note,callee_users\r\n"a\r\nb",1\r\n\r\nc,x\r\n', r"row 1 \(line 5 of the file"),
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


@pytest.mark.parametrize(
    "text", ["Title\nx,y\n1.5,2\n", "A title, too\nx;y\n1,5;2\n", ",x,y\n0,1.5,2\n"]
)
def test_a_table_without_llvm_s_features(tmp_path, text):
    frame = ms.load_corpus(written(tmp_path / "t.csv", text)).to_frame()
    assert frame[["x", "y"]].values.tolist() == [[1.5, 2]]


def test_names_lose_the_spaces_around_separators(tmp_path):
    path = written(tmp_path / "t.csv", "callee_users , module , context\n1 , a b.c , f\n")
    assert ms.load_corpus(path).to_frame()[["module", "context"]].values.tolist() == [
        ["a b.c", "f"]
    ]


@pytest.mark.parametrize(
    "text",
    [
        "module,callee_users\na,1\nb,2\nTotal,3\n",
        "module,callee_users,cost_estimate\na,1,0\nb,2,0\n,,\nTotal,3,\n,,\n",
        "cost_estimate,callee_users\n0,1\n0,2\nTotal,3\n",
        ",module,callee_users\n0,a,1\n1,b,2\n,Total,3\n",
    ],
)
def test_a_row_of_totals_is_left_out(tmp_path, text):
    with pytest.warns(UserWarning, match="ends in a row called “Total”, which was left out"):
        corpus = ms.load_corpus(written(tmp_path / "t.csv", text))
    assert corpus.to_frame()["callee_users"].tolist() == [1, 2]


def test_a_typed_table_s_totals_are_left_out(tmp_path):
    frame = pd.DataFrame({"callee_users": [1, 2, 3]}, index=["a", "b", "Total"])
    frame.reset_index(names="module").to_parquet(tmp_path / "t.parquet")
    for table in (frame, tmp_path / "t.parquet"):
        with pytest.warns(UserWarning, match="left out"):
            assert ms.load_corpus(table).to_frame()["callee_users"].tolist() == [1, 2]


def test_a_function_called_sum_is_data(tmp_path):
    text = "context,callee_users\nsum,1\nsum,2\n"
    assert len(ms.load_corpus(written(tmp_path / "t.csv", text))) == 2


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


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("notes", "line"),
    [
        (['"a', "b", "c"], 2),
        (["a", "b", '"c'], 4),
        (["a", ' "b', "c"], 3),
        (['"a', "b", '"c'], 2),
        (['"a', '"b"', '"c"'], 2),
        (["a", '"b""', "c"], 3),
    ],
)
def test_an_unclosed_quote_is_refused_with_its_line(tmp_path, notes, line, newline, separator):
    lines = [f"callee_users{separator}module", *(f"1{separator}{note}" for note in notes)]
    with refused(f"quote on line {line} that is not closed"):
        ms.load_corpus(written(tmp_path / "t.csv", newline.join(lines)))


def test_two_stray_quotes_that_pair_up_are_warned_of(tmp_path):
    path = written(tmp_path / "t.csv", 'module,callee_users\n"a,1\nb,2\nc",3\n')
    with pytest.warns(UserWarning, match="quoted cell from line 2 to line 4"):
        assert len(ms.load_corpus(path)) == 1


def test_cells_and_lines_carry_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_text, "_BLOCK_CHARACTERS", 37)
    modules = ["a\r\n" * (row % 20) + '"b"' for row in range(60)]
    frame = pd.DataFrame({"module": modules, "callee_users": range(60), "cost_estimate": 0})
    text = frame.to_csv(index=False, lineterminator="\r\n")
    loaded = ms.load_corpus(written(tmp_path / "t.csv", text)).to_frame()
    assert loaded[list(frame)].values.tolist() == frame.values.tolist()
    with refused(rf"row 60 \(line {len(text.splitlines()) + 1} of"):
        ms.load_corpus(written(tmp_path / "t.csv", text + "c,x,0"))


def test_small_integers_are_kept_in_little_room_and_come_back_whole(tmp_path, monkeypatch):
    extremes = [127, 128, -128, -129, 2**15, 2**31, 2**63 - 1, -(2**63)]
    frame = pd.DataFrame({f"c{i}": [0] * 1999 + [value] for i, value in enumerate(extremes)})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    monkeypatch.setattr(scanning, "_KEPT_BYTES", frame.to_numpy().nbytes)
    corpus = ms.load_corpus(path)
    path.unlink()
    pd.testing.assert_frame_equal(corpus.to_frame()[list(frame)], frame)
