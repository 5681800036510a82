"""Named, typed, shaped tensors: how LLVM and a model agree on an input."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

Columns = dict[str, Array]
"""Arrays by name, whose first axis counts rows."""


@dataclass(frozen=True)
class TensorSpec:
    """A tensor's name, element type and shape."""

    name: str
    dtype: DType
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iub"

    def zeros(self, rows: int) -> Array:
        return np.zeros((rows, *self.shape), self.dtype)

    def accepts(self, shape: tuple[int, ...]) -> bool:
        """Tables flatten their tensors, and axes of length 1 do not move any value."""
        flat = len(shape) <= 1 and math.prod(shape) == self.size
        return flat or [n for n in shape if n != 1] == [n for n in self.shape if n != 1]

    def __str__(self) -> str:
        return f"{self.dtype.name}{list(self.shape)}"


def bare_name(name: str) -> str:
    """Drop what TensorFlow and LLVM's runners wrap around a feature's name."""
    return re.sub(r"^(serving_default_|action_|feed_)|:\d+$", "", name) or name


def loose_name(name: str) -> str:
    """A name as people type it in a table's header: any case, spaces for underscores."""
    return bare_name(re.sub(r"[\s_-]+", "_", name.strip().lower()))


def joined(columns: Sequence[Array], packed: TensorSpec) -> Array:
    """Columns side by side, in the type and shape of the input that holds them."""
    table = np.stack([column.astype(packed.dtype, copy=False) for column in columns], axis=1)
    return table.reshape(len(table), *packed.shape)


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def take(columns: Columns, rows: Array | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}
