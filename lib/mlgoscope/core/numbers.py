"""Numbers as JSON holds them, and as people read them."""

from typing import Any

import numpy as np


def plain(values: Any) -> Any:
    """A number, or a flat list of them, that JSON can hold and that reads back exactly."""
    array = np.asarray(values)
    if array.dtype.kind != "f":
        items = array.ravel().tolist()
    else:
        items = [float(str(item)) if np.isfinite(item) else str(item) for item in array.flat]
    return items[0] if array.size == 1 else items


def number_text(value: Any) -> str:
    """A value for people to read; floats are rounded."""
    array = np.asarray(value)
    if array.size != 1:
        shown = ", ".join(number_text(item) for item in array.flat[:6])
        return f"[{shown}{', …' if array.size > 6 else ''}]"
    number = array.item()
    return (
        f"{int(number):,}" if float(number).is_integer() and abs(number) < 1e19 else f"{number:.4g}"
    )
