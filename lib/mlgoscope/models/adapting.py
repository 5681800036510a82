"""Make a policy for LLVM of a model that was trained on a table of its features."""

from collections.abc import Sequence
from dataclasses import replace

from mlgoscope.advisors import Advisor
from mlgoscope.advisors.columns import advisor_with
from mlgoscope.core.errors import MlgoscopeError, counted, warn_all
from mlgoscope.ir.specs import TensorSpec
from mlgoscope.models.adapters import Adapter, Reading
from mlgoscope.models.model import Model
from mlgoscope.models.readings import assumption, reading_of

_PROBABILITY = Reading("probability")


def with_columns(model: Model, names: tuple[str, ...], declared: Advisor | None) -> Model:
    """The model with an input for each column of its packed one."""
    (packed,) = model.inputs
    if len(names) != packed.size:
        raise MlgoscopeError(
            f"{model.name} takes {counted(packed.size, 'column')} ({packed.name} is {packed}), but"
            f" the features name {len(names)}."
        )
    advisor = advisor_with(names, declared)
    features = [TensorSpec(n, advisor.feature(n).dtype or packed.dtype, (1,)) for n in names]
    reading = reading_of(model, advisor)
    if reading != _PROBABILITY and (assumed := assumption(reading, advisor)):
        warn_all([f"{model.name}: {assumed}"])
    bound = _adapted(model, Adapter(model.inputs, (names,), reading), features, advisor)
    return replace(bound, columns=names, digest=model.digest_with(names))


def with_threshold(model: Model) -> Model:
    """A model that takes floats and gives one probability gets the choice that LLVM wants."""
    if not (model.lacks_threshold and model.float_inputs):
        return model
    if reading_of(model, model.advisor) != _PROBABILITY:
        return model
    return _adapted(model, _one_to_one(model, _PROBABILITY), model.inputs, model.advisor)


def with_casts(model: Model) -> Model:
    """The model with LLVM's types for the inputs that it takes as floats."""
    if not model.float_inputs:
        return model
    features = [model.float_inputs.get(spec.name, spec) for spec in model.inputs]
    return _adapted(model, _one_to_one(model, None), features, model.advisor)


def _one_to_one(model: Model, reading: Reading | None) -> Adapter:
    return Adapter(model.inputs, tuple((spec.name,) for spec in model.inputs), reading)


def _adapted(
    model: Model, adapter: Adapter, features: Sequence[TensorSpec], advisor: Advisor
) -> Model:
    graph, source, reading = None, model.source, adapter.reading
    if model.structure:
        own = model.structure
        graph = adapter.around(own.graph, own.logits, features, advisor.decision_name)
    if source:
        filled = zip(adapter.own_inputs, adapter.columns, strict=True)
        used = [names for spec, names in filled if spec.name in source.used]
        source = replace(
            source,
            inputs=tuple(features),
            used=frozenset(name for names in used for name in names),
            result=replace(
                advisor.decision if reading else source.result, name=advisor.decision_name
            ),
            logits=2 if reading and reading.form not in ("score", "label") else source.logits,
            adapter=source.adapter or adapter,  # An earlier one casts whatever it is given.
        )
    notes = (*model.notes, *filter(None, [assumption(reading, advisor)]))
    return replace(model, graph=graph, source=source, notes=notes)
