"""A network as a TFLite file."""

import numpy as np

from mlgoscope.tuning.network import FLOAT, LEFTOVERS, LOWEST, Network
from sample_models.scripts.tflite import Function, tflite_bytes, train_step


def as_tflite(network: Network) -> bytes:
    """Spelled as TensorFlow's converter spells a real policy."""
    action, decision = Function("action"), network.advisor.decision
    for spec in (*network.inputs, *LEFTOVERS):
        action.input(spec.name, spec.dtype, spec.shape)
    parts = []
    for name, table in network.tables.items():
        value = action.reshape(action.inputs[name], (*action.inputs[name].shape, 1))
        count = action.op("CAST", action.bucketize(value, table), dtype=FLOAT)
        x = action.op("MUL", count, np.array(1 / len(table), FLOAT))
        parts += [x, action.op("SQRT", x), action.op("MUL", x, x)]
    value = action.concatenate(parts)
    for index, (weights, bias) in enumerate(network.layers):
        relu = index < len(network.layers) - 1 or not decision.is_integer
        value = action.dense(value, weights, bias, relu)
    if network.advisor.decision_kind.mask:
        legal = action.op("CAST", action.inputs[network.advisor.decision_kind.mask], dtype=bool)
        scores = action.reshape(value, legal.shape)
        value = action.op("SELECT_V2", legal, scores, np.array(LOWEST, FLOAT), dtype=FLOAT)
    if decision.is_integer:
        last = np.array(value.shape[-1] - 1, np.int64)
        value = action.op("MINIMUM", action.argmax(value), last)
        value = action.op("MAXIMUM", value, np.array(0, np.int64))
    else:
        value = action.reshape(value, (1,))
    action.outputs[decision.name] = value
    return tflite_bytes(action, train_step())
