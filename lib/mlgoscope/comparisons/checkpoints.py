"""How a policy's decisions on the same rows changed from each checkpoint to the next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mlgoscope.core.errors import MlgoscopeError, counted, warn_all
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.columns import answers, functions
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.rows import readable_frame
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import confidence, engine_for
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import Array, row_count
from mlgoscope.models.model import Model


@dataclass
class Tally:
    """One checkpoint's counts over the rows so far."""

    model: Model
    outcomes: Counter[float] = field(default_factory=Counter)
    changed: int | None = None
    departures: int = 0
    summed_confidence: float = 0

    def add(self, outputs: Outputs, heuristic: Array) -> None:
        kind = self.model.decision_kind
        outcomes = np.unique(kind.outcomes(kind.read(outputs.decisions)), return_counts=True)
        self.outcomes.update(dict(zip(*(each.tolist() for each in outcomes), strict=True)))
        self.departures += int(outputs.differs_from(Outputs(heuristic, None), kind).sum())
        self.summed_confidence += float(np.sum(confidence(self.model, outputs)))


@dataclass(frozen=True, eq=False, repr=False)
class Checkpoints(Reportable):
    """A folder of checkpoints on the same rows. `compare` makes one.

    Attributes:
        flips: For each row, how often its decision changed from one checkpoint to the next.
    """

    corpus: Corpus
    tallies: Sequence[Tally]
    flips: Array
    rows_with_heuristic: int

    def to_frame(self) -> pd.DataFrame:
        """For each checkpoint: the rows changed since the last, and shares of all the rows."""
        outcomes = sorted({outcome for tally in self.tallies for outcome in tally.outcomes})
        rows, known = len(self.flips), self.rows_with_heuristic
        frame = pd.DataFrame(
            {
                "name": tally.model.name,
                "changed": tally.changed,
                "heuristic_agreement": 1 - tally.departures / known if known else np.nan,
                "confidence": tally.summed_confidence / rows,
                **{
                    tally.model.decision_kind.outcome_label(each): tally.outcomes[each] / rows
                    for each in outcomes
                },
            }
            for tally in self.tallies
        )
        return frame.astype({"changed": "Int64"})

    def flipping(self, most: int = 10) -> pd.DataFrame:
        """The rows whose decision changed most often, if more than once."""
        rows = np.argsort(-self.flips, kind="stable")[:most]
        rows = rows[self.flips[rows] > 1]
        if not len(rows):
            return pd.DataFrame(columns=["row", "flips"])
        logged = self.corpus.take(rows)
        return readable_frame(
            {"row": rows, "flips": self.flips[rows], "module": logged["module"]}
            | {"function": functions(logged)}
            | {name: logged[name] for name in ("callee", "line") if name in logged}
        )

    def to_dict(self) -> dict[str, object]:
        steps = zip(self.to_frame().to_dict("records"), self.tallies, strict=True)
        return {
            "rows": len(self.flips),
            "checkpoints": [step | {"changed": tally.changed} for step, tally in steps],
            "flipping": self.flipping().to_dict("records"),
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(
            f"{counted(len(self.tallies), 'checkpoint')} on {counted(len(self.flips), 'row')}"
        )
        changed = ["" if tally.changed is None else f"{tally.changed:,}" for tally in self.tallies]
        yield self.to_frame().assign(changed=changed).dropna(axis=1, how="all")
        if len(flipping := self.flipping()):
            yield "The rows that keep flipping:"
            yield flipping


def compare_checkpoints(models: Sequence[Model], corpus: Corpus) -> Checkpoints:
    """The corpus is read once, for all of them."""
    if any(model.kind == "scorer" for model in models):
        raise MlgoscopeError("Checkpoints that give scores can only be compared two at a time.")
    if not len(corpus):
        raise MlgoscopeError(f"{corpus.name} has no rows to compare checkpoints on.")
    bindings = [Binding(model, corpus) for model in models]
    warn_all(dict.fromkeys(warning for each in bindings for warning in each.warnings))
    corpus, tallies = bindings[0].corpus, [Tally(model) for model in models]
    default = corpus.advisor.default or ""
    names = {default, *(name for each in bindings for name in each.columns.values())} - {""}
    flips, known, start = np.zeros(len(corpus), np.int32), 0, 0
    for batch in corpus.batches(names, "Scoring"):
        count = row_count(batch)
        heuristic = answers(batch, default)
        outputs = (engine_for(each.model)(each.feeds(batch, start), count) for each in bindings)
        earlier = None
        for tally, own in zip(tallies, outputs, strict=True):
            tally.add(own, heuristic)
            if earlier is not None:
                differs = own.differs_from(earlier, tally.model.decision_kind)
                tally.changed = (tally.changed or 0) + int(differs.sum())
                flips[start : start + count] += differs
            earlier = own
        known += int(np.count_nonzero(~np.isnan(heuristic)))
        start += count
    return Checkpoints(corpus, tallies, flips, known)
