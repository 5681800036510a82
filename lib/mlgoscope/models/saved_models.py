"""Turn a TensorFlow SavedModel into TFLite, once. Only a worker imports TensorFlow."""

import hashlib
import platform
import shlex
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlgoscope.core import cache, limits
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.worker import in_own_worker

GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")
"""A SavedModel's folder holds one of these. TensorFlow prefers the first."""

_PARTS = (*GRAPH_FILES, "variables/[!.]*", "assets/**/[!.]*")


@dataclass(frozen=True)
class SavedModel:
    """The contents of a SavedModel's files, by their paths within its folder."""

    files: dict[str, bytes]

    @classmethod
    def read(cls, folder: Path) -> "SavedModel":
        paths = sorted(path for part in _PARTS for path in folder.glob(part) if path.is_file())
        limits.MODEL_BYTES.enforce(sum(path.stat().st_size for path in paths), "It")
        return cls({path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

    @property
    def checksums(self) -> list[tuple[str, str]]:
        """What identifies it. Its TFLite form cannot, as two conversions may differ in order."""
        return [(name, hashlib.sha256(data).hexdigest()) for name, data in self.files.items()]

    def to_tflite(self) -> bytes:
        if find_spec("tensorflow") is None:
            raise MlgoscopeError(
                "It is a SavedModel, which needs TensorFlow (the savedmodel extra). Run"
                f" `{_install_command()}`."
            )
        installed = (
            d for name in ("tensorflow", "tensorflow-cpu") for d in distributions(name=name)
        )
        key = f"{cache.digest([d.version for d in installed], self.checksums)}.savedmodel"
        data = cache.load(key, bytes)
        if data is None:
            # TensorFlow brings its own LLVM and TFLite, which the other workers' must not meet.
            data = in_own_worker("Converting it", limits.CONVERT_SECONDS, _converted, self.files)
            cache.store(key, data)
        return data


def _install_command() -> str:
    """The extra's one requirement. PyPI has no mlgoscope to ask for the extra by name."""
    package = "tensorflow-cpu" if platform.machine() in ("x86_64", "AMD64") else "tensorflow"
    return f'{shlex.quote(sys.executable)} -m pip install "{package}>=2.22,<3"'


def _converted(files: dict[str, bytes]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        try:
            return _convert_copy(Path(folder))
        except MlgoscopeError:
            raise
        except Exception as error:  # TensorFlow's errors share no narrower class.
            cause = first_line(error).replace(folder, ".")
            raise MlgoscopeError(f"TensorFlow cannot convert this SavedModel: {cause}") from None


def _convert_copy(folder: Path) -> bytes:
    import tensorflow as tf
    from tensorflow.python.saved_model.loader_impl import parse_saved_model

    saved = parse_saved_model(str(folder))
    graph, signature = _action(saved)
    # TF-Agents also saves a `distribution` function, whose result is of a type that only
    # TensorFlow Probability knows. Loading fails on it, although no signature returns one.
    for function in graph.object_graph_def.concrete_functions.values():
        if "type_spec_value" in str(function.output_signature):
            function.output_signature.none_value.SetInParent()
    (folder / GRAPH_FILES[0]).write_bytes(saved.SerializeToString())
    converter = tf.lite.TFLiteConverter.from_saved_model(
        str(folder), signature_keys=[signature], tags=set(graph.meta_info_def.tags)
    )
    converter.allow_custom_ops = True  # The TFLite reader then names the op that it cannot run.
    return bytes(converter.convert())


def _action(saved: Any) -> tuple[Any, str]:
    """The graph and signature to convert: `action`, or else the one with the most inputs."""
    signatures = [
        (graph, key)
        for graph in saved.meta_graphs
        for key in sorted(graph.signature_def)
        if not key.startswith("__")
    ]
    if not signatures:
        raise MlgoscopeError("It is a SavedModel without a signature. Save it with one, `action`.")
    return max(signatures, key=lambda s: (s[1] == "action", len(s[0].signature_def[s[1]].inputs)))
