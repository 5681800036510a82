"""A log's rows as they lie in its bytes.

Making the columns of a small log takes longer than finding its rows, so a log that is only
counted never gets any.
"""

from typing import NamedTuple

import numpy as np

from mlgoscope.advisors.reserved import REWARD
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


class Records(NamedTuple):
    """A stretch of a log's bytes, and where its records lie in them."""

    module: str
    header: LogHeader
    data: bytes
    runs: list[RecordRun]
    rows: int
    extras: Columns
    """Columns from the files beside the log."""

    @property
    def kind(self) -> object:
        """A key that is equal for records whose columns have the same names and types."""
        # One missing reward makes them all floats.
        has_every_reward = self.header.score and all(run.reward_start for run in self.runs)
        return self.header, has_every_reward, *self.extras

    def columns(self) -> Columns:
        opaque = np.dtype((np.void, self.header.record.itemsize))
        payloads = [
            np.ndarray(run.rows, opaque, self.data, run.payload_start, run.stride)
            for run in self.runs
        ]
        batch = self.header.columns(np.concatenate(payloads))
        batch["module"] = repeated(self.module, self.rows)
        contexts = np.array([run.context for run in self.runs], object)
        batch["context"] = contexts.repeat([run.rows for run in self.runs])
        ids = [np.arange(run.first_id, run.first_id + run.rows) for run in self.runs]
        batch["observation"] = np.concatenate(ids)
        if score := self.header.score:
            batch[REWARD] = np.concatenate([self._rewards(run, score.dtype) for run in self.runs])
        return batch | self.extras

    def _rewards(self, run: RecordRun, dtype: DType) -> Array:
        if not run.reward_start:
            return np.full(run.rows, np.nan, np.promote_types(dtype, np.float32))
        return np.ndarray(run.rows, dtype, self.data, run.reward_start, run.stride)


Batch = Columns | Records
"""What a reader gives."""
