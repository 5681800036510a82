"""What stands between an advisor and a model whose inputs or result are not as it wants them.

Each step has two forms: as ops around the model's graph, and on arrays around its own runtime.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Graph, Op
from mlgoscope.ir.specs import Array, Columns, TensorSpec, joined


@dataclass(frozen=True)
class Reading:
    """How a model's result becomes a score, or a choice of two."""

    form: Literal["score", "logits", "probability", "logit", "label"]
    low_label: int = 0
    """A label above this one is the second choice."""
    is_reversed: bool = False
    """Whether the first logit stands for the second choice."""

    def of_ops(self, result: Op, logits: Op | None) -> Op:
        if self.form == "score":
            return tosa.cast(tosa.reshape(result, (1,)), np.float32)
        if logits:
            return tosa.argmax(self._in_order(_before_log_softmax(logits)), 1)
        if self.form == "label":
            label = tosa.cast(tosa.reshape(result, (1,)), np.int64)
            is_high = tosa.binary("greater", label, tosa.scalar(self.low_label, label))
            return tosa.cast(is_high, np.int64)
        second = tosa.reshape(result, (1, 1))
        if self.form == "probability":
            first = tosa.binary("sub", tosa.scalar(1, second), second)
        else:
            first = tosa.scalar(0, second)
        return tosa.argmax(tosa.concat([first, second], 1), 1)

    def of_values(self, result: Array, logits: Array | None) -> tuple[Array, Array | None]:
        """A result and its logits, a row each. A result of two floats is itself the logits."""
        result = result.reshape(len(result), -1)
        match self.form:
            case "score":
                return result.astype(np.float32), None
            case "probability":
                return np.hstack([1 - result, result]), None
            case "logit":
                return np.hstack([np.zeros_like(result), result]), None
            case "logits":
                return result, None
        if logits is not None and self.is_reversed:
            logits = logits.reshape(len(logits), -1)[:, ::-1]
        return result > self.low_label, logits

    def _in_order(self, logits: Op) -> Op:
        if logits.dtype.kind != "f":
            logits = tosa.cast(logits, np.float32)
        if self.is_reversed:
            logits = tosa.gather(tosa.reshape(logits, (1, 2, 1)), tosa.const([[1, 0]], np.int32))
        return tosa.reshape(logits, (1, 2))


def _before_log_softmax(logits: Op) -> Op:
    """LLVM cannot lower a logarithm, and one that is taken from both logits decides nothing."""
    if logits.kind == "tosa.sub":
        both, shift = logits.operands
        if shift.kind == "tosa.log" and shift.size == 1:
            return both
    return logits


@dataclass(frozen=True)
class Adapter:
    """The features that fill each of a model's own inputs, and how its result is read."""

    own_inputs: tuple[TensorSpec, ...]
    columns: tuple[tuple[str, ...], ...]
    """For each of those inputs, its features in order."""
    reading: Reading | None = None

    def feeds(self, features: Columns) -> list[Array]:
        return [
            joined([features[name] for name in names], spec)
            for spec, names in zip(self.own_inputs, self.columns, strict=True)
        ]

    def around(
        self, graph: Graph, logits: Op | None, features: Sequence[TensorSpec], result_name: str
    ) -> Graph:
        """The graph with these features for its inputs."""
        inputs = {spec.name: tosa.feature(spec.name, spec.dtype, spec.shape) for spec in features}
        filled = {}
        for own, names in zip(graph.inputs, self.columns, strict=True):
            parts = [tosa.cast(inputs[name], own.dtype) for name in names]
            if len(parts) > 1:
                parts = [tosa.concat([tosa.reshape(part, (1, 1)) for part in parts], 1)]
            filled[own] = tosa.reshape(parts[0], own.shape)
        new = graph.replacing(filled)
        result = new[graph.result]
        if self.reading:
            result = self.reading.of_ops(result, logits and new[logits])
        return Graph.of(inputs.values(), result, result_name)
