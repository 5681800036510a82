"""A policy's rules, with how well they stand for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from mlgoscope.core.errors import counted
from mlgoscope.core.files import StrPath
from mlgoscope.core.numbers import percent_text, share_text
from mlgoscope.core.report import Block, Code, Heading, Reportable
from mlgoscope.deploy.optimizer import save_tosa
from mlgoscope.distilling.cpp import cpp_function
from mlgoscope.distilling.refining import RealSizes
from mlgoscope.distilling.sample import KeptOut
from mlgoscope.distilling.tally import Tally
from mlgoscope.ir.specs import Array
from mlgoscope.lowering.driver import portable_tosa
from mlgoscope.models.model import Model
from mlgoscope.recording.split import Split
from mlgoscope.recording.target_change import growth
from mlgoscope.rules.language import conjunction
from mlgoscope.rules.lists import RuleList
from mlgoscope.rules.patching import rules_alone
from mlgoscope.rules.wording import in_words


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
        split: With builds, as in a `Recording` of the rules.
    """

    original: Model
    fitted: RuleList
    kept_out: KeptOut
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
    def split(self) -> Split:
        return Split(self.sizes.targets if self.sizes else [])

    @property
    def tosa(self) -> str:
        return portable_tosa(self.model.require_graph("Distilling"), "by distilling a model")

    @property
    def cpp(self) -> str:
        return cpp_function(self.original, self.fitted)

    @property
    def headline(self) -> str:
        count = len(self.rules)
        if count:
            claim = f"{counted(count, 'rule')} predict{'s' * (count == 1)}"
        else:
            claim = f"Always answering “{self.original.label(self.otherwise)}” predicts"
        return (
            f"{claim} {share_text(self.agreement)} of {self.original.name}'s decisions,"
            f" {self.kept_out.words(count > 1)}."
        )

    @property
    def main_rule(self) -> int | None:
        """The place of the rule that takes the most rows away from the `otherwise` decision."""
        contrary = self.taken * (self.fitted.answers != self.otherwise)
        return int(contrary.argmax()) if contrary.any() else None

    @property
    def departure(self) -> str:
        """How often the policy disagrees with the heuristic. Empty if the rows cannot tell."""
        if self.heuristic_agreement is None:
            return ""
        rows = counted(int(self.taken.sum()), self.original.advisor.subject)
        if count := int(self.tally.is_departure.sum()):
            return f"The policy disagrees with LLVM's built-in heuristic on {count:,} of {rows}."
        return f"The policy agrees with LLVM's built-in heuristic on all {rows}."

    @property
    def yardstick(self) -> str:
        """What the rules' agreement should be held against."""
        if self.heuristic_agreement is None:
            constant = share_text(self.agreement_by_length[0])
            return f"One constant answer predicts {constant} of the same decisions."
        own = share_text(self.heuristic_agreement)
        return f"The heuristic alone predicts {own} of the same decisions."

    def to_frame(self) -> pd.DataFrame:
        """Each rule, with its share of the rows and its exceptions."""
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
            "sizes": self.sizes and self.sizes.to_dict(),
        }

    def _described(self) -> Iterator[str]:
        advisor = self.original.advisor
        for rule, row in zip(
            (*self.fitted.rules, None), self.to_frame().to_dict("records"), strict=True
        ):
            when = f"If {in_words(rule.conditions, advisor)}" if rule else "Otherwise"
            yield f"{when}: {row['then']}"
            if rule:
                yield f"    {row['when']} then {row['then']}"
            yield (
                f"    {share_text(row['share'], 1)} of the {advisor.subject}s, with"
                f" {counted(row['exceptions'], 'exception')}"
            )

    def _report(self) -> Iterator[Block]:
        yield Heading(self.headline)
        yield f"{self.yardstick} {self.departure}".strip()
        yield "The first rule that matches decides. In an exception, the policy does otherwise."
        yield "\n".join(self._described())
        if sizes := self.sizes:
            before = sizes.heuristic_bytes
            network, rules = (
                f"{after:,} ({percent_text(growth(before, after))})"
                for after in (sizes.network_bytes, sizes.rules_bytes)
            )
            yield (
                f"Linked: {before:,} bytes under the heuristic, {network} under the network, and"
                f" {rules} under the rules, which were refined on these builds."
            )
        if self.split.has_changed:
            yield "\n".join(["With the rules:", *self.split.lines()])
        yield Code(self.cpp, "cpp")
