"""One choice of a visitor's, which a widget can show and set."""

import itertools
from dataclasses import field
from typing import Generic, TypeVar

T = TypeVar("T")

_numbers = itertools.count()


class Setting(Generic[T]):
    """One choice of a visitor's. Replace its value, never mutate it: threads share it."""

    def __init__(self, value: T) -> None:
        self.value = value
        self.key = f"setting-{next(_numbers)}"

    def __deepcopy__(self, memo: object) -> "Setting[T]":
        return Setting(self.value)

    def set(self, value: T) -> None:
        self.value = value


class Dialog(Setting[str | None]):
    """What a dialog is open on, if on anything. Unlike other choices, it ends with its page."""

    def __init__(self) -> None:
        super().__init__(None)

    def __deepcopy__(self, memo: object) -> "Dialog":
        return Dialog()


def setting(default: T) -> Setting[T]:
    """Declares one as a dataclass's field."""
    return field(default_factory=lambda: Setting(default))
