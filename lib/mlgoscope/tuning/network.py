"""A policy of production shape: ranked features, x, √x and x², dense layers, then the decision."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from mlgoscope.advisors import Advisor
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Graph, Op
from mlgoscope.ir.specs import Array, Columns, TensorSpec
from mlgoscope.ir.tosa_text import tosa_text
from mlgoscope.models.bucketize import scan, search
from mlgoscope.models.dense import as_conv2d
from mlgoscope.models.loading import model_of
from mlgoscope.models.model import Model

FLOAT = np.dtype(np.float32)
LOWEST = float(np.finfo(FLOAT).min)
LEFTOVERS = (
    TensorSpec("step_type", np.dtype(np.int32), (1,)),
    TensorSpec("reward", FLOAT, (1,)),
    TensorSpec("discount", FLOAT, (1,)),
)


@dataclass(frozen=True, eq=False)
class Network:
    """A policy's quantile tables and dense layers, which can be written as TOSA or ONNX."""

    advisor: Advisor
    inputs: list[TensorSpec]
    tables: dict[str, Array]
    layers: list[tuple[Array, Array]] = field(default_factory=list)
    nan_last: bool = False
    """Whether NaN ranks highest. Otherwise it ranks lowest."""
    marks_last_slot: bool = False
    """Whether the first layer also reads a constant that is 1 in the last slot alone."""

    @cached_property
    def model(self) -> Model:
        graph = self.graph()
        return model_of(graph, "the tuned policy", tosa_text(graph))

    def normalised(self, rows: Columns) -> Array:
        """What the first layer reads: [row, candidate, value]."""
        parts = []
        for name, table in self.tables.items():
            values = rows[name].reshape(len(rows[name]), -1)
            is_lowest = np.isnan(values) & (not self.nan_last)
            x = np.where(is_lowest, 0, table.searchsorted(values, "right")) / len(table)
            parts += [x, np.sqrt(x), x * x]
        return np.stack(parts, axis=-1).astype(FLOAT)

    def graph(self) -> Graph:
        """Spelled as the TFLite converter spells a real policy."""
        inputs = {
            s.name: tosa.feature(s.name, s.dtype, s.shape) for s in (*self.inputs, *LEFTOVERS)
        }
        parts = []
        for name, table in self.tables.items():
            x = rank(inputs[name], table, self.nan_last)
            parts += [x, tosa.unary("reciprocal", tosa.unary("rsqrt", x)), tosa.binary("mul", x, x)]
        if self.marks_last_slot:
            parts.append(tosa.const(self._last_slot))
        value = tosa.concat(parts, len(parts[0].shape) - 1)
        for index, (weights, bias) in enumerate(self.layers):
            value = as_conv2d(value, weights, bias)
            if index < len(self.layers) - 1 or not self.advisor.decision.is_integer:
                value = tosa.clamp(value, 0, -LOWEST)
        value = tosa.reshape(value, (1, value.size))
        if self.advisor.decision_kind.mask:
            value = masked(value, inputs[self.advisor.decision_kind.mask])
        result = (
            tosa.argmax(value, 1) if self.advisor.decision.is_integer else tosa.reshape(value, (1,))
        )
        return Graph.of(inputs.values(), result, self.advisor.decision_name)

    def onnx(self) -> onnx.ModelProto:
        nodes: list[onnx.NodeProto] = []
        constants: list[TensorProto] = []

        def node(kind: str, *inputs: str | Array, **attributes: int) -> str:
            names = []
            for value in inputs:
                if not isinstance(value, str):
                    constants.append(numpy_helper.from_array(value, f"c{len(constants)}"))
                names.append(value if isinstance(value, str) else constants[-1].name)
            nodes.append(helper.make_node(kind, names, [f"v{len(nodes)}"], **attributes))  # type: ignore[arg-type]
            return nodes[-1].output[0]

        last, parts = np.array([-1]), []
        for name, table in self.tables.items():
            value = node("Unsqueeze", node("Cast", name, to=TensorProto.FLOAT), last)
            if self.nan_last:
                reached = node("Not", node("Less", value, table))
            else:
                reached = node("GreaterOrEqual", value, table)
            reached = node("Cast", reached, to=TensorProto.INT32)
            count = node("Cast", node("ReduceSum", reached, last), to=TensorProto.FLOAT)
            x = node("Mul", count, np.array(1 / len(table), FLOAT))
            parts += [x, node("Sqrt", x), node("Mul", x, x)]
        if self.marks_last_slot:  # A rank gives it the batch's size.
            parts.append(node("Add", node("Sub", x, x), self._last_slot))
        value = node("Concat", *parts, axis=-1)
        for index, (weights, bias) in enumerate(self.layers):
            value = node("Add", node("MatMul", value, weights), bias)
            if index < len(self.layers) - 1 or not self.advisor.decision.is_integer:
                value = node("Relu", value)
        if self.advisor.decision_kind.mask:
            legal = node("Cast", self.advisor.decision_kind.mask, to=TensorProto.BOOL)
            value = node("Where", legal, node("Squeeze", value, last), np.array(LOWEST, FLOAT))
        if self.advisor.decision.is_integer:
            node("ArgMax", value, axis=1, keepdims=0)
        else:
            node("Squeeze", value, last)
        nodes[-1].output[0] = self.advisor.decision_name
        inputs = [_described(spec) for spec in (*self.inputs, *LEFTOVERS)]
        graph = helper.make_graph(
            nodes, "policy", inputs, [_described(self.advisor.decision)], constants
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    @property
    def _last_slot(self) -> Array:
        slots = self.inputs[0].size
        return np.asarray(np.arange(slots) == slots - 1, FLOAT).reshape(1, slots, 1)


def rank(feature: Op, table: Array, nan_last: bool = False) -> Op:
    """The share of the table's boundaries that the feature reaches."""
    # A scan cannot rank NaN last, since no comparison holds for it.
    is_searched = nan_last and feature.dtype == FLOAT
    count = tosa.cast(search(feature, table, True) if is_searched else scan(feature, table), FLOAT)
    return tosa.binary("mul", count, tosa.scalar(1 / len(table), count))


def masked(scores: Op, mask: Op) -> Op:
    return tosa.select(tosa.cast(mask, bool), scores, tosa.scalar(LOWEST, scores))


def quantiles(values: Array) -> Array:
    steps = np.arange(1, 1000) / 1000
    return np.asarray(np.quantile(values[np.isfinite(values)], steps, method="lower"), FLOAT)


def _described(spec: TensorSpec) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(spec.dtype)
    return helper.make_tensor_value_info(spec.name, element, ["batch", *spec.shape[1:]])
