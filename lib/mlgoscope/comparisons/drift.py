"""How each feature's distribution differs between two corpora, or from training."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError, listing, suggestion
from mlgoscope.core.numbers import number_text
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.columns import legal_values
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.survey.bins import bin_edges, range_text
from mlgoscope.engines.binding import Binding
from mlgoscope.ir.specs import Array
from mlgoscope.models.model import Model

_MOST_ROWS = 100_000
_MOST_VALUES = 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Reportable):
    """How far each feature's distribution lies from another's. `compare` makes one."""

    advisor: Advisor
    names: tuple[str, str]
    rows: int
    values: dict[str, tuple[Array, Array]]
    """For each shared feature, its sorted values on both sides."""
    unshared: tuple[str, ...] = ()

    def to_frame(self) -> pd.DataFrame:
        """Features by drift: the largest gap between their two cumulative distributions."""
        rows = [
            (name, ks_distance(ours, theirs), ours[len(ours) // 2], theirs[len(theirs) // 2])
            for name, (ours, theirs) in self.values.items()
        ]
        frame = pd.DataFrame(rows, columns=["feature", "drift", "median", "other median"])
        return frame.sort_values("drift", ascending=False, kind="stable", ignore_index=True)

    @property
    def headline(self) -> str:
        feature, drift, ours, theirs = self.to_frame().iloc[0]
        if not drift:
            return f"Every feature is distributed alike in {self.names[0]} and {self.names[1]}."
        title = self.advisor.title_of(feature)
        name = feature if title == feature else f"“{title}” ({feature})"
        return (
            f"The feature that differs most is {name}. Its median is {number_text(ours)} in"
            f" {self.names[0]}, and {number_text(theirs)} in {self.names[1]}."
        )

    def distributions(self, feature: str) -> pd.DataFrame:
        """Each side's share of its values in each of the same ranges."""
        if feature not in self.values:
            raise MlgoscopeError(
                f"The two sides do not share {feature}. {suggestion(feature, self.values)}"
            )
        sides = self.values[feature]
        points = [np.quantile(side, np.linspace(0, 1, 2000), method="lower") for side in sides]
        edges, everything = bin_edges(np.sort(np.concatenate(points))), np.union1d(*sides)
        groups = np.split(everything, everything.searchsorted(edges))
        ranges = [range_text(group[0], group[-1]) if len(group) else "" for group in groups]
        frames = []
        for name, side in zip(self.names, sides, strict=True):
            counts = np.bincount(edges.searchsorted(side, "right"), minlength=len(groups))
            shares = counts / len(side)
            frames.append(pd.DataFrame({"range": ranges, "side": name, "share": shares}))
        return pd.concat(frames, ignore_index=True).query("range != ''")

    def to_dict(self) -> dict[str, object]:
        return {"rows": self.rows, "changed": None, "drift": self.to_frame().to_dict("records")}

    def _report(self) -> Iterator[Block]:
        yield Heading(f"{self.names[0]} against {self.names[1]}")
        yield self.headline
        yield "Drift is the Kolmogorov-Smirnov distance: 0 for one distribution, 1 for no overlap."
        yield self.to_frame()
        if self.unshared:
            yield f"On one side only: {listing(self.unshared)}."


def ks_distance(left: Array, right: Array) -> float:
    points = np.union1d(left, right)
    ours, theirs = (side.searchsorted(points, "right") / len(side) for side in (left, right))
    return float(np.abs(ours - theirs).max())


def input_differences(old: Model, new: Model) -> Iterator[tuple[str, str, float]]:
    """Each input that differs, how, and the drift of its quantile table if that is how."""
    before, after = ({spec.name: spec for spec in model.used_features} for model in (old, new))
    for name in sorted({*before, *after}):
        tables = [model.quantiles[name] for model in (old, new) if name in model.quantiles]
        if name not in before or name not in after:
            yield name, f"used only by {new.name if name in after else old.name}", np.nan
        elif before[name] != after[name]:
            yield name, f"{before[name]} became {after[name]}", np.nan
        elif len(tables) == 1:
            yield name, "has a quantile table on one side only", np.nan
        elif tables and not np.array_equal(tables[0], tables[1]):
            was, now = (
                " / ".join(map(number_text, np.quantile(table, [0.25, 0.5, 0.75], method="lower")))
                for table in tables
            )
            yield name, f"quartiles were {was}, and are now {now}", ks_distance(*tables)


def between_corpora(corpus: Corpus, other: Corpus) -> Drift:
    if not corpus.advisor.fits(other.advisor):
        raise MlgoscopeError(
            f"{corpus.name} holds {corpus.advisor.name} rows, but {other.name} {other.advisor.name}"
            " rows."
        )
    names = (corpus.name, f"{other.name} (the other)" if other.name == corpus.name else other.name)
    ours, theirs = (_distributions(c, c.advisor.decision_kind.mask) for c in (corpus, other))
    return _drift(names, corpus, ours, theirs)


def from_training(model: Model, corpus: Corpus) -> Drift:
    if not model.quantiles:
        raise MlgoscopeError(
            f"{model.name} has no quantile tables, so its training distribution is unknown."
        )
    binding = Binding(model, corpus)
    columns = binding.columns
    # A vocabulary is built from whole tensors, so masked slots count on both sides.
    logged = _distributions(binding.corpus, mask=None)
    ours = {name: logged[columns[name]] for name in model.quantiles if columns.get(name) in logged}
    return _drift((corpus.name, "training"), binding.corpus, ours, model.quantiles)


def _drift(
    names: tuple[str, str], corpus: Corpus, ours: dict[str, Array], theirs: dict[str, Array]
) -> Drift:
    shared = {name: (values, theirs[name]) for name, values in ours.items() if name in theirs}
    if not shared:
        raise MlgoscopeError(f"{names[0]} and {names[1]} share no feature that has values.")
    unshared = tuple(sorted(ours.keys() ^ theirs.keys()))
    return Drift(corpus.advisor, names, len(corpus), shared, unshared)


def _distributions(corpus: Corpus, mask: str | None) -> dict[str, Array]:
    sample = corpus.sample(max(1, min(_MOST_ROWS, _MOST_VALUES // corpus.width)))
    values = {name: legal_values(sample, name, mask) for name in corpus.features if name in sample}
    return {name: np.sort(v[~np.isnan(v)]) for name, v in values.items() if not np.isnan(v).all()}
