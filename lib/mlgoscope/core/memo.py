"""Results that are kept for as long as the object that they were computed from, and no longer."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Memo:
    """A cache that lives in the object whose results it holds."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._values:
            self._values[key] = compute()
        return cast(T, self._values[key])

    def __reduce__(self) -> tuple[type["Memo"], tuple[()]]:
        """Its owner travels to a worker without it."""
        return Memo, ()
