"""A folder of checkpoints, against pandas' reading of the rules or weights in them."""

import json
import shutil
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.models.checkpoints import checkpoints_in
from tests.advisors.unroll import ELEMENTS, advisor_text, unroll_files
from tests.cli.test_commands import as_json
from tests.support import MLGOSCOPE, ROOT, log_bytes, onnx_file, refused, run, written

LOGS = "sample-inliner-logs"
LIMITS = {"step-2": 5, "step-9": 50, "step-10": 20}
INLINERS = {"ckpt-2": "three-features", "ckpt-10": "sample-inliner", "ckpt-30": "three-features"}


def copied(folder, samples):
    folder.mkdir(exist_ok=True)
    for name, sample in samples.items():
        shutil.copy(ROOT / f"sample_models/{sample}.tosa.mlir", folder / f"{name}.mlir")
    return folder


def linear(path, **weights):
    """A scorer: the weighted sum of its inputs."""
    nodes = [("Mul", f"{name} w_{name}", f"p_{name}") for name in weights]
    nodes.append(("Add", " ".join(f"p_{name}" for name in weights), "score"))
    constants = {f"w_{name}": np.float32([weight]) for name, weight in weights.items()}
    return onnx_file(
        path, nodes, dict.fromkeys(weights, ("f", [1])), {"score": ("f", [1])}, constants
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    for name, limit in LIMITS.items():
        rules = [f"if cost_estimate < {limit} then 1", f"if cost_estimate >= {limit} then 0"]
        ms.patch("three-features", output=folder / f"{name}.mlir", rules=rules)
    return folder


def test_each_step_is_held_against_the_one_before(folder):
    rows = ms.load_corpus(LOGS).to_frame()
    cost = rows["cost_estimate"]
    answer = json.loads(run(MLGOSCOPE, "compare", folder, LOGS, "--json"))["checkpoints"]
    assert [step["name"] for step in answer] == [f"{name}.mlir" for name in LIMITS]
    assert [step["step"] for step in answer] == [2, 9, 10]
    changed = [None, cost.between(5, 49).sum(), cost.between(20, 49).sum()]
    assert [step["changed"] for step in answer] == changed
    assert answer[1]["inline"] == pytest.approx((cost < 50).mean())
    agreed = ((cost < 50) == rows["inlining_default"]).mean()
    assert answer[1]["heuristic_agreement"] == pytest.approx(agreed)
    result = ms.compare(folder, LOGS)
    first, second, _ = LIMITS
    assert f"largest change is from {first}.mlir to {second}.mlir: {changed[1]:,} of" in str(result)
    assert cost[result.flipping()["row"]].between(20, 49).all() and "keep flipping" in str(result)


def test_any_two_steps_open_as_a_pair(folder):
    result, cost = ms.compare(folder, LOGS), ms.load_corpus(LOGS).to_frame()["cost_estimate"]
    pair = result.pair(2, "step-10.mlir")
    assert pair.directions().to_numpy().tolist() == [
        ["do not inline", "inline", cost.between(5, 19).sum()]
    ]
    with refused("has no checkpoint 3"):
        result.pair(2, 3)


def test_a_folder_has_no_other_side(folder):
    with refused("each is compared with the one before"):
        ms.compare(folder, LOGS, "three-features")


def test_scores_change_by_their_rank_within_a_function(tmp_path):
    for step, weights in enumerate([(1, 0), (3, 0), (0, 1), (1, 0)]):
        linear(tmp_path / f"{step}.onnx", **dict(zip("ab", weights, strict=True)))
    # In f, b reverses a's order about the middle row. In g, it keeps it.
    columns = {"a": np.float32([1, 2, 3, 4, 5]), "b": np.float32([9, 8, 7, 1, 2])}
    log = written(tmp_path / "rows.log", log_bytes(columns, {0: ["f"], 3: ["g"]}))
    result = ms.compare(tmp_path, log)
    steps = result.to_dict()["checkpoints"]
    assert [step["changed"] for step in steps] == [None, 0, 2, 2]
    assert [step["median"] for step in steps] == [3, 9, 7, 3]
    assert result.flipping()[["row", "flips"]].to_numpy().tolist() == [[0, 2], [2, 2]]
    assert result.importance().loc["b"].tolist() == [0, 0, 1, 0]
    assert list(result.importance(most=2)) == ["0.onnx", "3.onnx"]
    assert "features that matter most" in result._repr_html_()


def test_eviction_counts_slots_and_has_no_heuristic(tmp_path):
    samples = {"1": "first-unmasked", "2": "sample-eviction"}
    masks = np.stack(ms.load_corpus("sample-eviction-logs").to_frame()["mask"])
    scores = ms.score("sample-eviction", "sample-eviction-logs")
    result = ms.compare(copied(tmp_path, samples), "sample-eviction-logs")
    last = result.to_dict()["checkpoints"][1]
    assert last["changed"] == ((scores.decisions != masks.argmax(axis=1)) & ~scores.ties).sum()
    assert last["evict"] == pytest.approx((scores.decisions != masks.shape[1] - 1).mean())
    assert last["confidence"] == pytest.approx(scores.confidence.mean())
    assert last["heuristic_agreement"] is None and "heuristic" not in str(result)


def test_a_folder_takes_the_user_s_advisor(tmp_path):
    model, advisor = unroll_files(tmp_path)
    shutil.copy(model, tmp_path / "unroll2.onnx")
    advisor.write_text(advisor_text(["keep", "changed", "four times", "eight times"]))
    table = written(tmp_path / "rows.csv", f"{','.join(ELEMENTS)}\n5,1,0\n15,1,0\n15,2,0\n35,1,0\n")
    last = as_json("compare", tmp_path, table, "--advisor", advisor)["checkpoints"][1]
    assert [last[key] for key in ("changed", "keep", "changed rate")] == [0, 0.25, 0.5]


def test_what_holds_no_model_is_passed_over(tmp_path):
    copied(tmp_path, INLINERS)
    for name in ("notes.txt", "ckpt-3.index", ".ckpt-4.mlir", "logs/events.out"):
        written(tmp_path / name, "no model")
    shutil.make_archive(tmp_path / "logs", "gztar", tmp_path / "logs")
    shutil.copy(ROOT / f"sample_models/corpora/{LOGS}.zip", tmp_path)
    with zipfile.ZipFile(tmp_path / "ckpt-11.zip", "w") as release:
        release.write(tmp_path / "ckpt-2.mlir", "policy/model.tosa.mlir")
    found = [path.name for path in checkpoints_in(tmp_path)]
    assert found == ["ckpt-2.mlir", "ckpt-10.mlir", "ckpt-11.zip", "ckpt-30.mlir"]


@pytest.mark.parametrize("file", ["ckpt-5.tflite", "ckpt-5.zip", "ckpt-5/output_spec.json"])
def test_a_damaged_checkpoint_is_named(tmp_path, file):
    written(copied(tmp_path, INLINERS) / file, "PK, cut short")
    with refused("Cannot load ckpt-5"):
        ms.compare(tmp_path, LOGS)


@pytest.mark.parametrize("stray", ["sample-eviction", "sample-priority"])
def test_a_checkpoint_of_another_kind_is_named_even_if_it_is_first(tmp_path, stray):
    with refused("^ckpt-1.mlir does not belong.* but ckpt-2.mlir gives the inliner"):
        ms.compare(copied(tmp_path, INLINERS | {"ckpt-1": stray}), LOGS)


def test_a_checkpoint_with_another_shape_is_named(tmp_path):
    linear(tmp_path / "1.onnx", a=1, b=1)
    nodes = [("ReduceMax", "a", "score")]
    onnx_file(tmp_path / "2.onnx", nodes, {"a": ("f", [3])}, {"score": ("f", [1])})
    with refused("checkpoint 2.onnx. a has the shape"):
        ms.compare(tmp_path, pd.DataFrame({"a": [1.0], "b": [2.0]}))


@pytest.mark.parametrize(
    ("sample", "advisor"), [("three-features", "inliner"), ("sample-priority", "priority")]
)
def test_memory_does_not_grow_as_rows_times_checkpoints(tmp_path, sample, advisor):
    rows = 100_000
    frame = ms.load_corpus(f"sample-{advisor}-logs").to_frame()
    names = [spec.name for spec in ms.load_model(sample).used_inputs]
    corpus = ms.load_corpus(frame[names].sample(rows, replace=True, random_state=0))

    def peak(count, corpus):
        folder = copied(tmp_path / str(count), dict.fromkeys(range(count), sample))
        tracemalloc.start()
        try:
            ms.compare(folder, corpus)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    ms.score(sample, corpus)
    few = ms.load_corpus(frame[names].head(10))
    models = peak(9, few) - peak(3, few)
    assert peak(9, corpus) - peak(3, corpus) - models < 6 * rows  # A byte a row for each.
