"""What a build system says that it would run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Generators = Callable[[Path], Sequence[Path]]
"""For a file that a custom step makes, all that the step depends on or names. Otherwise nothing."""


@dataclass(frozen=True)
class Action:
    """One shell line of a build: a compile, an archive or a link. Custom steps are never one."""

    directory: Path
    words: list[str]
    source: str = ""
    """Its first input."""
    output: str = ""
    """What it is there to make, where the build says so."""
    names: tuple[str, ...] = ()
    """What the build system calls that file."""
