"""The folder that `headroom` writes, and resumes from. docs/formats.md describes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import pandas as pd

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import write_whole
from mlgoscope.deploy.exception_lists import Exceptions, exceptions_text
from mlgoscope.headroom_search.trials import Correction
from mlgoscope.pricing.folders import SearchFolder
from mlgoscope.pricing.subject import Subject

FORMAT = "mlgoscope headroom"
VERSION = 1


@dataclass(frozen=True)
class Step:
    """The smallest linked size that had been found after a round."""

    seconds: float
    """Since the search began, earlier runs included."""
    best_bytes: int
    policy_bytes: int

    def __str__(self) -> str:
        saved = self.policy_bytes - self.best_bytes
        return (
            f"{self.seconds:5.0f} s: {self.best_bytes:,} bytes, {saved:,} fewer than the policy's"
        )


@dataclass(frozen=True, kw_only=True)
class Journal:
    """headroom.json: what was searched, and how the best was reached."""

    format: str = FORMAT
    version: int = VERSION
    policy: str
    """The model's digest."""
    subject: Subject
    rounds: list[Step] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)


class HeadroomFolder(SearchFolder):
    """Where a search's exceptions, prices and journal lie."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "headroom.json", "search")
        self.exceptions = path / "exceptions.csv"

    def earlier(self, policy: str) -> Journal | None:
        journal = self.read_journal(Journal, VERSION)
        if journal and journal.policy != policy:
            raise MlgoscopeError(
                f"{self.path} holds a search from another policy. Choose another folder."
            )
        return journal

    @contextmanager
    def claimed(self, policy: str, subject: Subject) -> Iterator[Journal]:
        """Take an empty folder, or an earlier run from the same policy and for the same build."""
        with self.locked():
            journal = self.earlier(policy) or Journal(policy=policy, subject=subject)
            if difference := subject.difference_from(journal.subject):
                raise MlgoscopeError(
                    f"{self.path} holds a search for {difference}. Choose another folder; give"
                    f" --exceptions {self.exceptions} to start from what it found."
                )
            yield replace(journal, subject=subject)

    def save(self, journal: Journal, exceptions: Exceptions, priced: pd.DataFrame) -> None:
        write_whole(self.journal_file, msgspec.json.format(msgspec.json.encode(journal), indent=1))
        write_whole(self.exceptions, exceptions_text(exceptions).encode())
        if len(priced):
            write_whole(self.priced, priced.to_parquet(index=False))
