"""Choose an engine by name."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, suggestion
from mlgoscope.core.worker import Resident
from mlgoscope.engines.batch import BatchEngine
from mlgoscope.engines.drawn_rows import drawn_rows
from mlgoscope.engines.outputs import Outputs, softmax
from mlgoscope.engines.source import prepare_source
from mlgoscope.ir.graph import Graph
from mlgoscope.ir.specs import Array, Columns, TensorSpec, take
from mlgoscope.ir.tosa_text import tosa_text
from mlgoscope.models.model import Model

Engine = Callable[[Columns, int], Outputs]
"""Takes each used feature's values, and the number of rows, since a model may use none."""

Native = Callable[[list[Array], int], Array]
_WORKER_VALUES = 1 << 21
_MOST_ROUNDING = 0.1
_PROBE_ROWS = 16


def engine_for(model: Model, name: str = "batch") -> Engine:
    if name not in ENGINES:
        raise MlgoscopeError(f"There is no engine called {name}. {suggestion(name, ENGINES)}")
    model.require_decision()
    engine = _prepared(model, name)

    def run(feeds: Columns, rows: int) -> Outputs:
        if rows:
            return engine(model.packed(feeds), rows)
        logits = np.empty((0, model.choices), np.float32) if model.choices else None
        return Outputs(np.empty(0, np.float32 if model.kind == "scorer" else np.int64), logits)

    return run


def with_unused(model: Model, feeds: Columns, rows: int) -> list[Array]:
    """Every input in order, for the engines that need even those that nothing reads."""
    inputs = model.packed(feeds)
    return [
        np.ascontiguousarray(inputs[s.name]) if s.name in inputs else s.zeros(rows)
        for s in model.inputs
    ]


def _prepared(model: Model, name: str) -> Engine:
    return model.memo.get(("engine", name), partial(ENGINES[name], model))


def probabilities(model: Model, logits: Array) -> Array:
    ends_in_softmax = model.memo.get("ends in softmax", partial(_gives_probabilities, model))
    return logits if ends_in_softmax else softmax(logits)


def confidence(model: Model, outputs: Outputs) -> Array:
    """The probability of the decision taken; NaN unless the model is a chooser."""
    if outputs.logits is None:
        return np.full(len(outputs.decisions), np.nan, np.float32)
    return np.asarray(probabilities(model, outputs.logits).max(axis=1, initial=0))


def _gives_probabilities(model: Model) -> bool:
    """Whether the model ends in a softmax or its like, judged by a few rows."""
    try:
        logits = engine_for(model)(drawn_rows(model, _PROBE_ROWS), _PROBE_ROWS).logits
    except MlgoscopeError:
        return False  # Made-up rows may divide by zero where real ones do not.
    with np.errstate(all="ignore"):
        if logits is None or not (logits >= 0).all():
            return False
        # A quantised softmax rounds each share to a step of 8 or 16 bits.
        steps = [step for step in (2**-8, 2**-15) if not (logits % step).any()]
        slack = 1e-4 + logits.shape[1] * max(steps, default=0)
        return bool(np.allclose(logits.sum(axis=1), 1, atol=min(slack, _MOST_ROUNDING)))


def _batch(model: Model) -> Engine:
    if model.structure is None:
        return _source(model)
    try:
        return BatchEngine(model.structure)
    except MlgoscopeError:
        if model.source is None:
            raise
        return _source(model)


def _source(model: Model) -> Engine:
    source = model.source
    if source is None:
        raise MlgoscopeError(
            f"{model.name} is TOSA, which has no runtime of its own. Load the TFLite or ONNX file "
            "that it was converted from."
        )

    run = Resident(source.runtime, limits.ENGINE_SECONDS, partial(prepare_source, source))
    return _in_chunks(model, run)


def _jit(model: Model) -> Engine:
    return _native(model, "jit", lambda graph: jit_stage(tosa_text(graph), graph))


def _cpp(model: Model) -> Engine:
    from mlgoscope.engines.cpp import CompiledHeader
    from mlgoscope.lowering.driver import lower_graph

    def compiled(graph: Graph) -> Native:
        lowering = lower_graph(graph, keep="outcome")
        if lowering.cpp is None:
            raise MlgoscopeError(f"The cpp engine has no header to run. {lowering.failure}")
        return CompiledHeader(lowering.cpp, len(graph.inputs), result_spec(graph)).run

    return _native(model, "cpp", compiled)


def jit_stage(mlir: str, graph: Graph) -> Native:
    from mlgoscope.engines.jit import prepare_jit

    prepare = partial(prepare_jit, mlir, result_spec(graph))
    return Resident("The JIT-compiled model", limits.ENGINE_SECONDS, prepare)


def result_spec(graph: Graph) -> TensorSpec:
    return TensorSpec(graph.result_name, graph.result.dtype, graph.result.shape)


def _native(model: Model, name: str, prepare: Callable[[Graph], Native]) -> Engine:
    """The model as it ships gives the decision; a copy cut off at the logits gives those."""
    graph = model.require_graph(f"The {name} engine")
    logits = model.structure.logits if model.structure else None
    graphs = [graph, graph.returning(logits)] if logits and logits is not graph.result else [graph]
    functions = [prepare(graph) for graph in graphs]
    return _in_chunks(
        model, lambda inputs, rows: Outputs.of(*(run(inputs, rows) for run in functions))
    )


def _in_chunks(model: Model, run: Callable[[list[Array], int], Outputs]) -> Engine:
    size = max(1, _WORKER_VALUES // max(1, sum(spec.size for spec in model.inputs)))

    def chunk(feeds: Columns, start: int, rows: int) -> Outputs:
        return run(with_unused(model, take(feeds, slice(start, start + rows)), rows), rows)

    return lambda feeds, rows: Outputs.joined(
        [chunk(feeds, i, min(size, rows - i)) for i in range(0, rows, size)]
    )


ENGINES: dict[str, Callable[[Model], Engine]] = {
    "batch": _batch,
    "source": _source,
    "jit": _jit,
    "cpp": _cpp,
}
