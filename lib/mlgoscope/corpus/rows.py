"""Rows of features that stream from their files in column batches."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mlgoscope.advisors import Advisor
from mlgoscope.advisors.decisions import DecisionKind
from mlgoscope.advisors.reserved import NOT_FEATURES, ORIGIN, REWARD
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.memo import Memo
from mlgoscope.core.names import demangled
from mlgoscope.core.progress import progress
from mlgoscope.corpus.array_cell import ArrayCell
from mlgoscope.corpus.columns import TEXT, repeated, tensor_name
from mlgoscope.corpus.readers.records import Batch, Records
from mlgoscope.ir.specs import Array, Columns, TensorSpec, loose_name, row_count, take

Read = Callable[[], Iterable[Batch]]

_BATCH_VALUES = 1 << 21
_BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Part:
    """The rows of one file. Their integers may be narrower than the corpus declares."""

    rows: int
    read: Read
    sources: dict[str, str] = field(default_factory=dict)
    """The absolute path for each value of their `file` column, where that is known."""

    def batches(self, names: Collection[str]) -> Iterator[Columns]:
        """Its rows, with those of `names` that they have."""
        for batch in self.read():
            if isinstance(batch, Records):
                yield batch.columns(names)
            else:
                yield {name: batch[name] for name in names if name in batch}


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """One table of logged rows, read in batches from memory or from its files."""

    name: str
    advisor: Advisor
    specs: dict[str, TensorSpec]
    """Every column that any row has."""
    coverage: Counter[str]
    """How many rows have each column."""
    parts: tuple[Part, ...]
    file_count: int
    digest: str
    warnings: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    unusable: dict[str, str] = field(default_factory=dict)
    memo: Memo = field(default_factory=Memo, init=False)

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(part.rows for part in self.parts)])

    @cached_property
    def features(self) -> dict[str, TensorSpec]:
        others = {*NOT_FEATURES, self.advisor.decision_name}
        return {name: spec for name, spec in self.specs.items() if name not in others}

    @property
    def slots(self) -> int:
        """The number of candidates in a row, where the advisor has candidates."""
        mask = self.advisor.decision_kind.mask
        return self.specs[mask].size if mask in self.specs else 0

    @property
    def decision_kind(self) -> DecisionKind:
        return self.advisor.decision_kind.among(self.slots)

    @property
    def width(self) -> int:
        """The number of values in a row."""
        return max(1, sum(spec.size for spec in self.specs.values()))

    def column_for(self, name: str) -> str | None:
        """The column that feeds an input, allowing for how people write headers."""
        exact = (n for n in (tensor_name(name), name) if n in self.specs or n in self.unusable)
        column = next(exact, None) or self._by_loose_name.get(loose_name(name))
        if column in self.unusable:
            raise MlgoscopeError(self.unusable[column])
        return column

    @cached_property
    def _by_loose_name(self) -> dict[str, str]:
        return {loose_name(column): column for column in reversed([*self.specs, *self.unusable])}

    def batches(
        self, names: Collection[str] | None = None, label: str = "Reading"
    ) -> Iterator[Columns]:
        """All rows in order. A batch has `observation`, and those of `names` that its rows have.

        Its arrays may be the corpus's own, and are then read-only.
        """
        wanted = [
            name for name in self.specs if names is None or name in names or name == "observation"
        ]
        width = sum(self.specs[name].size for name in wanted)
        size = max(1, min(_BATCH_ROWS, _BATCH_VALUES // max(1, width)))
        with progress(label, len(self)) as advance:
            for batch in self._batches(wanted, size):
                yield batch
                advance(row_count(batch))

    def take(self, rows: Sequence[int] | Array) -> Columns:
        """The given rows, in the given order. A column that only some have is blank in the rest."""
        rows = np.asarray(rows)
        if len(stray := rows[(rows < 0) | (rows >= len(self))]):
            known = f"rows 0 to {len(self) - 1:,}" if len(self) else "no rows"
            raise MlgoscopeError(f"There is no row {stray[0]}: {self.name} has {known}.")
        rows = rows.astype(np.int64)
        order = np.argsort(rows, kind="stable")
        pieces = list(self.pieces_at(rows[order]))
        if not pieces:
            return {name: blank(spec, 0) for name, spec in self.specs.items()}
        return take(self._joined(pieces), np.argsort(order))

    def pieces_at(self, rows: Array) -> Iterator[Columns]:
        """The rows of an ascending list, reading only the files that hold them."""
        for index in np.unique(np.searchsorted(self._starts, rows, "right") - 1):
            start = self._starts[index]
            for batch in self.parts[index].batches(self.specs):
                stop = start + row_count(batch)
                low, high = np.searchsorted(rows, [start, stop])
                if high > low:
                    yield take(batch, rows[low:high] - start)
                start = stop

    def rows_in_context_of(self, row: int) -> Array:
        """The rows of the same module and context as `row`."""
        part = int(np.searchsorted(self._starts, row, "right")) - 1
        places = [(b["module"], b["context"]) for b in self.parts[part].batches(ORIGIN)]
        modules, contexts = (np.concatenate(column) for column in zip(*places, strict=True))
        start = self._starts[part]
        same = (modules == modules[row - start]) & (contexts == contexts[row - start])
        return np.asarray(start + np.flatnonzero(same))

    def sample(self, most: int, seed: int = 0) -> Columns:
        """Up to `most` rows in their order, the same for the same seed, numbered in `row`."""

        def drawn() -> Columns:
            rng = np.random.default_rng(seed)
            rows = np.sort(rng.choice(len(self), min(most, len(self)), replace=False))
            return self.take(rows) | {"row": rows}

        is_small = min(most, len(self)) * self.width <= 2 * _BATCH_VALUES
        return self.memo.get(("sample", most), drawn) if is_small and seed == 0 else drawn()

    def to_frame(self) -> pd.DataFrame:
        """Every row, in memory. A tensor is a column of arrays."""
        return frame_of(self.to_columns(self.specs))

    def to_columns(self, names: Collection[str]) -> Columns:
        return self._joined(list(self.batches(names)))

    def _batches(self, names: list[str], size: int) -> Iterator[Columns]:
        pending: list[Columns] = []
        rows = 0
        for piece in _pieces(self.parts, names, size):
            is_large = row_count(piece) >= size // 4
            if pending and (is_large or rows >= size or piece.keys() != pending[0].keys()):
                yield self._joined(pending)
                pending, rows = [], 0
            if is_large:
                yield self._as_declared(piece)
            else:
                pending.append(piece)
                rows += row_count(piece)
        if pending:
            yield self._joined(pending)

    def _joined(self, pieces: list[Columns]) -> Columns:
        joined, present = {}, set().union(*pieces)
        for name, spec in self.specs.items():
            if name in present:
                parts = [p[name] if name in p else blank(spec, row_count(p)) for p in pieces]
                if len({part.shape[1:] for part in parts}) > 1:  # Tables flatten their tensors.
                    parts = [part.reshape(-1, *spec.shape) for part in parts]
                joined[name] = np.concatenate(parts, dtype=spec.dtype).reshape(-1, *spec.shape)
        return joined

    def _as_declared(self, piece: Columns) -> Columns:
        """As `_joined`, but without a copy where it can, and so not to be changed."""
        batch = {}
        for name, values in piece.items():
            spec = self.specs[name]
            batch[name] = np.ascontiguousarray(values, spec.dtype).reshape(-1, *spec.shape)
            batch[name].flags.writeable = False
        return batch


def _pieces(parts: Sequence[Part], names: list[str], size: int) -> Iterator[Columns]:
    for part in parts:
        for piece in part.batches(names):
            rows = row_count(piece)
            for start in range(0, rows, size):
                yield piece if rows <= size else take(piece, slice(start, start + size))


def blank(spec: TensorSpec, rows: int) -> Array:
    if spec.name in TEXT:
        return repeated("", rows)
    return (
        np.full(rows, np.nan, spec.dtype)
        if spec.name == REWARD and not spec.is_integer
        else spec.zeros(rows)
    )


def frame_of(columns: Columns) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: values.reshape(-1)
            if values.size == len(values)
            else list(values.reshape(len(values), -1).view(ArrayCell))
            for name, values in columns.items()
        }
    )


def readable_frame(columns: Columns) -> pd.DataFrame:
    """As `frame_of`, with functions' names demangled."""
    symbols = {
        name: [demangled(s) for s in columns[name]]
        for name in ("function", "caller", "callee")
        if name in columns
    }
    return frame_of(columns).assign(**symbols)
