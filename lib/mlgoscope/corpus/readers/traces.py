"""Read the TFRecord traces of ml-compiler-opt, without TensorFlow.

Each record is a `tf.train.SequenceExample`: one context's rows, as a list of values per feature.
A trace for behavioural cloning calls its decision `action`, and adds `module_name`.
"""

import struct
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from mlgoscope.advisors import advisor_for
from mlgoscope.advisors.reserved import REWARD
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.corpus.columns import repeated, tensor_name
from mlgoscope.corpus.files import File, NotACorpusError, Notes
from mlgoscope.corpus.readers.schema import Vocabulary
from mlgoscope.ir.specs import Array, Columns, bare_name, row_count

_FRAME = struct.Struct("<QI")
_ACTION, _MODULE = "action", "module_name"

# Fields as (name, number, type, repeated). On the wire a map is a list of entries.
_SCHEMA = {
    "Texts": [("value", 1, "bytes", True)],
    "Floats": [("value", 1, "float", True)],
    "Integers": [("value", 1, "int64", True)],
    "Step": [
        ("texts", 1, "Texts", False),
        ("floats", 2, "Floats", False),
        ("integers", 3, "Integers", False),
    ],
    "Steps": [("step", 1, "Step", True)],
    "Entry": [("name", 1, "string", False), ("steps", 2, "Steps", False)],
    "Entries": [("entry", 1, "Entry", True)],
    "Trace": [("features", 2, "Entries", False)],
}


def is_trace(head: bytes) -> bool:
    return len(head) >= _FRAME.size and _checksum(head[:8]) == _FRAME.unpack_from(head)[1]


def read_trace(file: File, notes: Notes, vocabulary: Vocabulary) -> Iterator[Columns]:
    rows = records = 0
    with file.open() as stream:
        while frame := stream.read(_FRAME.size):
            where = f"Record {records} of {file.name}"
            complete = len(frame) == _FRAME.size
            if complete and not is_trace(frame):
                raise MlgoscopeError(f"{where} is damaged: its length fails its checksum.")
            length = _FRAME.unpack(frame)[0] if complete else 0
            limits.TRACE_RECORD_BYTES.enforce(length, where)
            data, checksum = stream.read(length), stream.read(4)
            if len(checksum) < 4:
                notes.warnings.append(
                    f"{where} is cut short. Read: the {counted(rows, 'complete row')} before it."
                )
                return
            if _checksum(data) != int.from_bytes(checksum, "little"):
                raise MlgoscopeError(f"{where} is damaged: it fails its checksum.")
            batch = _with_decision(_columns(data, where), vocabulary)
            if count := row_count(batch):
                context = repeated(f"trace {records}", count)
                yield batch | {"context": context, "observation": np.arange(count)}
            rows += count
            records += 1


def _columns(data: bytes, where: str) -> Columns:
    from google.protobuf.message import DecodeError

    try:
        entries = _trace_class().FromString(data).features.entry
    except DecodeError as error:
        raise NotACorpusError(f"{where} is not a SequenceExample.") from error
    if data and not entries:
        raise NotACorpusError(f"{where} has no feature lists, so it is not a trace.")
    lists = {tensor_name(bare_name(entry.name)): entry.steps.step for entry in entries}
    try:
        batch = {name: _values(lists[name]) for name in sorted(lists)}
    except ValueError as error:
        raise MlgoscopeError(f"{where} has a feature whose length varies.") from error
    batch = {name: values for name, values in batch.items() if values.size}
    if _ACTION in batch:
        batch = {name: _regrouped(values, len(batch[_ACTION])) for name, values in batch.items()}
    if len({len(values) for values in batch.values()}) > 1:
        raise MlgoscopeError(f"{where} has more steps for some features than for others.")
    if REWARD in batch:
        batch[REWARD] = batch[REWARD][:, 0]
    modules = [text for step in lists.get(_MODULE, ()) for text in step.texts.value]
    if batch and len(modules) in (1, rows := row_count(batch)):
        decoded = {module: module.decode(errors="replace") for module in set(modules)}
        batch["module"] = np.resize(np.array([decoded[m] for m in modules], object), rows)
    return batch


def _regrouped(values: Array, rows: int) -> Array:
    """The cloning tool writes each element of a tensor as a step of its own."""
    return values.reshape(rows, -1) if values.shape[1] == 1 and not len(values) % rows else values


def _with_decision(batch: Columns, vocabulary: Vocabulary) -> Columns:
    advisor = advisor_for(batch, vocabulary.advisors)
    if advisor.decision_name in batch or _ACTION in advisor.by_name:
        return batch
    return {advisor.decision_name if n == _ACTION else n: values for n, values in batch.items()}


def _values(steps: Any) -> Array:
    """A feature's numbers. A feature of strings has none."""
    if steps and steps[0].HasField("floats"):
        return np.array([step.floats.value[:] for step in steps], np.float32)
    return np.array([step.integers.value[:] for step in steps], np.int64)


def _checksum(data: bytes) -> int:
    import google_crc32c

    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@cache
def _trace_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    described = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="trace.proto", syntax="proto3")
    for message, fields in _SCHEMA.items():
        declared = schema.message_type.add(name=message)
        for name, number, kind, is_list in fields:
            label = described.LABEL_REPEATED if is_list else described.LABEL_OPTIONAL
            field = declared.field.add(name=name, number=number, label=label)
            if kind in _SCHEMA:
                field.type, field.type_name = described.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(described, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([schema], descriptor_pool.DescriptorPool())["Trace"]
