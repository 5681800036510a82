"""A recording's objects, as its links read them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mlgoscope.core.files import reporting_os_errors
from mlgoscope.corpus.recording_format import Failed
from mlgoscope.recording.folder import RecordingFolder, Side
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.process import CompileError, gist


@dataclass(frozen=True)
class StoredObjects:
    """Each module's two objects. Asking for one that did not compile raises CompileError."""

    folder: RecordingFolder
    failed: Mapping[str, Failed]

    @property
    def broken(self) -> dict[str, str]:
        """The message for each module that fails only under the policy."""
        return {name: each.error for name, each in self.failed.items() if each.by_policy}

    def compiled_plainly(self, modules: Iterable[Module]) -> list[str]:
        return [m.name for m in modules if m.name not in self.failed or m.name in self.broken]

    def plain(self, module: str) -> bytes:
        return self._read(module, "heuristic")

    def decided(self, module: str) -> bytes:
        return self._read(module, "policy")

    def differ(self, module: str) -> bool:
        return module in self.failed or self.plain(module) != self.decided(module)

    def _read(self, module: str, side: Side) -> bytes:
        failure, path = self.failed.get(module), self.folder.object(module, side)
        if failure and (side == "policy" or not failure.by_policy):
            raise CompileError(f"{module} did not compile: {gist(failure.error)}")
        with reporting_os_errors(f"read {path}"):
            return path.read_bytes()
