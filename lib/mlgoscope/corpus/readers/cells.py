"""Turn a column of cells into numbers, or say exactly which cell is not one."""

import re
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgoscope.corpus.spreadsheet import unguarded
from mlgoscope.ir.specs import Array, DType

Cells: TypeAlias = Array | pa.StringArray
"""A typed table's column, or a text file's."""

ARRAY_OPENING = r"\[[\s\[]*[-+]?(\.?\d|nan|inf|true|false)"
"""How an array of numbers begins, as numpy, Python and JSON print it."""

_ARRAY = re.compile(rf"\s*{ARRAY_OPENING}.*\]\s*", re.IGNORECASE | re.DOTALL)
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
_MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_THREE_DECIMALS = r"^[-+]?\d+[.,]000$"
_INTEGER_CHARACTERS = b"-0123456789"
_FLOAT_CHARACTERS = _INTEGER_CHARACTERS + b".e+naif"
_SPELLINGS = [
    ("^'", ""),
    ("−", "-"),
    (r"^\+", ""),
    ("^true$", "1"),
    ("^false$", "0"),
    (r"^(-?\d+),(\d+(e[-+]?\d+)?)$", r"\1.\2"),
]


class CellError(Exception):
    """A cell that cannot be converted, with its index in the column."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index = index
        self.problem = problem


def numbers(cells: Cells, dtype: DType | None) -> Array:
    """The cells as `dtype`, or with no `dtype` as whatever numbers they are."""
    whole = dtype is not None and dtype.kind in "iub"
    if are_numbers(cells):
        values = cells
    else:
        values = (_parsed_arrays if are_tensors(cells) else _parsed)(strings(cells), whole)
    return values if dtype is None else exactly(values, dtype)


def are_numbers(cells: Cells) -> bool:
    return isinstance(cells, np.ndarray) and cells.dtype.kind in "iufb"


def are_tensors(cells: Cells) -> bool:
    """Whether each cell holds several numbers, if only as text. The first cell decides."""
    if are_numbers(cells):
        return bool(cells.size > len(cells))
    return any(map(_ARRAY.fullmatch, strings(cells[:1]).to_pylist()))


def strings(cells: Cells) -> pa.StringArray:
    if not isinstance(cells, np.ndarray):
        return cells
    # Half of a surrogate pair, which JSON can spell, has no UTF-8.
    encoded = [b"" if cell is None else str(cell).encode(errors="replace") for cell in cells]
    return pa.array(encoded, pa.string())


def names(cells: Cells) -> Array:
    """The cells as text. A text file's lose their padding, and equal ones share one string."""
    if isinstance(cells, np.ndarray):
        return np.array(["" if c is None or c != c else str(c) for c in cells], object)
    encoded = cells.dictionary_encode()
    distinct = [
        unguarded(c.strip(" ")) if c.strip() else "" for c in encoded.dictionary.to_pylist()
    ]
    return np.asarray(np.array(distinct, object)[np.asarray(encoded.indices)])


def exactly(values: Array, dtype: DType) -> Array:
    """Convert, refusing to round a fraction or wrap an integer."""
    if values.dtype == dtype:
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        converted = values.astype(dtype)
    wrong = np.isinf(converted) & np.isfinite(values) if dtype.kind == "f" else converted != values
    if wrong.any():
        place = tuple(np.argwhere(wrong)[0])
        value = values[place]
        if np.isnan(value):
            raise CellError(place[0], "is empty or NaN, but the feature is an integer")
        if dtype.kind != "f" and value != np.floor(value):
            raise CellError(place[0], f"holds {value}, but the feature is an integer")
        raise CellError(place[0], f"holds {value}, which does not fit {dtype.name}")
    return converted


def _parsed(cells: pa.StringArray, whole: bool) -> Array:
    if (values := _plain_numbers(cells, whole)) is not None:
        return values
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    if pc.all(pc.match_substring_regex(texts, r"^-?\d{1,18}$")).as_py():
        return np.asarray(texts.cast(pa.int64()))
    _refuse_ambiguity(texts, whole)
    for pattern, replacement in _SPELLINGS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    for index in np.flatnonzero(~_matches(texts, _NUMBER))[:1]:
        if not texts[index].as_py():
            raise CellError(index, "is empty. Write 0, or nan, if that is what is meant")
        raise CellError(index, f"holds {cells[index].as_py()[:40]!r}, which is not a number")
    if whole:
        try:  # By way of a float, integers beyond 2^53 would lose digits.
            return np.asarray(pc.replace_substring_regex(texts, r"\.0*$", "").cast(pa.int64()))
        except pa.ArrowInvalid:
            pass
    return np.asarray(texts.cast(pa.float64()))


def _parsed_arrays(cells: pa.StringArray, whole: bool) -> Array:
    """Cells such as `[1 2]` or `[[1, 2], [3, 4]]`, each as one flat row."""
    for index in np.flatnonzero(np.asarray(pc.match_substring(cells, "...")))[:1]:
        raise CellError(
            index,
            "holds an array that was printed with “...” for most of its numbers. Save the table"
            " as Parquet",
        )
    for index in np.flatnonzero(~_matches(cells, r"(?s)^\s*\[.*\]\s*$"))[:1]:
        raise CellError(
            index, f"holds {cells[index].as_py()[:40]!r}, but the rows above hold arrays"
        )
    for mark in "[],":
        cells = pc.replace_substring(cells, mark, " ")
    rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(cells))
    sizes = np.asarray(pc.list_value_length(rows)) * _matches(cells, r"\S")
    for index in np.flatnonzero(sizes != sizes[0])[:1]:
        raise CellError(
            index, f"holds an array of {sizes[index]:,}, but those above have {sizes[0]:,} numbers"
        )
    try:
        return _parsed(rows.flatten(), whole).reshape(len(cells), -1)
    except CellError as error:
        raise CellError(error.index // sizes[0], error.problem) from None


def _plain_numbers(cells: pa.StringArray, whole: bool) -> Array | None:
    """Parse cells that are all plain decimals. Arrow alone would also take 0x10."""
    characters = bytes(cells.buffers()[2] or b"")
    try:
        if not characters.translate(None, _INTEGER_CHARACTERS):
            return np.asarray(cells.cast(pa.int64()))
        if not whole and not characters.translate(None, _FLOAT_CHARACTERS):
            return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        pass
    return None


def _refuse_ambiguity(texts: pa.Array, whole: bool) -> None:
    """Refuse 1,234 or 1.000 unless other cells show whether it is a thousand or a fraction."""
    doubtful = _matches(texts, _MAYBE_THOUSANDS)
    if whole:
        settled = _matches(texts, _THREE_DECIMALS).all() and not doubtful.all()
        doubtful &= _matches(texts, r",|\.000$")
    else:
        commas = _matches(texts, r"^[-+]?\d+,\d+(e[-+]?\d+)?$")
        settled = (commas & ~doubtful).any()
        doubtful &= commas
    if doubtful.any() and not settled:
        index = int(doubtful.argmax())
        raise CellError(
            index,
            f"holds {texts[index].as_py()}, which may be a fraction or have a thousands "
            "separator. Save the table without separators",
        )


def _matches(texts: pa.Array, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))
