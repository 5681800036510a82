"""The C++ of an optimised model against the original's, both through LLVM's pipeline at -O2."""

from collections.abc import Iterator
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, reference
from mlgoscope.deploy.timing import measurements


def run(scratch: Path) -> Iterator[Figure]:
    for name, logs, target in (
        ("inliner-llvm11", "inliner", 15),
        ("eviction-untrained", "eviction", 5),
    ):
        result = ms.optimize(reference(f"models/{name}/model.tosa.mlir"), reference(f"logs/{logs}"))
        models = {"original": result.original, "optimised": result.model}
        for compiler in ("clang++-22", "g++"):
            before, after = measurements(models, result.corpus, [compiler])["µs per decision"]
            yield Figure(
                f"Optimised C++ against the original, `{name}`, {compiler}",
                before / after,
                f"{after:.3g} and {before:.3g} µs a decision",
                at_least=None if compiler == "g++" else target,
            )
