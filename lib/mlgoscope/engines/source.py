"""Run a model as it was trained, on LiteRT or ONNX Runtime. Runs in a worker."""

from collections.abc import Callable

from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import Array
from mlgoscope.models.model import Source
from mlgoscope.models.runtimes import open_runtime


def prepare_source(source: Source) -> Callable[[list[Array], int], Outputs]:
    invoke, adapter = open_runtime(source), source.adapter

    def run(inputs: list[Array], rows: int) -> Outputs:
        if adapter:
            inputs = adapter.feeds({s.name: v for s, v in zip(source.inputs, inputs, strict=True)})
        result, *scores = invoke(inputs, rows)
        logits = scores[0] if scores and scores[0].dtype.kind == "f" else None
        if adapter and adapter.reading:
            return Outputs.of(*adapter.reading.of_values(result, logits))
        return Outputs.of(result, logits)

    return run
