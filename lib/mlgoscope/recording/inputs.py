"""The one test of whether a result still holds for the user's files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from mlgoscope.core.errors import StaleError, listing
from mlgoscope.recording.fingerprints import Reading, Snapshot
from mlgoscope.recording.jobs import Job
from mlgoscope.toolchain.build.dependencies import content_digest
from mlgoscope.toolchain.driver import ask_driver, question_for


@dataclass(frozen=True)
class BuildInputs:
    """All that a result was made from: each compile's inputs, and the build's own files."""

    compiles: Sequence[tuple[Job, Reading]]
    """Those that failed too."""
    files: Mapping[str, bytes]
    """The content of each file that describes the build, or that a link reads."""
    since: int
    """When the result was begun, in nanoseconds."""

    @classmethod
    def together(cls, parts: Iterable["BuildInputs"]) -> "BuildInputs":
        parts = list(parts)
        return cls(
            [each for part in parts for each in part.compiles],
            {path: content for part in parts for path, content in part.files.items()},
            min(part.since for part in parts),
        )

    def change(self) -> str | None:
        """What has changed since, if anything has."""
        for path, content in self.files.items():
            if content_digest(path) != content:
                return path
        snapshot, ask = Snapshot(), cache(ask_driver)
        for job, then in self.compiles:
            is_users = job.advisor.is_users
            driver = job.driver if is_users else ask(job.clang, question_for(job.module))
            if snapshot.reading(job.clang, job.module, driver, then.paths) != then:
                edited = listing(then.edited_since(self.since), 3)
                return edited or f"something that {job.module.name} is compiled from"
        return None

    def require_unchanged(self) -> None:
        if change := self.change():
            raise StaleError(change)

    def notice(self) -> Iterator[str]:
        """For a result's report."""
        if change := self.change():
            yield f"Out of date: {change} has changed since this was measured."
