"""Run a model's file on LiteRT or ONNX Runtime, a row at a time. Runs in a worker."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mlgoscope.ir.specs import Array
from mlgoscope.models.memory import running
from mlgoscope.models.model import Source

_Invoke = Callable[[list[Array]], list[Array]]


def open_runtime(source: Source) -> Callable[[list[Array], int], list[Array]]:
    """From the file's inputs and the number of rows, to its result and then any logits."""
    return partial(_run, source, _runtime(source))


def _run(source: Source, invoke: _Invoke, inputs: list[Array], rows: int) -> list[Array]:
    with running(source.runtime, len(source.data)):
        results = [invoke([values[row, ...] for values in inputs]) for row in range(rows)]
    return [np.stack(column) for column in zip(*results, strict=True)]


def _runtime(source: Source) -> _Invoke:
    if source.runtime == "ONNX Runtime":
        from mlgoscope.models.onnx_reader import open_onnx

        session = open_onnx(source.data)
        names = [value.name for value in session.get_inputs()]
        return lambda row: list(session.run(None, dict(zip(names, row, strict=True))))

    if source.is_stateful:  # LiteRT can reset variable tensors, but not resource variables.
        return lambda row: _litert(source.data)(row)
    return _litert(source.data)


def _litert(data: bytes) -> _Invoke:
    from mlgoscope.models.tflite_reader import open_tflite

    interpreter = open_tflite(data)
    feeds = [detail["index"] for detail in interpreter.get_input_details()]
    fetches = [detail["index"] for detail in interpreter.get_output_details()]

    def invoke(row: list[Array]) -> list[Array]:
        for index, value in zip(feeds, row, strict=True):
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in fetches]

    return invoke
