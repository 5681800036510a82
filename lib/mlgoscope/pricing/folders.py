"""What the folders of `tune` and `headroom` have in common: a journal, prices and a lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import pandas as pd
from filelock import FileLock, Timeout

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.files import reporting_os_errors, require_known_version
from mlgoscope.pricing.price_list import PriceList

T = TypeVar("T")


class SearchFolder:
    """A folder that one search at a time writes, and resumes from."""

    def __init__(self, path: Path, journal: str, verb: str) -> None:
        """The `verb` is for messages, as in "Cannot tune in"."""
        self.path, self._verb = path, verb
        self.journal_file, self.priced = path / journal, path / "priced.parquet"

    @contextmanager
    def locked(self) -> Iterator[None]:
        with reporting_os_errors(f"{self._verb} in {self.path}"):
            self.path.mkdir(parents=True, exist_ok=True)
            self._require_ours()  # Someone else's folder must not even get a lock.
            try:
                with FileLock(self.path / ".lock", timeout=0):
                    yield
            except Timeout:
                doing = f"{self._verb.removesuffix('e')}ing"
                raise MlgoscopeError(f"Another run is {doing} in {self.path}.") from None

    def read_journal(self, kind: type[T], version: int) -> T | None:
        """None if there is none yet."""
        with reporting_os_errors(f"{self._verb} in {self.path}"):
            self._require_ours()
            if not self.journal_file.is_file():
                return None
            data = self.journal_file.read_bytes()
        try:
            require_known_version(msgspec.json.decode(data), version, self.journal_file)
            return msgspec.json.decode(data, type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise MlgoscopeError(f"{self.journal_file} is damaged: {first_line(error)}.") from error

    def prices(self, logged: list[str]) -> PriceList:
        """`logged` are the features that the compiler sends, which each price must have too."""
        if not self.priced.exists():
            return PriceList()
        try:
            return PriceList.from_corpus(pd.read_parquet(self.priced), logged)
        except (ValueError, KeyError, OSError) as error:
            raise damaged(self.priced, first_line(error)) from error

    def _require_ours(self) -> None:
        names = [each.name for each in self.path.iterdir()] if self.path.exists() else []
        if self.journal_file.name not in names and not all(n.startswith(".") for n in names):
            raise MlgoscopeError(
                f"{self.path} holds other files. {self._verb.title()} in a new or empty folder."
            )


def damaged(path: Path, cause: str) -> MlgoscopeError:
    return MlgoscopeError(f"{path} is damaged: {cause}. Remove it to go on without it.")
