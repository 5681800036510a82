"""How a policy's answers on the same rows changed from each checkpoint to the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from mlgoscope.comparisons.comparison import Comparison, compare_decisions, placed_rows
from mlgoscope.comparisons.tallies import Tally, naming, tallied
from mlgoscope.core.errors import MlgoscopeError, counted, suggestion, warn_all
from mlgoscope.core.memo import Memo
from mlgoscope.core.numbers import share_text
from mlgoscope.core.progress import tracked
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.explanations.population import Population
from mlgoscope.explanations.shapley import importance
from mlgoscope.ir.specs import Array
from mlgoscope.models.checkpoints import Series
from mlgoscope.models.model import Model

_REPORTED_CHECKPOINTS = 5
"""Explaining one takes as long as loading and scoring several."""
_REPORTED_FEATURES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Checkpoints(Reportable):
    """A folder of checkpoints on the same rows. `compare` makes one.

    Attributes:
        models: The checkpoints, in natural order.
        flips: For each row, how often its decision changed from one checkpoint to the next. For
            scorers, how often its rank within its function did.
    """

    series: Series
    corpus: Corpus
    tallies: Sequence[Tally]
    flips: Array
    memo: Memo = field(default_factory=Memo, init=False)

    @property
    def models(self) -> tuple[Model, ...]:
        return self.series.models

    @property
    def is_of_scores(self) -> bool:
        return self.models[0].kind == "scorer"

    @property
    def warnings(self) -> list[str]:
        """The inputs that the rows lack."""
        return list(
            dict.fromkeys(each for tally in self.tallies for each in tally.binding.warnings)
        )

    @property
    def caveats(self) -> list[str]:
        """The last checkpoint's, since the others' would say the same."""
        return self.models[-1].caveats

    @property
    def largest_change(self) -> tuple[Model, Model] | None:
        """The two neighbours between which the most rows change, if any row does."""
        changed = [tally.changed or 0 for tally in self.tallies]
        place = int(np.argmax(changed))
        return (self.models[place - 1], self.models[place]) if changed[place] else None

    @property
    def headline(self) -> str:
        what = "rank" if self.is_of_scores else "decision"
        if self.largest_change is None:
            return f"No {what} changes from any checkpoint to the next."
        before, after = self.largest_change
        most, rows = max(tally.changed or 0 for tally in self.tallies), len(self.flips)
        return (
            f"The largest change is from {before.name} to {after.name}: {most:,} of"
            f" {counted(rows, what)} ({share_text(most / rows)})."
        )

    def to_frame(self) -> pd.DataFrame:
        """For each checkpoint: the rows changed since the last, and shares of all the rows."""
        rows, tallies = len(self.flips), self.tallies
        frame = pd.DataFrame(
            {
                "name": [model.name for model in self.models],
                "step": pd.array(self.series.steps, "Int64"),
                "changed": pd.array([tally.changed for tally in tallies], "Int64"),
                "changed_share": np.array([tally.changed for tally in tallies], float) / rows,
                "heuristic_agreement": [tally.heuristic_agreement for tally in tallies],
                "confidence": [
                    np.nan if self.is_of_scores else tally.summed_confidence / rows
                    for tally in tallies
                ],
            }
        )
        if self.is_of_scores:
            return frame.join(self.quartiles())
        rates = self.rates().rename(columns=self.models[0].decision_kind.outcome_label)
        # A user's advisor may have a decision called "changed".
        return frame.join(rates.rename(columns={name: f"{name} rate" for name in frame.columns}))

    def rates(self) -> pd.DataFrame:
        """Each checkpoint's share of the rows, in a column for each outcome."""
        counts = pd.DataFrame([dict(tally.outcomes) for tally in self.tallies])
        return counts.fillna(0).sort_index(axis=1) / len(self.flips)

    def quartiles(self) -> pd.DataFrame:
        """Those of each checkpoint's scores, where it gives scores."""
        return pd.DataFrame([tally.quartiles for tally in self.tallies])

    def importance(self, most: int = 20) -> pd.DataFrame:
        """Each feature's share of `Scores.importance()`, at up to `most` evenly spaced checkpoints.

        It has a column for each of them. The feature with the largest mean share comes first.
        """
        if most < 2:
            raise MlgoscopeError("Ask for at least 2 checkpoints: the first and the last.")
        last = len(self.models) - 1
        places = np.linspace(0, last, min(most, last + 1)).round().astype(int)
        models = [self.models[place] for place in places]
        sizes = pd.DataFrame(
            {
                model.name: self.memo.get(model.digest, partial(self._importance, model))
                for model in tracked(models, "Explaining checkpoints", len(models))
            }
        )
        shares = (sizes / sizes.sum()).fillna(0)
        order = shares.mean(axis=1).sort_values(ascending=False, kind="stable")
        return shares.loc[order.index[order > 0]].rename_axis("feature")

    def flipping(self, most: int = 10) -> pd.DataFrame:
        """The rows whose answer changed most often, if more than once."""
        rows = np.argsort(-self.flips, kind="stable")[:most]
        rows = rows[self.flips[rows] > 1]
        frame = placed_rows(self.corpus, rows)
        frame.insert(1, "flips", self.flips[rows])
        return frame

    def pair(self, before: str | int, after: str | int) -> Comparison:
        """Two of the checkpoints in full, each given by its name or its step."""
        return compare_decisions(self._model(after), self.corpus, self._model(before))

    def to_dict(self) -> dict[str, object]:
        frame = self.to_frame()
        shares = self.importance(_REPORTED_CHECKPOINTS)
        return {
            "rows": len(self.flips),
            "checkpoints": frame.astype(object).where(frame.notna(), None).to_dict("records"),
            "importance": [{"name": name, "shares": shares[name].to_dict()} for name in shares],
            "flipping": self.flipping().to_dict("records"),
        }

    def _importance(self, model: Model) -> "pd.Series[float]":
        with naming(model):
            return importance(Population.of(model, self.corpus)).set_index("feature")["importance"]

    def _model(self, wanted: str | int) -> Model:
        for model, step in zip(self.models, self.series.steps, strict=True):
            if wanted in (model.name, step):
                return model
        hint = suggestion(str(wanted), [model.name for model in self.models])
        raise MlgoscopeError(f"{self.series.name} has no checkpoint {wanted}. {hint}")

    def _report(self) -> Iterator[Block]:
        yield Heading(
            f"{counted(len(self.models), 'checkpoint')} on {counted(len(self.flips), 'row')}"
        )
        yield self.headline
        if self.is_of_scores:
            yield "They give scores, so a row changes when its rank within its function does."
        frame = self.to_frame().drop(columns="step").dropna(axis=1, how="all")
        shares = [*frame.columns.difference(["name", "changed", *self.quartiles().columns])]
        changed = ["" if tally.changed is None else f"{tally.changed:,}" for tally in self.tallies]
        yield frame.assign(changed=changed, **_in_percent(frame[shares]))
        if len(features := self.importance(_REPORTED_CHECKPOINTS).head(_REPORTED_FEATURES)):
            yield "The features that matter most, by their share of the importance:"
            yield features.assign(**_in_percent(features)).reset_index(allow_duplicates=True)
        if len(flipping := self.flipping()):
            yield "The rows that keep flipping:"
            yield flipping
        yield from self.caveats


def compare_checkpoints(series: Series, corpus: Corpus) -> Checkpoints:
    tallies, flips = tallied(series.models, corpus)
    result = Checkpoints(series, tallies[0].binding.corpus, tallies, flips)
    warn_all(result.warnings)
    return result


def _in_percent(shares: pd.DataFrame) -> dict[str, list[str]]:
    return {
        name: ["" if np.isnan(share) else share_text(share, 1) for share in shares[name]]
        for name in shares.columns
    }
