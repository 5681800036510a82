"""What a graph's ops add up to: quantile tables, dense layers, trees, a mask and logits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlgoscope.core.errors import counted
from mlgoscope.ir.graph import INPUT, Graph, Op, inputs_of, needed_for, through
from mlgoscope.ir.semantics import constant_values
from mlgoscope.ir.specs import Array
from mlgoscope.models import bucketize, dense, forest
from mlgoscope.models.bucketize import CAST, RESHAPE, Bucketize
from mlgoscope.models.dense import Dense
from mlgoscope.models.forest import Forest
from mlgoscope.models.results import are_logits

_VIEWS = (RESHAPE, "tosa.identity")
_ELEMENTWISE = (
    *_VIEWS, CAST, "tosa.add", "tosa.sub", "tosa.mul", "tosa.clamp", "tosa.maximum", "tosa.minimum",
    "tosa.log", "tosa.exp", "tosa.tanh", "tosa.sigmoid",
)  # fmt: skip
_ACTIVATIONS = {
    "tosa.tanh": "tanh",
    "tosa.sigmoid": "sigmoid",
    "tosa.erf": "GELU",
    "tosa.exp": "exp",
}


@dataclass(frozen=True, eq=False)
class Layer:
    """A group of ops that is shown as one layer of the network."""

    title: str
    detail: str
    result: Op
    parameters: int = 0
    dense: Dense | None = None


class Structure:
    """The parts recognised in a graph: its quantile tables, layers, trees, mask and logits."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.constants = constant_values(graph)
        self.used = frozenset(inputs_of(graph.result))
        self.buckets: dict[Op, Bucketize] = {}
        self.dense: dict[Op, Dense] = {}
        self.forests: dict[Op, Forest] = {}
        for op in graph.ops:
            if op not in self.constants:
                if ranking := bucketize.recognise(op, self.constants):
                    self.buckets[op] = ranking
                elif layer := dense.recognise(op, self.constants, self.dense):
                    self.dense[op] = layer
                elif trees := forest.recognise(op, self.constants):
                    self.forests[op] = trees

    @cached_property
    def shortcuts(self) -> dict[Op, Op]:
        """For each pattern's last op, one op that computes the same from the pattern's input."""
        patterns: dict[Op, Bucketize | Dense | Forest] = {
            **self.buckets,
            **self.dense,
            **self.forests,
        }
        return {
            op: Op(
                type(pattern).__name__.lower(),
                (pattern.value,),
                op.dtype,
                op.shape,
                {"pattern": pattern},
            )
            for op, pattern in patterns.items()
        }

    @cached_property
    def essential(self) -> list[Op]:
        """The ops that remain once each pattern counts as one."""
        return [
            op for op in needed_for([self.graph.result], self.shortcuts) if op not in self.constants
        ]

    @cached_property
    def quantiles(self) -> dict[str, Array]:
        return {r.feature: r.trained for r in self.buckets.values() if r.feature is not None}

    @cached_property
    def index_limits(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for op in self.essential:
            if op.kind == "tosa.gather":
                index, entries = through(op.operands[1], *_VIEWS, CAST), op.operands[0].shape[1]
                if index.kind == INPUT:
                    found[index.name] = min(entries, found.get(index.name, entries))
        return found

    @cached_property
    def logits(self) -> Op | None:
        """What the final argmax reads, or the result if that is a vector of floats."""
        op = self.graph.result
        if are_logits(op.dtype, op.size):
            return op
        # Clipping the index, or looking up a class's label, may follow, but may read no input.
        cut = {o: o.with_operands() for o in self.graph.ops if o.kind == "tosa.argmax"}
        roots = [o for o in needed_for([op], cut) if o.kind == INPUT or o in cut]
        if op.size > 1 or len(roots) != 1 or roots[0] not in cut:
            return None
        (op,) = roots
        scores = op.operands[0]
        origin = through(scores, *_VIEWS, CAST)
        is_mock = scores in self.constants or (origin.kind == INPUT and origin.dtype.kind != "f")
        return (
            scores
            if op.size == 1 < scores.size and scores.dtype.kind == "f" and not is_mock
            else None
        )

    @cached_property
    def patched(self) -> tuple[list[Op], Op | None]:
        """The selects that can force one choice, in order, and the network's logits beneath."""
        selects, logits = [], self.logits
        while logits and self._forces_a_choice(select := through(logits, RESHAPE)):
            selects.append(select)
            logits = select.operands[2]
        return selects, logits

    def _forces_a_choice(self, op: Op) -> bool:
        if op.kind != "tosa.select" or op.operands[1] not in self.constants:
            return False
        test, forced = op.operands[0], self.constants[op.operands[1]]
        is_one_hot = forced.size == op.size and np.count_nonzero(forced) == 1 and forced.max() > 0
        return bool(test.size == 1 and is_one_hot)

    @cached_property
    def unmasked_logits(self) -> Op | None:
        """The logits before a mask lowered some, if one does."""
        _, op = self.patched
        if op is None:
            return None
        while (op := through(op, *_VIEWS)).kind == "tosa.add" and op.operands[1] in self.constants:
            op = op.operands[0]  # A bias that a patch added.
        if op.kind == "tosa.select":
            branches = op.operands[1:]
        elif op.kind == "tosa.add" and all(term.kind == "tosa.mul" for term in op.operands):
            branches = tuple(
                f for term in op.operands for f in term.operands[:2]
            )  # tf2onnx's select
        else:
            return None
        scores = [
            b
            for b in branches
            if b.size == op.size and any(n in self.dense for n in needed_for([b]))
        ]
        return scores[0] if len(scores) == 1 else None

    @cached_property
    def layers(self) -> list[Layer]:
        """The network as one would draw it."""
        layers = []
        products = [self.dense[op] for op in self.essential if op in self.dense]
        if products:
            width = products[0].weights.shape[0]
            detail = counted(width, "value")
            if self.quantiles:
                detail = (
                    f"{counted(len(self.quantiles), 'feature')} ranked among quantiles; {detail}"
                )
            entries = sum(len(ranking.boundaries) for ranking in self.buckets.values())
            layers.append(Layer("normalised inputs", detail, products[0].value, entries))
        for number, product in enumerate(products, 1):
            inputs, units = product.weights.shape
            rows = product.result.size // units
            activation, result = self._activation(product.result)
            detail = f"{inputs} → {units}{f', {activation}' if activation else ''}"
            if rows > 1:
                detail += f", for each of {rows} rows"
            parameters = product.weights.size + (0 if product.bias is None else units)
            layers.append(Layer(f"dense {number}", detail, result, parameters, product))
        if self.forests:
            trees = self._trees_layer()
            earlier = set(needed_for([trees.result]))
            layers.insert(sum(layer.result in earlier for layer in layers), trees)
        rules, network = self.patched
        if network and self.unmasked_logits:
            layers.append(Layer("mask", "illegal candidates get the lowest score", network))
        if self.logits and rules:
            layers.append(Layer("rules", f"{counted(len(rules), 'rule')} may decide", self.logits))
        if self.logits and self.logits is not self.graph.result:
            layers.append(
                Layer("argmax", f"the largest of {self.logits.size} logits", self.graph.result)
            )
        return layers

    @cached_property
    def owners(self) -> dict[Op, str]:
        """The feature or layer that each op works for."""
        owners: dict[Op, str] = {}
        sources: dict[Op, frozenset[str]] = {}
        in_network = {op for layer in self.dense.values() for op in needed_for([layer.value])}
        for op in self.graph.ops:
            own = [op.name] if op.kind == INPUT else []
            sources[op] = frozenset(own).union(*(sources[operand] for operand in op.operands))
        first = needed_for([self.layers[0].result]) if in_network else self.graph.ops
        for op in (*self.graph.inputs, *first):
            if len(sources[op]) == 1 and (op.kind == INPUT or len(self.used) > 1):
                owners[op] = f"feature {next(iter(sources[op]))}"
        for layer in self.layers:
            for op in needed_for([layer.result]):
                if op not in self.constants:
                    owners.setdefault(op, layer.title)
        for op in reversed(self.graph.ops):  # A constant belongs with the op that reads it.
            for operand in op.operands:
                if operand in self.constants:
                    owners[operand] = owners.get(op, "result")
        return {op: owners.get(op, "result") for op in self.graph.ops}

    def input_behind(self, op: Op) -> str | None:
        """The input of which `op` holds each value in its place, if only scaled or bucketed."""
        while op.kind != INPUT:
            varying = [o for o in self.shortcuts.get(op, op).operands if o not in self.constants]
            keeps_places = op.kind in _ELEMENTWISE or op in self.buckets
            if not keeps_places or [operand.size for operand in varying] != [op.size]:
                return None
            (op,) = varying
        return op.name

    @cached_property
    def choice_ops(self) -> list[Op]:
        """The ops that hold one value for each decision, in order: the logits, and their layer."""
        answer = through(self.graph.result, *_VIEWS, CAST, "tosa.maximum", "tosa.minimum")
        # Where a class's label is looked up, a logit's index is not its decision.
        if self.logits is None or not (
            self.logits is self.graph.result or answer.kind == "tosa.argmax"
        ):
            return []
        last = [layer.result for layer in self.layers if layer.dense][-1:]
        return [op for op in (self.logits, *last) if op.size == self.logits.size]

    def _trees_layer(self) -> Layer:
        """All the forests as one. Bagging, for example, is exported as one for each tree."""
        groups = [each.trees for each in self.forests.values()]
        count, depth = sum(trees.count for trees in groups), max(trees.depth for trees in groups)
        detail = f"{counted(count, 'decision tree')}, {counted(depth, 'level')} deep"
        result = next(
            op
            for op in self.essential
            if self.forests.keys() <= set(needed_for([op], self.shortcuts))
        )
        return Layer("trees", detail, result, sum(trees.parameters for trees in groups))

    def _activation(self, op: Op) -> tuple[str, Op]:
        """Name the function that follows a product, and find its result."""
        while len(users := self._users.get(op, [])) == 1 and users[0].kind in _VIEWS:
            op = users[0]
        if len(users) != 1:
            return "", op
        (user,) = users
        if user.kind == "tosa.clamp":
            low, high = user.attributes["min_val"], user.attributes["max_val"]
            return ("ReLU" if low == 0 and high > 1e30 else f"clamped to {low:g}…{high:g}"), user
        return (_ACTIVATIONS[user.kind], user) if user.kind in _ACTIVATIONS else ("", op)

    @cached_property
    def _users(self) -> dict[Op, list[Op]]:
        users: dict[Op, list[Op]] = {}
        for op in self.graph.ops:
            for operand in set(op.operands):
                users.setdefault(operand, []).append(op)
        return users
