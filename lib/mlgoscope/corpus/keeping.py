"""Keep rows in memory, in the form that is quickest to use."""

from collections.abc import Iterator

import numpy as np

from mlgoscope.corpus.readers.records import Batch, Records, columns_of
from mlgoscope.ir.specs import Columns, row_count

_BUNDLE_BYTES = 8 << 20
_CACHED_BYTES = 384 << 10
_NARROWED_ROWS = 1024


class Bundle:
    """The rows of a file, or of a run of small files that are alike. Calling it gives them."""

    def __init__(self, likeness: object) -> None:
        self.likeness = likeness
        self._batches: list[Columns] = []
        self._logs: list[Records] = []
        self._log_bytes = 0

    def __call__(self) -> Iterator[Columns]:
        return iter(self._batches)

    @property
    def awaits_more(self) -> bool:
        """Only logs gain by waiting for others, and only until their columns are made."""
        return bool(self._logs)

    def add(self, batch: Batch) -> None:
        if not isinstance(batch, Records):
            self._batches.append(batch)
            return
        if self._logs and batch.kind != self._logs[0].kind:
            self.close()
        self._logs.append(batch)
        self._log_bytes += len(batch.data)
        if self._log_bytes >= _BUNDLE_BYTES:
            self.close()

    def close(self) -> None:
        """Make the columns of the logs that are waiting."""
        if self._logs:
            self._batches.append(_unstrided(columns_of(self._logs)))
            self._logs, self._log_bytes = [], 0


def _unstrided(batch: Columns) -> Columns:
    """In a log's records, reading one column means fetching them all."""
    strided = {name: values for name, values in batch.items() if not values.flags.c_contiguous}
    if not strided:
        return batch
    # In one piece it is large enough for huge pages, which are far quicker to fill.
    fields = [(name, values.dtype, values.shape) for name, values in strided.items()]
    table = np.empty((), np.dtype(fields, align=True))
    columns = {name: table[name] for name in strided}
    rows = row_count(batch)
    step = max(1, rows * _CACHED_BYTES // table.nbytes)
    for start in range(0, rows, step):
        some = slice(start, start + step)
        for name, values in strided.items():
            columns[name][some] = values[some]
    return batch | columns


def narrowed(batch: Columns) -> Columns:
    """A table's integers in the least room, so that several times as many need no second parse."""
    narrow = {}
    for name, values in batch.items():
        if values.dtype == np.int64 and values.size and len(values) >= _NARROWED_ROWS:
            extreme = min(int(values.min()), -1 - int(values.max()))
            narrow[name] = values.astype(np.min_scalar_type(extreme))
    return batch | narrow
