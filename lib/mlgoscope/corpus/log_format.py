"""The header and records of LLVM's training logs, which its interactive channel also speaks."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from mlgoscope.core import limits
from mlgoscope.corpus.columns import tensor_name
from mlgoscope.ir.specs import Array, Columns, DType, TensorSpec, bare_name

C_TYPES: dict[DType, str] = {
    np.dtype(np.float32): "float",
    np.dtype(np.float64): "double",
    **{np.dtype(f"{u}int{n}"): f"{u}int{n}_t" for u in ("", "u") for n in (8, 16, 32, 64)},
}
_DTYPES = {name: dtype for dtype, name in C_TYPES.items()}


@dataclass(frozen=True, eq=False)
class LogHeader:
    """A log's first line: the tensors of each observation, its reward and its advice."""

    features: tuple[TensorSpec, ...]
    score: TensorSpec | None
    advice: TensorSpec | None
    record: DType
    """The packed layout of one observation."""

    @cached_property
    def fields(self) -> dict[str, str]:
        """The field of `record` that each column of a corpus comes from."""
        return {tensor_name(spec.name): spec.name for spec in self.features}

    def columns(self, payloads: bytes | Array) -> Columns:
        records = np.frombuffer(payloads, self.record)
        return {spec.name: records[spec.name] for spec in self.features}


@lru_cache(maxsize=64)
def parse_header(line: bytes) -> LogHeader:
    """Parse a log's first line. Raises ValueError, with the reason, if it is not a header."""
    try:
        fields = json.loads(line)
        features = tuple(map(_spec, fields["features"]))
        score, advice = (
            _spec(fields[key]) if key in fields else None for key in ("score", "advice")
        )
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"it lacks or misstates {error}") from error
    if not features:
        raise ValueError("it lists no features")
    limits.ROW_BYTES.enforce(sum(s.size * s.dtype.itemsize for s in features), "The log's header")
    record = np.dtype([(spec.name, spec.dtype, spec.shape) for spec in features])
    return LogHeader(features, score, advice, record)


def header_line(features: Sequence[TensorSpec]) -> bytes:
    described = [
        {"name": spec.name, "type": C_TYPES[spec.dtype], "port": 0, "shape": spec.shape}
        for spec in features
    ]
    return json.dumps({"features": described}, separators=(",", ":")).encode() + b"\n"


def _spec(fields: Any) -> TensorSpec:
    name, shape = fields["name"], tuple(fields["shape"])
    if not name or not name.isprintable():
        raise ValueError(f"{name!r} is not a name")
    if fields["type"] not in _DTYPES:
        raise ValueError(f"{name} has the unknown type {fields['type']}")
    if len(shape) > 8 or not all(type(size) is int and size > 0 for size in shape):
        raise ValueError(f"{name} has the shape {list(shape)}")
    limits.ROW_BYTES.enforce(math.prod(shape), f"The tensor {name}")
    return TensorSpec(bare_name(name), _DTYPES[fields["type"]], shape or (1,))
