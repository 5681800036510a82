"""A log's rows as LLVM packed them.

A model reads few of a log's columns, so each is made only when it is asked for.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mlgoscope.advisors.reserved import ORIGIN, REWARD
from mlgoscope.corpus.columns import repeated
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.ir.specs import Array, Columns, DType


class RecordRun(NamedTuple):
    """Records of one context that have consecutive ids and lie `stride` bytes apart."""

    context: str
    first_id: int
    rows: int
    stride: int
    payload_start: int
    reward_start: int
    """0 if the records have no rewards."""


class Records:
    """The records in a stretch of a log's bytes, packed end to end."""

    def __init__(self, module: str, header: LogHeader, data: bytes, runs: list[RecordRun]) -> None:
        self.header, self._module, self._runs = header, module, runs
        # numpy would copy structured records a field at a time.
        opaque = np.dtype(f"V{header.record.itemsize}")
        payloads = [np.ndarray(r.rows, opaque, data, r.payload_start, r.stride) for r in runs]
        self.packed = np.frombuffer(np.concatenate(payloads), header.record)
        self.rows = len(self.packed)
        self.extras: Columns = {}
        """The rewards, and the columns from the files beside the log."""
        if score := header.score:
            self.extras[REWARD] = np.concatenate([_rewards(data, r, score.dtype) for r in runs])

    @property
    def kind(self) -> object:
        """A key that is equal for records whose columns have the same names and types."""
        return self.header, *[(name, values.dtype) for name, values in self.extras.items()]

    def columns(self, names: Iterable[str] | None = None) -> Columns:
        """Those of `names` that it has, or else all."""
        fields, columns = self.header.fields, {}
        for name in [*fields, *ORIGIN, *self.extras] if names is None else names:
            if name in self.extras:
                columns[name] = self.extras[name]
            elif name in ORIGIN:
                columns[name] = self._origin(name)
            elif name in fields:
                columns[name] = self.packed[fields[name]]
        return columns

    def _origin(self, name: str) -> Array:
        if name == "module":
            return repeated(self._module, self.rows)
        if name == "context":
            contexts = np.array([run.context for run in self._runs], object)
            return contexts.repeat([run.rows for run in self._runs])
        return np.concatenate([np.arange(r.first_id, r.first_id + r.rows) for r in self._runs])


def _rewards(data: bytes, run: RecordRun, dtype: DType) -> Array:
    if not run.reward_start:
        return np.full(run.rows, np.nan, np.promote_types(dtype, np.float32))
    return np.ndarray(run.rows, dtype, data, run.reward_start, run.stride)


Batch = Columns | Records
"""What a reader gives."""
