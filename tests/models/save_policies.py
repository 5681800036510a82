"""Save linear inliners as TF-Agents saves a policy. Run as a script, to keep TensorFlow apart.

In the given folder, `run/9` and `run/10` inline where `cost_estimate + 10 * callee_users`
is below 50 and below 100, and `text` is `run/9` as saved_model.pbtxt.
It prints what TensorFlow's converter says of one.
"""

import shutil
import sys
from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework import composite_tensor, type_spec_registry
from tensorflow.python.saved_model.loader_impl import parse_saved_model

SPEC_NAME = "tfp.distributions.Deterministic_ACTTypeSpec"
INPUTS = {name: tf.TensorSpec([1], tf.int64, name) for name in ("cost_estimate", "callee_users")}


class Deterministic(composite_tensor.CompositeTensor):
    def __init__(self, loc):
        self.loc = loc

    @property
    def _type_spec(self):
        return DeterministicSpec()


@type_spec_registry.register(SPEC_NAME)
class DeterministicSpec(tf.TypeSpec):
    value_type = Deterministic
    _component_specs = tf.TensorSpec([1], tf.int64)

    def _serialize(self):
        return ()

    def _to_components(self, value):
        return value.loc

    def _from_components(self, components):
        return Deterministic(components)


def save(folder, bias):
    policy = tf.Module()
    policy.weights = tf.Variable([[0.0, -1.0], [0.0, -10.0]])
    policy.bias = tf.Variable([0.0, bias])

    def decide(features):
        row = tf.stack([tf.cast(features[name], tf.float32) for name in INPUTS], 1)
        return tf.argmax(row @ policy.weights + policy.bias, 1)

    policy.action = tf.function(lambda **features: {"inlining_decision": decide(features)})
    policy.distribution = tf.function(lambda features: Deterministic(decide(features)))
    policy.distribution.get_concrete_function(INPUTS)
    policy.get_train_step = tf.function(lambda: {"int64": tf.constant(7, tf.int64)})
    signatures = {
        "action": policy.action.get_concrete_function(**INPUTS),
        "get_train_step": policy.get_train_step.get_concrete_function(),
    }
    tf.saved_model.save(policy, str(folder), signatures)


def main(folder):
    save(folder / "run/9", 50.0)
    save(folder / "run/10", 100.0)
    shutil.copytree(folder / "run/9/variables", folder / "text/variables")
    (folder / "text/saved_model.pbtxt").write_text(str(parse_saved_model(str(folder / "run/9"))))
    del type_spec_registry._NAME_TO_TYPE_SPEC[SPEC_NAME]  # As in any other process.
    try:
        tf.lite.TFLiteConverter.from_saved_model(str(folder / "run/9"), ["action"]).convert()
    except ValueError as error:
        print(error)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
