"""A loaded policy."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np

from mlgoscope.advisors import Advisor, advisor_for
from mlgoscope.advisors.decisions import Choice, DecisionKind, Score
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.memo import Memo
from mlgoscope.core.numbers import number_text
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.ir.graph import Graph, Op
from mlgoscope.ir.specs import Array, Columns, TensorSpec, joined
from mlgoscope.models.adapters import Adapter
from mlgoscope.models.bucketize import Bucketize
from mlgoscope.models.results import are_logits
from mlgoscope.models.structure import Structure

# Workers load and run models, and start in half the time without pandas.
if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
Kind = Literal["chooser", "scorer", "opaque"]


@dataclass(frozen=True)
class Source:
    """The model as it was trained, prepared for its own runtime."""

    runtime: Literal["LiteRT", "ONNX Runtime"]
    data: bytes = field(repr=False)
    inputs: tuple[TensorSpec, ...]
    used: frozenset[str]
    result: TensorSpec
    logits: int
    """How many logits feed its final argmax, which are then its second output; 0 if none do."""
    notes: tuple[str, ...]
    """How its decision was chosen among several results."""
    is_stateful: bool = False
    adapter: Adapter | None = None
    """Where the inputs and the result above are not the file's own, what lies between."""


@dataclass(frozen=True, eq=False, repr=False)
class Model(Reportable):
    """A loaded policy. `load_model` makes one.

    Attributes:
        name: The file's or the sample's name.
        kind: "chooser" if it has logits, "scorer" if it gives one float, else "opaque".
        advisor: What it decides; `advisor.name` is "generic" if that is unknown.
        inputs, used_inputs: Its tensors, each with `name`, `dtype` and `shape`.
        quantiles: For each bucketed feature, the boundaries from training.
    """

    name: str
    format: str
    file_bytes: int
    digest: str
    graph: Graph | None
    source: Source | None
    notes: tuple[str, ...] = ()
    unconverted: str | None = None
    """Why there is no graph, and so no stages."""
    declared: Advisor | None = None
    """The advisor that the user named, in place of the one that the inputs suggest."""
    columns: tuple[str, ...] = ()
    """The features that the user named for the columns of the file's packed input."""
    memo: Memo = field(default_factory=Memo, init=False)

    @cached_property
    def structure(self) -> Structure | None:
        return Structure(self.graph) if self.graph else None

    @cached_property
    def inputs(self) -> tuple[TensorSpec, ...]:
        return self.graph.input_specs if self.graph else self._source.inputs

    @cached_property
    def result(self) -> TensorSpec:
        if self.graph is None:
            return self._source.result
        return TensorSpec(self.graph.result_name, self.graph.result.dtype, self.graph.result.shape)

    @cached_property
    def used_inputs(self) -> tuple[TensorSpec, ...]:
        used = self.structure.used if self.structure else self._source.used
        return tuple(spec for spec in self.inputs if spec.name in used)

    @cached_property
    def features(self) -> tuple[TensorSpec, ...]:
        """The inputs as users know them: a packed one is replaced by its named elements."""
        return self.advisor.unpacked_specs(self.inputs)

    @cached_property
    def used_features(self) -> tuple[TensorSpec, ...]:
        return self.advisor.unpacked_specs(self.used_inputs)

    @cached_property
    def advisor(self) -> Advisor:
        return self.declared or advisor_for([self.result.name, *(s.name for s in self.inputs)])

    @cached_property
    def decision_kind(self) -> DecisionKind:
        """The advisor's, unless only one of the model and the advisor deals in scores."""
        if isinstance(self.advisor.decision_kind, Score) != (self.kind == "scorer"):
            return Score() if self.kind == "scorer" else Choice()
        return self.advisor.decision_kind.among(self.slots)

    @cached_property
    def choices(self) -> int:
        """The number of logits; 0 unless the model is a chooser."""
        if self.structure:
            return self.structure.logits.size if self.structure.logits else 0
        is_vector = are_logits(self.result.dtype, self.result.size)
        return self.result.size if is_vector else self._source.logits

    @property
    def kind(self) -> Kind:
        if self.choices:
            return "chooser"
        return "opaque" if self.result.is_integer else "scorer"

    @cached_property
    def mask(self) -> TensorSpec | None:
        return next(
            (spec for spec in self.inputs if spec.name == self.advisor.decision_kind.mask), None
        )

    @property
    def slots(self) -> int:
        """The number of candidates, where the advisor has candidates."""
        if self.mask:
            return self.mask.size
        return self.choices if self.advisor.decision_kind.mask else 0

    @cached_property
    def quantiles(self) -> dict[str, Array]:
        """Each bucketed feature's boundaries: a record of the training distribution."""
        return self._by_feature(self.structure.quantiles) if self.structure else {}

    @cached_property
    def rankings(self) -> list[tuple[str, Bucketize]]:
        """Each feature that is bucketed as it comes in, with how."""
        found = self.structure.buckets.values() if self.structure else ()
        return [(name, r) for r in found if r.feature for name in self.features_in(r.feature)]

    @cached_property
    def index_limits(self) -> dict[str, int]:
        """For each feature that indexes a table, that table's length."""
        return self._by_feature(self.structure.index_limits) if self.structure else {}

    @property
    def caveats(self) -> list[str]:
        """Says so if the TFLite converter is known to have changed what the model computes."""
        rankings = self.structure.buckets.values() if self.structure else ()
        changed = any(r.value.dtype.kind == "f" or len(r.rounded_down) for r in rankings)
        if not (changed and self.source and self.source.runtime == "LiteRT"):
            return []
        return [
            f"The C++ that LLVM would make of {self.name} puts NaN, or values near a fractional "
            "boundary, in other buckets than the trained model does, and results here follow the "
            "C++. `mlgoscope check` counts the decisions that this changes, and "
            "`mlgoscope optimize --repair` restores them."
        ]

    @property
    def misfits(self) -> dict[str, str]:
        """The inputs that LLVM could not feed even with a cast, and a result it could not read."""
        specs = [spec for spec in self.inputs if spec.name not in self.float_inputs]
        found = {s.name: why for s in specs if (why := self.advisor.misfit(s, self.slots))}
        return found | ({self.result.name: self.result_misfit} if self.result_misfit else {})

    @cached_property
    def float_inputs(self) -> dict[str, TensorSpec]:
        """The inputs that are floats of another type than LLVM's, each as LLVM supplies it."""
        found = {}
        for spec in self.inputs:
            dtype = (
                self.advisor.by_name[spec.name].dtype if spec.name in self.advisor.by_name else None
            )
            if spec.dtype.kind == "f" and dtype is not None and dtype != spec.dtype:
                found[spec.name] = replace(spec, dtype=dtype)
        return {n: spec for n, spec in found.items() if not self.advisor.misfit(spec, self.slots)}

    def unnamed_input(self, advisor: Advisor | None = None) -> TensorSpec | None:
        """Its only input, if the advisor does not know it. The user can then name its columns."""
        is_known = any(spec.name in (advisor or self.advisor).by_name for spec in self.inputs)
        return self.inputs[0] if len(self.inputs) == 1 and not is_known else None

    @property
    def naming_hint(self) -> str | None:
        """What to give, if it has a packed input whose columns have no names."""
        packed = self.unnamed_input()
        if packed is None or not self.used_inputs or self.advisor.is_users:
            return None
        return (
            f"{self.name} has one input, {packed.name}, of {counted(packed.size, 'column')}. To use"
            " it in LLVM, name the feature in each column, in order: with --features A,B,C, with"
            " features=[...] in Python, or in the dashboard's sidebar."
        )

    @property
    def llvm_flags(self) -> tuple[str, ...]:
        """The flags, each to go behind -mllvm, without which LLVM would feed it wrongly."""
        return self.advisor.flags_for(self.slots)

    @property
    def open_flags(self) -> dict[str, str]:
        """For each used input that LLVM supplies only on request, the flag for the user to fill."""
        flags = {s.name: self.advisor.feature(s.name).enabling_flag for s in self.used_inputs}
        return {name: flag for name, flag in flags.items() if flag}

    @property
    def lacks_threshold(self) -> bool:
        """Whether it gives one float where its advisor has a choice of two."""
        return self.kind == "scorer" and self.advisor.decision_kind.choices == 2

    @property
    def undecided(self) -> str | None:
        """Why its result holds no decision for any advisor, if so."""
        if self.kind == "opaque" and self.result.size > 1:
            return f"its result {self.result.name} is {self.result}, not one decision"
        return None

    @property
    def result_misfit(self) -> str | None:
        if self.undecided:
            return self.undecided
        if self.advisor.is_generic:
            return None
        wanted = self.advisor.decision_kind.among(self.slots)
        if self.lacks_threshold:
            return (
                "its result is one float, not a choice; if that is a probability,"
                " `mlgoscope optimize --repair` adds the threshold"
            )
        if self.kind == "scorer" and not isinstance(wanted, Score):
            return "its result is one float, not a choice; end it in an argmax"
        if self.choices not in (0, wanted.choices):
            return f"it has {self.choices} logits where the advisor has {wanted.choices} choices"
        return None

    def label(self, decision: float) -> str:
        return self.decision_kind.label(decision)

    @property
    def labels(self) -> tuple[str, ...]:
        """The advisor's name for each decision, by its number; none for slots and scores."""
        return self.decision_kind.labels if isinstance(self.decision_kind, Choice) else ()

    @property
    def legend(self) -> list[str]:
        """Sentences that say what each packed input holds, and what each answer means."""
        packed = [
            f"{spec.name} holds {', '.join(self.features_in(spec.name))}."
            for spec in self._packed_inputs
        ]
        if self.columns:
            packed.append(f"Its columns are {', '.join(self.columns)}.")
        answers = ", ".join(f"{number} is “{label}”" for number, label in enumerate(self.labels))
        return [*packed, f"As a decision, {answers}."] if answers else packed

    def names_of(self, op: Op) -> tuple[str, ...]:
        """The advisor's name for each of an op's values, if they are its elements or choices."""
        assert self.structure, "an op belongs to a graph"
        if op in self.structure.choice_ops and op.size == len(self.labels):
            return self.labels
        return self.advisor.elements_of(self.structure.input_behind(op) or "")

    def packed(self, features: Columns) -> Columns:
        """From features to inputs, for the engines."""
        feeds = dict(features)
        for spec in self._packed_inputs:
            if (elements := self.advisor.elements_of(spec.name))[0] in feeds:
                feeds[spec.name] = joined([feeds.pop(element) for element in elements], spec)
        return feeds

    def features_in(self, name: str) -> tuple[str, ...]:
        """The features that one input holds."""
        return self.advisor.elements_of(name) or (name,)

    def digest_with(self, columns: tuple[str, ...]) -> str:
        """The digest that it has once its packed input's columns bear these names."""
        return stored_digest(self.digest, columns)

    def require_graph(self, purpose: str) -> Graph:
        if self.graph is None:
            raise MlgoscopeError(
                f"{purpose} needs TOSA, and {self.name} does not convert: {self.unconverted}"
            )
        return self.graph

    def require_names(self) -> None:
        if self.naming_hint:
            raise MlgoscopeError(self.naming_hint)

    def require_decision(self) -> None:
        if self.undecided:
            raise MlgoscopeError(
                f"{self.name} cannot be run: {self.undecided}. Export it with one action, or with"
                " the logits of one."
            )

    def layers(self) -> "pd.DataFrame":
        """The network, layer by layer."""
        import pandas as pd

        layers = self.structure.layers if self.structure else []
        rows = [(layer.title, layer.detail, layer.parameters) for layer in layers]
        return pd.DataFrame(rows, columns=["layer", "what it does", "parameters"])

    def to_frame(self) -> "pd.DataFrame":
        """The features, used ones first, with their meanings and training ranges."""
        import pandas as pd

        rows = []
        for spec in sorted(self.features, key=lambda s: (s not in self.used_features, s.name)):
            table = self.quantiles.get(spec.name)
            spread = () if table is None else np.quantile(table, [0, 0.5, 1], method="lower")
            trained = " / ".join(map(number_text, spread))
            meaning = self.advisor.feature(spec.name).meaning
            rows.append((spec.name, str(spec), spec in self.used_features, trained, meaning))
        return pd.DataFrame(
            rows, columns=["input", "type", "used", "training low / median / high", "meaning"]
        )

    def to_dict(self) -> dict[str, object]:
        return {
            "name": self.name,
            "format": self.format,
            "advisor": self.advisor.name,
            "kind": self.kind,
            "inputs": [
                {
                    "name": s.name,
                    "dtype": s.dtype.name,
                    "shape": list(s.shape),
                    "used": s in self.used_inputs,
                }
                for s in self.inputs
            ],
            "features": [spec.name for spec in self.features],
            "logits": self.choices,
            "bucketed": sorted(self.quantiles),
            "parameters": int(self.layers()["parameters"].sum()),
            "notes": list(self.notes),
        }

    @cached_property
    def _packed_inputs(self) -> list[TensorSpec]:
        return [spec for spec in self.inputs if self.advisor.elements_of(spec.name)]

    def _by_feature(self, by_input: dict[str, T]) -> dict[str, T]:
        return {each: value for name, value in by_input.items() for each in self.features_in(name)}

    @property
    def _source(self) -> Source:
        assert self.source, "a model has a graph or a source"
        return self.source

    def _report(self) -> Iterator[Block]:
        used = f"{len(self.used_inputs)} of {counted(len(self.inputs), 'input')} used"
        yield Heading(f"{self.name}: {self.advisor.name} policy, {self.format}, {used}")
        yield self.advisor.purpose
        yield from filter(None, [self.naming_hint])
        yield from self.legend
        yield from self.notes
        if self.undecided:
            yield f"It cannot be run: {self.undecided}."
        yield self.to_frame().drop(columns="meaning")
        if self.structure and self.structure.layers:
            yield self.layers()


def stored_digest(*parts: object) -> str:
    """What recordings, scenarios and tunings know a policy by, and so it can never change."""
    data = b"".join(part if isinstance(part, bytes) else repr(part).encode() for part in parts)
    return hashlib.sha256(data).hexdigest()[:32]
