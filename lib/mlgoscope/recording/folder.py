"""A recording's folder. Nothing old goes from it until its replacement is whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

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
from mlgoscope.recording.jobs import CompileInputs, Job, Outcome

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

    def finished(self, job: Job) -> Compiled | None:
        """What an earlier run left, unless the command or a file that it read has changed."""
        module = job.module.name
        if not job.is_repeatable:
            return None
        try:
            record = self.record_of(module)
        except MlgoscopeError:
            return None
        log, objects = (
            self.file(module, ".log"),
            [self.object(module, "heuristic"), self.object(module, "policy")],
        )
        if (
            not all(path.is_file() for path in (log, *objects))
            or log.stat().st_size != record.log_bytes
        ):
            return None
        if CompileInputs(job, record.inputs, record.fingerprint).is_stale():
            return None
        if self.keep_objects:
            _write(self._kept(module), objects[1].read_bytes())
        return record.state

    def store_objects(self, outcome: Outcome) -> None:
        """Only for the link: of a module that does not count, or that the policy broke."""
        _write(self.object(outcome.module, "heuristic"), outcome.heuristic_output)
        if not outcome.failure:
            _write(self.object(outcome.module, "policy"), outcome.policy_output)

    def store(self, outcome: Outcome) -> ModuleState:
        if outcome.failure:
            if outcome.failure.by_policy:
                self.store_objects(outcome)
            return outcome.failure
        record = recording_format.read(ModuleRecord, outcome.record, "A module's record")
        module = record.module
        # Until the record is replaced too, no later run may take these objects for the old ones.
        self.object(module, "heuristic").unlink(missing_ok=True)
        _write(self.object(module, "policy"), outcome.policy_output)
        _write(self.file(module, ".log"), outcome.log)
        _write(self.file(module, ".json"), outcome.record)
        _write(self.object(module, "heuristic"), outcome.heuristic_output)
        if self.keep_objects:
            _write(self._kept(module), outcome.policy_output)
            if is_link(module):
                self._kept(module).chmod(0o755)
        else:
            self._kept(module).unlink(missing_ok=True)  # It would no longer be this log's.
        return record.state

    def save(self, manifest: Manifest) -> None:
        _write(self.path / MANIFEST, recording_format.encoded(manifest))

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
