"""Numbers as JSON holds them, as people read them, and as rounding moves them."""

import re
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
from numpy.typing import NDArray

MASKED_LOGIT = 1e8
"""Beyond this size, a logit is a mask's stand-in for infinity."""
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


def ungrouped(typed: str) -> str:
    """People type numbers as we write them, so here 1,000 is not ambiguous as in a table."""
    return typed.replace(",", "") if _THOUSANDS.fullmatch(typed.strip()) else typed


def typed_number(typed: str) -> Decimal | None:
    """The number in a rule or an option, exactly. None if it is not one."""
    try:
        return Decimal(ungrouped(typed))
    except InvalidOperation:
        return None


def plain(values: Any) -> Any:
    """A number, or a flat list of them, that JSON can hold and that reads back exactly."""
    array = np.asarray(values)
    if array.dtype.kind != "f":
        items = array.ravel().tolist()
    else:
        items = [float(str(item)) if np.isfinite(item) else str(item) for item in array.flat]
    return items[0] if array.size == 1 else items


def number_text(value: Any) -> str:
    """A value for people to read. A float keeps four digits, or all before its point."""
    array = np.asarray(value)
    if array.size != 1:
        shown = ", ".join(number_text(item) for item in array.flat[:6])
        return f"[{shown}{', …' if array.size > 6 else ''}]"
    number = array.item()
    is_whole = float(number).is_integer() or abs(number) >= 1000
    return f"{round(number):,}" if is_whole and abs(number) < 1e19 else f"{number:.4g}"


def percent_text(change: float, decimals: int = 1) -> str:
    """A relative change with its sign. A small one gets the decimals that tell it from none."""
    while change and not round(100 * change, decimals):
        decimals += 1
    return f"{change:+z.{decimals}%}"


def share_text(share: float, decimals: int = 0) -> str:
    """A part of a whole. It reads 0% or 100% only if it is exactly that."""
    while 0 < share < 1 and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{share:.{decimals}%}"


def close(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """Equal but for the rounding of a few hundred float operations, at the row's scale."""
    sizes = np.abs(left.reshape(len(left), -1))
    scale = sizes.max(axis=1, where=sizes < MASKED_LOGIT, initial=1).reshape(
        -1, *[1] * (left.ndim - 1)
    )
    with np.errstate(all="ignore"):
        return np.asarray(np.isclose(left, right, rtol=1e-4, atol=1e-4 * scale, equal_nan=True))


def told_apart(before: Any, after: Any) -> tuple[str, str]:
    """Two different numbers as text, in full if rounding would make them look the same."""
    texts = number_text(before), number_text(after)
    return (str(plain(before)), str(plain(after))) if texts[0] == texts[1] else texts
