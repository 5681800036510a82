"""Give a table's columns their features' names and types, whatever file they came from."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from mlgoscope.advisors import Advisor, advisor_for
from mlgoscope.advisors.reserved import DERIVED, NOT_FEATURES, ORIGIN, REWARD
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.columns import TEXT, UNKNOWN, tensor_name
from mlgoscope.corpus.files import NotACorpusError, Notes
from mlgoscope.corpus.readers.cells import (
    CellError,
    Cells,
    are_numbers,
    are_tensors,
    names,
    numbers,
    strings,
)
from mlgoscope.corpus.spreadsheet import unguarded
from mlgoscope.ir.specs import Array, Columns, DType, bare_name, loose_name, take

_UNNAMED = re.compile(r"Unnamed: \d+")
"""What pandas calls its own index column when it has read a file back."""


class Vocabulary:
    """The names that a table's header may hold."""

    def __init__(self, advisors: Sequence[Advisor]) -> None:
        self.advisors = advisors
        self._names = {loose_name(n): n for a in advisors for n in (*a.by_name, a.decision_name)}
        self._vectors = {loose_name(f.name) for a in advisors for f in a.features if f.is_vector}

    def knows(self, header: str) -> bool:
        return loose_name(self.split(header)[0]) in self._names

    def split(self, header: str) -> tuple[str, int | None]:
        """A header's feature, and the element that it holds if it is one of a tensor's."""
        header, index = unguarded(header.strip()), None
        numbered = re.fullmatch(r"(.+?)[ _.](\d{1,8})", header)
        is_scalar = loose_name(header) in self._names  # Its name may merely end in a number.
        if numbered and (is_scalar or loose_name(numbered[1]) not in self._vectors):
            numbered = None
        if match := re.fullmatch(r"(.+)\[(\d{1,8})\]", header) or numbered:
            header, index = match[1].rstrip(), int(match[2])
        loose = loose_name(header)
        if loose in NOT_FEATURES or loose in DERIVED:
            return loose, index
        return self._names.get(loose, bare_name(header)), index


class Schema:
    """Which of a table's columns hold each feature, and the feature's type."""

    def __init__(
        self, table: str, headers: Sequence[str], notes: Notes, vocabulary: Vocabulary
    ) -> None:
        self._table, self._headers, self._notes = table, headers, notes
        self._positions: dict[str, list[tuple[int | None, int]]] = defaultdict(list)
        for position, header in enumerate(headers):
            name, element = vocabulary.split(header)
            if name and name not in DERIVED and not _UNNAMED.fullmatch(header):
                self._positions[name].append((element, position))
        advisor = advisor_for(self._positions, vocabulary.advisors)
        self._dtypes: dict[str, DType | None] = {n: f.dtype for n, f in advisor.by_name.items()}
        if not advisor.is_generic:
            self._dtypes[advisor.decision_name] = advisor.decision.dtype
        self._answers = [
            n for n in self._positions if n in (advisor.decision_name, advisor.default)
        ]

    def batches(
        self, cells: Sequence[Cells], describe_row: Callable[[int], str]
    ) -> Iterator[Columns]:
        """Type one stretch of rows. It is split where rows start or stop having an answer."""
        cells = list(cells)
        for name, places in list(self._positions.items()):
            element, position = places[0]
            is_tensor = element is not None or are_tensors(cells[position])
            if is_tensor and tensor_name(name) != name:
                self._positions[tensor_name(name)] = self._positions.pop(name)
        unknown = {}
        for name in self._answers:
            position = self._positions[name][0][1]
            if not are_numbers(cells[position]):
                texts = strings(cells[position])
                if pc.any(flags := pc.equal(texts, UNKNOWN)).as_py():
                    unknown[name], cells[position] = (
                        np.asarray(flags),
                        pc.if_else(flags, "0", texts),
                    )
        batch = {}
        for name in self._positions:
            try:
                batch[name] = self._column(name, cells, describe_row)
            except MlgoscopeError as error:
                if name in self._dtypes:
                    raise
                self._notes.unusable.setdefault(name, str(error))
        if not batch:
            reason = next(iter(self._notes.unusable.values()), "")
            raise NotACorpusError(f"{self._table} has no column of numbers. {reason}")
        rows = len(cells[0])
        changes = {int(i) + 1 for flags in unknown.values() for i in np.flatnonzero(np.diff(flags))}
        edges = sorted({0, rows, *changes})
        for start, stop in pairwise(edges):
            absent = {name for name, flags in unknown.items() if flags[start]}
            yield take({n: v for n, v in batch.items() if n not in absent}, slice(start, stop))

    def _column(
        self, name: str, cells: Sequence[Cells], describe_row: Callable[[int], str]
    ) -> Array:
        parts = []
        for position in self._ordered_positions(name):
            if name in TEXT:
                return names(cells[position])
            whole = np.dtype(np.int64) if name in NOT_FEATURES and name != REWARD else None
            dtype = self._dtypes.get(name, whole)
            try:
                values = numbers(self._with_nans(name, cells[position], dtype), dtype)
            except CellError as error:
                raise MlgoscopeError(
                    f"{self._table}, {describe_row(error.index)}, column "
                    f"{self._headers[position].strip()} {error.problem}."
                ) from None
            parts.append(values if values.ndim > 1 else values[:, None])
        column = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return column.reshape(len(column), -1)[:, 0] if name in NOT_FEATURES else column

    def _with_nans(self, name: str, cells: Cells, dtype: DType | None) -> Cells:
        """pandas writes NaN as an empty cell. Rewards, and a table made from a corpus, read so."""
        may_be_empty = name == REWARD or all(column in self._positions for column in ORIGIN)
        if not may_be_empty or are_numbers(cells) or (dtype is not None and dtype.kind != "f"):
            return cells
        texts = strings(cells)
        if not pc.any(is_empty := pc.equal(texts, "")).as_py():
            return cells
        warning = f"{self._table} has empty cells for {name}, which were read as NaN."
        if name != REWARD and warning not in self._notes.warnings:
            self._notes.warnings.append(warning)
        return pc.if_else(is_empty, "nan", texts)

    def _ordered_positions(self, name: str) -> list[int]:
        found = sorted(self._positions[name], key=lambda pair: pair[0] or 0)
        elements = [element for element, _ in found]
        if elements not in ([None], list(range(len(found)))):
            headers = [self._headers[position] for _, position in found]
            if len(set(elements)) < len(elements) or None in elements:
                raise MlgoscopeError(
                    f"{self._table} has more than one column for {name}: {headers[:4]}."
                )
            gap = min(set(range(len(found))) - set(elements))
            raise MlgoscopeError(f"{self._table} has no column {name}[{gap}].")
        return [position for _, position in found]
