"""Aggregates over a filtered corpus. Each is one DuckDB query that returns bins, never raw rows."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from mlgoscope.advisors.decisions import Score
from mlgoscope.advisors.reserved import ORIGIN, REWARD
from mlgoscope.core.errors import MlgoscopeError, counted, suggestion, warn_all
from mlgoscope.core.files import StrPath
from mlgoscope.core.numbers import share_text
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.rows import Rows
from mlgoscope.corpus.survey.filters import Filter, as_list, as_numbers, disagrees, reference_column
from mlgoscope.corpus.survey.queries import Store
from mlgoscope.corpus.survey.rankings import ranking_query
from mlgoscope.corpus.survey.store import Verdicts, charted_features
from mlgoscope.corpus.trace_writing import TraceWriter
from mlgoscope.corpus.writing import TABLE_SUFFIXES, TableWriter, suffix_among
from mlgoscope.ir.specs import Array, Columns, TensorSpec, row_count

_CONFIDENCE_BINS = 20
_NOT_LOGGED = "not logged"

Ends = float | Iterable[float]


class Survey(Reportable):
    """Decisions over a corpus: a policy's, or without one those that were logged."""

    def __init__(self, corpus: Rows, verdicts: Verdicts | None = None) -> None:
        if not len(corpus):
            raise MlgoscopeError(f"{corpus.name} holds no rows.")
        self.corpus = corpus
        self.filter = Filter()
        self.ranged: tuple[str, ...] = ()
        """The features whose ranges the filter limits."""
        self.features = charted_features(corpus)
        self.has_policy = verdicts is not None
        self.decision_kind = verdicts.decision_kind if verdicts else corpus.decision_kind
        self.is_scorer = isinstance(self.decision_kind, Score)
        used = [name for name in self.features if verdicts and name in verdicts.used]
        self.used_features = used or list(self.features)
        """Those that the policy reads; all of them if it reads none, or there is no policy."""
        self.store = Store(corpus, verdicts)

    @cached_property
    def references(self) -> list[str]:
        """What the decisions can be held against."""
        advisor = self.corpus.advisor
        columns = {
            "logged": advisor.decision_name if self.has_policy else None,
            "heuristic": advisor.default,
        }
        return [
            name
            for name, column in columns.items()
            if column in self.corpus.specs and not self.is_scorer
        ]

    def where(
        self,
        *,
        modules: str | Iterable[str] | None = None,
        functions: str | Iterable[str] | None = None,
        decisions: float | Iterable[float] | None = None,
        disagreeing_with: str | Iterable[str] | None = None,
        confidence: Ends | None = None,
        ranges: Mapping[str, Ends] | None = None,
        margin: Ends | None = None,
    ) -> "Survey":
        """Those of these rows that meet every condition. A range includes both of its ends."""
        kind = self.decision_kind
        chosen = (
            self.filter.among("module", map(str, as_list(modules)))
            .among('"function"', map(str, as_list(functions)))
            .among("decision", as_numbers(decisions, kind.dtype))
        )
        for reference in filter(None, as_list(disagreeing_with)):
            chosen = chosen.disagreeing_with(reference)
        if sureness := as_list(confidence):
            chosen = chosen.within("confidence", sureness)
        if lead := as_list(margin):
            chosen = chosen.within("margin", lead)
        for name, ends in (ranges or {}).items():
            chosen = chosen.within(self.stored_name(name), ends, self.corpus.specs[name].dtype)
        narrowed = copy.copy(self)
        narrowed.filter = chosen
        narrowed.ranged = tuple(dict.fromkeys([*self.ranged, *(ranges or ())]))
        return narrowed

    def marked(self, rows: Array, features: Iterable[str] = ()) -> "Survey":
        """Those of these rows that are true in `rows`, which has an entry for each of the corpus's.

        `features` are those by which they were chosen.
        """
        narrowed = copy.copy(self)
        narrowed.filter = self.filter.marked(rows)
        charted = [name for name in features if name in self.features]
        narrowed.ranged = tuple(dict.fromkeys([*self.ranged, *charted]))
        return narrowed

    def label(self, decision: float) -> str:
        return _NOT_LOGGED if pd.isna(decision) else self.decision_kind.label(decision)

    def summary(self) -> dict[str, float]:
        """Rows, ties, and the share of rows that agree with each reference."""
        shares = "".join(f", 1 - avg({disagrees(name)}::INT) AS {name}" for name in self.references)
        if self.corpus.slots:
            shares += ", avg(outcome) AS declined"
        row = self.query(f"count(*) AS rows, count(*) FILTER (tie) AS ties{shares}").iloc[0]
        return {str(name): float(value) for name, value in row.items()}

    def decisions(self) -> pd.DataFrame:
        """Rows for each decision; for a scorer, for each range of scores."""
        if self.is_scorer:
            return self.binned("decision", "outcome, count(*) AS rows")
        frame = self.query("decision, count(*) AS rows", "GROUP BY ALL ORDER BY decision")
        return frame.assign(label=frame["decision"].map(self.label))

    def confidence(self) -> pd.DataFrame:
        low = (
            f"least(floor(confidence * {_CONFIDENCE_BINS}), {_CONFIDENCE_BINS - 1}) /"
            f" {_CONFIDENCE_BINS}"
        )
        frame = self.query(
            f"{low} AS low, outcome, count(*) AS rows",
            "AND confidence IS NOT NULL GROUP BY ALL ORDER BY ALL",
        )
        return self.labelled(frame).assign(high=frame["low"] + 1 / _CONFIDENCE_BINS)

    def confusion(self, reference: str) -> pd.DataFrame:
        other = reference_column(reference)
        return self.query(
            f"{other} AS reference, decision, count(*) AS rows",
            f"AND {other} IS NOT NULL GROUP BY ALL ORDER BY ALL",
        )

    def ranking(
        self, by: str, reference: str | None = None, most: int = 20, measure: str = "count"
    ) -> pd.DataFrame:
        """Modules, functions or callees, by the "count", "share" or "reward" of disagreements, or
        by their "loss"."""
        if measure == "reward":
            reference = reference or "logged"
            self.require_prices(reference)
        query = ranking_query(by, reference, measure, self.decision_kind.idle, most)
        frame = self.query(*query)
        return frame.assign(share=frame["disagreeing"] / frame["rows"])

    def require_prices(self, reference: str) -> None:
        if REWARD not in self.corpus.specs or reference not in self.references:
            raise MlgoscopeError(
                f"Pricing mistakes needs a policy's decisions, and rows with a {REWARD} and a"
                f" {reference} decision. Score a table of priced decisions."
            )

    def along(self, feature: str, reference: str | None = None) -> pd.DataFrame:
        """For each range of a feature and each decision, the rows; for a scorer, the mean score."""
        if self.is_scorer:
            measures = "outcome, count(*) AS rows, avg(decision) AS score"
        else:
            disagreeing = f"count(*) FILTER (WHERE {disagrees(reference)})" if reference else "0"
            measures = f"outcome, count(*) AS rows, {disagreeing} AS disagreeing"
        return self.binned(self.stored_name(feature), measures)

    def rewards(self) -> pd.DataFrame:
        return self.binned("reward", "outcome, count(*) AS rows")

    def rows(self, most: int = 200, features: Sequence[str] = ()) -> pd.DataFrame:
        """The first rows of the selection."""
        extra = "".join(f", {self.stored_name(name)}" for name in features)
        shown = (
            '"row", module, "function", callee, line, decision, confidence, logged, heuristic,'
            f" reward{extra}"
        )
        frame = (
            self.query(shown, f"LIMIT {int(most)}")
            .replace("", None)
            .dropna(axis="columns", how="all")
        )
        return frame.rename(columns={self.features[name]: name for name in features})

    def names(self, kind: str, most: int = 2000) -> list[str]:
        """The busiest modules or functions."""
        column = {"module": "module", "function": '"function"'}[kind]
        return list(
            self.query(
                f"{column} AS name", f"GROUP BY name ORDER BY count(*) DESC, name LIMIT {int(most)}"
            )["name"]
        )

    def save(self, path: StrPath) -> None:
        """Write the selection, with all its features, as .csv, .parquet or .tfrecord.

        A .tfrecord is a trace for ml-compiler-opt's `train_bc`. It holds the logged decisions, also
        where the survey is of a policy.
        """
        if suffix_among(Path(path), (*TABLE_SUFFIXES, ".tfrecord")) in ("", *TABLE_SUFFIXES):
            self._writer.save(self._selection(), Path(path))
        else:
            trace = self.trace_writer()
            trace.save(Path(path))
            warn_all(trace.warnings)

    def trace_writer(self) -> TraceWriter:
        chosen = self.query('"row", logged IS NOT NULL AS is_decided', 'ORDER BY "row"')
        rows = chosen["row"].to_numpy()[chosen["is_decided"].to_numpy(bool)]
        return TraceWriter(self.corpus, rows, undecided=len(chosen) - len(rows))

    def write(self, stream: IO[bytes], parquet: bool) -> None:
        (self._writer.parquet if parquet else self._writer.csv)(self._selection(), stream)

    @property
    def _writer(self) -> TableWriter:
        specs, advisor = self.corpus.specs, self.corpus.advisor
        verdicts = [
            TensorSpec(f"policy_{name}", np.dtype(float), ()) for name in ("decision", "confidence")
        ]
        ordered = [specs[name] for name in dict.fromkeys((*ORIGIN, *specs))]
        columns = [TensorSpec("row", np.dtype(np.int64), ()), *ordered]
        if self.has_policy:
            columns += verdicts
        return TableWriter(columns, (advisor.decision_name, advisor.default))

    def _selection(self) -> Iterator[Columns]:
        chosen = self.query(
            '"row", decision AS policy_decision, confidence AS policy_confidence', 'ORDER BY "row"'
        )
        verdicts = {
            name: chosen[name].to_numpy(na_value=np.nan if name != "row" else 0)
            for name in map(str, chosen)
        }
        done = 0
        for piece in self.corpus.pieces_at(verdicts["row"]):
            rows = slice(done, done := done + row_count(piece))
            yield piece | {name: values[rows] for name, values in verdicts.items()}

    def labelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        label = self.decision_kind.outcome_label
        return frame.assign(
            label=[_NOT_LOGGED if pd.isna(o) else label(o) for o in frame["outcome"]]
        )

    def binned(self, column: str, measures: str) -> pd.DataFrame:
        """The bins are those of the whole corpus, so that they stay put under a filter."""
        return self.labelled(self.store.binned(column, measures, chosen=self.filter))

    def stored_name(self, feature: str) -> str:
        if feature not in self.features:
            raise MlgoscopeError(
                f"{self.corpus.name} has no feature {feature} to chart."
                f" {suggestion(feature, self.features)}"
            )
        return self.features[feature]

    def query(self, selected: str, rest: str = "") -> pd.DataFrame:
        return self.store.query(selected, rest, self.filter)

    def _report(self) -> Iterator[Block]:
        summary = self.summary()
        yield Heading(f"{counted(int(summary['rows']), 'row')} of {self.corpus.name}")
        yield from (
            f"Agreement with the {name} decision: {share_text(summary[name], 1)}"
            for name in self.references
        )
        yield self.decisions()[["range" if self.is_scorer else "label", "rows"]]
