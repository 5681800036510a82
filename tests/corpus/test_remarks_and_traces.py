import gzip
import struct

import numpy as np
import yaml

import mlgoscope as ms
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


def _varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, content):
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _masked_crc(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def _trace(**lists):
    """A SequenceExample in a TFRecord frame, by the field numbers of TensorFlow's feature.proto."""

    def step(values):
        if isinstance(values[0], float):
            return _field(2, _field(1, np.array(values, "f").tobytes()))
        return _field(3, _field(1, b"".join(map(_varint, values))))

    entries = [
        _field(1, name.encode()) + _field(2, b"".join(_field(1, step(each)) for each in steps))
        for name, steps in lists.items()
    ]
    example = _field(2, b"".join(_field(1, entry) for entry in entries))
    length = struct.pack("<Q", len(example))
    return length + _masked_crc(length) + example + _masked_crc(example)


FIRST = _trace(cost_estimate=[[-15000], [20]], callee_users=[[1], [300]], reward=[[0.5], [-2.0]])
SECOND = _trace(cost_estimate=[[7]], callee_users=[[2]], reward=[[0.0]])


def test_traces(tmp_path):
    for content in (FIRST + SECOND, gzip.compress(FIRST + SECOND)):
        frame = ms.load_corpus(written(tmp_path / "trace", content)).to_frame()
        assert frame[["cost_estimate", "callee_users", "reward"]].values.tolist() == [
            [-15000, 1, 0.5],
            [20, 300, -2],
            [7, 2, 0],
        ]


def test_a_trace_of_tensors(tmp_path):
    trace = _trace(mask=[[1, 0, 1]], use_def_density=[[0.5, 0.0, 1.0]], index_to_evict=[[2]])
    corpus = ms.load_corpus(written(tmp_path / "trace", trace))
    assert (corpus.advisor.name, corpus.slots) == ("eviction", 3)
    assert corpus.take([0])["use_def_density"].tolist() == [[0.5, 0, 1]]


def test_damaged_traces(tmp_path):
    corpus = ms.load_corpus(written(tmp_path / "trace", FIRST + SECOND[:-5]))
    assert len(corpus) == 2
    assert "Record 1 of trace is cut short" in corpus.warnings[0]
    with refused("Record 0 of trace is damaged"):
        ms.load_corpus(written(tmp_path / "trace", FIRST.replace(b"cost", b"lost")))
