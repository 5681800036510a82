"""Find the model in a file, folder or archive, and tell its format by its contents."""

import itertools
import json
import re
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from mlgoscope.advisors import Advisor, AdvisorSource, load_advisor
from mlgoscope.advisors.columns import ColumnNames, column_names
from mlgoscope.advisors.declarations import mismatches
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line, listing, suggestion, warn_all
from mlgoscope.core.files import StrPath, reporting_os_errors
from mlgoscope.core.worker import in_worker
from mlgoscope.ir import builder
from mlgoscope.ir.graph import Graph, inputs_of
from mlgoscope.models import conversions
from mlgoscope.models.adapting import with_columns, with_threshold
from mlgoscope.models.advice import Unpacked, for_unparsed_tosa
from mlgoscope.models.archives import archive_kind, unpack
from mlgoscope.models.model import Model, Source, stored_digest
from mlgoscope.models.samples import SAMPLE_MODELS, sample_path
from mlgoscope.models.saved_models import GRAPH_FILES, SavedModel
from mlgoscope.models.tflite_reader import convert_tflite, is_tflite, prepare_tflite
from mlgoscope.models.tosa_reader import BYTECODE_MAGIC, UnparsedError, read_tosa


@runtime_checkable
class HoldsAModel(Protocol):
    """A result, as of `patch` or `tune`, that stands for the model that it made."""

    @property
    def model(self) -> Model | None: ...


ModelSource = StrPath | Model | HoldsAModel

_PREFERRED = (
    "model.tflite",
    "*.tflite",
    "model.tosa.mlir",
    "*.mlir",
    "*.mlirbc",
    "model.onnx",
    "*.onnx",
)
_UNTRUSTED = (
    "It is a SavedModel, which is a program, and this server is open to others. Upload it as"
    " TFLite, ONNX or TOSA, or ask the operator to set `MLGOSCOPE_ALLOW=compilers`."
)
_STATEFUL = (
    "It keeps state from one decision to the next, which no row records. Every row is run from a"
    " fresh state, so a long-running copy may decide otherwise."
)


def load_model(
    source: ModelSource,
    advisor: AdvisorSource | None = None,
    *,
    features: ColumnNames | None = None,
) -> Model:
    """Load a policy.

    Args:
        source: A TOSA, ONNX or TFLite file, a policy folder, a release archive, or a sample's name.
            With the `savedmodel` extra, the folder or archive may hold a SavedModel.
        advisor: "inliner", "eviction", "priority", or the TOML file of your own advisor. By
            default, the names of the model's inputs tell.
        features: For a model with one packed input, LLVM's feature in each column, in order.

    Returns:
        A `Model`, which every other function takes.

    Example:
        >>> ms.load_model("three-features").advisor.name
        'inliner'
    """
    model = load_one_of_several(source, advisor, features)
    require_features_used([model], features)
    return model


def load_one_of_several(
    source: ModelSource, advisor: AdvisorSource | None, features: ColumnNames | None
) -> Model:
    """As `load_model`, but `features` is only for a model that has a packed input."""
    declared = None if advisor is None else load_advisor(advisor)
    names = None if features is None else column_names(features)
    if isinstance(source, HoldsAModel):
        if source.model is None:
            raise MlgoscopeError(f"There is no model in {source!r}.")
        source = source.model
    model = source if isinstance(source, Model) else _found(source, declared, is_trusted=True)
    if names is not None and model.unnamed_input(declared):
        model = with_columns(model, names, declared or model.declared)
    return model if declared is None or declared == model.advisor else _read_as(model, declared)


def require_features_used(policies: Iterable[object], features: ColumnNames | None) -> None:
    """Refuse `features` if they name the columns of none of these policies."""
    if features is None:
        return
    models = [policy for policy in policies if isinstance(policy, Model)]
    if column_names(features) in (model.columns for model in models if model.columns):
        return
    found = "no model here has one"
    if len(models) == 1:
        found = f"{models[0].name} has the inputs {listing(s.name for s in models[0].inputs)}"
    raise MlgoscopeError(
        f"The features name the columns of a model's one packed input, but {found}. Leave them out."
    )


def load_untrusted(source: StrPath) -> Model:
    """A stranger's model. It may be anything but a SavedModel, which converting would run."""
    return _found(source, None, is_trusted=False)


def model_of(graph: Graph, name: str, text: str, advisor: Advisor | None = None) -> Model:
    """A model for a graph that was built, not read. `text` is its TOSA."""
    return load_model(
        Model(name, "TOSA text", len(text), stored_digest(text), graph, None), advisor
    )


def _read_as(model: Model, advisor: Advisor) -> Model:
    if advisor.is_users:
        if problems := list(mismatches(advisor, model.inputs, model.choices)):
            raise MlgoscopeError(
                f"The {advisor.name} advisor's file does not fit {model.name}:"
                f" {'; '.join(problems)}."
            )
    elif model.used_inputs and not advisor.by_name.keys() & {s.name for s in model.inputs}:
        model.require_names()
        raise MlgoscopeError(
            f"{model.name} is a policy of the {model.advisor.name} kind, so it cannot answer for"
            f" the {advisor.name} advisor."
        )
    return replace(model, declared=advisor, digest=stored_digest(model.digest, advisor))


def _found(source: StrPath, advisor: Advisor | None, *, is_trusted: bool) -> Model:
    if callable(source):
        raise MlgoscopeError("This needs a model. A function can only `record` or `evaluate`.")
    path = Path(source).expanduser()
    sample = sample_path(source) if isinstance(source, str) and not path.is_file() else None
    if not sample and not (source and path.exists()):
        hint = suggestion(str(source), SAMPLE_MODELS)
        raise MlgoscopeError(f"{source} is neither a file nor a sample's name. {hint}")
    name = path.absolute().name
    if name.startswith("model.") or name in GRAPH_FILES:
        name = f"{path.absolute().parent.name}/{name}"
    decision = advisor.decision_name if advisor else None
    try:
        with reporting_os_errors("read it"):
            model = _load(sample or path, name, decision, is_trusted)
    except MlgoscopeError as error:
        raise MlgoscopeError(f"Cannot load {name}. {error}") from error
    if model.source and model.source.is_stateful:
        warn_all([f"{name}: {_STATEFUL}"])
    return with_threshold(model)


def _load(
    path: Path, name: str, decision: str | None, is_trusted: bool, within: Unpacked | None = None
) -> Model:
    if path.is_dir():
        path = _model_in(path)
    elif path.name in GRAPH_FILES:
        path = _model_in(path.parent)
    if not path.is_file():
        raise MlgoscopeError("It is not a regular file.")
    limits.MODEL_BYTES.enforce(path.stat().st_size, "It")
    data = path.read_bytes()
    if within is None and (kind := archive_kind(data)):
        with tempfile.TemporaryDirectory() as folder:
            unpack(path, kind, Path(folder))
            unpacked = Unpacked(path, kind, Path(folder))
            return _load(Path(folder), name, decision, is_trusted, unpacked)
    if not data.strip():
        raise MlgoscopeError("It is empty.")
    if path.name in GRAPH_FILES:
        if not is_trusted:
            raise MlgoscopeError(_UNTRUSTED)
        return _from_saved_model(name, SavedModel.read(path.parent), decision, _logged_name(path))
    if is_tflite(data):
        return _from_tflite(name, data, decision, _logged_name(path))
    if data.startswith(b"\x08"):  # The tag of ModelProto's first field, ir_version.
        source = in_worker(
            "Reading it", limits.LOAD_SECONDS, _prepare_onnx, data, path.parent, decision
        )
        return _converted(name, "ONNX", data, source)
    if data.startswith(BYTECODE_MAGIC):
        form, content = "TOSA bytecode", data
    elif b"\0" not in data and re.search(rb"\b(module|func\.func)\b", data):
        form, content = "TOSA text", data.decode("utf-8-sig", "replace").encode()
    else:
        raise MlgoscopeError(
            "It is not a model: neither TOSA (UTF-8 text or bytecode), ONNX nor TFLite."
        )
    try:
        graph, notes = in_worker(
            "Reading it", limits.LOAD_SECONDS, read_tosa, content, None, decision
        )
    except UnparsedError as error:
        raise MlgoscopeError(f"{error} {for_unparsed_tosa(path, within)}") from error
    return Model(name, form, len(data), stored_digest(data), graph, None, tuple(notes))


def _from_saved_model(
    name: str, saved: SavedModel, decision: str | None, logged_name: str | None
) -> Model:
    model = _from_tflite(name, saved.to_tflite(), decision, logged_name)
    assert model.source
    digest = stored_digest(saved.checksums, model.source.result)
    return replace(model, format="SavedModel", file_bytes=saved.size, digest=digest)


def _from_tflite(name: str, data: bytes, decision: str | None, logged_name: str | None) -> Model:
    key = conversions.key_for(data, decision, logged_name)
    if earlier := conversions.load(key):
        return _with_source(name, "TFLite", data, *earlier)
    source = in_worker("Reading it", limits.LOAD_SECONDS, prepare_tflite, data, decision)
    if logged_name is not None:
        source = replace(source, result=replace(source.result, name=logged_name))
    model = _converted(name, "TFLite", data, source)
    if model.graph:  # A failure is not kept: it may have been a busy machine's.
        conversions.store(key, source, model.graph)
    return model


def _with_source(name: str, form: str, data: bytes, source: Source, graph: Graph | None) -> Model:
    notes = (*source.notes, _STATEFUL) if source.is_stateful else source.notes
    digest = stored_digest(source.data, source.result)
    return Model(name, form, len(data), digest, graph, source, notes)


def _converted(name: str, form: str, data: bytes, source: Source) -> Model:
    model = _with_source(name, form, data, source, None)
    try:
        graph = in_worker("The conversion", limits.LOAD_SECONDS, _convert, source)
    except MlgoscopeError as error:
        note = (
            f"It does not convert to TOSA, so it has no stages and runs on {source.runtime}."
            f" {error}"
        )
        return replace(model, notes=(*model.notes, note), unconverted=str(error))
    return replace(model, graph=graph)


def _prepare_onnx(data: bytes, folder: Path, decision: str | None) -> Source:
    from mlgoscope.models.onnx_reader import prepare_onnx

    return prepare_onnx(data, folder, decision)


def _convert(source: Source) -> Graph:
    if source.runtime == "LiteRT":
        return _typed_as(source, convert_tflite(source))
    from mlgoscope.models.onnx_reader import convert_onnx

    return _typed_as(source, convert_onnx(source))


def _typed_as(source: Source, graph: Graph) -> Graph:
    """A converter may change an input's type, as from uint64 to int64, and so what it means."""
    used, inputs = inputs_of(graph.result), {}
    for spec, op in zip(source.inputs, graph.inputs, strict=True):
        if op.dtype != spec.dtype:
            if op.name in used:
                raise MlgoscopeError(f"TOSA would read {op.name} as {op.dtype}, not {spec.dtype}.")
            inputs[op] = builder.feature(op.name, spec.dtype, op.shape)
    return replace(
        graph,
        ops=tuple(inputs.get(op, op) for op in graph.ops),
        inputs=tuple(inputs.get(op, op) for op in graph.inputs),
    )


def _logged_name(path: Path) -> str | None:
    """In a policy folder, output_spec.json gives the decision the name that LLVM logs."""
    spec = path.with_name("output_spec.json")
    if not spec.is_file():
        return None
    try:
        return str(json.loads(spec.read_bytes())[0]["logging_name"])
    except (ValueError, LookupError, TypeError) as error:
        raise MlgoscopeError(
            f"The output_spec.json beside it is damaged: {first_line(error)}."
        ) from error


def _model_in(folder: Path) -> Path:
    """The shallowest model of the most original format, and a SavedModel last of all."""
    levels = [list(folder.glob("*/" * depth + "[!.]*")) for depth in range(4)]
    for patterns in (_PREFERRED, GRAPH_FILES):
        for files, pattern in itertools.product(levels, patterns):
            found = sorted(file for file in files if file.match(pattern) and file.is_file())
            greedy = [
                file for file in found if "collect" not in str(file.relative_to(folder))
            ] or found
            if len(greedy) > 1:
                names = listing(str(file.relative_to(folder)) for file in greedy)
                raise MlgoscopeError(f"It holds several models ({names}). Name one of them.")
            if greedy:
                return greedy[0]
    if (folder / "tuning.json").is_file():
        raise MlgoscopeError("It is a tuning that has found no smaller policy. Tune for longer.")
    raise MlgoscopeError(
        "It holds no .tflite, .mlir or .onnx file, and no SavedModel. Is it a corpus?"
    )
