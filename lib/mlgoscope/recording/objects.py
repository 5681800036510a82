"""Each module's two objects: the plain build's, and the one that a policy decided in."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from mlgoscope.corpus.recording_format import Failed, Size
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.process import CompileError, gist

if TYPE_CHECKING:  # It brings pandas, which would double the time that a worker takes to start.
    from mlgoscope.recording.target_change import TargetChange

Frames = Mapping[str, int]


@dataclass(frozen=True)
class Object:
    """An object file, with what its compile reported."""

    content: bytes = field(repr=False)
    frames: Frames = field(default_factory=dict, compare=False)
    callees: Collection[str] = field(default=(), compare=False)
    """The functions that the inliner asked about."""


@dataclass(frozen=True)
class Objects:
    """Both sides, by module. Asking for an object that did not compile raises CompileError."""

    before: Mapping[str, Object | Failed]
    after: Mapping[str, Object | Failed]

    @property
    def broken(self) -> dict[str, str]:
        """The message for each module that fails only under the policy."""
        failed = [each for each in self.after.values() if isinstance(each, Failed)]
        return {each.module: each.error for each in failed if each.by_policy}

    @cached_property
    def changed(self) -> dict[str, tuple[Object, Object]]:
        """Both objects of each module in which they differ."""
        return {
            name: (before, after)
            for name, before in self.before.items()
            if isinstance(before, Object)
            and isinstance(after := self.after[name], Object)
            and before != after
        }

    def plain(self, module: str) -> bytes:
        return _content(self.before[module])

    def decided(self, module: str) -> bytes:
        return _content(self.after[module])


@dataclass(frozen=True, eq=False)
class BothBuilds:
    """The plain build and the policy's, as objects and as linked targets."""

    build: Build
    objects: Objects
    targets: list["TargetChange"]

    @property
    def measured(self) -> list[tuple[Target, Size, Size]]:
        """The targets that linked on both sides, each with its size before and after."""
        return [(t.target, t.before, t.after) for t in self.targets if t.before and t.after]


def _content(compiled: Object | Failed) -> bytes:
    if isinstance(compiled, Failed):
        raise CompileError(f"{compiled.module} did not compile: {gist(compiled.error)}")
    return compiled.content
