"""A loaded policy."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from mlgoscope.advisors import Advisor, advisor_for
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.numbers import number_text
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.ir.graph import Graph
from mlgoscope.ir.specs import Array, TensorSpec
from mlgoscope.models.results import are_logits
from mlgoscope.models.structure import Structure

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
    results: int
    """How many outputs the file had."""


@dataclass(frozen=True, eq=False, repr=False)
class Model(Reportable):
    name: str
    format: str
    file_bytes: int
    digest: str
    graph: Graph | None
    source: Source | None
    notes: tuple[str, ...] = ()
    unconverted: str | None = None
    """Why there is no graph, and so no stages."""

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
    def advisor(self) -> Advisor:
        return advisor_for([self.result.name, *(spec.name for spec in self.inputs)])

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
        return next((spec for spec in self.inputs if spec.name == self.advisor.mask), None)

    @property
    def slots(self) -> int:
        """The number of candidates, where the advisor has candidates."""
        if self.mask:
            return self.mask.size
        return self.choices if self.advisor.mask else 0

    @property
    def quantiles(self) -> dict[str, Array]:
        """Each bucketed feature's boundaries: a record of the training distribution."""
        return self.structure.quantiles if self.structure else {}

    @property
    def index_limits(self) -> dict[str, int]:
        """For each feature that indexes a table, that table's length."""
        return self.structure.index_limits if self.structure else {}

    @property
    def caveats(self) -> list[str]:
        """Says so if the TFLite converter is known to have changed what the model computes."""
        rankings = self.structure.buckets.values() if self.structure else ()
        changed = any(r.value.dtype.kind == "f" or len(r.rounded_down) for r in rankings)
        if not (changed and self.source and self.source.runtime == "LiteRT"):
            return []
        return [
            f"{self.name} is taken as LLVM would ship it, which buckets NaN or fractional "
            "boundaries otherwise than the trained model. `mlgoscope check` counts the decisions "
            "that this changes, and `mlgoscope optimize --repair` restores them."
        ]

    @property
    def misfits(self) -> dict[str, str]:
        """The inputs that LLVM could not feed, and the result if it could not read it, with why."""
        advisor = self.advisor
        found = {
            spec.name: why for spec in self.inputs if (why := advisor.misfit(spec, self.slots))
        }
        return found | ({self.result.name: self.result_misfit} if self.result_misfit else {})

    @property
    def result_misfit(self) -> str | None:
        choices = self.slots or len(self.advisor.labels)
        if self.kind == "opaque" and self.result.size > 1:
            return f"its result is {self.result}, not one decision"
        if self.kind == "scorer" and self.advisor.features and self.advisor.decision.is_integer:
            return "its result is one float, not a choice; end it in an argmax or a threshold"
        if self.advisor.features and self.choices not in (0, choices):
            return f"it has {self.choices} logits where the advisor has {choices} choices"
        return None

    def label(self, decision: float) -> str:
        return self.advisor.label(decision, self.slots)

    def require_graph(self, purpose: str) -> Graph:
        if self.graph is None:
            raise MlgoscopeError(
                f"{purpose} needs TOSA, and {self.name} does not convert: {self.unconverted}"
            )
        return self.graph

    def layers(self) -> pd.DataFrame:
        """The network, layer by layer."""
        layers = self.structure.layers if self.structure else []
        rows = [(layer.title, layer.detail, layer.parameters) for layer in layers]
        return pd.DataFrame(rows, columns=["layer", "what it does", "parameters"])

    def to_frame(self) -> pd.DataFrame:
        """The inputs, used ones first, with their meanings and training ranges."""
        rows = []
        for spec in sorted(self.inputs, key=lambda spec: (spec not in self.used_inputs, spec.name)):
            table = self.quantiles.get(spec.name)
            spread = () if table is None else np.quantile(table, [0, 0.5, 1], method="lower")
            rows.append(
                {
                    "input": spec.name,
                    "type": str(spec),
                    "used": spec in self.used_inputs,
                    "training low / median / high": " / ".join(map(number_text, spread)),
                    "meaning": self.advisor.feature(spec.name).meaning,
                }
            )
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
            "logits": self.choices,
            "bucketed": sorted(self.quantiles),
            "parameters": int(self.layers()["parameters"].sum()),
            "notes": list(self.notes),
        }

    @property
    def _source(self) -> Source:
        assert self.source, "a model has a graph or a source"
        return self.source

    def _report(self) -> Iterator[Block]:
        used = f"{len(self.used_inputs)} of {counted(len(self.inputs), 'input')} used"
        yield Heading(f"{self.name}: {self.advisor.name} policy, {self.format}, {used}")
        yield self.advisor.purpose
        yield from self.notes
        yield self.to_frame().drop(columns="meaning")
        if self.structure and self.structure.layers:
            yield self.layers()
