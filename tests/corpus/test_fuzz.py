"""Whatever a file holds, it gives rows or an MlgoscopeError."""

import csv
import io
import random

import pytest

import mlgoscope as ms
from tests.corpus.tfrecords import example, framed, trace
from tests.fuzzing import mutations
from tests.support import written

pytestmark = pytest.mark.filterwarnings("ignore::mlgoscope.core.errors.MlgoscopeWarning")

TABLES = [
    b'module,callee_users,cost_estimate,inlining_decision\n"a,b",3,-15,1\nc,1,20,unknown\n',
    b"Title\r\n\r\nli_size;weight;line;reward\r\n1;0,5;7;1\r\n2;inf;8;nan\r\n",
    b"mask[0]\tmask[1]\tcontext\tx\n1\t0\t'=f\t1.5\n1\t1\tg\t2\n",
]
REMARK = b"""--- !Passed
Pass:            inline-ml
Name:            InliningSuccess
DebugLoc:        { File: 'a b.c', Line: 3, Column: 9 }
Function:        "caller"
Args:
  - Callee:          callee
  - callee_users:    '2'
  - cost_estimate:   '-15'
  - ShouldInline:    'true'
...
"""


def assert_rows_or_refusal(path, contents):
    outcomes = set()
    for content in contents:
        try:
            corpus = ms.load_corpus(written(path, content))
            assert len(corpus.to_frame()) == len(corpus)
            outcomes.add("rows")
        except ms.MlgoscopeError:
            outcomes.add("refused")
        except Exception as error:
            error.add_note(repr(content))
            raise
    assert outcomes == {"rows", "refused"}


def test_tables(tmp_path):
    pieces = b'" "" , ; \0 [0] [9] 1e999 99999999999999999999 - \xef\xbb\xbf \xd9\xa3 row'.split()
    contents = mutations(TABLES, [*pieces, b" ", b"\n", b"\r", b"\t", b"module"], 400)
    assert_rows_or_refusal(tmp_path / "t.csv", contents)


def test_tables_split_as_python_splits_them(tmp_path):
    rng = random.Random(0)
    for _ in range(100):
        rows = [["a" + "".join(rng.choices('a ,;"\n\r', k=5)) + "z", row] for row in range(4)]
        text = io.StringIO()
        writer = csv.writer(text, delimiter=rng.choice(",;"), quoting=rng.choice([0, 1]))
        writer.writerows([["module", "callee_users"], *rows])
        frame = ms.load_corpus(written(tmp_path / "t.csv", text.getvalue())).to_frame()
        assert frame[["module", "callee_users"]].values.tolist() == rows


def test_remarks(tmp_path):
    pieces = [b"'", b'"', b"\n", b"\n...\n", b": ", b"\\ud800", b"\\UFFFFFFFF", b"9" * 30, b"\0"]
    named = [REMARK.replace(b"callee_users", name) for name in (b"module", b"line", b"reward")]
    contents = [*named, *mutations([REMARK * 2, REMARK + named[0]], pieces, 500)]
    assert_rows_or_refusal(tmp_path / "r.yaml", contents)


def test_traces(tmp_path):
    rng = random.Random(0)
    names = ["action", "module_name", "reward", "mask", "li_size", "module", "observation", ""]
    steps = [[1], [2, 3], [0.5], [b"a"], [b"\xff", b""], []]

    def odd_trace():
        chosen = rng.sample(names, rng.randrange(4))
        return trace(**{name: [rng.choice(steps)] * rng.choice([0, 1, 2, 2]) for name in chosen})

    valid = example(li_size=[[1], [2]], action=[[1], [0]], module_name=[[b"a"]] * 2)
    pieces = [b"\x00", b"\x0a", b"\x12", b"\x1a", b"\xff" * 9]
    contents = [
        *(odd_trace() + odd_trace() for _ in range(200)),
        *map(framed, mutations([valid], pieces, 200)),
        *mutations([framed(valid) * 2], pieces, 100),
    ]
    assert_rows_or_refusal(tmp_path / "trace", contents)
