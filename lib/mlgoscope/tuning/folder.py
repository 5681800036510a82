"""The folder that `tune` writes, and resumes from. docs/formats.md describes it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import write_whole
from mlgoscope.lowering.driver import portable_tosa
from mlgoscope.models.loading import load_model
from mlgoscope.models.model import Model, stored_digest
from mlgoscope.pricing.folders import SearchFolder, damaged
from mlgoscope.pricing.price_list import PriceList
from mlgoscope.pricing.subject import Subject
from mlgoscope.tuning.network import Network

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
    subject: Subject | None = None
    """Version 1 does not say."""
    held_out: list[str] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    """For eviction, where the search has got to."""
    digests: dict[str, list[str]] = field(default_factory=dict)
    """What each file may hold. A file is entered before it is written, so there are two."""


class TuningFolder(SearchFolder):
    """Where a tuning's model, journal and prices lie."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "tuning.json", "tune")
        self.tosa, self.onnx = path / "model.tosa.mlir", path / "model.onnx"
        self.journal, self.is_resumed = Journal(start=""), False

    @contextmanager
    def claimed(self, start: Model | None, advisor: str, subject: Subject) -> Iterator[None]:
        """Take an empty folder, or an earlier run from the same start and for the same builds."""
        fresh = Journal(start=name_of_start(start), advisor=advisor, subject=subject)
        with self.locked():
            earlier = self.read_journal(Journal, VERSION)
            self.is_resumed = earlier is not None
            self.journal = self._resumed(earlier, fresh) if earlier else fresh
            yield

    def earlier_start(self) -> str | None:
        """The `start` of the tuning that it holds, if it holds one."""
        earlier = self.read_journal(Journal, VERSION)
        return earlier.start if earlier else None

    def prices(self, logged: list[str]) -> PriceList:
        prices = super().prices(logged)
        self._require_intact(self.priced)
        return prices

    def note(self, **changes: Any) -> None:
        """Change the journal, and save it."""
        self.journal = replace(self.journal, **changes)
        write_whole(
            self.journal_file, msgspec.json.format(msgspec.json.encode(self.journal), indent=1)
        )

    def save_prices(self, table: pd.DataFrame) -> None:
        if len(table):
            self._save({self.priced: table.to_parquet(index=False)})

    def save_model(self, tosa: bytes, onnx: bytes) -> None:
        self._save({self.onnx: onnx, self.tosa: tosa})

    def _save(self, files: Mapping[Path, bytes]) -> None:
        entered = {p.name: [*_digests_of(p), stored_digest(data)] for p, data in files.items()}
        self.note(digests=self.journal.digests | entered)
        for path, data in files.items():
            write_whole(path, data)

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
        for path in (self.tosa, self.onnx, self.priced, self.journal_file):
            copy = self.path / EARLIER / path.name
            if path.exists() and not copy.exists():
                write_whole(copy, path.read_bytes())

    def _require_intact(self, path: Path) -> None:
        known = self.journal.digests.get(path.name)
        if known and not set(_digests_of(path)) <= set(known):
            raise damaged(path, "it is not what tuning wrote")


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


def _digests_of(path: Path) -> list[str]:
    """One, or none if the file is not there."""
    return [stored_digest(path.read_bytes())] if path.exists() else []
