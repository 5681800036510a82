"""The models in a folder of checkpoints, and the steps of training that their names tell."""

import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.core.progress import tracked
from mlgoscope.models.archives import member_names
from mlgoscope.models.loading import ModelSource
from mlgoscope.models.model import Model

_MODEL_FILE = re.compile(r"[^.].*\.(tflite|onnx|mlir|mlirbc)|saved_model\.pb(txt)?")
_ARCHIVE = re.compile(r"[^.].*\.(zip|tgz|tar\.gz)")
_OWN_FILE = re.compile(r"model\.(tflite|onnx|tosa\.mlir)|saved_(model\.pb(txt)?|policy)")
_NUMBER = re.compile(r"([0-9]+)")
_LAST_STEP = 2**63 - 1


@dataclass(frozen=True)
class Series:
    """One training's checkpoints, loaded and in order, under the name of their folder."""

    name: str
    models: tuple[Model, ...]

    @classmethod
    def of(cls, name: str, paths: Sequence[Path], load: Callable[[Path], Model]) -> "Series":
        return cls(name, tuple(map(load, tracked(paths, "Loading checkpoints", len(paths)))))

    @property
    def advisor(self) -> Advisor:
        """That of most of them, so that one stray model does not choose the corpus."""
        return statistics.mode(model.advisor for model in self.models)

    @property
    def steps(self) -> list[int | None]:
        """The first number in the names that rises all the way. If none does, all are None."""
        numbers = [list(map(int, _NUMBER.findall(model.name))) for model in self.models]
        for steps in zip(*numbers, strict=False):
            if all(before < after <= _LAST_STEP for before, after in pairwise(steps)):
                return list(steps)
        return [None for _ in self.models]


def checkpoints_in(source: ModelSource) -> list[Path]:
    """In natural order, so that 9 comes before 10. What is no folder of models has none."""
    if not (isinstance(source, str | Path) and source):
        return []
    folder = Path(source).expanduser()
    with reporting_os_errors(f"read {source}"):
        if not folder.is_dir() or _is_one_policy(folder):
            return []
        return sorted(filter(_holds_a_model, folder.iterdir()), key=_natural)


def folder_name(folder: ModelSource) -> str:
    return Path(str(folder)).expanduser().absolute().name


def _is_one_policy(folder: Path) -> bool:
    return any(_OWN_FILE.fullmatch(path.name) for path in folder.iterdir())


def _holds_a_model(path: Path) -> bool:
    """A damaged checkpoint counts, so that loading names it and no step goes missing unsaid."""
    if path.name.startswith("."):
        return False
    if not path.is_dir():
        return _is_model_file(path)
    return (path / "output_spec.json").exists() or any(map(_is_model_file, path.rglob("*")))


def _is_model_file(path: Path) -> bool:
    if not (_ARCHIVE.fullmatch(path.name) and path.is_file()):
        return bool(_MODEL_FILE.fullmatch(path.name))
    try:
        return any(_MODEL_FILE.fullmatch(PurePosixPath(name).name) for name in member_names(path))
    except MlgoscopeError:
        return True


def _natural(path: Path) -> tuple[list[str | int], str]:
    parts = _NUMBER.split(path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
