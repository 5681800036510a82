"""The files that lie beside logs: a channel's replies, and a recording's records and manifest."""

from collections.abc import Iterator, Mapping

import numpy as np

from mlgoscope.advisors.reserved import REWARD
from mlgoscope.core import limits
from mlgoscope.core.errors import listing
from mlgoscope.corpus import recording_format
from mlgoscope.corpus.columns import TEXT, absolute_paths, tensor_name
from mlgoscope.corpus.files import File, Notes
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.corpus.recording_format import MANIFEST, Compiled, Manifest, ModuleRecord
from mlgoscope.ir.specs import Columns


def is_companion(file: File, head: bytes) -> bool:
    if file.name.endswith((".o", *recording_format.LINKED_SUFFIXES.values())):
        record = file.beside(".json")
        return record is not None and recording_format.is_recording(record.head())
    is_replies = file.name.endswith(".in") and file.beside(".out") is not None
    return is_replies or recording_format.is_recording(head)


def companion_columns(log: File, header: LogHeader, notes: Notes) -> Columns:
    """A channel's replies from NAME.in, or a recording's call sites or rewards from NAME.json."""
    if header.advice and (replies := log.beside(".in")):
        advice, data = header.advice, _contents(replies)
        rows = len(data) // (advice.size * advice.dtype.itemsize)
        values = np.frombuffer(data, advice.dtype, rows * advice.size)
        return {tensor_name(advice.name): values.reshape(rows, *advice.shape)}
    record = _record_beside(log)
    notes.recorded_with = record.flags if record else None
    if record and record.asked:
        savings = [record.saving(function) for function, _ in record.asked]
        counts = [count for _, count in record.asked]
        return {REWARD: np.repeat(savings, counts).astype(np.float32).reshape(-1, 1)}
    sites = vars(record.call_sites) if record and record.call_sites else {}
    if record and sites:
        notes.sources = absolute_paths(sites["file"], record.inputs)
    return {name: np.array(v, object if name in TEXT else np.int64) for name, v in sites.items()}


def recorded_rows(log: File) -> int:
    record = _record_beside(log)
    return record.rows if record else 0


def recording_warnings(file: File, logs: Mapping[str, Notes]) -> Iterator[str]:
    """If the file is a manifest, how the logs that were read fall short of one whole run."""
    folder, _, name = file.name.rpartition("/")
    if name != MANIFEST or not recording_format.is_recording(file.head()):
        return
    manifest = recording_format.read(Manifest, _contents(file), file.name)
    what, prefix = (f"The recording in {folder}", f"{folder}/") if folder else ("The recording", "")
    present = {
        s.module: logs[n] for s in manifest.modules if (n := f"{prefix}{s.module}.log") in logs
    }
    if not manifest.complete:
        yield (
            f"{what} was stopped before it finished, and has logs for {len(present):,} of"
            f" {len(manifest.modules):,} modules. Record again to resume."
        )
    if manifest.failures:
        yield f"{what} is incomplete: {listing(manifest.failures)} failed to compile."
    if lost := [
        s.module for s in manifest.modules if isinstance(s, Compiled) and s.module not in present
    ]:
        yield f"{what} is incomplete: the logs of {listing(lost)} are missing."
    if earlier := [
        module
        for module, notes in present.items()
        if module in manifest.failures or notes.recorded_with not in (None, manifest.flags)
    ]:
        yield (
            f"{what} mixes two runs: the logs of {listing(earlier)} are from another, whose flags"
            " or sources differed."
        )


def _record_beside(log: File) -> ModuleRecord | None:
    file = log.beside(".json")
    if file is None or not recording_format.is_recording(file.head()):
        return None
    return recording_format.read(ModuleRecord, _contents(file), file.name)


def _contents(file: File) -> bytes:
    most = (
        limits.COMPANION_BYTES.most
        if file.packed
        else min(file.stamp.size, limits.COMPANION_BYTES.most)
    )
    data = file.read(most + 1)
    limits.COMPANION_BYTES.enforce(len(data), file.name)
    return data
