"""Run a pipeline pass by pass in a worker."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, listing, warn_all
from mlgoscope.core.files import SIGNATURE
from mlgoscope.core.tools import configured
from mlgoscope.core.worker import in_worker
from mlgoscope.ir.graph import Graph
from mlgoscope.ir.tosa_text import tosa_text
from mlgoscope.lowering.backends import Snapshot, apply, bundled_version, tool_version
from mlgoscope.lowering.fields import with_traced_fields
from mlgoscope.lowering.header import header_for
from mlgoscope.lowering.pipelines import PIPELINES, Pass, parse_pipeline
from mlgoscope.lowering.provenance import origin_in, split_locations
from mlgoscope.lowering.stages import Lowering, Stage
from mlgoscope.models.loading import ModelSource, load_model

_GENERIC_OP = re.compile(r'^\s*(?:%\S+ = )?"(\w+\.[\w.]+)"\(.*$', re.MULTILINE)
_WEIGHT_FIELDS = re.compile(
    r'(?:^\s*"emitc\.field"\(\) <\{initial_value = dense.*\n)+', re.MULTILINE
)
_SYMBOL = re.compile(r'sym_name = "[^"]*"')
_UNSAFE_IN_CPP = re.compile(r'["\\{}]|\?\?')
_TENSOR_RESULT = (
    "The result is a tensor, so it becomes a field and operator() returns nothing. LLVM's runner "
    "needs one decision; `export` adds the argmax."
)


def lower(model: ModelSource, pipeline: str = "auto") -> Lowering:
    """Lower a model to C++ through MLIR's passes, keeping every stage.

    Args:
        model: The policy.
        pipeline: "llvm", "draft", "extended", or passes in mlir-opt's syntax. "auto" tries "llvm",
            then "extended".

    Returns:
        A `Lowering`. If a pass fails, it has the stages so far, and its `failure` says why.

    Example:
        >>> "class Model" in ms.lower("three-features").cpp
        True
    """
    lowering = lower_graph(load_model(model).require_graph("Lowering"), pipeline)
    warn_all(lowering.notes)
    return lowering


def lower_graph(graph: Graph, pipeline: str = "auto") -> Lowering:
    if pipeline != "auto":
        lowering = _lowered(graph, pipeline)
        return replace(lowering, notes=tuple(s.skipped for s in lowering.stages if s.skipped))
    lowering = _lowered(graph, "llvm")
    if objection := lowering.llvm_objection:
        note = f"LLVM's own build would reject this model. {objection}"
        if not lowering.failure:
            return replace(lowering, notes=(note,))
        extended = _lowered(graph, "extended")
        if extended.cpp:
            return replace(extended, notes=(f"{note} The extended pipeline was used instead.",))
        if extended.failure != lowering.failure:
            return replace(
                lowering, notes=(f"The extended pipeline fails too. {extended.failure}",)
            )
        return lowering
    if graph.result.size > 1:
        return replace(lowering, notes=(_TENSOR_RESULT,))
    return lowering


def readable_tosa(graph: Graph) -> str:
    """The graph in the bundled MLIR's own syntax, for people. Newer versions cannot parse it."""
    return split_locations(_printed(graph).pretty)[0]


def portable_tosa(graph: Graph, remark: str) -> str:
    """A signed file's text, in the generic form that older and newer MLIR both parse."""
    return f"// {SIGNATURE}, {remark}.\n{split_locations(_printed(graph).generic)[0]}"


def _printed(graph: Graph) -> Snapshot:
    return in_worker("Printing", limits.LOAD_SECONDS, apply, tosa_text(graph), None, None)


def _lowered(graph: Graph, pipeline: str) -> Lowering:
    """A named pipeline's result stays with the graph. There is no end to the edited ones."""
    tools = configured("MLGOSCOPE_MLIR_OPT"), configured("MLGOSCOPE_MLIR_TRANSLATE")
    run = partial(_run_pipeline, graph, pipeline, *tools)
    return graph.memo.get((pipeline, tools), run) if pipeline in PIPELINES else run()


def _run_pipeline(
    graph: Graph, pipeline: str, mlir_opt: str | None, mlir_translate: str | None
) -> Lowering:
    passes = parse_pipeline(pipeline)
    name = pipeline if pipeline in PIPELINES else "edited"
    mlir = tool_version(mlir_opt) if mlir_opt else bundled_version()
    if mlir_translate:
        mlir += f"; C++ by {tool_version(mlir_translate)}"
    stages: list[Stage] = []
    text = tosa_text(graph)
    for step in (None, *passes):
        try:
            text, stage = in_worker(
                "It", limits.LOWER_SECONDS, _run_step, text, step, len(stages), mlir_opt
            )
        except MlgoscopeError as error:
            if step is None:
                raise MlgoscopeError(f"{mlir} cannot read the model's TOSA: {error}") from error
            failure = (
                f"{step.name} (line {step.line} of the pipeline) failed:"
                f" {_located(str(error), graph)}"
            )
            return Lowering(name, mlir, tuple(stages), failure=failure, failed_step=step)
        stages.append(replace(stage, changed=not stages or stage.text != stages[-1].text))
    lowering = Lowering(name, mlir, tuple(stages))
    try:
        _refuse_unsafe_names(graph)
        _refuse_leftovers(text, graph)
        header = in_worker("Printing C++", limits.LOWER_SECONDS, header_for, text, mlir_translate)
    except MlgoscopeError as error:
        return replace(lowering, failure=str(error))
    return with_traced_fields(lowering, header, graph)


def _run_step(text: str, step: Pass | None, index: int, mlir_opt: str | None) -> tuple[str, Stage]:
    snapshot = apply(text, step, mlir_opt)
    if step and step.name == "wrap-emitc-func-in-class":
        snapshot = _with_sorted_weights(snapshot, mlir_opt)
    ops = Counter(found[1] for found in _GENERIC_OP.finditer(snapshot.generic))
    del ops["builtin.module"]
    step = step or Pass("input")
    pretty, origins = split_locations(snapshot.pretty)
    absent = _absent_anchor(step, text)
    return snapshot.generic, Stage(
        index, step, pretty, origins, ops, snapshot.seconds, True, absent
    )


def _absent_anchor(step: Pass, generic: str) -> str | None:
    """In generic text, an op is indented by two spaces for each op around it."""
    for depth, anchor in enumerate(step.anchors, 1):
        name = r"[\w.]+" if anchor == "any" else re.escape(anchor)
        if not re.search(rf'^ {{{2 * depth}}}(%\S+ = )?"{name}"\(.* \(\{{$', generic, re.MULTILINE):
            return anchor
    return None


def _with_sorted_weights(snapshot: Snapshot, mlir_opt: str | None) -> Snapshot:
    """The pass lists them in the order of their addresses, which differs from run to run."""

    def in_order(fields: re.Match[str]) -> str:
        return "".join(sorted(fields[0].splitlines(keepends=True), key=_SYMBOL.findall))

    reprinted = apply(_WEIGHT_FIELDS.sub(in_order, snapshot.generic), None, mlir_opt)
    return replace(reprinted, seconds=snapshot.seconds)


def _refuse_unsafe_names(graph: Graph) -> None:
    for name in (graph.result_name, *(op.name for op in graph.inputs)):
        if _UNSAFE_IN_CPP.search(name) or not name.isprintable():
            raise MlgoscopeError(
                f"The name {name!r} cannot go into C++: MLIR pastes it between quotes as it is. "
                "Rename it without quotes, backslashes, braces or control characters."
            )


def _refuse_leftovers(generic: str, graph: Graph) -> None:
    origins: dict[str, int] = {}
    for found in _GENERIC_OP.finditer(generic):
        if not found[1].startswith("emitc.") and found[1] != "builtin.module":
            origins.setdefault(found[1], origin_in(found[0].rpartition(" loc(")[2]))
    # MLIR puts casts around an op that did not convert. They are never the cause.
    causes = [op for op in origins if op != "builtin.unrealized_conversion_cast"] or list(origins)
    if causes:
        named = [
            f"{op} (from {graph.ops[origins[op]].kind})" if origins[op] >= 0 else op
            for op in causes
        ]
        raise MlgoscopeError(
            f"The pipeline leaves ops that are not EmitC, so there is no C++: {listing(named)}."
        )


def _located(message: str, graph: Graph) -> str:
    return re.sub(
        r'(?:loc\()?"op(\d+)"\)?', lambda found: f"at {graph.ops[int(found[1])].kind}", message
    )
