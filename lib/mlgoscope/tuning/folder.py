"""The folder that `tune` writes, and resumes from. docs/formats.md describes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import pandas as pd
from filelock import FileLock, Timeout

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.files import reporting_os_errors, require_known_version, written_whole
from mlgoscope.lowering.driver import portable_tosa
from mlgoscope.models.model import Model
from mlgoscope.tuning.network import Network
from mlgoscope.tuning.price_list import PriceList

FORMAT = "mlgoscope tuning"
VERSION = 1


@dataclass(frozen=True)
class Round:
    """One network's linked size."""

    seconds: float
    """Since tuning began, earlier runs included."""
    policy_bytes: int
    baseline_bytes: int

    def __str__(self) -> str:
        change = self.policy_bytes / self.baseline_bytes - 1
        return f"{self.seconds:5.0f} s: {self.policy_bytes:,} bytes linked ({change:+.2%})"


@dataclass(frozen=True, kw_only=True)
class Journal:
    """tuning.json: where a tuning started, and how each round went."""

    format: str = FORMAT
    version: int = VERSION
    start: str
    """The digest of the model that tuning started from, or "heuristic"."""
    held_out: list[str]
    rounds: list[Round] = field(default_factory=list)


class TuningFolder:
    """Where a tuning's model, journal and prices lie."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tosa, self.onnx = path / "model.tosa.mlir", path / "model.onnx"
        self.priced, self._journal = path / "priced.parquet", path / "tuning.json"

    @contextmanager
    def claimed(self, start: str) -> Iterator[Journal | None]:
        """Take an empty folder, or an earlier run from this start. Yields that run's journal."""
        with reporting_os_errors(f"tune in {self.path}"):
            self.path.mkdir(parents=True, exist_ok=True)
            earlier = self._earlier()
            if earlier and earlier.start != start:
                raise MlgoscopeError(
                    f"{self.path} holds a tuning from another start. Give the same model to resume"
                    " it, or choose another folder."
                )
            try:
                with FileLock(self.path / ".lock", timeout=0):
                    yield earlier
            except Timeout:
                raise MlgoscopeError(f"Another run is tuning in {self.path}.") from None

    def prices(self) -> PriceList:
        if not self.priced.exists():
            return PriceList()
        try:
            return PriceList.from_corpus(pd.read_parquet(self.priced))
        except (ValueError, KeyError, OSError) as error:
            raise MlgoscopeError(
                f"{self.priced} is damaged: {first_line(error)}. Remove it to go on without it."
            ) from error

    def save_journal(self, journal: Journal) -> None:
        _write(self._journal, msgspec.json.format(msgspec.json.encode(journal), indent=1))

    def save_prices(self, table: pd.DataFrame) -> None:
        if len(table):
            _write(self.priced, table.to_parquet(index=False))

    def save_model(self, tosa: bytes, onnx: bytes) -> None:
        _write(self.onnx, onnx)
        _write(self.tosa, tosa)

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


def name_of_start(start: Model | None) -> str:
    return start.digest if start else "heuristic"


def model_files(network: Network) -> tuple[bytes, bytes]:
    tosa = portable_tosa(network.graph(), "by tuning an inliner")
    return tosa.encode(), network.onnx().SerializeToString()


def _write(path: Path, data: bytes) -> None:
    with written_whole(path) as scratch:
        scratch.write_bytes(data)
