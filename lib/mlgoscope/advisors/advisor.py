"""What there is to know about one of LLVM's advisors, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mlgoscope.core.numbers import number_text
from mlgoscope.ir.specs import DType, TensorSpec

INT64 = np.dtype(np.int64)
FLOAT32 = np.dtype(np.float32)

TRAINING_LEFTOVERS = ("step_type", "reward", "discount")
"""Inputs that the training framework adds to every policy."""


@dataclass(frozen=True)
class Feature:
    name: str
    group: str
    meaning: str
    dtype: DType = INT64
    is_vector: bool = False
    """One value per candidate, or an embedding. Its length comes from the model or the log."""


@dataclass(frozen=True)
class Advisor:
    name: str
    purpose: str
    features: tuple[Feature, ...] = ()
    decision: TensorSpec = field(default_factory=lambda: TensorSpec("decision", INT64, (1,)))
    labels: Mapping[int, str] = field(default_factory=dict)
    default: str | None = None
    """The feature in which LLVM reports its heuristic's answer."""
    mask: str | None = None
    """The feature that marks the legal candidates. Choosing the last slot declines them all."""
    channel_flags: tuple[str, ...] = ()
    """Make a stock compiler ask through the pipes at `{base}`."""
    build_kind: str | None = None
    """This advisor's type in `LLVM_MLGO_MODELS`, if it has one."""
    select_flags: tuple[str, ...] = ()
    """Make a compiler built with `LLVM_MLGO_MODELS` use the model `{name}`."""

    @cached_property
    def by_name(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    def feature(self, name: str) -> Feature:
        """The feature of that name, or a stand-in that says it is unknown."""
        if name in self.by_name:
            return self.by_name[name]
        if name in TRAINING_LEFTOVERS:
            return Feature(name, "training", "Left over from training; release builds leave it 0.")
        return Feature(name, "other", "Not a feature that LLVM is known to supply.")

    def label(self, decision: float, slots: int = 0) -> str:
        """A decision in words. `slots` is the mask's width."""
        if self.mask:
            return "evict nothing" if decision == slots - 1 else f"evict slot {int(decision)}"
        if self.labels and decision in self.labels:
            return self.labels[int(decision)]
        return number_text(decision)

    def misfit(self, spec: TensorSpec, slots: int) -> str | None:
        """Why LLVM could not feed this input, if it could not."""
        feature = self.by_name.get(spec.name)
        if feature is None:
            return None
        size = (slots or spec.size) if feature.is_vector else 1
        if spec.dtype == feature.dtype and spec.size == size:
            return None
        return f"{spec.name} is {spec} in the model, but LLVM supplies {feature.dtype.name}[{size}]"
