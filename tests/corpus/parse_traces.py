"""Parse traces as `train_bc` does. Run as a script, to keep TensorFlow apart.

Each `NAME.tfrecord` in the folder has a `NAME.json` with each feature's type and shape. Its steps
go to `NAME.npz`, with the `lengths` of its sequences.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

for path in Path(sys.argv[1]).glob("*.tfrecord"):
    wanted = {
        name: tf.io.FixedLenSequenceFeature(shape, tf.as_dtype(dtype))
        for name, (dtype, shape) in json.loads(path.with_suffix(".json").read_text()).items()
    }
    sequences = [
        tf.io.parse_single_sequence_example(record, sequence_features=wanted)[1]
        for record in tf.data.TFRecordDataset(str(path))
    ]
    steps = {name: np.concatenate([each[name] for each in sequences]) for name in wanted}
    np.savez(path.with_suffix(".npz"), lengths=[len(each["reward"]) for each in sequences], **steps)
