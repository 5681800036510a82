"""DuckDB over a stored corpus, and what stays the same under every filter."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from mlgoscope.corpus.files import stamp
from mlgoscope.corpus.rows import Rows
from mlgoscope.corpus.survey.bins import bin_edges, bin_of, with_ranges
from mlgoscope.corpus.survey.filters import Filter
from mlgoscope.corpus.survey.store import Verdicts, stored
from mlgoscope.ir.specs import Array

_SAMPLE_ROWS = 50_000
_EVERY_ROW = Filter()


@cache
def _database() -> Any:
    import duckdb

    return duckdb.connect(
        config={
            "memory_limit": "1GB",
            "temp_directory": "",
            "parquet_metadata_cache": True,
            "autoinstall_known_extensions": False,
        }
    )


class Store:
    """One stored corpus, which a survey shares with all that are narrowed from it."""

    def __init__(self, corpus: Rows, verdicts: Verdicts | None) -> None:
        self._corpus, self._verdicts = corpus, verdicts
        self._open()
        self._edges: dict[str, Array] = {}
        self.sample, self.extents = cache(self._sample), cache(self.binned)
        # A union takes seconds on millions of rows, and a page often asks for the same one again.
        self._run_once = lru_cache(maxsize=8)(self._run)

    def query(self, selected: str, rest: str = "", chosen: Filter = _EVERY_ROW) -> pd.DataFrame:
        return self._run(
            f"SELECT {selected} FROM read_parquet(?) WHERE {chosen.sql} {rest}", chosen
        )

    def union(self, queries: Sequence[str], chosen: Filter) -> pd.DataFrame:
        """The sorted results of several queries, each over a table called `chosen`."""
        # Materialized, the table would be every column of every row, in memory.
        table = f"chosen AS NOT MATERIALIZED (FROM read_parquet(?) WHERE {chosen.sql})"
        sql = f"WITH {table} {' UNION ALL '.join(queries)} ORDER BY ALL"
        return self._run_once(sql, chosen).copy()

    def _sample(self, column: str) -> Array:
        """A column's finite values, in rows spread evenly over the whole corpus."""
        values: Array = self._sampled([column])[column].to_numpy(float)
        return np.asarray(values[np.isfinite(values)])

    def bins_of(self, columns: Sequence[str]) -> list[str]:
        """SQL for the number of each column's bin, which is null for NaN."""
        if missing := [column for column in dict.fromkeys(columns) if column not in self._edges]:
            sample = self._sampled(missing)
            self._edges |= {name: bin_edges(sample[name].to_numpy(float)) for name in missing}
        return [
            f"CASE WHEN {column} IS NOT NULL THEN {bin_of(column, self._edges[column], -1)} END"
            for column in columns
        ]

    def binned(self, column: str, *measures: str, chosen: Filter = _EVERY_ROW) -> pd.DataFrame:
        """The `bin`, `low`, `high` and `range` of each bin that has rows, rising, with NaN last."""
        (number,) = self.bins_of([column])
        ends = f"min({column}) AS low, max({column}) AS high"
        selected = ", ".join([f"{number} AS bin", *measures, ends])
        return with_ranges(self.query(selected, "GROUP BY ALL ORDER BY ALL", chosen))

    def _open(self) -> None:
        """The cache checks the file, and makes it again if it has gone or is damaged."""
        self._path = stored(self._corpus, self._verdicts)
        self._size_and_time = stamp(self._path)[:2]

    def _run(self, sql: str, chosen: Filter) -> pd.DataFrame:
        if stamp(self._path)[:2] != self._size_and_time:
            self._open()
        with _database().cursor() as cursor:
            frame: pd.DataFrame = cursor.execute(sql, [str(self._path), *chosen.parameters]).df()
        return frame

    def _sampled(self, columns: Sequence[str]) -> pd.DataFrame:
        stride = len(self._corpus) // _SAMPLE_ROWS + 1
        return self.query(", ".join(columns), f'AND "row" % {stride} = 0')
