import gzip

import pytest
import yaml

import mlgoscope as ms
from tests.advisors.unroll import unroll_files
from tests.corpus.tfrecords import trace
from tests.support import refused, written


def test_remarks_bring_the_decisions_and_names(data, inliner):
    path = data / "logs/remarks/lcode.opt.yaml"
    frame = ms.load_corpus(path).to_frame()
    assert len(frame) == 377
    assert ms.score(inliner, path).decisions.tolist() == frame["inlining_decision"].tolist()
    remarks = [
        (remark["Function"], remark["Args"][0]["Callee"], int(remark["DebugLoc"]["Line"]))
        for remark in yaml.load_all(path.read_text(), yaml.BaseLoader)
        if "ShouldInline" in remark["Args"][-1]
    ]
    assert list(frame[["caller", "callee", "line"]].itertuples(index=False)) == remarks


def test_remarks_cut_short(data, tmp_path):
    text = (data / "logs/remarks/lcode.opt.yaml").read_text()
    corpus = ms.load_corpus(written(tmp_path / "cut.yaml", text[:-100]))
    assert len(corpus) == 376
    assert "ends inside a remark" in corpus.warnings[0]


FIRST = trace(cost_estimate=[[-15000], [20]], callee_users=[[1], [300]], reward=[[0.5], [-2.0]])
SECOND = trace(cost_estimate=[[7]], callee_users=[[2]], reward=[[0.0]])


def test_traces(tmp_path):
    for content in (FIRST + SECOND, gzip.compress(FIRST + SECOND)):
        frame = ms.load_corpus(written(tmp_path / "trace", content)).to_frame()
        assert frame[["cost_estimate", "callee_users", "reward"]].values.tolist() == [
            [-15000, 1, 0.5],
            [20, 300, -2],
            [7, 2, 0],
        ]


def test_a_trace_of_tensors(tmp_path):
    content = trace(mask=[[1, 0, 1]], use_def_density=[[0.5, 0.0, 1.0]], index_to_evict=[[2]])
    corpus = ms.load_corpus(written(tmp_path / "trace", content))
    assert (corpus.advisor.name, corpus.slots) == ("eviction", 3)
    assert corpus.take([0])["use_def_density"].tolist() == [[0.5, 0, 1]]


def test_damaged_traces(tmp_path):
    corpus = ms.load_corpus(written(tmp_path / "trace", FIRST + SECOND[:-5]))
    assert len(corpus) == 2
    assert "Record 1 of trace is cut short" in corpus.warnings[0]
    with refused("Record 0 of trace is damaged"):
        ms.load_corpus(written(tmp_path / "trace", FIRST.replace(b"cost", b"lost")))


def test_the_cloning_trace(data):
    frame = ms.load_corpus(data / "cases/cloning-trace.tfrecord").to_frame()
    assert frame["inlining_decision"].tolist() == [1, 0, 0]
    assert frame["module"].tolist() == ["a.c"] * 3
    assert "action" not in frame


@pytest.mark.parametrize(
    ("features", "decision"),
    [
        ({"cost_estimate": [[5], [6]]}, "inlining_decision"),
        ({"mask": [[1, 1, 1], [1, 0, 1]]} | {"is_free": [[0, 0, 0]] * 2}, "index_to_evict"),
        ({"li_size": [[5], [6]]}, "priority"),
        ({"anything": [[5], [6]]}, "decision"),
    ],
)
def test_a_cloning_trace_of_any_advisor(tmp_path, features, decision):
    strings = {"module_name": [[b"a.c"], [b"\xff.c"]], "policy": [[b"x", b"y"], [b""], [b"z"]]}
    path = written(tmp_path / "trace", trace(**features, **strings, action=[[1], [0]]))
    frame = ms.load_corpus(path).to_frame()
    assert frame[[decision, "module"]].values.tolist() == [[1, "a.c"], [0, "\ufffd.c"]]


def test_a_cloning_trace_has_a_step_for_each_element(tmp_path):
    steps = [[1], [1], [0], [0], [1], [1]]
    content = trace(mask=steps, is_free=steps, progress=[[0.5], [1.0]], action=[[0], [2]])
    rows = ms.load_corpus(written(tmp_path / "trace", content)).take([0, 1])
    assert rows["mask"].tolist() == [[1, 1, 0], [0, 1, 1]]
    assert rows["index_to_evict"].tolist() == [[0], [2]]


def test_a_cloning_trace_of_a_user_s_advisor(tmp_path):
    model = ms.load_model(*unroll_files(tmp_path))
    content = trace(**{"input.1": [[5.0, 0.0, 0.0], [15.0, 0.0, 0.0]]}, action=[[0], [3]])
    path = written(tmp_path / "trace", content)
    for corpus in (path, ms.load_corpus(path)):
        assert ms.compare(model, corpus, "logged").differs.tolist() == [False, True]
