"""Read tables that carry their own types: Parquet, .npz and DataFrames."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.corpus.columns import UNKNOWN
from mlgoscope.corpus.files import File, NotACorpusError, Notes
from mlgoscope.corpus.readers.schema import Schema, Vocabulary
from mlgoscope.corpus.readers.totals import Piece, without_totals
from mlgoscope.ir.specs import Array, Columns

_BATCH_ROWS = 16_384

NULL_IS_UNKNOWN = {b"null": UNKNOWN.encode()}
"""Marks a Parquet column in which a null means that the row has no such answer."""


def read_parquet(file: File, notes: Notes, vocabulary: Vocabulary) -> Iterator[Columns]:
    import pyarrow.parquet as pq

    with file.seekable() as data:
        try:
            table = pq.ParquetFile(data)
            stretches = (
                [_from_arrow(*pair) for pair in zip(batch.schema, batch.columns, strict=True)]
                for batch in table.iter_batches(_BATCH_ROWS)
            )
            yield from _typed(file.name, table.schema_arrow.names, stretches, notes, vocabulary)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise MlgoscopeError(
                f"{file.name} is not readable Parquet: {first_line(error)}"
            ) from error


def read_npz(file: File, notes: Notes, vocabulary: Vocabulary) -> Iterator[Columns]:
    if file.packed and b".npy" not in file.head():  # Its first member's name, before unpacking it.
        raise NotACorpusError(
            f"{file.name} is not an .npz, but a workbook or a nested archive. Save the sheet as"
            " CSV, or unpack it."
        )
    with file.seekable() as data:
        arrays = _arrays(data, file.name)
    if len({len(values) for values in arrays.values()}) != 1:
        lengths = ", ".join(f"{name} has {len(values):,}" for name, values in arrays.items())
        raise NotACorpusError(
            f"The arrays in {file.name} must have one length: {lengths or 'it has none'}."
        )
    yield from _typed(file.name, list(arrays), [list(arrays.values())], notes, vocabulary)


def _arrays(data: IO[bytes], name: str) -> Columns:
    try:
        members = zipfile.ZipFile(data).infolist()
        if not all(member.filename.endswith(".npy") for member in members):
            raise NotACorpusError(
                f"{name} is a workbook or a nested archive. Save the sheet as CSV, or unpack it."
            )
        limits.ARRAY_FILE_BYTES.enforce(sum(member.file_size for member in members), name)
        data.seek(0)
        return {key: a for key, a in np.load(data, allow_pickle=False).items() if a.ndim}
    except MlgoscopeError:
        raise
    except Exception as error:  # numpy lets its parser's errors through, of whatever kind.
        raise MlgoscopeError(f"{name} is not a readable .npz: {first_line(error)}") from error


def read_frame(
    frame: pd.DataFrame, name: str, notes: Notes, vocabulary: Vocabulary
) -> Iterator[Columns]:
    cells = [_stacked(column.to_numpy(copy=True)) for _, column in frame.items()]
    headers = list(map(str, frame.columns))
    if frame.index.inferred_type in ("string", "mixed-integer"):  # As after frame.loc["Total"] = …
        headers, cells = ["", *headers], [frame.index.to_numpy(), *cells]
    yield from _typed(name, headers, [cells], notes, vocabulary)


def _typed(
    name: str,
    headers: Sequence[str],
    stretches: Iterable[Sequence[Array]],
    notes: Notes,
    vocabulary: Vocabulary,
) -> Iterator[Columns]:
    def pieces() -> Iterator[Piece]:
        rows = 0
        for cells in stretches:
            yield cells, partial(_describe_row, rows)
            rows += len(cells[0]) if cells else 0

    schema = Schema(name, headers, notes, vocabulary)
    for piece in without_totals(pieces(), name, notes):
        yield from schema.batches(*piece)


def _describe_row(first: int, index: int) -> str:
    return f"row {first + index}"


def _from_arrow(field: pa.Field, column: pa.Array) -> Array:
    if field.metadata == NULL_IS_UNKNOWN and column.null_count:
        column = column.cast(pa.string()).fill_null(UNKNOWN)
    if pa.types.is_fixed_size_list(column.type) and not column.null_count:
        flat: Array = column.flatten().to_numpy(zero_copy_only=False)
        return _stacked(flat).reshape(len(column), -1)
    return _stacked(column.to_numpy(zero_copy_only=False))


def _stacked(cells: Array) -> Array:
    """Cells that each hold a tensor become one array. Ragged ones stay, to be refused by name."""
    if (
        cells.dtype != object
        or not len(cells)
        or not isinstance(cells[0], list | tuple | np.ndarray)
    ):
        return cells
    try:
        stacked = np.array(
            [_stacked(cell) if isinstance(cell, np.ndarray) else cell for cell in cells]
        )
    except ValueError:
        return cells
    return stacked if stacked.dtype.kind in "iufb" and stacked.size else cells
