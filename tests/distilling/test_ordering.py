"""Policies that are made from a known order, against Python's own sorting."""

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.distilling.gist import gist_of
from mlgoscope.distilling.ordering import Key
from tests.support import log_bytes, onnx_file, refused, written

ROWS, SLOTS = 400, 33
KEPT_OUT = slice(300, None)
"""Of a single module, the last quarter."""


def read(model, columns, folder, contexts=None):
    return gist_of(model, ms.load_corpus(written(folder / "a.log", log_bytes(columns, contexts))))


def candidates():
    chance = np.random.default_rng(1)
    shape = ROWS, SLOTS
    mask = (chance.random(shape) < 0.25) | (np.arange(SLOTS) == SLOTS - 1)
    density = np.where(chance.random(shape) < 0.1, np.nan, chance.random(shape))
    return {
        "mask": mask.astype(np.int64),
        "is_hint": chance.integers(0, 2, shape) * mask,
        "use_def_density": np.where(mask, density, 0).astype("f"),
        "liverange_size": (chance.random(shape) * mask).astype("f"),
        "index_to_evict": np.zeros(ROWS, np.int64),
    }


def evictor(folder, hint=10, density=-1, size=0, nan=2, masked=-1000):
    """Weighs three features, with `nan` in place of NaN, and gives masked slots a fixed logit."""
    nodes = [
        ("Cast", "is_hint", "hints", {"to": 1}),
        ("Cast", "mask", "legal", {"to": 9}),
        ("Less", "use_def_density two", "is_number"),
        ("Where", "is_number use_def_density nan", "densities"),
        ("Mul", "hints hint", "a"),
        ("Mul", "densities density", "b"),
        ("Mul", "liverange_size size", "c"),
        ("Add", "a b", "ab"),
        ("Add", "ab c", "abc"),
        ("Where", "legal abc masked", "logits"),
        ("ArgMax", "logits", "index_to_evict", {"axis": 1, "keepdims": 0}),
    ]
    inputs = {n: (v.dtype, [1, SLOTS]) for n, v in candidates().items() if v.ndim == 2}
    weights = {"hint": hint, "density": density, "size": size, "nan": nan, "masked": masked}
    constants = {name: np.float32([[value]]) for name, value in (weights | {"two": 2}).items()}
    outputs = {"index_to_evict": ("int64", [1])}
    return ms.load_model(onnx_file(folder / "evict.onnx", nodes, inputs, outputs, constants))


def scorer(folder, size, stage):
    nodes = [
        ("Cast", "li_size", "sizes", {"to": 1}),
        ("Cast", "stage", "stages", {"to": 1}),
        ("Mul", "sizes a", "x"),
        ("Mul", "stages b", "y"),
        ("Add", "x y", "z"),
        ("Add", "z c", "priority"),
    ]
    inputs = {"li_size": ("int64", [1]), "stage": ("int64", [1])}
    weights = {"a": np.float32([size]), "b": np.float32([stage]), "c": np.float32([10_000])}
    return ms.load_model(
        onnx_file(folder / "p.onnx", nodes, inputs, {"priority": ("f", [1])}, weights)
    )


def live_ranges():
    chance = np.random.default_rng(2)
    return {
        "li_size": chance.integers(0, 900, ROWS),
        "stage": chance.integers(0, 3, ROWS),
        "weight": np.zeros(ROWS, "f"),
        "priority": np.zeros(ROWS, "f"),
    }


def sorted_first(columns, keys):
    """Each row's first legal slot."""

    def rank(row, slot, key):
        value = columns[key.feature][row].ravel()[slot]
        if np.isnan(value):
            return (-1 if key.nan_first else 1), 0
        return 0, -value if key.highest_first else value

    return np.array(
        [
            min(np.flatnonzero(mask), key=lambda slot: [rank(row, slot, key) for key in keys])
            for row, mask in enumerate(columns["mask"])
        ]
    )


@pytest.mark.parametrize(("nan", "nan_first"), [(2, False), (-2, True)])
def test_a_known_order_of_slots_comes_back(tmp_path, nan, nan_first):
    """Masked slots hold 0, and so would have the lowest density."""
    columns = candidates()
    found = read(evictor(tmp_path, nan=nan), columns, tmp_path)
    keys = Key("is_hint", True), Key("use_def_density", False, nan_first)
    assert found.keys == keys and found.contests == 100
    wanted = sorted_first(columns, keys)
    shares = [np.mean((sorted_first(columns, keys[:n]) == wanted)[KEPT_OUT]) for n in (0, 1)]
    assert found.agreements == (*shares, 1)


def test_no_order_gives_a_masked_slot(tmp_path):
    assert read(evictor(tmp_path, masked=1000), candidates(), tmp_path).agreements == (0,)


def test_the_first_legal_slot_needs_no_feature():
    found = gist_of(ms.load_model("first-unmasked"), ms.load_corpus("sample-eviction-logs"))
    assert (found.keys, found.agreements) == ((), (1,))


def test_a_known_order_of_scores_comes_back(tmp_path):
    found = read(scorer(tmp_path, 1, -1000), live_ranges(), tmp_path)
    assert found.keys == (Key("stage", False), Key("li_size", True))
    assert found.agreements[-1] == 1 and found.agreements[0] == pytest.approx(0.5, abs=0.1)


def test_scores_are_compared_only_within_a_function(tmp_path):
    columns = live_ranges() | {"stage": np.arange(ROWS) // 20 % 3}
    functions = {row: [f"f{row}"] for row in range(0, ROWS, 20)}
    found = read(scorer(tmp_path, -1, 1000), columns, tmp_path, functions)
    assert (found.keys, found.agreements[-1]) == ((Key("li_size", False),), 1)


def test_rows_that_show_no_order(tmp_path):
    with refused("different scores"):  # LLVM cuts them all to 10,000.
        read(scorer(tmp_path, 0.001, 0), live_ranges(), tmp_path)
    with refused("legal slot"):
        read(evictor(tmp_path), candidates() | {"mask": np.zeros((ROWS, SLOTS), int)}, tmp_path)


@pytest.mark.parametrize(
    ("advisor", "feature", "highest_first"),
    [("eviction", "use_def_density", False), ("priority", "li_size", True)],
)
def test_the_samples_show_what_they_imitate_on_real_logs(data, advisor, feature, highest_first):
    found = gist_of(ms.load_model(f"sample-{advisor}"), ms.load_corpus(data / "logs" / advisor))
    assert found.keys[0][:2] == (feature, highest_first)
