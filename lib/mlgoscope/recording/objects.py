"""Each module's two objects: the plain build's, and the one that a policy decided in."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from mlgoscope.corpus.recording_format import Failed
from mlgoscope.toolchain.process import CompileError, gist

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

    @property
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


def _content(compiled: Object | Failed) -> bytes:
    if isinstance(compiled, Failed):
        raise CompileError(f"{compiled.module} did not compile: {gist(compiled.error)}")
    return compiled.content
