"""One kind of change between two deciders: which rows it is in, and which way it goes."""

from collections import Counter
from dataclasses import dataclass, field

from mlgoscope.advisors.decisions import Choice
from mlgoscope.core.numbers import share_text
from mlgoscope.models.model import Model
from mlgoscope.rules.language import Conditions, Rule
from mlgoscope.rules.wording import in_words


@dataclass
class Change:
    """The rows that some conditions match, and the answers in those of them that changed."""

    model: Model
    conditions: Conditions
    matched: int = 0
    before: Counter[int] = field(default_factory=Counter)
    after: Counter[int] = field(default_factory=Counter)

    @property
    def changed(self) -> int:
        return self.before.total()

    @property
    def undo(self) -> Rule | None:
        """Gives the rows the commonest of their former answers. No rule can give a rank."""
        if self.model.kind == "scorer":
            return None
        return Rule(self.conditions, self.before.most_common(1)[0][0])

    @property
    def lead(self) -> str:
        """What the conditions follow, as in "Now inlined: calls where"."""
        direction = self._direction()
        return f"{direction[0].upper()}{direction[1:]}: {self.model.advisor.subject}s where"

    def extent(self, all_changes: int) -> str:
        return (
            f"That is {self.changed:,} of the {all_changes:,} changes. Of all such"
            f" {self.model.advisor.subject}s, {share_text(self.changed / self.matched)} changed."
        )

    def __str__(self) -> str:
        return f"{self.lead} {in_words(self.conditions, self.model.advisor)}"

    def _direction(self) -> str:
        if self.model.kind == "scorer":
            return "now ranked differently"
        if not isinstance(self.model.decision_kind, Choice) or len(self.after) > 2:
            return "now decided differently"
        ways = [(self.model.advisor.change_to(d), n) for d, n in self.after.most_common()]
        return ways[0][0] if len(ways) == 1 else " or ".join(f"{way} ({n:,})" for way, n in ways)
