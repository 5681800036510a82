"""Read the nodes of an ONNX tree ensemble into tables in which every test is `>=`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.ir.specs import Array, DType
from mlgoscope.models.forest import Trees

_MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")
"""In the order in which TreeEnsemble numbers them."""

_Entry = tuple[int, float, int, int]
"""A node's column, bound, low child and high child."""


@dataclass(frozen=True)
class _Branch:
    """A node's test, as ONNX has it."""

    feature: int
    mode: str
    values: Array
    """The threshold, or the members of a set."""
    nan_is_true: bool
    if_true: int
    if_false: int


@dataclass(frozen=True)
class _Weight:
    """What one leaf adds to one score."""

    node: int
    score: int
    value: float


class Ensemble:
    """A TreeEnsemble, TreeEnsembleClassifier or TreeEnsembleRegressor node.

    Attributes:
        dtype: The type in which ONNX Runtime compares and sums.
        nodes: Every tree's nodes, with None for a leaf.
    """

    def __init__(self, node: onnx.NodeProto, input_type: DType) -> None:
        self.kind = node.op_type
        self.dtype = np.dtype(np.float64 if input_type == np.float64 else np.float32)
        self.attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        self.classes: list[int] = self.attributes.get("classlabels_int64s", [])
        self.scores: int = len(self.classes) or self.attributes["n_targets"]
        self.nodes: list[_Branch | None] = []
        self.roots: list[int] = []
        self.weights: list[_Weight] = []
        if self.kind == "TreeEnsemble":
            self._read_numbered_nodes()
        else:
            self._read_named_nodes("class" if self.classes else "target")

    def floats(self, name: str) -> Array:
        values = self.attributes.get(f"{name}_as_tensor", self.attributes.get(name, []))
        is_tensor = isinstance(values, onnx.TensorProto)
        return np.array(numpy_helper.to_array(values) if is_tensor else values, self.dtype).ravel()

    def always_scores(self, score: int) -> bool:
        """Whether some tree has a weight for this score in every leaf."""
        scored = {weight.node for weight in self.weights if weight.score == score}
        ends = [*self.roots[1:], len(self.nodes)]
        return any(
            all(self.nodes[node] or node in scored for node in range(root, end))
            for root, end in zip(self.roots, ends, strict=True)
        )

    @np.errstate(all="ignore")
    def trees(self) -> Trees:
        entries: list[_Entry] = [(0, 0, node, node) for node in range(len(self.nodes))]
        for node, branch in enumerate(self.nodes):
            if branch:
                entries[node] = _entry(branch, entries)
        limits.TENSOR_ELEMENTS.enforce(len(entries) * self.scores, "The table of its leaves")
        weights = np.zeros((len(entries), self.scores), self.dtype)
        for weight in self.weights:
            weights[weight.node, weight.score] = weight.value
        if len({(weight.node, weight.score) for weight in self.weights}) < len(self.weights):
            raise MlgoscopeError("A leaf of its trees has two weights for one score.")

        order = np.concatenate([self.roots, np.setdiff1d(np.arange(len(entries)), self.roots)])
        places = np.empty(len(entries), np.int32)
        places[order] = np.arange(len(order))
        columns, bounds, low, high = (np.array(each)[order] for each in zip(*entries, strict=True))
        return Trees(
            len(self.roots),
            columns.astype(np.int32),
            bounds.astype(self.dtype),
            places[low],
            places[high],
            weights[order],
        )

    def _read_named_nodes(self, prefix: str) -> None:
        """A node is named by its tree and an id. Each tree's first is its root."""
        names = list(self._zipped("nodes_treeids", "nodes_nodeids"))
        numbers = {name: number for number, name in enumerate(names)}
        thresholds, tracks = self.floats("nodes_values"), self._nan_tracks()
        fields = self._zipped(
            "nodes_treeids", "nodes_modes", "nodes_featureids", "nodes_truenodeids",
            "nodes_falsenodeids",
        )  # fmt: skip
        for node, (tree, mode, feature, *children) in enumerate(fields):
            if not node or tree != names[node - 1][0]:
                self.roots.append(node)
            if mode == b"LEAF":
                self.nodes.append(None)
                continue
            test = mode.decode().removeprefix("BRANCH_")
            if_true, if_false = (numbers[tree, child] for child in children)
            threshold = thresholds[node : node + 1]
            self.nodes.append(_Branch(feature, test, threshold, node in tracks, if_true, if_false))
        leaves = self._zipped(f"{prefix}_treeids", f"{prefix}_nodeids", f"{prefix}_ids")
        for (tree, leaf, score), value in zip(
            leaves, self.floats(f"{prefix}_weights"), strict=True
        ):
            self.weights.append(_Weight(numbers[tree, leaf], score, value))

    def _read_numbered_nodes(self) -> None:
        """Branches and leaves are numbered apart. Here the leaves follow the branches."""
        modes = numpy_helper.to_array(self.attributes["nodes_modes"])
        thresholds, tracks = self.floats("nodes_splits"), self._nan_tracks()
        members = self.floats("membership_values")
        sets = iter(np.split(members, np.flatnonzero(np.isnan(members))))  # NaN ends each.
        fields = self._zipped(
            "nodes_featureids", "nodes_truenodeids", "nodes_trueleafs", "nodes_falsenodeids",
            "nodes_falseleafs",
        )  # fmt: skip
        for node, (feature, if_true, true_is_leaf, if_false, false_is_leaf) in enumerate(fields):
            test = _MODES[modes[node]]
            values = next(sets) if test == "MEMBER" else thresholds[node : node + 1]
            if_true += len(modes) if true_is_leaf else 0
            if_false += len(modes) if false_is_leaf else 0
            self.nodes.append(_Branch(feature, test, values, node in tracks, if_true, if_false))
        scores = self.attributes["leaf_targetids"]
        for score, value in zip(scores, self.floats("leaf_weights"), strict=True):
            self.weights.append(_Weight(len(self.nodes), score, value))
            self.nodes.append(None)
        self.roots = list(self.attributes["tree_roots"])

    def _zipped(self, *names: str) -> Iterator[tuple[Any, ...]]:
        return zip(*(self.attributes[name] for name in names), strict=True)

    def _nan_tracks(self) -> set[int]:
        tracks = self.attributes.get("nodes_missing_value_tracks_true", [])
        return {node for node, is_true in enumerate(tracks) if is_true}


def _entry(branch: _Branch, entries: list[_Entry]) -> _Entry:
    """A test of equality or membership is a binary search, whose other nodes join `entries`."""
    on_nan = branch.if_true if branch.nan_is_true or branch.mode == "NEQ" else branch.if_false
    column = 2 * branch.feature

    def search(cuts: Sequence[Any], targets: Sequence[int]) -> _Entry:
        middle = len(cuts) // 2
        low = child(cuts[:middle], targets[: middle + 1])
        high = child(cuts[middle + 1 :], targets[middle + 1 :])
        if on_nan in targets[: middle + 1]:
            return column, cuts[middle], low, high
        return column + 1, np.nextafter(-cuts[middle], np.inf), high, low

    def child(cuts: Sequence[Any], targets: Sequence[int]) -> int:
        if not cuts:
            return targets[0]
        entries.append(search(cuts, targets))
        return len(entries) - 1

    cuts, targets = _intervals(branch)
    return search(cuts, targets) if cuts else (column, -np.inf, on_nan, targets[0])


def _intervals(branch: _Branch) -> tuple[list[Any], list[int]]:
    """The numbers from which on the test's answer changes, and the child for each interval."""
    if branch.mode not in _MODES:
        raise MlgoscopeError(f"Its trees have a test of the unknown kind {branch.mode}.")
    values = sorted({value for value in branch.values if not np.isnan(value)})
    # ONNX Runtime truncates the feature to an integer, unless the set fits a small bit mask.
    truncates = branch.mode == "MEMBER" and (len(values) > 30 or values[0] < 0 or values[-1] > 30)
    cuts = []
    for value in values:
        first, last = _truncated_to(value) if truncates else (value, value)
        if branch.mode not in ("LEQ", "GT"):
            cuts.append(first)
        if branch.mode not in ("LT", "GTE") and last < np.inf:
            cuts.append(np.nextafter(last, np.inf))
    starts_true = branch.mode == "NEQ" or (branch.mode in ("LEQ", "LT") and bool(values))
    children = (branch.if_false, branch.if_true)
    targets = [children[(starts_true + n) % 2] for n in range(len(cuts) + 1)]
    return (cuts[1:], targets[1:]) if cuts and cuts[0] == -np.inf else (cuts, targets)


def _truncated_to(integer: Any) -> tuple[Any, Any]:
    """The least and the greatest float whose whole part is this."""
    below, above = (np.nextafter(integer + step, integer) for step in (-1, 1))
    return below if integer <= 0 else integer, above if integer >= 0 else integer


def with_bounds_before(trees: Trees, scaled: Callable[[Array], Array], dtype: DType) -> Trees:
    """Trees that decide on a value of `dtype` as these do once it is `scaled`.

    `scaled` takes a value for each node, and must keep their order and signs. Each new bound is
    the least value that reaches the old one, found by bisecting the floats' bit patterns.
    """

    def floats(keys: Array) -> Array:
        return np.asarray(np.copysign(np.abs(keys).view(dtype), keys), dtype)

    high = np.full(len(trees.bounds), np.inf, dtype).view(f"i{dtype.itemsize}")
    low = -high - 1
    with np.errstate(all="ignore"):
        for _ in range(8 * dtype.itemsize):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            reaches = scaled(floats(middle)) >= trees.bounds
            low, high = np.where(reaches, low, middle), np.where(reaches, middle, high)
    return replace(trees, bounds=floats(high))
