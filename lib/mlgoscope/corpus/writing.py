"""Write rows as CSV or Parquet, so that they are safe to open and load back unchanged."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import refuse_foreign, written_whole
from mlgoscope.corpus.columns import UNKNOWN
from mlgoscope.corpus.readers.typed_tables import NULL_IS_UNKNOWN
from mlgoscope.corpus.rows import blank
from mlgoscope.corpus.spreadsheet import guarded
from mlgoscope.ir.specs import Array, Columns, TensorSpec, row_count

_CSV_SIGNATURE = "row,module,context,observation,"

TABLE_SUFFIXES = (".csv", ".parquet")


def suffix_among(path: Path, known: Sequence[str]) -> str:
    """The path's suffix, which must be a known one or none."""
    if path.suffix.lower() not in ("", *known):
        choices = f"{', '.join(known[:-1])} or {known[-1]}"
        raise MlgoscopeError(f"{path.name} would not hold what it says. Use {choices}.")
    return path.suffix.lower()


class TableWriter:
    """Writes batches of rows with fixed columns, as CSV or Parquet."""

    def __init__(self, specs: Iterable[TensorSpec], answers: Sequence[str | None] = ()) -> None:
        """A column in `answers` is marked unknown where a batch lacks it; any other is blank."""
        self._specs = list(specs)
        self._answers = answers

    def save(self, batches: Iterable[Columns], path: Path) -> None:
        parquet = suffix_among(path, TABLE_SUFFIXES) == ".parquet"
        if not (parquet and _is_our_parquet(path)):
            refuse_foreign(path, _CSV_SIGNATURE)
        with written_whole(path) as scratch, scratch.open("wb") as stream:
            (self.parquet if parquet else self.csv)(batches, stream)

    def csv(self, batches: Iterable[Columns], stream: IO[bytes]) -> None:
        names = [
            guarded(spec.name if spec.size == 1 else f"{spec.name}[{index}]")
            for spec in self._specs
            for index in range(spec.size)
        ]
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(names)
        pending = header.getvalue().encode()  # Held back, so that an early error prints nothing.
        for batch in batches:
            stream.writelines((pending, self._csv_text(batch)))
            pending = b""
        stream.write(pending)

    def parquet(self, batches: Iterable[Columns], stream: IO[bytes]) -> None:
        import pyarrow.parquet as pq

        schema = pa.schema([self._field(spec) for spec in self._specs], metadata=_PARQUET_SIGNATURE)
        with pq.ParquetWriter(stream, schema) as writer:
            for batch in batches:
                columns = [self._arrow(spec, batch) for spec in self._specs]
                writer.write_table(pa.table(columns, schema=schema))

    def _csv_text(self, batch: Columns) -> bytes:
        import pyarrow.csv

        cells = [cell for spec in self._specs for cell in self._csv_cells(spec, batch)]
        text, options = pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=False)
        pyarrow.csv.write_csv(pa.table(cells, names=[""] * len(cells)), text, options)
        return bytes(text.getvalue())

    def _values(self, spec: TensorSpec, batch: Columns) -> Array | None:
        rows = row_count(batch)
        if spec.name not in batch:
            return None if spec.name in self._answers else blank(spec, rows).reshape(rows, -1)
        return batch[spec.name].astype(spec.dtype, copy=False).reshape(rows, -1)

    def _csv_cells(self, spec: TensorSpec, batch: Columns) -> list[pa.Array]:
        values = self._values(spec, batch)
        if values is None:
            return [pa.repeat(UNKNOWN, row_count(batch))] * spec.size
        if spec.dtype != object:
            return [pa.array(np.ascontiguousarray(column)) for column in values.T]
        encoded = pa.array(values[:, 0], pa.string()).dictionary_encode()
        safe = pa.array(map(guarded, encoded.dictionary.to_pylist()), pa.string())
        return [safe.take(encoded.indices)]

    def _field(self, spec: TensorSpec) -> pa.Field:
        element = pa.string() if spec.dtype == object else pa.from_numpy_dtype(spec.dtype)
        kind = element if spec.size == 1 else pa.list_(element, spec.size)
        return pa.field(
            spec.name, kind, metadata=NULL_IS_UNKNOWN if spec.name in self._answers else None
        )

    def _arrow(self, spec: TensorSpec, batch: Columns) -> pa.Array:
        values = self._values(spec, batch)
        if values is None:
            return pa.nulls(row_count(batch), self._field(spec).type)
        flat = pa.array(values.ravel())
        return flat if spec.size == 1 else pa.FixedSizeListArray.from_arrays(flat, spec.size)


_PARQUET_SIGNATURE: Mapping[bytes, bytes] = {b"writer": b"mlgoscope"}


def _is_our_parquet(path: Path) -> bool:
    import pyarrow.parquet as pq

    try:
        return bool(path.is_file() and pq.read_schema(path).metadata == _PARQUET_SIGNATURE)
    except (pa.ArrowException, OSError):
        return False
