"""What there is to know about an advisor, as data. LLVM's own and users' have this one form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlgoscope.advisors.decisions import DecisionKind
from mlgoscope.advisors.plain_names import PlainName
from mlgoscope.ir.specs import Columns, DType, TensorSpec

INT64 = np.dtype(np.int64)
FLOAT32 = np.dtype(np.float32)

TRAINING_LEFTOVERS = ("step_type", "reward", "discount")
"""Inputs that the training framework adds to every policy."""


@dataclass(frozen=True)
class Feature:
    """One input that the compiler offers a policy, and what it means."""

    name: str
    group: str
    meaning: str
    dtype: DType | None = INT64
    """None where any type will do."""
    is_vector: bool = False
    """One value per candidate, or an embedding. Its length comes from the model or the log."""
    elements: tuple[str, ...] = ()
    """The features that a packed input holds, in order."""
    enabling_flag: str | None = None
    """LLVM supplies the feature only under this flag, whose value is the user's to give."""
    plain_name: PlainName | None = None

    @property
    def title(self) -> str:
        """Its short plain name. Only LLVM's features have one that is not their raw name."""
        return self.plain_name.title if self.plain_name else self.name


def plainly_named(names: Mapping[str, PlainName], *features: Feature) -> tuple[Feature, ...]:
    return tuple(replace(feature, plain_name=names[feature.name]) for feature in features)


MODEL_SELECTOR = Feature(
    "model_selector",
    "runner",
    "It picks one of a combined policy's models. LLVM fills it only for a model compiled by"
    " TensorFlow, under -ml-inliner-model-selector=NAME, so save each model on its own, without"
    " this input.",
    np.dtype(np.uint64),
)


@dataclass(frozen=True)
class Width:
    """How many slots LLVM writes, whatever the model has room for."""

    usual: int
    flag: str
    """Makes it write another number: `{registers}` slots, and the one that declines."""


@dataclass(frozen=True)
class Heuristic:
    """How the compiler can be made to send its own answer along with the features."""

    feature: str
    flag: str
    uncapping_flag: str
    """Lifts the cap on growth, which LLVM puts on a policy but not on the heuristic."""
    displaced_feature: str
    """LLVM 19 writes the answer over this feature, and leaves `feature` 0."""


@dataclass(frozen=True)
class Embedding:
    """How LLVM's own build takes a model for this advisor."""

    kind: str
    """The advisor's type in `LLVM_MLGO_MODELS`."""
    select_flags: tuple[str, ...]
    """Make a compiler that was so built use the model `{name}`."""
    taken_names: tuple[str, ...] = ("default",)
    """What those flags already take for something else."""


@dataclass(frozen=True)
class Advisor:
    """A decision that a compiler hands to a policy: its features, its answers and its flags."""

    name: str
    purpose: str
    decision_name: str
    decision_kind: DecisionKind
    features: tuple[Feature, ...] = ()
    channel_flags: tuple[str, ...] = ()
    """Make a stock compiler ask through the pipes at `{base}`."""
    heuristic: Heuristic | None = None
    call_site_remarks: str | None = None
    """The pass whose remarks name each decision's caller and callee."""
    cost_remarks: str | None = None
    """The pass whose remarks give the cost of spills, by which register allocation is judged."""
    embedding: Embedding | None = None
    width: Width | None = None
    unfed: tuple[Feature, ...] = ()
    """Inputs that no model for this advisor may have. Each one's meaning says why."""
    is_users: bool = False
    """Whether it comes from a user's file."""
    task: str = ""
    """What a policy decides, in a few plain words that follow "decides"."""
    subject: str = "row"
    """What one decision is about."""
    primer: str = ""
    """Explains the words without which its policies cannot be described."""
    changes: tuple[str, ...] = ()
    """For each decision, what to call a change to it."""

    @property
    def is_generic(self) -> bool:
        """Whether it stands in for an advisor that is not known."""
        return not (self.features or self.is_users)

    @property
    def decision(self) -> TensorSpec:
        return TensorSpec(self.decision_name, self.decision_kind.dtype, (1,))

    @property
    def default(self) -> str | None:
        """The column that holds the heuristic's answer, if LLVM reports one."""
        return self.heuristic.feature if self.heuristic else None

    @property
    def cost(self) -> str:
        """What its policies are judged by."""
        return "spill cost" if self.cost_remarks else "size"

    @property
    def module_wide(self) -> list[str]:
        """The features that describe the whole module, by which a policy can tell files apart."""
        return [feature.name for feature in self.features if feature.group == "module"]

    @cached_property
    def by_name(self) -> dict[str, Feature]:
        """Every feature, and every element of a packed one."""
        elements = {
            element: Feature(element, packed.name, f"Element {index} of {packed.name}.", None)
            for packed in self.features
            for index, element in enumerate(packed.elements)
        }
        return elements | {feature.name: feature for feature in self.features}

    def fits(self, other: "Advisor") -> bool:
        """Whether rows of the two can be set side by side."""
        return self == other or self.is_generic or other.is_generic

    def feature(self, name: str) -> Feature:
        """The feature of that name, or a stand-in that says it is unknown."""
        if name in self.by_name:
            return self.by_name[name]
        if unfed := [feature for feature in self.unfed if feature.name == name]:
            return unfed[0]
        if name in TRAINING_LEFTOVERS:
            return Feature(name, "training", "Left over from training; release builds leave it 0.")
        return Feature(name, "other", "Not a feature that LLVM is known to supply.")

    def title_of(self, name: str) -> str:
        """A feature's short plain name, or its raw name if it has none."""
        return self.feature(name).title

    def change_to(self, decision: int) -> str:
        usual = f"now “{self.decision_kind.label(decision)}”"
        return dict(enumerate(self.changes)).get(decision, usual)

    def elements_of(self, name: str) -> tuple[str, ...]:
        return self.by_name[name].elements if name in self.by_name else ()

    def unpacked_specs(self, specs: Iterable[TensorSpec]) -> tuple[TensorSpec, ...]:
        """The same tensors, with each packed one replaced by its elements."""
        unpacked: list[TensorSpec] = []
        for spec in specs:
            elements = [TensorSpec(name, spec.dtype, (1,)) for name in self.elements_of(spec.name)]
            unpacked += elements or [spec]
        return tuple(unpacked)

    def unpacked(self, columns: Columns) -> Columns:
        """The same values, with each packed column replaced by its elements."""
        unpacked: Columns = {}
        for name, values in columns.items():
            if elements := self.elements_of(name):
                table = values.reshape(len(values), len(elements))
                unpacked |= {element: table[:, [i]] for i, element in enumerate(elements)}
            else:
                unpacked[name] = values
        return unpacked

    def flags_for(self, slots: int) -> tuple[str, ...]:
        """The flags that make LLVM write so many slots."""
        if self.width is None or slots in (0, self.width.usual):
            return ()
        return (self.width.flag.format(registers=slots - 1),)

    def misfit(self, spec: TensorSpec, slots: int) -> str | None:
        """Why LLVM could not feed this input, if it could not."""
        feature = self.feature(spec.name)
        if feature in self.unfed:
            return f"LLVM would not feed {spec.name}. {feature.meaning.rstrip('.')}"
        if spec.name not in self.by_name or feature.dtype is None:
            return None
        size = (slots or spec.size) if feature.is_vector else 1
        if spec.dtype == feature.dtype and spec.size == size:
            return None
        return f"{spec.name} is {spec} in the model, but LLVM supplies {feature.dtype.name}[{size}]"
