"""TFRecord traces, written by hand."""

import struct

import numpy as np


def _varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, content):
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _masked_crc(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def framed(example):
    length = struct.pack("<Q", len(example))
    return length + _masked_crc(length) + example + _masked_crc(example)


def trace(**lists):
    return framed(example(**lists))


def example(**lists):
    """A SequenceExample, by the field numbers of TensorFlow's feature.proto."""

    def step(values):
        if values and isinstance(values[0], bytes):
            return _field(1, b"".join(_field(1, value) for value in values))
        if values and isinstance(values[0], float):
            return _field(2, _field(1, np.array(values, "f").tobytes()))
        return _field(3, _field(1, b"".join(map(_varint, values))))

    entries = [
        _field(1, name.encode()) + _field(2, b"".join(_field(1, step(each)) for each in steps))
        for name, steps in lists.items()
    ]
    return _field(2, b"".join(_field(1, entry) for entry in entries))
