"""Numbers, spelled digit for digit as mlir-translate spells them."""

from collections.abc import Callable

import numpy as np

from mlgoscope.ir.specs import Array

_PRECISION = {"f32": 9, "f64": 17}
_SUFFIX = {"f32": b"f", "f64": b""}
_CHUNK = 1 << 14
_ESTIMATE_ERROR = 1e-14
_TENS = 10 ** np.arange(19)


def float_literals(values: Array, element: str) -> str:
    """Separated by commas. A wide layer has millions, so they are spelled a chunk at a time."""
    flat = values.ravel()
    chunks = (flat[start : start + _CHUNK] for start in range(0, len(flat), _CHUNK))
    padded = ((_spelled(chunk, element) + b", ").tobytes() for chunk in chunks)
    return ", ".join(text.translate(None, b"\0")[:-2].decode() for text in padded)


def _spelled(values: Array, element: str) -> Array:
    is_ordinary = np.isfinite(values) & (values != 0)
    magnitudes = np.where(is_ordinary, np.abs(values), 1).astype(np.float64)
    numbers = np.where(is_ordinary, _scientific(magnitudes, _PRECISION[element]), b"0.0e+00")
    unsigned = np.where(np.isinf(values), b"INFINITY", numbers + _SUFFIX[element])
    return np.where(np.isnan(values), b"NAN", np.where(np.signbit(values), b"-", b"") + unsigned)


def _scientific(values: Array, precision: int) -> Array:
    digits, exponents = _rounded(*_truncated(values, precision), precision)
    characters = np.full((len(digits), precision + 1), ord("."), np.uint8)
    for column in (*range(precision, 1, -1), 0):
        leading = digits // 10
        characters[:, column] = digits - 10 * leading + ord("0")
        digits = leading
    with_point = characters.view(f"S{precision + 1}").ravel()
    return np.asarray(with_point + _looked_up(lambda n: b"0e%+03d" % n, exponents, bytes))


def _truncated(values: Array, precision: int) -> tuple[Array, Array]:
    """Each value's leading digits, and the power of ten of the last.

    LLVM's APFloat cuts the exact decimal down to about `precision` digits before it rounds, so its
    last digit is not always printf's. Where doubles cannot tell the cut, Python's integers do.
    """
    fractions, twos = np.frexp(values)
    mantissas = np.ldexp(fractions, 53).astype(np.int64)
    zeros = np.bitwise_count((mantissas & -mantissas) - 1)
    odd, twos = mantissas >> zeros, twos - 53 + zeros
    places = np.maximum(-twos, 0)  # A half is five tenths.
    bits = np.log2(odd) + np.maximum(twos, 0) + places * np.log2(5)
    dropped = _dropped(bits.astype(np.int64) + 1, precision)
    with np.errstate(all="ignore"):
        estimates = values * 10.0 ** (places - dropped)
        digits = estimates.astype(np.int64)
        doubtful = ~(_is_clearly_fractional(bits) & _is_clearly_fractional(estimates))
    if doubtful.any():
        powers = _looked_up(lambda n: 1 << n if n > 0 else 5**-n, twos[doubtful])
        exact = odd[doubtful].astype(object) * powers
        dropped[doubtful] = _dropped(np.fromiter(map(int.bit_length, exact), np.int64), precision)
        digits[doubtful] = exact // _looked_up(lambda n: 10**n, dropped[doubtful])
    return digits, dropped - places


def _dropped(bits: Array, precision: int) -> Array:
    """How many decimal digits APFloat cuts from an integer of so many bits."""
    return np.asarray(np.maximum((bits - (precision * 196 + 58) // 59) * 59 // 196, 0))


def _is_clearly_fractional(estimates: Array) -> Array:
    return np.asarray(np.abs(estimates - np.rint(estimates)) > _ESTIMATE_ERROR * estimates)


def _rounded(digits: Array, scale: Array, precision: int) -> tuple[Array, Array]:
    """Exactly `precision` digits, with halves rounded up, and the power of ten of the first."""
    lengths = _TENS.searchsorted(digits, "right")
    missing = precision + 1 - lengths
    with_one_more = digits * _TENS[np.maximum(missing, 0)] // _TENS[np.maximum(-missing, 0)]
    rounded, exponents = (with_one_more + 5) // 10, scale + lengths - 1
    carried = rounded == _TENS[precision]
    return np.where(carried, rounded // 10, rounded), np.where(carried, exponents + 1, exponents)


def _looked_up(function: Callable[[int], object], exponents: Array, kind: type = object) -> Array:
    """The function of each exponent. There are few different ones."""
    lowest, highest = int(exponents.min()), int(exponents.max())
    table: Array = np.array([function(n) for n in range(lowest, highest + 1)], kind)
    return np.asarray(table[exponents - lowest])
