"""A policy's rules, with how well they stand for it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from mlgoscope.core.errors import counted
from mlgoscope.core.files import StrPath
from mlgoscope.core.report import Block, Code, Heading, Reportable
from mlgoscope.deploy.optimizer import save_tosa
from mlgoscope.distilling.cpp import cpp_function
from mlgoscope.distilling.refining import RealSizes
from mlgoscope.distilling.tally import Tally
from mlgoscope.ir.specs import Array
from mlgoscope.lowering.driver import portable_tosa
from mlgoscope.models.model import Model
from mlgoscope.recording.target_change import growth
from mlgoscope.rules.language import conjunction
from mlgoscope.rules.lists import RuleList
from mlgoscope.rules.patching import rules_alone


@dataclass(frozen=True, eq=False, repr=False)
class Distillation(Reportable):
    """A few rules that say what a policy does. `distill` makes one.

    Attributes:
        rules: As `patch` takes them. The first that matches decides.
        otherwise: The decision where none matches.
        agreement: The share of the rows kept out of the fitting that get the policy's decision.
        heuristic_agreement: The same for LLVM's heuristic, if the rows have its answer.
        model: The rules as a model.
        cpp: The rules as a C++ function.
    """

    original: Model
    fitted: RuleList
    kept_out: str
    """What the agreement was measured on, in words."""
    agreement: float
    heuristic_agreement: float | None
    agreement_by_length: dict[int, float]
    tally: Tally
    sizes: RealSizes | None = None

    @property
    def rules(self) -> list[str]:
        return list(map(str, self.fitted.rules))

    @property
    def otherwise(self) -> int:
        return self.fitted.otherwise

    @cached_property
    def taken(self) -> Array:
        """How many of the corpus's rows each rule decides, and last how many none does."""
        return self.tally.counts()

    @cached_property
    def exceptions(self) -> Array:
        """In how many of those the policy decides otherwise."""
        return self.tally.counts(self.tally.is_exception)

    @cached_property
    def model(self) -> Model:
        return rules_alone(self.original, self.fitted.rules, self.otherwise)

    @property
    def tosa(self) -> str:
        return portable_tosa(self.model.require_graph("Distilling"), "by distilling a model")

    @property
    def cpp(self) -> str:
        return cpp_function(self.original, self.fitted)

    @property
    def headline(self) -> str:
        rules, own = counted(len(self.rules), "rule"), self.heuristic_agreement
        beside = "" if own is None else f" The heuristic alone agrees on {own:.1%}."
        return (
            f"With {rules}, {self.agreement:.1%} of the decisions in {self.kept_out} are"
            f" {self.original.name}'s.{beside}"
        )

    def to_frame(self) -> pd.DataFrame:
        """Each rule in words, with its share of the rows and its exceptions."""
        conditions = [f"if {conjunction(rule.conditions)}" for rule in self.fitted.rules]
        return pd.DataFrame(
            {
                "when": [*conditions, "otherwise"],
                "then": [self.original.label(answer) for answer in self.fitted.answers],
                "rows": self.taken,
                "share": self.taken / self.taken.sum(),
                "exceptions": self.exceptions,
            }
        )

    def save(self, path: StrPath) -> None:
        save_tosa(Path(path), self.tosa)

    def to_dict(self) -> dict[str, object]:
        return {
            "rules": self.rules,
            "otherwise": self.otherwise,
            "agreement": self.agreement,
            "heuristic_agreement": self.heuristic_agreement,
            "agreement_by_length": self.agreement_by_length,
            "rows": self.taken.tolist(),
            "exceptions": self.exceptions.tolist(),
            "cpp": self.cpp,
            "sizes": self.sizes and asdict(self.sizes),
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(self.headline)
        yield "\n".join(
            f"{row['when']}{' then' * (row['when'] != 'otherwise')} {row['then']}\n"
            f"    {row['share']:.1%} of the rows, with {counted(row['exceptions'], 'exception')}"
            for row in self.to_frame().to_dict("records")
        )
        if sizes := self.sizes:
            before = sizes.heuristic_bytes
            yield (
                f"Linked: {before:,} bytes under the heuristic, {sizes.network_bytes:,}"
                f" ({growth(before, sizes.network_bytes):+z.1%}) under the network, and"
                f" {sizes.rules_bytes:,} ({growth(before, sizes.rules_bytes):+z.1%}) under the"
                " rules, which were refined on these builds."
            )
        yield Code(self.cpp, "cpp")
