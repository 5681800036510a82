"""All the decisions that have been priced, as lessons for the network and as a corpus."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.advisors.reserved import REWARD

_FADING = 0.9
"""What is left of a price's weight a round later. It was measured under another policy."""
_SITE = ["module", "caller", "callee"]


@dataclass
class PriceList:
    """The decisions that have been priced so far. Old prices fade."""

    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Call sites and features, with the `gain` of inlining, and the `weight` of that figure."""

    @classmethod
    def from_corpus(cls, table: pd.DataFrame) -> Self:
        sign = 2 * table[INLINER.decision_name] - 1
        rows = table.drop(columns=[INLINER.decision_name, REWARD])
        return cls(rows.assign(gain=sign * table[REWARD], weight=1.0))

    def add(self, priced: list[pd.DataFrame]) -> None:
        earlier = [self.rows.assign(weight=self.rows["weight"] * _FADING)] if len(self.rows) else []
        if frames := [*earlier, *(frame.assign(weight=1.0) for frame in priced if len(frame))]:
            self.rows = pd.concat(frames, ignore_index=True)

    def callees(self) -> set[tuple[str, str]]:
        """Each with its module."""
        return set(zip(self.rows.get("module", []), self.rows.get("callee", []), strict=True))

    def gains(self, features: list[str]) -> pd.DataFrame:
        """One row for all that agree in these columns, with their mean `gain` and `count`."""
        groups = self.rows.assign(total=self.rows["gain"] * self.rows["weight"]).groupby(features)
        gain = groups["total"].sum() / groups["weight"].sum()
        return pd.DataFrame({"gain": gain, "count": groups.size()}).reset_index()

    def as_corpus(self, features: list[str]) -> pd.DataFrame:
        """The logged decision is the better answer, by `reward` bytes. Even ones are left out."""
        keys = [*_SITE, *features]
        latest = self.rows.drop_duplicates(keys, keep="last").drop(columns=["gain", "weight"])
        table = latest.merge(self.gains(keys), on=keys).query("gain != 0").drop(columns="count")
        gain = table.pop("gain")
        table[INLINER.decision_name] = (gain > 0).astype(np.int64)
        table[REWARD] = gain.abs().astype(np.float32)
        return table.drop(columns="outcome").sort_values("module", kind="stable")
