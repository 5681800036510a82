"""The errors and warnings that are addressed to users."""

import difflib
import re
import warnings
from collections.abc import Iterable

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class MlgoscopeError(Exception):
    """Input that cannot be used. The message names the cause and, where there is one, the fix."""


class FeatureError(MlgoscopeError):
    """A bad value for one feature, so that an editor can show the message at that field."""

    def __init__(self, feature: str, message: str) -> None:
        super().__init__(feature, message)
        self.feature = feature

    def __str__(self) -> str:
        return str(self.args[1])


class StaleError(MlgoscopeError):
    """An input changed under a result, or under work in progress. The argument says which."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} has changed since the build was compiled, so its sizes cannot be"
            " compared with new ones. Run it again, which resumes."
        )


class CrashError(MlgoscopeError):
    """Native code took its worker down."""


class NoRoomError(MlgoscopeError):
    """A write failed for want of space, which says nothing about the model or the input."""


class MlgoscopeWarning(UserWarning):
    """The result is usable, but not quite what was asked for."""


def warn_all(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, MlgoscopeWarning, stacklevel=3)


def listing(names: Iterable[str], most: int = 8) -> str:
    """Join names for a message, counting those that do not fit."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {listing(known, 12)}."


def first_line(error: BaseException | str) -> str:
    """The gist of another library's message."""
    lines = str(error).strip().splitlines()
    return lines[0][:400] if lines else type(error).__name__


def printable(text: str) -> str:
    """Keep escape sequences in a stranger's names from steering the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
