"""All the decisions that have been priced, as lessons for the network and as a corpus."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype, is_string_dtype

from mlgoscope.advisors import INLINER
from mlgoscope.advisors.reserved import REWARD

_FADING = 0.9
"""What is left of a price's weight a round later. It was measured under another policy."""
_STRESS, _MOST_WEIGHT = 4, 16
_SITE = ["module", "caller", "callee"]


@dataclass
class PriceList:
    """The decisions that have been priced so far. Old prices fade."""

    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Call sites and features, with the `gain` of inlining, and the `weight` of that figure."""

    @classmethod
    def from_corpus(cls, table: pd.DataFrame, logged: list[str]) -> Self:
        """Raises ValueError unless it is as `as_corpus` writes it, with the `logged` features."""
        checks: dict[str, Callable[[pd.Series], bool]] = {
            **dict.fromkeys([*logged, "line", "column"], is_integer_dtype),
            **dict.fromkeys([*_SITE, "file"], is_string_dtype),
            INLINER.decision_name: lambda c: is_integer_dtype(c) and bool(c.isin([0, 1]).all()),
            REWARD: lambda c: is_float_dtype(c) and bool(c.between(0, np.inf, "left").all()),
        }
        for name, is_sound in checks.items():
            if name not in table:
                raise ValueError(f"it lacks the column {name}")
            if not is_sound(table[name]) or table[name].isna().any():
                raise ValueError(f"its column {name} has the wrong type, or values that cannot be")
        sign = 2 * table[INLINER.decision_name] - 1
        rows = table.drop(columns=[INLINER.decision_name, REWARD])
        return cls(rows.assign(gain=sign * table[REWARD], weight=1.0))

    def add(self, priced: list[pd.DataFrame]) -> None:
        earlier = [self.rows.assign(weight=self.rows["weight"] * _FADING)] if len(self.rows) else []
        # How a site fared in one compile is not stored, and new rows must be like stored ones.
        new = [frame.drop(columns="outcome").assign(weight=1.0) for frame in priced if len(frame)]
        if frames := [*earlier, *new]:
            self.rows = pd.concat(frames, ignore_index=True)

    def stress(self, modules: Collection[str]) -> None:
        """Make these modules' prices weigh more, until they fade again."""
        if len(self.rows):
            weights = self.rows["weight"]
            stressed = (weights * _STRESS).clip(upper=_MOST_WEIGHT)
            self.rows["weight"] = weights.mask(self.rows["module"].isin(modules), stressed)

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
        # Only rows that were read from a log have these.
        table = table.drop(columns=["context", "observation"], errors="ignore")
        return table.sort_values("module", kind="stable")
