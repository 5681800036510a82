"""Boosted trees from scikit-learn: lowering them, and a build with their plugin."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier

import mlgoscope as ms
from benchmarks.measuring import MLGOSCOPE, Figure, best_of, reference, seconds
from benchmarks.plugin import build_cost

TREES, DEPTH = 200, 6


def run(scratch: Path) -> Iterator[Figure]:
    path = scratch / "trees.onnx"
    features = _train(path)
    trees, sample = best_of(
        3,
        partial(_lowering, scratch, str(path), "--features", ",".join(features)),
        partial(_lowering, scratch, "sample-size"),
    )
    what = f"{TREES} trees of depth {DEPTH}"
    yield Figure(
        f"`lower` of {what}, against `sample-size`",
        trees / sample,
        f"{trees:.1f} and {sample:.1f} s",
        at_most=10,
    )
    yield build_cost(ms.load_model(path, features=features), what, scratch / "export", at_most=1.2)


def _train(path: Path) -> list[str]:
    """Fit the trees to LLVM 11's policy, on the features that it reads, and give their names."""
    teacher = ms.load_model(reference("models/inliner-llvm11/model.tflite"))
    logs = ms.load_corpus(reference("logs/inliner"))
    features = [spec.name for spec in teacher.used_features]
    batches = [np.hstack([batch[name] for name in features]) for batch in logs.batches(features)]
    rows = np.vstack(batches).astype(np.float32)
    trees = GradientBoostingClassifier(n_estimators=TREES, max_depth=DEPTH, random_state=0)
    trees.fit(rows, ms.score(teacher, logs).decisions)
    path.write_bytes(to_onnx(trees, rows[:1]).SerializeToString())
    return features


def _lowering(scratch: Path, *arguments: str) -> float:
    """The command, from its start to its files, with an empty cache."""
    with TemporaryDirectory(dir=scratch) as folder:
        command = [MLGOSCOPE, "lower", *arguments, "--pipeline", "llvm", "-o", "output"]
        settings = os.environ | {"MLGOSCOPE_CACHE": f"{folder}/cache"}
        return seconds(partial(subprocess.check_output, command, cwd=folder, env=settings))
