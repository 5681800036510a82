"""`score` on one thread, against LLVM's generated C++ and the source runtimes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

import mlgoscope as ms
from benchmarks.measuring import Figure, best_of, inliner_logs, reference, seconds
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.binding import Binding, with_unused
from mlgoscope.engines.cpp import CompiledHeader
from mlgoscope.engines.source import prepare_source

_SLOW_ROWS = 2000
"""What the engines that take a row at a time are timed on."""


def run(scratch: Path) -> Iterator[Figure]:
    yield from _against_cpp("inliner-llvm11", ms.load_corpus(inliner_logs(scratch, 100_000)), 40)
    yield from _against_cpp("eviction-untrained", ms.load_corpus(reference("logs/eviction")), 10)


def _against_cpp(name: str, corpus: Corpus, target: float) -> Iterator[Figure]:
    model = ms.load_model(reference(f"models/{name}/model.tosa.mlir"))
    feeds = Binding(model, corpus).sample(_SLOW_ROWS)[1]
    cpp = str(ms.lower(model, "llvm").cpp)
    header = CompiledHeader(cpp, len(model.inputs), model.result, ["clang++-22"])
    timers = {
        "C++": lambda: (
            header.timed(with_unused(model, feeds, _SLOW_ROWS), _SLOW_ROWS)[1] / _SLOW_ROWS
        ),
        "`score`": lambda: seconds(partial(ms.score, model, corpus)) / len(corpus),
    }
    for path in sorted(reference(f"models/{name}").glob("model.*")):
        if (trained := ms.load_model(path)).source:
            inputs = with_unused(
                trained, Binding(trained, corpus).sample(_SLOW_ROWS)[1], _SLOW_ROWS
            )
            work = partial(prepare_source(trained.source), inputs, _SLOW_ROWS)
            timers[trained.source.runtime] = partial(lambda work: seconds(work) / _SLOW_ROWS, work)
    with threadpool_limits(1):
        times = dict(zip(timers, best_of(7, *timers.values()), strict=True))
    shipped = times.pop("C++")
    for engine, time in times.items():
        yield Figure(
            f"{engine} against LLVM's C++, `{name}`",
            shipped / time,
            f"{time * 1e6:.3g} and {shipped * 1e6:.3g} µs a row",
            at_least=target if engine == "`score`" else None,
        )
