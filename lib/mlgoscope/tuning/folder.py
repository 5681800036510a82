"""The folder that `tune` writes, and resumes from. docs/formats.md describes it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
from filelock import FileLock, Timeout

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.files import reporting_os_errors, require_known_version, written_whole
from mlgoscope.lowering.driver import portable_tosa
from mlgoscope.models.loading import load_model
from mlgoscope.models.model import Model, stored_digest
from mlgoscope.tuning.network import Network
from mlgoscope.tuning.price_list import PriceList
from mlgoscope.tuning.subject import TuningSubject

FORMAT = "mlgoscope tuning"
VERSION = 2
EARLIER = ".version-1"
"""Hidden, so that the folder still loads as one model and as one corpus."""
EVICTION_START = "sample-spills"
"""An inliner starts from the heuristic by default, but LLVM's for eviction cannot be asked."""
MOST_GROWTH = 0.005
"""By how much a policy that is tuned for spill cost may grow the code. The estimate of that cost
leaves some instructions out, and a policy could otherwise win by making more of those."""


@dataclass(frozen=True)
class Round:
    """One network's linked size, and for eviction the change in spill cost, against the start."""

    seconds: float
    """Since tuning began, earlier runs included."""
    policy_bytes: int
    baseline_bytes: int
    spill_percent: float | None = None

    @property
    def cost(self) -> float:
        """What rounds are compared by. It is infinite for one that may not be kept."""
        if self.spill_percent is None:
            return self.policy_bytes
        is_too_large = self.policy_bytes > (1 + MOST_GROWTH) * self.baseline_bytes
        return math.inf if is_too_large else self.spill_percent

    def __str__(self) -> str:
        change = self.policy_bytes / self.baseline_bytes - 1
        size = f"{self.policy_bytes:,} bytes linked ({change:+z.2%})"
        if self.spill_percent is None:
            return f"{self.seconds:5.0f} s: {size}"
        verdict = ", which is too large to keep" if math.isinf(self.cost) else ""
        return f"{self.seconds:5.0f} s: spill cost {self.spill_percent:+z.2f}%; {size}{verdict}"


@dataclass(frozen=True, kw_only=True)
class Journal:
    """tuning.json: where a tuning started, and how each round went."""

    format: str = FORMAT
    version: int = VERSION
    start: str
    """The digest of the model that tuning started from, or "heuristic"."""
    advisor: str = "inliner"
    subject: TuningSubject | None = None
    """Version 1 does not say."""
    held_out: list[str] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    """For eviction, where the search has got to."""
    digests: dict[str, list[str]] = field(default_factory=dict)
    """What each file may hold. A file is entered before it is written, so there are two."""


class TuningFolder:
    """Where a tuning's model, journal and prices lie."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tosa, self.onnx = path / "model.tosa.mlir", path / "model.onnx"
        self.priced, self._journal = path / "priced.parquet", path / "tuning.json"
        self.journal, self.is_resumed = Journal(start=""), False

    @contextmanager
    def claimed(self, start: Model | None, advisor: str, subject: TuningSubject) -> Iterator[None]:
        """Take an empty folder, or an earlier run from the same start and for the same builds."""
        fresh = Journal(start=name_of_start(start), advisor=advisor, subject=subject)
        with reporting_os_errors(f"tune in {self.path}"):
            self.path.mkdir(parents=True, exist_ok=True)
            self._earlier()  # Someone else's folder must not even get a lock.
            try:
                with FileLock(self.path / ".lock", timeout=0):
                    earlier = self._earlier()
                    self.is_resumed = earlier is not None
                    self.journal = self._resumed(earlier, fresh) if earlier else fresh
                    yield
            except Timeout:
                raise MlgoscopeError(f"Another run is tuning in {self.path}.") from None

    def earlier_start(self) -> str | None:
        """The `start` of the tuning that it holds, if it holds one."""
        with reporting_os_errors(f"tune in {self.path}"):
            earlier = self._earlier() if self._journal.is_file() else None
        return earlier.start if earlier else None

    def prices(self, logged: list[str]) -> PriceList:
        """`logged` are the features that the compiler sends, which each price must have too."""
        if not self.priced.exists():
            return PriceList()
        try:
            prices = PriceList.from_corpus(pd.read_parquet(self.priced), logged)
        except (ValueError, KeyError, OSError) as error:
            raise _damaged(self.priced, first_line(error)) from error
        self._require_intact(self.priced)
        return prices

    def note(self, **changes: Any) -> None:
        """Change the journal, and save it."""
        self.journal = replace(self.journal, **changes)
        _write(self._journal, msgspec.json.format(msgspec.json.encode(self.journal), indent=1))

    def save_prices(self, table: pd.DataFrame) -> None:
        if len(table):
            self._save({self.priced: table.to_parquet(index=False)})

    def save_model(self, tosa: bytes, onnx: bytes) -> None:
        self._save({self.onnx: onnx, self.tosa: tosa})

    def _save(self, files: Mapping[Path, bytes]) -> None:
        entered = {p.name: [*_digests_of(p), stored_digest(data)] for p, data in files.items()}
        self.note(digests=self.journal.digests | entered)
        for path, data in files.items():
            _write(path, data)

    def _resumed(self, earlier: Journal, fresh: Journal) -> Journal:
        assert fresh.subject
        if earlier.advisor != fresh.advisor:
            raise MlgoscopeError(
                f"{self.path} holds a tuning for {earlier.advisor}. Choose another folder."
            )
        if (earlier.advisor, earlier.start) == ("eviction", name_of_start(None)):
            earlier = _against_the_sample(earlier)
        if earlier.start != fresh.start:
            raise MlgoscopeError(
                f"{self.path} holds a tuning from another start. Give the same model to resume"
                " it, or choose another folder."
            )
        if earlier.subject and (difference := fresh.subject.difference_from(earlier.subject)):
            raise MlgoscopeError(
                f"{self.path} holds a tuning for {difference}. Choose another folder; give this"
                " one as the model to start from its policy."
            )
        self.journal = replace(earlier, version=VERSION, subject=fresh.subject)
        for path, twin in ((self.tosa, self.onnx), (self.onnx, self.tosa)):
            self._require_intact(path)
            if twin.exists() and not path.exists():
                raise MlgoscopeError(
                    f"{path} is missing. Remove {twin.name} too, to go on without."
                )
        if earlier.subject is None:
            self._keep_copies()
        return self.journal

    def _keep_copies(self) -> None:
        """A version 1 folder may be for other builds than these, where its model would be lost."""
        for path in (self.tosa, self.onnx, self.priced, self._journal):
            copy = self.path / EARLIER / path.name
            if path.exists() and not copy.exists():
                _write(copy, path.read_bytes())

    def _require_intact(self, path: Path) -> None:
        known = self.journal.digests.get(path.name)
        if known and not set(_digests_of(path)) <= set(known):
            raise _damaged(path, "it is not what tuning wrote")

    def _earlier(self) -> Journal | None:
        if not self._journal.is_file():
            if any(not path.name.startswith(".") for path in self.path.iterdir()):
                raise MlgoscopeError(
                    f"{self.path} holds other files. Tune in a new or empty folder."
                )
            return None
        data = self._journal.read_bytes()
        try:
            require_known_version(msgspec.json.decode(data), VERSION, self._journal)
            return msgspec.json.decode(data, type=Journal)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise MlgoscopeError(f"{self._journal} is damaged: {first_line(error)}.") from error


def _against_the_sample(journal: Journal) -> Journal:
    """An eviction tuning of release 1.2 calls its start the heuristic, and measures against that.
    Its real start, and its first round, was the sample."""
    rounds = []
    for each in journal.rounds:
        first = journal.rounds[0]
        ratio = (100 + (each.spill_percent or 0)) / (100 + (first.spill_percent or 0))
        rounds.append(Round(each.seconds, each.policy_bytes, first.policy_bytes, 100 * (ratio - 1)))
    return replace(journal, start=load_model(EVICTION_START).digest, rounds=rounds)


def name_of_start(start: Model | None) -> str:
    return start.digest if start else "heuristic"


def model_files(network: Network) -> tuple[bytes, bytes]:
    tosa = portable_tosa(network.graph(), "by tuning")
    return tosa.encode(), network.onnx().SerializeToString()


def _damaged(path: Path, cause: str) -> MlgoscopeError:
    return MlgoscopeError(f"{path} is damaged: {cause}. Remove it to go on without it.")


def _digests_of(path: Path) -> list[str]:
    """One, or none if the file is not there."""
    return [stored_digest(path.read_bytes())] if path.exists() else []


def _write(path: Path, data: bytes) -> None:
    with written_whole(path) as scratch:
        scratch.write_bytes(data)
