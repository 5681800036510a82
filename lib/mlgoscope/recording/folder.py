"""A recording's folder. Nothing old goes from it until its replacement is whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.core.files import reporting_os_errors, written_whole
from mlgoscope.corpus import recording_format
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import read_corpus
from mlgoscope.corpus.recording_format import (
    MANIFEST,
    Compiled,
    Manifest,
    ModuleRecord,
    ModuleState,
    is_link,
)
from mlgoscope.recording.fingerprints import Reading, Snapshot
from mlgoscope.recording.jobs import Job, Outcome

Side = Literal["heuristic", "policy"]


@dataclass(frozen=True)
class RecordingFolder:
    """Where a recording's logs, records and objects lie."""

    path: Path
    keep_objects: bool = False

    def file(self, module: str, suffix: str) -> Path:
        return self.path / f"{module}{suffix}"

    def object(self, module: str, side: Side) -> Path:
        """Kept for the link, so that a run which resumes need not compile it again."""
        return self.path / ".objects" / f"{module}.{side}"

    def record_of(self, module: str) -> ModuleRecord:
        path = self.file(module, ".json")
        with reporting_os_errors(f"read {path}"):
            return recording_format.read(ModuleRecord, path.read_bytes(), path.name)

    def log_of(self, module: str) -> Corpus:
        return read_corpus([self.file(module, ".log")])

    @contextmanager
    def claimed(self, manifest: Manifest) -> Iterator[Manifest | None]:
        """Take an empty folder, or an earlier run of this recording. Yields that run's manifest."""
        with reporting_os_errors(f"record in {self.path}"):
            self.path.mkdir(parents=True, exist_ok=True)
            earlier = self._earlier_manifest()
            if earlier:
                self._refuse_another(earlier, manifest)
            try:
                with FileLock(self.path / ".lock", timeout=0):
                    for leftover in self.path.rglob(".*.partial"):
                        leftover.unlink()
                    yield earlier
            except Timeout:
                raise MlgoscopeError(f"Another run is recording in {self.path}.") from None

    def finished(self, job: Job, snapshot: Snapshot) -> tuple[Compiled, Reading] | None:
        """What an earlier run left, if it is whole, and its inputs are as they were."""
        module = job.module.name
        try:
            if not job.is_repeatable or self._seal(module).read_bytes() != self._sealing(
                job, module
            ):
                return None
        except OSError:
            return None
        record = self.record_of(module)
        reading = snapshot.reading(job.clang, job.module, job.driver, record.inputs)
        if reading.fingerprint != record.fingerprint:
            return None
        if self.keep_objects:
            _write(self._kept(module), self.object(module, "policy").read_bytes())
        return record.state, reading

    def store_objects(self, outcome: Outcome) -> None:
        """A module that does not count, or that the policy broke, has only these, for the link."""
        _write(self.object(outcome.module, "heuristic"), outcome.heuristic_output)
        if not outcome.failure:
            _write(self.object(outcome.module, "policy"), outcome.policy_output)

    def store(self, job: Job, outcome: Outcome) -> ModuleState:
        if outcome.failure:
            if outcome.failure.by_policy:
                self.store_objects(outcome)
            return outcome.failure
        record = recording_format.read(ModuleRecord, outcome.record, "A module's record")
        module = record.module
        self.store_objects(outcome)
        _write(self.file(module, ".log"), outcome.log)
        _write(self.file(module, ".json"), outcome.record)
        _write(self._seal(module), self._sealing(job, module))
        if self.keep_objects:
            _write(self._kept(module), outcome.policy_output)
            if is_link(module):
                self._kept(module).chmod(0o755)
        else:
            self._kept(module).unlink(missing_ok=True)  # It would no longer be this log's.
        return record.state

    def save(self, manifest: Manifest) -> None:
        _write(self.path / MANIFEST, recording_format.encoded(manifest))

    def _seal(self, module: str) -> Path:
        return self.path / ".objects" / f"{module}.seal"

    def _sealing(self, job: Job, module: str) -> bytes:
        """The digest of a module's files, and of the job that they came from."""
        paths = [self.file(module, ".log"), self.file(module, ".json")]
        paths += [self.object(module, "heuristic"), self.object(module, "policy")]
        return cache.digest(job.digest, *map(Path.read_bytes, paths)).encode()

    def _kept(self, module: str) -> Path:
        return self.file(module, ".elf" if is_link(module) else ".o")

    def _earlier_manifest(self) -> Manifest | None:
        path = self.path / MANIFEST
        data = path.read_bytes() if path.is_file() else b""
        if recording_format.is_recording(data[:512]):
            return recording_format.read(Manifest, data, MANIFEST)
        if any(not path.name.startswith(".") for path in self.path.iterdir()):
            raise MlgoscopeError(f"{self.path} holds other files. Record in a new or empty folder.")
        return None

    def _refuse_another(self, earlier: Manifest, manifest: Manifest) -> None:
        def decider(of: Manifest) -> tuple[str, str | None]:
            return of.advisor, of.policy.digest if of.policy else None

        if decider(earlier) != decider(manifest):
            name = earlier.policy.name if earlier.policy else "the heuristic"
            if manifest.policy and manifest.policy.name == name:
                name = f"another version of {name}"
            raise MlgoscopeError(
                f"{self.path} holds a recording in which {name} decided. Record in another folder."
            )
        others = {state.module for state in earlier.modules} - {s.module for s in manifest.modules}
        if logged := sorted(module for module in others if self.file(module, ".log").exists()):
            raise MlgoscopeError(
                f"{self.path} holds logs that are not of this build ({listing(logged, 3)}). Remove"
                " them, or record in another folder."
            )


def _write(path: Path, data: bytes) -> None:
    with written_whole(path) as scratch:
        scratch.write_bytes(data)
