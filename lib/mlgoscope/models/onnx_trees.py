"""Spell an ONNX tree ensemble in TOSA, which torch-mlir cannot.

ONNX leaves much of a classifier unspecified. This follows ONNX Runtime's
tree_ensemble_aggregator.h, and refuses what it cannot do alike.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Op
from mlgoscope.ir.specs import Array, DType
from mlgoscope.models.forest import Trees, walk
from mlgoscope.models.onnx_tree_nodes import Ensemble, with_bounds_before

ENSEMBLES = ("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor")

# As ONNX Runtime numbers them for TreeEnsemble. The specification has SOFTMAX before LOGISTIC.
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_TRANSFORMS = ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT")


@dataclass(frozen=True)
class _Division:
    """A scaler's division by positive constants, and the casts between it and the trees.

    TOSA can only multiply by the reciprocal, which may round a value across a threshold. So the
    thresholds are moved instead.
    """

    dividend: str
    divisors: Array
    casts: list[DType]

    def folded_into(self, trees: Trees) -> Trees:
        divisors = self.divisors.take(trees.columns // 2, mode="clip")  # One may serve for all.

        def scaled(values: Array) -> Array:
            return reduce(np.ndarray.astype, self.casts, values / divisors)

        return with_bounds_before(trees, scaled, divisors.dtype)


def spelled(
    graph: onnx.GraphProto,
    node: onnx.NodeProto,
    needed: Collection[str],
    converted: Callable[[str], Op],
) -> dict[str, Op]:
    """The ops for those of its outputs that are needed. `converted` gives an earlier value's."""
    division = _division_before(graph, node.input[0])
    value = converted(division.dividend if division else node.input[0])
    if value.size != value.shape[-1]:
        raise MlgoscopeError(f"Its trees take {value.shape[0]} rows at once, and not one.")
    ensemble = Ensemble(node, [value.dtype, *(division.casts if division else ())][-1])
    trees = division.folded_into(ensemble.trees()) if division else ensemble.trees()
    if not trees.stay_in_range(value.size):
        raise MlgoscopeError(f"Its trees test a feature beyond the {value.size} that they get.")
    value = tosa.reshape(tosa.cast(value, trees.bounds.dtype), (1, value.size, 1))
    if not ensemble.classes:
        dtype = ensemble.dtype if ensemble.kind == "TreeEnsemble" else np.float32
        return {node.output[0]: tosa.cast(_regression(ensemble, trees, value), dtype)}
    classify = _two_classes if len(ensemble.classes) == 2 else _many_classes
    label, scores = classify(ensemble, trees, value)
    outputs = {node.output[0]: label}
    if needed_scores := set(node.output[1:]).intersection(needed):
        outputs[needed_scores.pop()] = tosa.cast(scores(), np.float32)
    return outputs


def _division_before(graph: onnx.GraphProto, value: str) -> _Division | None:
    tables = {table.name: table for table in graph.initializer}
    casts: list[DType] = []
    for node in reversed(graph.node):
        if value not in node.output:
            continue
        if node.op_type == "Div" and node.input[1] in tables:
            divisors = numpy_helper.to_array(tables[node.input[1]]).ravel()
            are_floats = all(dtype.kind == "f" for dtype in (divisors.dtype, *casts))
            keeps_order = are_floats and (np.isfinite(divisors) & (divisors > 0)).all()
            return _Division(node.input[0], divisors, casts) if keeps_order else None
        if node.op_type == "Cast":
            casts.insert(0, helper.tensor_dtype_to_np_dtype(helper.get_node_attr_value(node, "to")))
        elif node.op_type != "Identity":
            break
        value = node.input[0]
    return None


def _regression(ensemble: Ensemble, trees: Trees, value: Op) -> Op:
    aggregate = _setting(ensemble, "aggregate_function", _AGGREGATES, "SUM")
    if aggregate not in ("SUM", "AVERAGE"):
        raise MlgoscopeError(f"Its trees are combined by {aggregate}, and not summed or averaged.")
    if ensemble.scores == 1 and len(ensemble.weights) < ensemble.nodes.count(None):
        raise MlgoscopeError("A leaf of its trees has no weight.")
    scores = _sums(trees, value)
    if aggregate == "AVERAGE":
        scores = tosa.binary("mul", scores, tosa.scalar(1 / trees.count, scores))
    scores = _plus(scores, ensemble.floats("base_values"))
    is_ignored = ensemble.scores == 1 and _transform(ensemble) != "PROBIT"
    return scores if is_ignored else _transformed(ensemble, scores)


def _many_classes(ensemble: Ensemble, trees: Trees, value: Op) -> tuple[Op, Callable[[], Op]]:
    """The label, and a way to the scores, which may be refused where the label is not."""
    if len(ensemble.classes) == 1:
        raise MlgoscopeError("Its trees know only one class.")
    base = ensemble.floats("base_values")
    if not len(base) and trees.weights.min() < 0:
        _require_weights(ensemble, range(ensemble.scores))
    logits = _plus(_sums(trees, value), base)
    return _label(logits, ensemble.classes), lambda: _transformed(ensemble, logits)


def _two_classes(ensemble: Ensemble, trees: Trees, value: Op) -> tuple[Op, Callable[[], Op]]:
    """One score decides. It is a probability if no weight is negative, and else its log-odds."""
    weighted = {weight.score for weight in ensemble.weights}
    base = ensemble.floats("base_values")
    if 1 not in weighted:  # As exporters write it.
        column, offset = 0, base[:1]
    else:
        _require_weights(ensemble, [1])
        column, offset = (0, base[1:]) if len(base) == 2 else (1, base[:0])
    score = _plus(_sums(replace(trees, weights=trees.weights[:, [column]]), value), offset)
    is_probability = len(weighted) == 1 and trees.weights.min() >= 0

    def pair(slope: int, intercept: int) -> Op:
        scaled = tosa.binary("mul", score, tosa.const([[slope, 1]], score.dtype))
        return _plus(scaled, np.array([intercept, 0], score.dtype))

    logits = pair(-1, 1) if is_probability else pair(0, 0)

    def scores() -> Op:
        if weighted != {0} or len(base) == 2 or _transform(ensemble) == "PROBIT":
            raise MlgoscopeError("Only the label of such a two-class ensemble converts.")
        if _transform(ensemble) == "LOGISTIC":
            return tosa.unary("sigmoid", pair(-1, 0))
        return logits if is_probability else pair(-1, 0)

    return _label(logits, ensemble.classes if len(weighted) == 1 else [0, 1]), scores


def _require_weights(ensemble: Ensemble, classes: Collection[int]) -> None:
    """ONNX Runtime leaves out a class for which a row's leaves have no weight."""
    if not all(map(ensemble.always_scores, classes)):
        raise MlgoscopeError("Its trees give some rows no score for one of the classes.")


def _sums(trees: Trees, value: Op) -> Op:
    return tosa.reshape(walk(value, trees), (1, trees.weights.shape[1]))


def _plus(scores: Op, offsets: Array) -> Op:
    return tosa.binary("add", scores, tosa.const(offsets[None])) if len(offsets) else scores


def _label(logits: Op, classes: list[int]) -> Op:
    index = tosa.argmax(logits, 1)
    if classes == list(range(len(classes))):
        return index
    labels = tosa.const(np.reshape(classes, (1, -1, 1)), np.int64)
    return tosa.reshape(tosa.gather(labels, tosa.reshape(tosa.cast(index, np.int32), (1, 1))), (1,))


def _transformed(ensemble: Ensemble, scores: Op) -> Op:
    match _transform(ensemble):
        case "NONE":
            return scores
        case "LOGISTIC":
            return tosa.unary("sigmoid", scores)
        case "SOFTMAX":
            powers = tosa.unary("exp", tosa.binary("sub", scores, tosa.reduce("max", scores, 1)))
            share = tosa.unary("reciprocal", tosa.reduce("sum", powers, 1))
            return tosa.binary("mul", powers, share)
        case other:
            raise MlgoscopeError(f"Its trees end in {other}, which has no TOSA form here.")


def _transform(ensemble: Ensemble) -> str:
    return _setting(ensemble, "post_transform", _TRANSFORMS, "NONE")


def _setting(ensemble: Ensemble, name: str, choices: tuple[str, ...], default: str) -> str:
    setting = ensemble.attributes.get(name, default.encode())
    return setting.decode() if isinstance(setting, bytes) else choices[int(setting)]
