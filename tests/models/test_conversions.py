"""A TFLite model is converted once. What the cache then gives must be that same model."""

import json
import shutil

import pytest

import mlgoscope as ms
from mlgoscope.core import cache
from mlgoscope.ir.tosa_text import tosa_text
from mlgoscope.models import conversions, loading
from tests.support import written


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MLGOSCOPE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def path(data, tmp_path, home):
    return shutil.copy(data / "models/inliner-llvm11/model.tflite", tmp_path)


@pytest.fixture
def worker_calls(monkeypatch):
    calls, in_worker = [], loading.in_worker
    monkeypatch.setattr(loading, "in_worker", lambda *call: calls.append(1) or in_worker(*call))
    return calls


def described(model):
    return tosa_text(model.graph), model.source, model.digest, model.to_dict()


@pytest.mark.parametrize("name", ["inliner-llvm11", "eviction-untrained", "unroll-acpo"])
def test_the_second_load_needs_no_worker(data, home, worker_calls, name):
    converted = ms.load_model(data / "models" / name / "model.tflite")
    assert worker_calls
    worker_calls.clear()
    assert described(ms.load_model(data / "models" / name / "model.tflite")) == described(converted)
    assert not worker_calls


def test_other_contents_under_the_same_name(data, path):
    assert ms.load_model(path).advisor.name == "inliner"
    shutil.copyfile(data / "models/eviction-untrained/model.tflite", f"{path}.new")
    shutil.move(f"{path}.new", path)
    assert ms.load_model(path).advisor.name == "eviction"


def test_another_output_spec(path, tmp_path):
    for name in ("first", "second"):
        written(tmp_path / "output_spec.json", json.dumps([{"logging_name": name}]))
        assert ms.load_model(path).result.name == name


def test_another_converter(path, worker_calls, monkeypatch):
    ms.load_model(path)
    worker_calls.clear()
    monkeypatch.setattr(conversions, "version", lambda package: "0")
    ms.load_model(path)
    assert worker_calls


def test_an_edit_to_our_own_code(path, worker_calls, monkeypatch):
    ms.load_model(path)
    worker_calls.clear()
    monkeypatch.setattr(cache, "code_digest", lambda: "edited")
    ms.load_model(path)
    assert worker_calls


def test_a_damaged_entry_is_converted_again(path, home):
    wanted = described(ms.load_model(path))
    (entry,) = home.glob("derived/*.conversion")
    whole = entry.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 0x40
    for damaged in (flipped, whole[:1000], b""):
        entry.write_bytes(damaged)
        assert described(ms.load_model(path)) == wanted


def test_a_cache_that_cannot_be_written(path, home):
    written(home, "a file, where a folder should be")
    assert ms.load_model(path).graph
