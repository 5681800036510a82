"""`score` on one core, against its matrix products alone and against LLVM's generated C++."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import mlgoscope as ms
from benchmarks.measuring import Figure, best_of, inliner_logs, on_cores, reference, seconds
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.cpp import CompiledHeader
from mlgoscope.engines.engine import with_unused
from mlgoscope.engines.source import prepare_source

_ROUNDS = 11
_SLOW_ROWS = 1000
"""What the engines that take a row at a time are timed on."""
_FLOOR_BLOCKS = (256, 1024, 4096)

Timer = Callable[[], float]
"""Gives seconds for each row."""
Targets = tuple[float | None, float | None]
"""The most time against the floor, and the least speed against the C++."""


def run(scratch: Path) -> Iterator[Figure]:
    yield from _scoring("inliner-llvm11", inliner_logs(scratch, 100_000), (5, 40), (9, 30))
    yield from _scoring("eviction-untrained", reference("logs/eviction"), (2.5, 10), (None, None))


def _scoring(name: str, logs: Path, when_loaded: Targets, from_files: Targets) -> Iterator[Figure]:
    model, corpus = ms.load_model(reference(f"models/{name}/model.tosa.mlir")), ms.load_corpus(logs)
    runtimes = dict(_runtimes(name, corpus))
    timers = {
        "loaded": lambda: seconds(ms.score, model, corpus) / len(corpus),
        "files": lambda: seconds(ms.score, model, logs) / len(corpus),
        "C++": _cpp(model, corpus),
        **{f"floor {block}": _floor(model, len(corpus), block) for block in _FLOOR_BLOCKS},
        **runtimes,
    }
    with on_cores(1), threadpool_limits(1):
        times = dict(zip(timers, best_of(_ROUNDS, *timers.values()), strict=True))
    floor, shipped = min(times[f"floor {block}"] for block in _FLOOR_BLOCKS), times["C++"]

    def basis(time: float, against: float) -> str:
        return f"{time * 1e6:.3g} and {against * 1e6:.3g} µs a row"

    for work, time, most, least in (
        ("`score` of a loaded corpus", times["loaded"], *when_loaded),
        ("`score` from the log files", times["files"], *from_files),
    ):
        work = f"{work}, `{name}`"
        yield Figure(f"{work}, against the floor", time / floor, basis(time, floor), at_most=most)
        yield Figure(
            f"{work}, speed against LLVM's C++", shipped / time, basis(time, shipped), least
        )
    for runtime in runtimes:
        time = times[runtime]
        work = f"{runtime}, `{name}`, speed against LLVM's C++"
        yield Figure(work, shipped / time, basis(time, shipped))


def _floor(model: ms.Model, rows: int, block: int) -> Timer:
    """The dense layers as float32 products, for every slot, in blocks that stay in the cache."""
    assert model.structure
    rng, products = np.random.default_rng(0), []
    for layer in model.structure.dense.values():
        weights = np.ascontiguousarray(layer.weights, np.float32)
        values = rng.random((block, len(weights)), np.float32)
        products.append((values, weights, values @ weights))
    blocks = rows * max(1, model.slots) // block

    def multiply() -> None:
        for _ in range(blocks):
            for values, weights, result in products:
                np.matmul(values, weights, out=result)

    return lambda: seconds(multiply) / (blocks * block) * max(1, model.slots)


def _cpp(model: ms.Model, corpus: ms.Corpus) -> Timer:
    cpp = str(ms.lower(model, "llvm").cpp)
    header = CompiledHeader(cpp, len(model.inputs), model.result, ["clang++-22"])
    inputs = with_unused(model, Binding(model, corpus).sample(_SLOW_ROWS)[1], _SLOW_ROWS)
    return lambda: header.timed(inputs, _SLOW_ROWS)[1] / _SLOW_ROWS


def _runtimes(name: str, corpus: ms.Corpus) -> Iterator[tuple[str, Timer]]:
    def timer(work: Callable[..., object], inputs: object) -> float:
        return seconds(work, inputs, _SLOW_ROWS) / _SLOW_ROWS

    for path in sorted(reference(f"models/{name}").glob("model.*")):
        model = ms.load_model(path)
        if model.source:
            inputs = with_unused(model, Binding(model, corpus).sample(_SLOW_ROWS)[1], _SLOW_ROWS)
            yield model.source.runtime, partial(timer, prepare_source(model.source), inputs)
