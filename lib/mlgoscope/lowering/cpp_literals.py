"""Numbers, spelled digit for digit as mlir-translate spells them."""

import math

_DIGITS = {"f32": 9, "f64": 17}


def float_literal(value: float, element: str) -> str:
    if math.isnan(value):
        return "NAN"
    sign = "-" if math.copysign(1, value) < 0 else ""
    if math.isinf(value):
        return f"{sign}INFINITY"
    digits = _scientific(abs(value), _DIGITS[element]) if value else "0.0e+00"
    return f"{sign}{digits}{'f' if element == 'f32' else ''}"


def _scientific(value: float, precision: int) -> str:
    """LLVM's APFloat truncates before it rounds, so its last digit is not always printf's."""
    numerator, denominator = value.as_integer_ratio()
    places = denominator.bit_length() - 1
    significand = numerator * 5**places
    spare_bits = significand.bit_length() - (precision * 196 + 58) // 59
    dropped = max(0, spare_bits * 59 // 196)
    digits = str(significand // 10**dropped)
    exponent = len(digits) - 1 + dropped - places
    if len(digits) > precision:
        digits = str(int(digits[:precision]) + (digits[precision] >= "5"))
        exponent += len(digits) - precision
    return f"{digits[0]}.{digits[1:].ljust(precision, '0')}e{exponent:+03d}"
