"""What was computed from a model or a corpus goes when it does."""

import gc
import weakref

import mlgoscope as ms
from mlgoscope.core import worker
from mlgoscope.core.limits import LOAD_SECONDS


def test_nothing_keeps_a_model_or_a_corpus_alive():
    model, corpus = ms.load_model("sample-inliner.onnx"), ms.load_corpus("sample-inliner-logs")
    ms.explain(model, corpus, 0).to_dict()
    ms.score(model, corpus).importance()
    ms.check(model, corpus)
    watched = [weakref.ref(each) for each in (ms.lower(model), model, model.graph, corpus)]
    del model
    gc.collect()
    assert [each() for each in watched] == [None, None, None, corpus]
    del corpus
    gc.collect()
    assert watched[-1]() is None


def test_a_worker_forgets_a_model_with_its_owner():
    def prepared():
        return worker.in_worker("Counting", LOAD_SECONDS, lambda: len(worker._prepared))

    gc.collect()
    before, model = prepared(), ms.load_model("sample-inliner.onnx")
    ms.decide(model, engine="source")
    assert prepared() == before + 1
    del model
    gc.collect()
    assert prepared() == before


def test_writing_to_a_table_changes_no_later_one():
    scores = ms.score("three-features", "sample-inliner-logs")
    first = scores.importance()
    first["importance"] = 0.0
    assert scores.importance()["importance"].max() > 0
