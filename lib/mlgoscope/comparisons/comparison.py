"""What changes when one decider takes another's place on the same rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mlgoscope.advisors.decisions import Choice
from mlgoscope.comparisons.changes import Change
from mlgoscope.comparisons.drift import input_differences
from mlgoscope.comparisons.ranks import function_numbers, ranks
from mlgoscope.core.errors import MlgoscopeError, counted, warn_all
from mlgoscope.core.names import demangled
from mlgoscope.core.numbers import share_text
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.columns import answers, functions, of_chosen
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.rows import readable_frame
from mlgoscope.corpus.survey.store import charted_features
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import confidence, engine_for
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import Array, Columns, row_count
from mlgoscope.models.model import Model
from mlgoscope.rules.language import CHOSEN, Conditions, conjunction, matches
from mlgoscope.rules.patching import without_rules
from mlgoscope.rules.search import covering_rules
from mlgoscope.scoring.scores import scored_batches

REPLAY_CAVEAT = (
    "Replaying a log is not recompiling: once one decision differs, the features of later ones "
    "would differ too. `mlgoscope record` measures the real effect."
)

_RULE_SAMPLE_VALUES = 2_000_000
_PLACES = ("module", "context", "caller", "callee")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reportable):
    """Two deciders on the same rows. `compare` makes one.

    Attributes:
        rows, changed: How many rows both sides answer, and in how many they differ.
        differs: A flag for each row.
        rules: A table of short rules that describe the changed rows.
    """

    model: Model
    corpus: Corpus
    against: Model | str
    before: Array
    """The other side's decisions, NaN where it has none. For scorers, ranks within a function."""
    after: Array
    differs: Array
    sureness: Array
    """How confident the less confident side is; for scorers, the number of places moved."""

    @property
    def rows(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.before)))

    @property
    def changed(self) -> int:
        return int(np.count_nonzero(self.differs))

    @property
    def other_name(self) -> str:
        if isinstance(self.against, Model):
            return self.against.name
        return "LLVM's heuristic" if self.against == "heuristic" else "the logged decisions"

    @property
    def extent(self) -> str:
        """How much changes, as in "3 of 8 decisions change (38%)"."""
        whole = counted(self.rows, "rank" if self.model.kind == "scorer" else "decision")
        share = f" ({share_text(self.changed / self.rows)})" if self.changed else ""
        return f"{self.changed:,} of {whole} change{share}"

    @property
    def caveats(self) -> list[str]:
        return self.model.caveats + (
            self.against.caveats if isinstance(self.against, Model) else []
        )

    def directions(self) -> pd.DataFrame:
        before, after = self.before[self.differs], self.after[self.differs]
        if self.model.kind == "scorer":
            moves = {
                "earlier in its function": (after < before).sum(),
                "later in its function": (after > before).sum(),
            }
            return pd.DataFrame(
                [("rank", move, n) for move, n in moves.items() if n],
                columns=["from", "to", "rows"],
            )
        counts = (
            pd.DataFrame({"from": before, "to": after}).value_counts().rename("rows").reset_index()
        )
        return counts.assign(
            **{side: [self.model.label(d) for d in counts[side]] for side in ("from", "to")}
        )

    def places(self, by: str = "module", most: int = 20) -> pd.DataFrame:
        """The modules, functions or callees with the most changes."""
        if by not in self._places:
            raise MlgoscopeError(
                f"Changes cannot be grouped by {by}. Choose from {', '.join(self._places)}."
            )
        found = [(*map(demangled, key), count) for key, count in self._places[by].most_common(most)]
        keys = ["module", by] if by == "function" else [by]
        return pd.DataFrame(found, columns=[*keys, "changed"])

    def most_confident(self, most: int = 10) -> pd.DataFrame:
        changed = np.flatnonzero(self.differs)
        rows = changed[np.argsort(-self.sureness[changed], kind="stable")[:most]]
        frame = placed_rows(self.corpus, rows)
        if frame.empty:
            return frame
        if self.model.kind == "scorer":
            return frame.assign(**{"from rank": self.before[rows], "to rank": self.after[rows]})
        labels = {
            side: [self.model.label(d) for d in values[rows]]
            for side, values in (("from", self.before), ("to", self.after))
        }
        return frame.assign(**labels, confidence=self.sureness[rows])

    @cached_property
    def changes(self) -> list[Change]:
        """The few kinds of change that short rules can tell from the rest, the largest first."""
        names = [
            name for name in charted_features(self.corpus) if name != self.corpus.advisor.default
        ]
        rules = []
        if self.changed and names:
            sample = self.corpus.sample(max(1, _RULE_SAMPLE_VALUES // self.corpus.width))
            rules = covering_rules(
                self._scalars(sample, sample["row"], names), self.differs[sample["row"]]
            )
        found = [Change(self.model, self._indexed(rule)) for rule in rules]
        used, start = sorted({condition.feature for rule in rules for condition in rule}), 0
        for batch in self.corpus.batches(used, "Counting") if rules else ():
            rows = np.arange(start, start := start + row_count(batch))
            columns = self._scalars(batch, rows, used)
            for change in found:
                own = rows[matches(change.conditions, columns) & ~np.isnan(self.before[rows])]
                change.matched += len(own)
                own = own[self.differs[own]]
                change.before.update(self.before[own].astype(int).tolist())
                change.after.update(self.after[own].astype(int).tolist())
        return sorted(found, key=lambda change: -change.changed)

    @cached_property
    def rules(self) -> pd.DataFrame:
        """Conditions that describe the changed rows.

        `coverage` is the share of changes that one matches, and `precision` the share of its
        matches that change. `undo` is the rule for `patch` that gives them the other side's
        commonest answer.
        """
        frame = pd.DataFrame(
            [
                (
                    conjunction(c.conditions),
                    c.changed,
                    c.changed / self.changed,
                    c.changed / c.matched,
                )
                for c in self.changes
            ],
            columns=["rule", "changed", "coverage", "precision"],
        )
        if self.model.kind == "scorer":
            return frame
        return frame.assign(undo=[str(change.undo) for change in self.changes])

    def model_differences(self) -> pd.DataFrame:
        """How two models' inputs and quantile tables differ, the most drifted table first."""
        other = self.against
        found = input_differences(other, self.model) if isinstance(other, Model) else ()
        frame = pd.DataFrame(found, columns=["feature", "difference", "drift"])
        return frame.sort_values("drift", ascending=False, kind="stable", ignore_index=True)

    def to_dict(self) -> dict[str, object]:
        tables = {
            "directions": self.directions(),
            "modules": self.places(),
            "most_confident": self.most_confident(),
            "rules": self.rules,
            "model_differences": self.model_differences(),
        }
        return {"rows": self.rows, "changed": self.changed} | {
            k: t.to_dict("records") for k, t in tables.items()
        }

    @cached_property
    def _places(self) -> dict[str, Counter[tuple[str, ...]]]:
        counts: dict[str, Counter[tuple[str, ...]]] = {"module": Counter(), "function": Counter()}
        start = 0
        for batch in self.corpus.batches(_PLACES, "Counting"):
            changed = self.differs[start : (start := start + row_count(batch))]
            counts["module"].update(zip(batch["module"][changed]))
            counts["function"].update(
                zip(batch["module"][changed], functions(batch)[changed], strict=True)
            )
            if "callee" in batch:
                counts.setdefault("callee", Counter()).update(zip(batch["callee"][changed]))
        return counts

    def _described(self, change: Change) -> str:
        raw = f"As a condition: {conjunction(change.conditions)}"
        if change.undo:
            raw = f"To undo it: {change.undo}"
        return f"{change}\n    {change.extent(self.changed)}\n    {raw}"

    @cached_property
    def _chosen(self) -> Array:
        """The candidate that a rule's `[chosen]` reads in each row."""
        network = without_rules(self.model) if self.model.slots else self.model
        if network is self.model:
            return self.after
        return _choices(Binding(network, self.corpus), self.against)[1]

    def _indexed(self, rule: Conditions) -> Conditions:
        specs = self.corpus.specs
        return tuple(replace(c, element=CHOSEN) if specs[c.feature].size > 1 else c for c in rule)

    def _scalars(self, batch: Columns, rows: Array, names: list[str]) -> Columns:
        return {
            n: of_chosen(batch[n], self._chosen[rows]) if n in batch else np.zeros(len(rows))
            for n in names
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(f"{self.model.name} against {self.other_name}: {self.extent}")
        if self.changed:
            yield from map(self._described, self.changes)
            yield self.directions().head(10)
            yield from ("The files with the most changes:", self.places(most=10))
            yield from ("The clearest changes:", self.most_confident(5))
        if len(differences := self.model_differences()):
            yield from ("How the two models' inputs differ:", differences.head(10))
        yield from self.caveats
        yield REPLAY_CAVEAT


def placed_rows(corpus: Corpus, rows: Array) -> pd.DataFrame:
    """The rows' numbers, with where each decision fell."""
    if not len(rows):
        return pd.DataFrame(columns=["row"])
    logged = corpus.take(rows)
    return readable_frame(
        {"row": rows, "module": logged["module"], "function": functions(logged)}
        | {name: logged[name] for name in ("callee", "line") if name in logged}
    )


def compare_decisions(model: Model, corpus: Corpus, against: Model | str) -> Comparison:
    if model.result_misfit and isinstance(against, str):
        raise MlgoscopeError(f"{model.name} cannot be held against a log: {model.result_misfit}.")
    binding = Binding(model, corpus)
    warn_all(binding.warnings)
    compared = _ranks if model.kind == "scorer" else _choices
    return Comparison(model, binding.corpus, against, *compared(binding, against))


def _choices(binding: Binding, against: Model | str) -> tuple[Array, Array, Array, Array]:
    model, kind = binding.model, binding.model.decision_kind
    columns, other = _other_side(model, binding.corpus, against)
    before, after, sureness = (np.empty(len(binding.corpus), np.float32) for _ in range(3))
    differs, strays = np.zeros(len(binding.corpus), bool), 0
    for start, batch, ours in scored_batches(binding, tuple(columns)):
        rows, theirs = slice(start, start + row_count(batch)), other(batch, start)
        before[rows], after[rows] = kind.read(theirs.decisions), kind.read(ours.decisions)
        differs[rows] = ours.differs_from(theirs, kind)
        strays += int((~kind.legal(theirs.decisions, {}) & ~np.isnan(before[rows])).sum())
        sureness[rows] = confidence(model, ours)
        if isinstance(against, Model):
            sureness[rows] = np.fmin(sureness[rows], confidence(against, theirs))
    if strays and isinstance(against, str):
        last = kind.choices - 1
        stray = f"In {counted(strays, 'row')}, {columns[0]} is not a number from 0 to {last}"
        warn_all([f"{stray}, and so counts as “{kind.label(last)}”. Does it hold labels?"])
    return before, after, differs, sureness


def _ranks(binding: Binding, against: Model | str) -> tuple[Array, Array, Array, Array]:
    kind = binding.model.decision_kind
    columns, other = _other_side(binding.model, binding.corpus, against)
    scores = np.full((len(binding.corpus), 2), np.nan)
    for start, batch, ours in scored_batches(binding, tuple(columns)):
        rows = slice(start, start + row_count(batch))
        if isinstance(against, Model) or columns[0] in batch:
            scores[rows, 0] = kind.read(other(batch, start).decisions)
        scores[rows, 1] = kind.read(ours.decisions)
    groups = function_numbers(binding.corpus)
    before, after = (ranks(side, groups) for side in scores.T)
    return before, after, Choice().differs(before, after), np.abs(before - after)


def _other_side(
    model: Model, corpus: Corpus, against: Model | str
) -> tuple[list[str], Callable[[Columns, int], Outputs]]:
    """The columns that it needs, and its answers for a batch."""
    if isinstance(against, Model):
        if (against.kind == "scorer") != (model.kind == "scorer"):
            raise MlgoscopeError(
                f"Of {model.name} and {against.name}, one gives scores and the other decisions."
            )
        binding = Binding(against, corpus)
        warn_all(binding.warnings)
        run = engine_for(against)
        return list(binding.columns.values()), lambda batch, start: run(
            binding.feeds(batch, start), row_count(batch)
        )
    column = corpus.advisor.default if against == "heuristic" else corpus.advisor.decision_name
    if column is None or (len(corpus) and column not in corpus.specs):
        why = (
            f"it has no {column} column"
            if column
            else f"LLVM reports none for the {corpus.advisor.name} advisor"
        )
        raise MlgoscopeError(
            f"{corpus.name} does not hold the {against} decision: {why}. Compare with another model"
            " instead."
        )
    return [column], lambda batch, start: Outputs(answers(batch, column), None)
