"""A recording's folder. Nothing old goes from it until its replacement is whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.core.files import reporting_os_errors, write_whole
from mlgoscope.corpus import recording_format
from mlgoscope.corpus.recording_format import LINKED_SUFFIXES, MANIFEST, Manifest, is_link
from mlgoscope.recording.fingerprints import Reading, Snapshot
from mlgoscope.recording.jobs import Job, Outcome
from mlgoscope.toolchain.binaries.formats import format_of


@dataclass(frozen=True)
class RecordingFolder:
    """Where a recording's logs, records and objects lie."""

    path: Path
    keep_objects: bool = False

    def require_usable(self) -> None:
        """Before the work that would fill it."""
        with reporting_os_errors(f"record in {self.path}"):
            if self.path.exists():
                self._earlier_manifest()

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

    def finished(self, job: Job, snapshot: Snapshot) -> Outcome | None:
        """What an earlier run left, if it is whole, and its inputs are as they were."""
        module = job.module.name
        try:
            contents = [path.read_bytes() for path in self._files(module)]
            if not job.is_repeatable or self._seal(module).read_bytes() != _sealing(job, contents):
                return None
        except OSError:
            return None
        plain, decided, log, record = contents
        kept = Outcome(module, Reading(), plain, decided, record, log)
        reading = snapshot.reading(job.clang, job.module, job.driver, kept.record.inputs)
        if reading.fingerprint != kept.record.fingerprint:
            return None
        if self.keep_objects:
            write_whole(self._kept(kept), kept.policy_output)
        return replace(kept, reading=reading)

    def store(self, job: Job, outcome: Outcome) -> None:
        if outcome.failure:
            return
        module = outcome.module
        objects = [outcome.heuristic_output, outcome.policy_output]
        contents = [*objects, outcome.log, outcome.encoded_record]
        for path, content in zip(self._files(module), contents, strict=True):
            write_whole(path, content)
        write_whole(self._seal(module), _sealing(job, contents))
        if self.keep_objects:
            write_whole(self._kept(outcome), outcome.policy_output)
            if is_link(module):
                self._kept(outcome).chmod(0o755)
        else:
            self._kept(outcome).unlink(missing_ok=True)  # It would no longer be this log's.

    def save(self, manifest: Manifest) -> None:
        write_whole(self.path / MANIFEST, recording_format.encoded(manifest))

    def _seal(self, module: str) -> Path:
        return self.path / ".objects" / f"{module}.seal"

    def _files(self, module: str) -> list[Path]:
        """Both objects, so that a run which resumes need not compile it; its log; its record."""
        objects = [self.path / ".objects" / f"{module}.{side}" for side in ("heuristic", "policy")]
        return [*objects, self.path / f"{module}.log", self.path / f"{module}.json"]

    def _kept(self, outcome: Outcome) -> Path:
        linked = LINKED_SUFFIXES[format_of(outcome.policy_output) or "ELF"]
        return self.path / f"{outcome.module}{linked if is_link(outcome.module) else '.o'}"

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
        if logged := sorted(module for module in others if (self.path / f"{module}.log").exists()):
            raise MlgoscopeError(
                f"{self.path} holds logs that are not of this build ({listing(logged, 3)}). Remove"
                " them, or record in another folder."
            )


def _sealing(job: Job, contents: Sequence[bytes]) -> bytes:
    """The digest of a module's files, and of the job that they came from."""
    return cache.digest(job.digest, *contents).encode()
