"""The models in a folder of checkpoints."""

import re
from pathlib import Path

from mlgoscope.models.loading import ModelSource

_MODEL_FILE = re.compile(r"[^.].*\.(tflite|onnx|mlir|mlirbc|zip|tgz|tar\.gz)|saved_model\.pb(txt)?")
_OWN_FILE = re.compile(r"model\.(tflite|onnx|tosa\.mlir)|saved_(model\.pb(txt)?|policy)")


def checkpoints_in(source: ModelSource) -> list[ModelSource]:
    """In natural order, so that 9 comes before 10. Anything else is one model."""
    folder = Path(source).expanduser() if isinstance(source, str | Path) else None
    if folder is None or not folder.is_dir() or _is_one_policy(folder):
        return [source]
    found = [path for path in folder.iterdir() if _holds_a_model(path)]
    return [*sorted(found, key=_natural)] or [source]


def _is_one_policy(folder: Path) -> bool:
    return any(_OWN_FILE.fullmatch(path.name) for path in folder.iterdir())


def _holds_a_model(path: Path) -> bool:
    files = path.rglob("*") if path.is_dir() else [path]
    return not path.name.startswith(".") and any(_MODEL_FILE.fullmatch(file.name) for file in files)


def _natural(path: Path) -> list[str | int]:
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name))
    ]
