"""The values inside the network for one row."""

import numpy as np
import pandas as pd

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.numbers import number_text
from mlgoscope.engines.evaluator import Evaluator
from mlgoscope.ir.graph import Op
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.model import Model


def values_of(model: Model, row: Columns, ops: list[Op]) -> list[Array]:
    if model.structure is None or not ops:
        return []
    return [values[0] for values in Evaluator(model.structure, ops)(model.packed(row), 1)]


def op_descriptions(model: Model, row: Columns) -> list[str]:
    """For each TOSA op, what it works for and its value in this row."""
    if model.structure is None:
        return []
    ops = list(model.structure.graph.ops)
    try:
        pairs = zip(ops, values_of(model, row, ops), strict=True)
        values = [f" = {_value_text(model, op, value)}" for op, value in pairs]
    except MlgoscopeError:
        values = [""] * len(ops)
    return [
        f"{op.kind}, in {model.structure.owners[op]}. For the what-if row:"
        f" {op.dtype.name}{list(op.shape)}{value}"
        for op, value in zip(ops, values, strict=True)
    ]


def _value_text(model: Model, op: Op, value: Array) -> str:
    if names := model.names_of(op):
        pairs = zip(names, value.flat, strict=True)
        return ", ".join(f"{name}: {number_text(each)}" for name, each in pairs)
    if model.graph and op is model.graph.result and model.labels and value.size == 1:
        return f"{number_text(value)}, “{model.label(value.item())}”"
    return number_text(value)


def unit_names(model: Model, title: str) -> tuple[str, ...]:
    """The advisor's names for a layer's values, if they are packed features or choices."""
    layers = model.structure.layers if model.structure else ()
    return next((model.names_of(layer.result) for layer in layers if layer.title == title), ())


def buckets(model: Model, row: Columns, slot: int) -> pd.DataFrame:
    """Each ranked feature's raw value and bucket. Among candidates, those of `slot`."""
    found, ranked = [], values_of(model, row, [ranking.result for _, ranking in model.rankings])
    for (name, ranking), counts in zip(model.rankings, ranked, strict=True):
        elements = model.features_in(str(ranking.feature))
        if len(elements) > 1:
            counts = counts.flat[elements.index(name)]
        raw, bucket = (v.flat[slot] if v.size == model.slots else v for v in (row[name], counts))
        found.append((name, number_text(raw), number_text(bucket), len(ranking.boundaries)))
    return pd.DataFrame(sorted(found), columns=["feature", "raw value", "bucket", "of"])


def activations(model: Model, row: Columns) -> dict[str, Array]:
    """Each layer's output, with a line for each candidate where there are candidates."""
    everything = model.structure.layers if model.structure else ()
    layers = [layer for layer in everything if layer.title not in ("argmax", "trees")]
    values, slots = values_of(model, row, [layer.result for layer in layers]), model.slots or 1
    return {
        layer.title: value.reshape(1 if value.size <= slots or value.size % slots else slots, -1)
        for layer, value in zip(layers, values, strict=True)
    }


def candidates(model: Model, row: Columns, logits: Array | None, decision: float) -> pd.DataFrame:
    """One line for each slot, with its score before and after masking, and its features."""
    if not model.slots:
        return pd.DataFrame()
    slots = np.arange(model.slots)
    legal = row[model.mask.name].ravel() != 0 if model.mask else np.ones(model.slots, bool)
    status = np.where(slots == decision, "chosen", np.where(legal, "legal", "masked"))
    meanings = list(map(model.label, range(model.slots)))
    frame = pd.DataFrame({"slot": slots, "meaning": meanings, "status": status})
    if logits is not None and len(logits) == model.slots:
        unmasked = model.structure.unmasked_logits if model.structure else None
        scores = values_of(model, row, [unmasked])[0].ravel() if unmasked else logits
        frame["score before masking"] = scores
        frame["score after masking"] = logits
    for spec in sorted(model.used_features, key=lambda spec: spec.name):
        if spec.size == model.slots and spec != model.mask:
            frame[spec.name] = row[spec.name].ravel()
    return frame
