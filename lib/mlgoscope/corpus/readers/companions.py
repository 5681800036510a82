"""The files that lie beside a log and add columns to it."""

import json
from typing import Any

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.columns import CALL_SITE, TEXT
from mlgoscope.corpus.files import File
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.ir.specs import Columns

RECORDING_FORMAT = "mlgoscope recording"
RECORDING_VERSION = 1


def companion_columns(log: File, header: LogHeader) -> Columns:
    """A channel's replies from NAME.in, or a recording's call sites from NAME.json."""
    if header.advice and (replies := log.beside(".in")):
        advice, data = header.advice, replies.read()
        rows = len(data) // (advice.size * advice.dtype.itemsize)
        values = np.frombuffer(data, advice.dtype, rows * advice.size)
        return {advice.name: values.reshape(rows, *advice.shape)}
    sites = _record_beside(log).get("call_sites")
    try:
        return (
            {n: np.array(sites[n], object if n in TEXT else np.int64) for n in CALL_SITE}
            if sites
            else {}
        )
    except (KeyError, TypeError, ValueError) as error:
        raise MlgoscopeError(
            f"The record beside {log.name} is damaged: bad call sites ({error})."
        ) from error


def recorded_rows(log: File) -> int:
    rows = _record_beside(log).get("rows")
    return rows if isinstance(rows, int) else 0


def _record_beside(log: File) -> dict[str, Any]:
    record = log.beside(".json")
    return (
        recording_fields(record.read(), record.name)
        if record and is_recording(record.head())
        else {}
    )


def is_recording(head: bytes) -> bool:
    return f'"{RECORDING_FORMAT}"'.encode() in head


def recording_fields(data: bytes, name: str) -> dict[str, Any]:
    """The contents of a recording's manifest, or of one module's record."""
    try:
        fields: dict[str, Any] = json.loads(data)
        too_new = fields["version"] > RECORDING_VERSION
    except (KeyError, TypeError, ValueError) as error:
        raise MlgoscopeError(f"{name} is damaged: {error}.") from error
    if too_new:
        raise MlgoscopeError(
            f"{name} has format version {fields['version']}, but this mlgoscope reads up to "
            f"{RECORDING_VERSION}. Upgrade mlgoscope."
        )
    return fields
