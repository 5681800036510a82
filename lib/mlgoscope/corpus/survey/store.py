"""A corpus as one Parquet file in the cache, with a policy's verdicts, for DuckDB to aggregate.

Features are stored as f0, f1, …, so that no one's name is ever part of a query.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from mlgoscope.advisors.decisions import DecisionKind
from mlgoscope.advisors.reserved import REWARD
from mlgoscope.core import cache
from mlgoscope.core.names import demangled
from mlgoscope.corpus.columns import answers, functions, of_chosen
from mlgoscope.corpus.rows import Rows
from mlgoscope.ir.specs import Array, Columns, row_count

STANDINGS = {"lower": np.less, "equal": np.equal, "higher": np.greater}
"""How the chosen candidate's value may stand to another's."""


@dataclass(frozen=True)
class Verdicts:
    """A policy as the store sees it: its digest, and a function that judges a batch of rows."""

    digest: str
    decision_kind: DecisionKind
    judge: Callable[[Columns, int], Columns]
    """From a batch and its first row's number, to `decision`, `confidence`, `margin`, `tie`."""
    used: frozenset[str]
    """The columns that it reads."""


def charted_features(corpus: Rows) -> dict[str, str]:
    """The features that have one number a row, with their stored names.

    Of a feature with a value for each candidate, that is the chosen candidate's.
    """
    names = [
        n
        for n, s in corpus.features.items()
        if s.size in (1, corpus.slots) and n != corpus.advisor.decision_kind.mask
    ]
    return {name: f"f{index}" for index, name in enumerate(names)}


def candidate_features(corpus: Rows) -> dict[str, str]:
    """Those of the charted features that have a value for each candidate."""
    charted = charted_features(corpus)
    return {name: charted[name] for name in charted if corpus.specs[name].size > 1}


def stored(corpus: Rows, verdicts: Verdicts | None) -> Path:
    def build(path: Path) -> None:
        import pyarrow.parquet as pq

        writer, start = None, 0
        for batch in corpus.batches(label="Indexing"):
            table = _table(corpus, batch, start, verdicts)
            writer = writer or pq.ParquetWriter(path, table.schema, compression="lz4")
            writer.write_table(table)
            start += len(table)
        if writer:
            writer.close()

    key = cache.digest(corpus.digest, verdicts and verdicts.digest)
    return cache.cached_file(f"{key}.parquet", build)


def _table(corpus: Rows, batch: Columns, start: int, verdicts: Verdicts | None) -> pa.Table:
    rows = row_count(batch)
    logged = answers(batch, corpus.advisor.decision_name)
    unknown = np.full(rows, np.nan)
    verdict = verdicts.judge(batch, start) if verdicts else {}
    decision = verdict.get("decision", logged).astype(np.float64)
    ties = verdict.get("tie", np.zeros(rows, bool))
    kind = verdicts.decision_kind if verdicts else corpus.decision_kind
    columns = {
        "row": pa.array(np.arange(start, start + rows)),
        "module": pa.array(batch["module"], pa.string()),
        "function": _readable(functions(batch)),
        "callee": _readable(batch["callee"]) if "callee" in batch else pa.nulls(rows, pa.string()),
        "line": _nullable(answers(batch, "line")),
        "decision": _nullable(decision),
        "confidence": _nullable(verdict.get("confidence", unknown)),
        "margin": _nullable(verdict.get("margin", unknown)),
        "tie": pa.array(ties),
        "outcome": _nullable(kind.outcomes(decision)),
        "reward": _nullable(answers(batch, REWARD)),
    }
    for name, other in (("logged", logged), ("heuristic", answers(batch, corpus.advisor.default))):
        columns[name] = _nullable(other)
        columns[f"unlike_{name}"] = pa.array(
            kind.differs(decision, other, ties), mask=np.isnan(other)
        )
    for name, stored_name in charted_features(corpus).items():
        columns[stored_name] = _nullable(
            of_chosen(batch[name], decision) if name in batch else unknown
        )
    for name, counts in _rival_counts(corpus, batch, decision):
        columns[name] = pa.array(counts)
    return pa.table(columns)


def _rival_counts(corpus: Rows, batch: Columns, decision: Array) -> Iterator[tuple[str, Array]]:
    """How many other legal candidates each row has, and how they compare with the chosen one.

    Counts take a few bytes a row, where the candidates' own values would take kilobytes.
    """
    if not corpus.slots:
        return
    shape = (len(decision), corpus.slots)
    chosen = decision[:, None] == np.arange(corpus.slots)
    mask = batch.get(corpus.decision_kind.mask or "", np.zeros(shape))
    rivals = (mask.reshape(shape) != 0) & ~chosen & chosen.any(axis=1, keepdims=True)
    yield "rivals", rivals.sum(axis=1, dtype=np.int32)
    for name, stored_name in candidate_features(corpus).items():
        values = batch[name].reshape(shape) if name in batch else np.full(shape, np.nan)
        own = of_chosen(values, decision)[:, None]
        for standing, compare in STANDINGS.items():
            counts = (compare(own, values) & rivals).sum(axis=1, dtype=np.int32)
            yield f"{stored_name}_{standing}", counts


def _readable(symbols: Array) -> pa.Array:
    encoded = pa.array(symbols, pa.string()).dictionary_encode()
    return pa.array(map(demangled, encoded.dictionary.to_pylist()), pa.string()).take(
        encoded.indices
    )


def _nullable(values: Array) -> pa.Array:
    return pa.array(values.astype(np.float64, copy=False), from_pandas=True)
