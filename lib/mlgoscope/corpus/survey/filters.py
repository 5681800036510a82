"""Which rows of the store a survey covers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlgoscope.core.errors import MlgoscopeError, suggestion
from mlgoscope.ir.specs import Array, DType

_REFERENCES = ("logged", "heuristic")
_FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True)
class Filter:
    """SQL conditions on the stored rows, which must all hold. Each method adds one."""

    sql: str = "true"
    parameters: tuple[object, ...] = ()

    def among(self, column: str, values: Iterable[object]) -> "Filter":
        """Keep the rows that have one of the values. With no values, keep all."""
        values = tuple(values)
        return (
            self._and(f"{column} IN ({', '.join('?' * len(values))})", *values) if values else self
        )

    def within(self, column: str, ends: object, dtype: DType = _FLOAT64) -> "Filter":
        """Both ends are included, and one number is both.

        NaN stands for NaN and absent values. It sorts last, so a range may run up to it.
        """
        numbers = as_numbers(ends, dtype)
        if len(numbers) not in (1, 2):
            raise MlgoscopeError(f"A range is one number, or its lowest and highest; not {ends}.")
        if numbers[0] > numbers[-1]:
            raise MlgoscopeError(
                f"The range {ends} starts above its end, so no row could pass. Swap the two."
            )
        if np.isnan(numbers[0]):
            return self._and(f"{column} IS NULL")
        if np.isnan(numbers[-1]):
            return self._and(f"({column} >= ? OR {column} IS NULL)", numbers[0])
        return self._and(f"{column} BETWEEN ? AND ?", numbers[0], numbers[-1])

    def marked(self, rows: Array) -> "Filter":
        """`rows` says for each stored row whether to keep it."""
        return self._and('get_bit(?::BLOB::BIT, "row"::INTEGER) = 1', np.packbits(rows).tobytes())

    def disagreeing_with(self, reference: str) -> "Filter":
        return self._and(disagrees(reference))

    def _and(self, sql: str, *parameters: object) -> "Filter":
        return replace(self, sql=f"{self.sql} AND {sql}", parameters=self.parameters + parameters)


def as_list(given: object) -> list[Any]:
    """The values as a list. A bare string or number is a list of one."""
    if given is None:
        return []
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


def as_numbers(given: object, dtype: DType = _FLOAT64) -> list[float]:
    """The values rounded to the column's type, since 0.1 is not equal to a float32's 0.1."""
    try:
        numbers = np.array([float(value) for value in as_list(given)])
    except (TypeError, ValueError, OverflowError):
        raise MlgoscopeError(f"A filter needs numbers here, but was given {given!r}.") from None
    with np.errstate(over="ignore"):
        rounded = numbers.astype(dtype) if dtype.kind == "f" else numbers
    return [float(number) for number in np.where(np.isinf(rounded), numbers, rounded)]


def reference_column(name: str) -> str:
    if name not in _REFERENCES:
        raise MlgoscopeError(
            f"Decisions cannot be held against {name}. {suggestion(str(name), _REFERENCES)}"
        )
    return name


def disagrees(reference: str) -> str:
    """The stored column, which is null where the row has no such answer."""
    return f"unlike_{reference_column(reference)}"
