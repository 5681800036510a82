"""A log's rows as they lie in its bytes, and the columns that are made of them.

Most logs are small, and making the columns of one takes longer than finding its rows. So they are
made only if they are wanted, and for many logs at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlgoscope.advisors.reserved import REWARD
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.ir.specs import Array, Columns, DType

Run = tuple[str, int, int, int, int, int]
"""Records at one stride, with consecutive ids: their context, the first id, their number, the
stride, and where the first payload and the first reward start. The last is 0 without rewards."""


class Records(NamedTuple):
    module: str
    header: LogHeader
    data: bytes
    runs: list[Run]
    rows: int
    extras: Columns
    """From the files beside the log."""

    @property
    def kind(self) -> object:
        """Records of one kind have the same columns. A missing reward makes them all floats."""
        has_every_reward = self.header.score and all(run[-1] for run in self.runs)
        return self.header, has_every_reward, *self.extras


Batch = Columns | Records
"""What a reader gives."""


def columns_of(logs: Sequence[Records]) -> Columns:
    """They must be of one kind."""
    header = logs[0].header
    runs = [run for log in logs for run in log.runs]
    contexts, firsts, rows, *_ = zip(*runs, strict=True)
    opaque = np.dtype((np.void, header.record.itemsize))
    payloads = [
        np.ndarray(count, opaque, log.data, start, stride)
        for log in logs
        for _, _, count, stride, start, _ in log.runs
    ]
    batch, counts = header.columns(np.concatenate(payloads)), np.array(rows)
    batch["module"] = np.array([log.module for log in logs], object).repeat(
        [log.rows for log in logs]
    )
    batch["context"] = np.array(contexts, object).repeat(counts)
    ends = counts.cumsum()
    batch["observation"] = np.arange(ends[-1]) + (np.array(firsts) - ends + counts).repeat(counts)
    if header.score:
        dtype = header.score.dtype
        rewards = [_rewards(log.data, run, dtype) for log in logs for run in log.runs]
        batch[REWARD] = np.concatenate(rewards)
    return batch | {n: np.concatenate([log.extras[n] for log in logs]) for n in logs[0].extras}


def _rewards(data: bytes, run: Run, dtype: DType) -> Array:
    _, _, count, stride, _, start = run
    if not start:
        return np.full(count, np.nan, np.promote_types(dtype, np.float32))
    return np.ndarray(count, dtype, data, start, stride)
