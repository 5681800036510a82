"""Time the generated C++ of several models on the same rows."""

from collections.abc import Mapping, Sequence

import pandas as pd

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.cpp import CompiledHeader
from mlgoscope.engines.drawn_rows import drawn_rows
from mlgoscope.engines.engine import with_unused
from mlgoscope.lowering.driver import lower_graph
from mlgoscope.models.model import Model

_ROWS = 2000
_ROUNDS = 5


def measurements(
    models: Mapping[str, Model], corpus: Corpus | None, compiler: Sequence[str] | None = None
) -> pd.DataFrame:
    """The best of several rounds at -O2. The models take turns, so that all meet the same noise."""
    first = next(iter(models.values()))
    feeds = Binding(first, corpus).sample(_ROWS)[1] if corpus else drawn_rows(first, _ROWS)
    rows = min(_ROWS, len(corpus)) if corpus else _ROWS
    inputs = with_unused(first, feeds, rows)
    headers, facts = [], []
    for model in models.values():
        lowering = lower_graph(model.require_graph("Timing"), keep="outcome")
        if lowering.cpp is None:
            raise MlgoscopeError(f"{model.name} has no C++ to time. {lowering.failure}")
        headers.append(CompiledHeader(lowering.cpp, len(inputs), model.result, compiler))
        size = lowering.footprint
        facts.append(
            (
                size and size.heap_allocations,
                size and size.weight_bytes,
                lowering.cpp.count("\n"),
                len(lowering.cpp),
            )
        )
    seconds = pd.DataFrame(
        [[header.timed(inputs, rows)[1] for header in headers] for _ in range(_ROUNDS)]
    ).min()
    frame = pd.DataFrame(
        facts, columns=["heap allocations", "weight bytes", "lines of C++", "bytes of C++"]
    )
    frame.insert(0, "µs per decision", seconds / rows * 1e6)
    frame.insert(0, "model", list(models))
    return frame
