"""Where the search for an eviction policy starts, unless it is given a model.

These are the weights of `sample-spills`; sample_models/README.md says how they were found. They
evict what is least used, as LLVM does, but sooner what can be computed again or was split already.
A free register and an urgent eviction were too rare to learn from, so those two rows follow LLVM.
"""

import numpy as np

from mlgoscope.ir.specs import Array
from mlgoscope.tuning.eviction.scorer import FEATURES

_BY_FEATURE = {
    "is_free": (3, 3, 0, 0),
    "is_hint": (2.2, -0.8, 0, 0),
    "is_local": (-0.2, -0.4, 0, 0),
    "max_stage": (3, 0.4, 1.4, 0.8),
    "min_stage": (3.1, 2.6, 3, 0.6),
    "nr_urgent": (-3, -3, 0, 0),
    "nr_broken_hints": (-2.4, -1.4, -1.3, 0.3),
    "nr_rematerializable": (7.5, 3.4, 1.2, -0.8),
    "nr_defs_and_uses": (-1.5, -1.3, -0.2, -1.6),
    "weighed_reads_by_max": (-2.4, -3.1, 0, 0.6),
    "weighed_writes_by_max": (-1.1, -1.3, 0, -0.4),
    "weighed_read_writes_by_max": (-1.7, -1.7, -1.6, 0.6),
    "weighed_indvars_by_max": (0.7, -1.2, 1.4, 0.3),
    "hint_weights_by_max": (1.9, 2.7, 2.5, 3.1),
    "start_bb_freq_by_max": (1.4, -1.2, -0.9, -0.3),
    "end_bb_freq_by_max": (-0.3, -0.2, -0.2, 1.2),
    "hottest_bb_freq_by_max": (-3.3, -2.4, 0, 1.3),
    "liverange_size": (-1.7, 0.4, 1.6, 0.9),
    "use_def_density": (-2.2, -6.1, 0.5, -0.8),
}
"""The weights of the value and of its root; then their further ones in the last slot."""
_LAST_SLOT_BIAS = 2.5


def first_weights() -> Array:
    return np.append(np.transpose([_BY_FEATURE[name] for name in FEATURES]), _LAST_SLOT_BIAS)
