"""ml-compiler-opt's traces: a TFRecord file of `tf.train.SequenceExample`s, without TensorFlow.

A sequence has a list of steps for each feature, and a step for each row. Ours also fill its
`context`, which training ignores, with what it takes to load the same rows again.
"""

import struct
from functools import cache
from typing import Any

FORMAT = "mlgoscope trace"
VERSION = 1

FRAME = struct.Struct("<QI")
"""What precedes a record: its length, and the checksum of that."""

# Fields as (name, number, type, repeated). On the wire a map is a list of entries.
_SCHEMA = {
    "Texts": [("value", 1, "bytes", True)],
    "Floats": [("value", 1, "float", True)],
    "Integers": [("value", 1, "int64", True)],
    "Values": [
        ("texts", 1, "Texts", False),
        ("floats", 2, "Floats", False),
        ("integers", 3, "Integers", False),
    ],
    "Fact": [("name", 1, "string", False), ("values", 2, "Values", False)],
    "Facts": [("entry", 1, "Fact", True)],
    "Steps": [("step", 1, "Values", True)],
    "Feature": [("name", 1, "string", False), ("steps", 2, "Steps", False)],
    "Features": [("entry", 1, "Feature", True)],
    "Sequence": [("context", 1, "Facts", False), ("features", 2, "Features", False)],
}


def checksum(data: bytes) -> int:
    import google_crc32c

    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def framed(record: bytes) -> bytes:
    frame = FRAME.pack(len(record), checksum(len(record).to_bytes(8, "little")))
    return frame + record + checksum(record).to_bytes(4, "little")


@cache
def messages() -> Any:
    """The protobuf classes, by their names in the schema."""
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
    return message_factory.GetMessages([schema], descriptor_pool.DescriptorPool())
