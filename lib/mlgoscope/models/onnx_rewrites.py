"""Spell the nodes that exporters leave behind in standard ONNX, which both ORT and MLIR know."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from mlgoscope.ir.specs import Array


class _Nodes:
    """Collects the nodes that replace one."""

    def __init__(self, model: onnx.ModelProto, node: onnx.NodeProto) -> None:
        self.graph, self.node = model.graph, node
        self.attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        self.opset = next(
            (o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), 17
        )
        self.nodes: list[onnx.NodeProto] = []

    def add(self, kind: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        output = output or f"{self.node.output[0]}/{len(self.nodes)}"
        names = []
        for index, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{output}/constant{index}")
            if not isinstance(value, str):
                self.graph.initializer.append(numpy_helper.from_array(value, names[-1]))
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def along(self, axis: int, kind: str, value: str, **attributes: Any) -> str:
        if self.opset < 13:
            return self.add(kind, value, axes=[axis], **attributes)
        return self.add(kind, value, np.array([axis]), **attributes)

    def floats(self, name: str, default: float = 0) -> Array:
        return np.array(self.attributes.get(name, [default]), np.float32)

    def class_words(self) -> list[str]:
        words = self.attributes.get("classlabels_strings", [])
        return [word.decode(errors="replace") for word in words]

    def float_input(self) -> str:
        return self.add("Cast", self.node.input[0], to=TensorProto.FLOAT)

    def linear(self) -> str:
        bias = self.floats("intercepts")
        weights = self.floats("coefficients").reshape(len(bias), -1).T.copy()
        return self.add("Add", self.add("MatMul", self.float_input(), weights), bias)

    def class_label(self, index: str, classes: Array, output: str) -> None:
        if classes.dtype.kind not in "iu":
            classes = _numbered(classes)
        if np.array_equal(classes, np.arange(len(classes))):
            self.add("Identity", index, output=output)
        else:
            self.add("Gather", classes.astype(np.int64), index, output=output)


def _numbered(words: Array) -> Array:
    """A number for each class that is a word: its index, except that "inline" is LLVM's 1."""
    inlines = [str(word).lower().startswith("inline") for word in words]
    return np.array([1, 0]) if inlines == [True, False] else np.arange(len(words))


def _bucketize(new: _Nodes) -> bool:
    value = new.along(-1, "Unsqueeze", new.float_input())
    reached = new.add("GreaterOrEqual", value, new.floats("boundaries"))
    total = new.along(-1, "ReduceSum", new.add("Cast", reached, to=TensorProto.INT32), keepdims=0)
    new.add("Identity", total, output=new.node.output[0])
    return True


def _scaler(new: _Nodes) -> bool:
    centred = new.add("Sub", new.float_input(), new.floats("offset"))
    new.add("Mul", centred, new.floats("scale", 1), output=new.node.output[0])
    return True


def _lp_normalization(new: _Nodes) -> bool:
    """Values whose norm is 0 become 0, where torch-mlir would divide by it."""
    value, axis = new.node.input[0], new.attributes.get("axis", -1)
    if new.attributes.get("p", 2) == 1:
        norm = new.along(axis, "ReduceSum", new.add("Abs", value))
    else:
        norm = new.add("Sqrt", new.along(axis, "ReduceSum", new.add("Mul", value, value)))
    is_nonzero = new.add("Cast", norm, to=TensorProto.BOOL)
    new.add("Where", is_nonzero, new.add("Div", value, norm), norm, output=new.node.output[0])
    return True


def _equal_to_itself(new: _Nodes) -> bool:
    """This is how exporters test for NaN, and torch-mlir takes it to be always true."""
    if len(set(new.node.input)) > 1:
        return False
    new.add("Not", new.add("IsNaN", new.float_input()), output=new.node.output[0])
    return True


def _feature_extractor(new: _Nodes) -> bool:
    """It picks either a class's label from a table, or fixed columns from a matrix."""
    tables = {table.name: table for table in new.graph.initializer}
    source, picked = new.node.input
    matrices = [v.name for v in new.graph.input if len(v.type.tensor_type.shape.dim) == 2]
    matrices += [n.output[-1] for n in new.graph.node if n.op_type.startswith("TreeEnsemble")]
    if picked in tables and source in matrices:
        columns = numpy_helper.to_array(tables[picked]).ravel()
        new.add("Gather", source, columns, axis=1, output=new.node.output[0])
        return True
    if source not in tables or len(tables[source].dims) != 1:
        return False
    classes = numpy_helper.to_array(tables[source])
    if classes.dtype.kind == "f":
        return False
    new.class_label(picked, classes, new.node.output[0])
    return True


def _linear_regressor(new: _Nodes) -> bool:
    if (
        new.attributes.get("post_transform", b"NONE") != b"NONE"
        or "intercepts" not in new.attributes
    ):
        return False
    new.add("Identity", new.linear(), output=new.node.output[0])
    return True


def _linear_classifier(new: _Nodes) -> bool:
    classes = np.array(new.attributes.get("classlabels_ints", new.class_words()))
    transforms = {b"NONE": "Identity", b"SOFTMAX": "Softmax", b"LOGISTIC": "Sigmoid"}
    transform = transforms.get(new.attributes.get("post_transform", b"NONE"))
    if transform is None or len(new.floats("intercepts")) != len(classes):
        return False
    scores = new.add(transform, new.linear(), output=new.node.output[1])
    new.class_label(new.add("ArgMax", scores, axis=1, keepdims=0), classes, new.node.output[0])
    return True


def _tree_classifier(new: _Nodes) -> bool:
    """Classes named by strings become numbers. `onnx_trees` converts the trees."""
    names = new.class_words()
    if not names:
        return False
    kept = [each for each in new.node.attribute if not each.name.startswith("classlabels_")]
    indices = helper.make_attribute("classlabels_int64s", list(range(len(names))))
    replace_all(new.node.attribute, [*kept, indices])
    label = new.node.output[0]
    new.node.output[0] = f"{label}/index"
    new.nodes.append(new.node)
    new.class_label(new.node.output[0], np.array(names), label)
    return True


def _imputer(new: _Nodes) -> bool:
    if "imputed_value_floats" not in new.attributes:
        return False
    value, missing = new.float_input(), new.floats("replaced_value_float")
    test = new.add("IsNaN", value) if np.isnan(missing) else new.add("Equal", value, missing)
    new.add("Where", test, new.floats("imputed_value_floats"), value, output=new.node.output[0])
    return True


_REWRITES: dict[str, Callable[[_Nodes], bool]] = {
    "ArrayFeatureExtractor": _feature_extractor,
    "Bucketize": _bucketize,
    "Equal": _equal_to_itself,
    "Imputer": _imputer,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    "LpNormalization": _lp_normalization,
    "Scaler": _scaler,
    "TreeEnsembleClassifier": _tree_classifier,
}


def standardise(model: onnx.ModelProto) -> None:
    nodes: list[onnx.NodeProto] = []
    for node in model.graph.node:
        new = _Nodes(model, node)
        rewritten = node.op_type in _REWRITES and _REWRITES[node.op_type](new)
        nodes += new.nodes if rewritten else [node]
    replace_all(model.graph.node, nodes)


def prune(graph: onnx.GraphProto) -> set[str]:
    """Drop what the outputs do not need, such as scikit-learn's ZipMap. Returns what they do."""
    needed = {output.name for output in graph.output}
    kept = []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            kept.append(node)
            needed |= reads(node)
    replace_all(graph.node, kept[::-1])
    replace_all(graph.initializer, [table for table in graph.initializer if table.name in needed])
    return needed


def replace_all(field: Any, items: list[Any]) -> None:
    del field[:]
    field.extend(items)


def reads(node: onnx.NodeProto) -> set[str]:
    """Its operands, and whatever its bodies use."""
    names = set(node.input)
    for body in bodies(node):
        names.update((output.name for output in body.output), *(n.input for n in body.node))
    return names - {""}  # The empty name stands for an operand that is left out.


def bodies(*nodes: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    """The graphs of branches and loops, at any depth."""
    for node in nodes:
        for attribute in node.attribute:
            for body in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield body
                yield from bodies(*body.node)
