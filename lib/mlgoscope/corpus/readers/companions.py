"""The files that lie beside a log and add columns to it."""

import numpy as np

from mlgoscope.corpus import recording_format
from mlgoscope.corpus.columns import TEXT
from mlgoscope.corpus.files import File
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.corpus.recording_format import ModuleRecord
from mlgoscope.ir.specs import Columns


def companion_columns(log: File, header: LogHeader) -> Columns:
    """A channel's replies from NAME.in, or a recording's call sites from NAME.json."""
    if header.advice and (replies := log.beside(".in")):
        advice, data = header.advice, replies.read()
        rows = len(data) // (advice.size * advice.dtype.itemsize)
        values = np.frombuffer(data, advice.dtype, rows * advice.size)
        return {advice.name: values.reshape(rows, *advice.shape)}
    record = _record_beside(log)
    sites = vars(record.call_sites) if record and record.call_sites else {}
    return {name: np.array(v, object if name in TEXT else np.int64) for name, v in sites.items()}


def recorded_rows(log: File) -> int:
    record = _record_beside(log)
    return record.rows if record else 0


def _record_beside(log: File) -> ModuleRecord | None:
    file = log.beside(".json")
    if file is None or not recording_format.is_recording(file.head()):
        return None
    return recording_format.read(ModuleRecord, file.read(), file.name)
