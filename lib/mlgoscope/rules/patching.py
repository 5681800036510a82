"""Put rules, pinned features and a bias into a chooser's graph, and read its rules back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.engines.engine import probabilities
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Graph, Op, require_loadable
from mlgoscope.ir.specs import Columns, TensorSpec
from mlgoscope.ir.tosa_text import tosa_text
from mlgoscope.models.loading import model_of
from mlgoscope.models.model import Model
from mlgoscope.models.readings import decisions_by_logit
from mlgoscope.rules import forcing
from mlgoscope.rules.forcing import Forcing
from mlgoscope.rules.language import CHOSEN, Condition, Rule

_LEAD = 20.0
"""Enough for a forced choice to be certain, and small enough for charts of the margin."""


def patched(
    model: Model, rules: Sequence[Rule], pins: Columns | None = None, bias: float = 0
) -> Model:
    """New rules come before earlier ones. Rules see true values; the network, pinned ones."""
    graph, earlier, network, logits = _parts(model)
    inputs = {op.name: op for op in graph.inputs}
    pinned = {inputs[name]: op for name, op in _pinned(model, inputs, pins or {}).items()}
    network = _biased(model, tosa.cast(graph.replacing(pinned)[network], np.float32), bias)
    certain = np.eye(1, logits.size)
    gives_probabilities = (probabilities(model, certain) == certain).all()
    lead = 1 if gives_probabilities and not bias else _LEAD
    forcings = [_forcing(model, r, decisions_of(model).index(r.decision), lead) for r in rules]
    forcings += earlier
    for name in (condition.feature for each in forcings for condition in each.conditions):
        if name not in inputs:
            spec = readable_features(model)[name]
            inputs[name] = tosa.feature(name, spec.dtype, spec.shape)
    scores = forcing.spelled(forcings, network, inputs)
    result = graph.replacing({logits: tosa.reshape(scores, logits.shape)})[graph.result]
    new = Graph.of(inputs.values(), result, graph.result_name)
    require_loadable(new, "The patched model")
    name = f"{model.name.removesuffix(' (patched)')} (patched)"
    return model_of(new, name, tosa_text(new), model.declared)


def rules_alone(model: Model, rules: Sequence[Rule], otherwise: int) -> Model:
    """A policy with the model's inputs and no network. Its decisions must have labels."""
    kind = model.decision_kind
    inputs = {spec.name: tosa.feature(spec.name, spec.dtype, spec.shape) for spec in model.inputs}
    fallback = tosa.const(_LEAD * np.eye(kind.choices)[[otherwise]], np.float32)
    forcings = [_forcing(model, rule, rule.decision, _LEAD) for rule in rules]
    result = tosa.cast(tosa.argmax(forcing.spelled(forcings, fallback, inputs), 1), kind.dtype)
    graph = Graph.of(inputs.values(), result, model.advisor.decision_name)
    return model_of(graph, f"{model.name} (rules)", tosa_text(graph), model.declared)


def rules_of(model: Model) -> list[tuple[Rule, Op]]:
    """Each rule in a patched model, with the op that says whether it matches."""
    forcings = forcing.recognise(model.structure)[0] if model.structure else []
    found = []
    for each in forcings:
        assert each.test
        conditions = list(each.conditions)
        if conditions[-1] == _slot_is_legal(model, each.index):
            conditions.pop()
        for place, condition in enumerate(conditions):
            elements = model.advisor.elements_of(condition.feature)
            if elements and condition.element != CHOSEN:
                name = elements[condition.element or 0]
                conditions[place] = replace(condition, feature=name, element=None)
        found.append((Rule(tuple(conditions), decisions_of(model)[each.index]), each.test))
    return found


def without_rules(model: Model) -> Model:
    """The network beneath a model's rules, whose decision is the `chosen` candidate."""
    if not rules_of(model):
        return model
    graph, _, network, logits = _parts(model)
    result = graph.replacing({logits: tosa.reshape(network, logits.shape)})[graph.result]
    new = graph.returning(result)
    return model_of(new, model.name, tosa_text(new), model.declared)


def decisions_of(model: Model) -> list[int]:
    """The decision that each logit stands for: its index, unless the model looks up classes."""
    return model.memo.get("decisions", lambda: _decisions(model))


def _decisions(model: Model) -> list[int]:
    graph, _, _, logits = _parts(model)
    return decisions_by_logit(graph, logits)


def readable_features(model: Model) -> dict[str, TensorSpec]:
    """What a rule may test: the model's features, and any other that LLVM always supplies."""
    others = {
        f.name: TensorSpec(f.name, f.dtype, (1, model.slots) if f.is_vector else (1,))
        for f in model.advisor.features
        if f.dtype is not None and not f.enabling_flag
    }
    return others | {spec.name: spec for spec in model.features}


def _parts(model: Model) -> tuple[Graph, list[Forcing], Op, Op]:
    """The graph, its rules, the logits beneath those, and the logits that decide."""
    graph = model.require_graph("Patching")
    assert model.structure
    logits, (earlier, network) = model.structure.logits, forcing.recognise(model.structure)
    if logits is None or network is None:
        what = "gives a score" if model.kind == "scorer" else "has no logits"
        raise MlgoscopeError(
            f"Only a model that chooses among logits can be patched, and {model.name} {what}."
        )
    return graph, earlier, network, logits


def _forcing(model: Model, rule: Rule, index: int, lead: float) -> Forcing:
    places = {
        e: (s.name, i)
        for s in model.inputs
        for i, e in enumerate(model.advisor.elements_of(s.name))
    }
    features = readable_features(model)

    def placed(condition: Condition) -> Condition:
        if condition.feature in places:
            name, element = places[condition.feature]
            return replace(condition, feature=name, element=element)
        if condition.element is None and features[condition.feature].size > 1:
            return replace(condition, element=index)
        return condition

    conditions = list(map(placed, rule.conditions))
    if legal := _slot_is_legal(model, index):
        conditions.append(legal)
    return Forcing(tuple(conditions), index, lead)


def _slot_is_legal(model: Model, slot: int) -> Condition | None:
    mask = model.decision_kind.mask
    return Condition(mask, "!=", 0, slot) if mask else None


def _pinned(model: Model, inputs: Mapping[str, Op], pins: Columns) -> dict[str, Op]:
    if model.decision_kind.mask in pins:
        raise MlgoscopeError("The mask cannot be pinned: the policy would choose illegal slots.")
    values = model.packed({spec.name: spec.zeros(1) for spec in model.features} | pins)
    replaced = {}
    for name, op in inputs.items():
        is_pinned = np.array([feature in pins for feature in model.features_in(name)])
        constant = tosa.const(values[name][0])
        if is_pinned.all():
            replaced[name] = constant
        elif is_pinned.any():
            replaced[name] = tosa.select(tosa.const(is_pinned.reshape(op.shape)), constant, op)
    return replaced


def _biased(model: Model, logits: Op, bias: float) -> Op:
    """A positive bias favours acting over leaving things as they are."""
    if not bias:
        return logits
    kind = model.decision_kind
    acts = kind.outcomes(kind.read(np.array(decisions_of(model)))) != kind.idle
    if acts.all():
        raise MlgoscopeError(f"A bias needs a choice that does nothing, and {model.name} has none.")
    added = np.where(acts, bias, 0).reshape(logits.shape)
    return tosa.binary("add", logits, tosa.const(added, logits.dtype))
