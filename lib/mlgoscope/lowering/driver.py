"""Lower a model: choose the pipeline, have a worker run it, and say what came of it."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, listing, warn_all
from mlgoscope.core.files import SIGNATURE, reporting_os_errors
from mlgoscope.core.tools import configured
from mlgoscope.core.worker import in_worker
from mlgoscope.ir.graph import Graph, require_loadable
from mlgoscope.ir.tosa_text import tosa_text
from mlgoscope.lowering.backends import bundled_version, tool_version
from mlgoscope.lowering.fields import with_traced_fields
from mlgoscope.lowering.header import header_for
from mlgoscope.lowering.pipelines import PIPELINES, Pass, parse_pipeline
from mlgoscope.lowering.provenance import origin_in
from mlgoscope.lowering.runner import (
    GENERIC_OP,
    Keep,
    Snapshot,
    read_journal,
    reprinted,
    run_pipeline,
)
from mlgoscope.lowering.stages import Lowering, Stage
from mlgoscope.models.loading import ModelSource, load_model

_UNSAFE_IN_CPP = re.compile(r'["\\{}]|\?\?')
_TENSOR_RESULT = (
    "The result is a tensor, so it becomes a field and operator() returns nothing. LLVM's runner "
    "needs one decision; `export` adds the argmax."
)


def lower(
    model: ModelSource,
    pipeline: str = "auto",
    *,
    features: ColumnNames | None = None,
) -> Lowering:
    """Lower a model to C++ through MLIR's passes, keeping every stage.

    Args:
        model: The policy.
        pipeline: "llvm", "draft", "extended", or passes in mlir-opt's syntax. "auto" tries "llvm",
            then "extended".
        features: As for `load_model`.

    Returns:
        A `Lowering`. If a pass fails, it has the stages so far, and its `failure` says why.

    Example:
        >>> "class Model" in ms.lower("three-features").cpp
        True
    """
    lowering = lower_graph(load_model(model, features=features).require_graph("Lowering"), pipeline)
    warn_all(lowering.notes)
    return lowering


def lower_graph(graph: Graph, pipeline: str = "auto", *, keep: Keep = "stages") -> Lowering:
    """Lower a graph. If only the C++ is wanted, `keep="outcome"` saves printing the stages."""
    if pipeline != "auto":
        lowering = _lowered(graph, pipeline, keep)
        return replace(lowering, notes=tuple(s.skipped for s in lowering.stages if s.skipped))
    lowering = _lowered(graph, "llvm", keep)
    if objection := lowering.llvm_objection:
        note = f"LLVM's own build would reject this model. {objection}"
        if not lowering.failure:
            return replace(lowering, notes=(note,))
        extended = _lowered(graph, "extended", keep)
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


def failure_to_lower(graph: Graph, pipelines: Sequence[str]) -> str | None:
    """The first pipeline's failure, if all fail. It does not wait for the weights to be spelled."""
    mlir_opt, mlir_translate = _tools()
    keep: Keep = "outcome" if mlir_translate else "outline"  # Theirs cannot print elided weights.
    failures = []
    for pipeline in pipelines:
        failures.append(_lowering(graph, pipeline, keep, mlir_opt, mlir_translate).failure)
        if failures[-1] is None:
            return None
    return failures[0]


def readable_tosa(graph: Graph) -> str:
    """The graph in the bundled MLIR's own syntax, for people. Newer versions cannot parse it."""
    return _printed(graph, generic=False)


def portable_tosa(graph: Graph, remark: str) -> str:
    """A signed file's text, in the generic form that older and newer MLIR both parse."""
    require_loadable(graph, "The model to be written")
    text = f"// {SIGNATURE}, {remark}.\n{_printed(graph, generic=True)}"
    limits.MODEL_BYTES.enforce(len(text), "The model to be written")
    return text


def _printed(graph: Graph, generic: bool) -> str:
    return in_worker("Printing", limits.LOAD_SECONDS, reprinted, tosa_text(graph), generic)


def _tools() -> tuple[str | None, str | None]:
    return configured("MLGOSCOPE_MLIR_OPT"), configured("MLGOSCOPE_MLIR_TRANSLATE")


def _lowered(graph: Graph, pipeline: str, keep: Keep) -> Lowering:
    """Lower by one pipeline. Only named pipelines are cached, since edited ones are endless."""
    tools = _tools()
    run = partial(_lowering, graph, pipeline, keep, *tools)
    return graph.memo.get((pipeline, keep, tools), run) if pipeline in PIPELINES else run()


def _lowering(
    graph: Graph, pipeline: str, keep: Keep, mlir_opt: str | None, mlir_translate: str | None
) -> Lowering:
    passes = parse_pipeline(pipeline)
    name = pipeline if pipeline in PIPELINES else "edited"
    mlir = tool_version(mlir_opt) if mlir_opt else bundled_version()
    if mlir_translate:
        mlir += f"; C++ by {tool_version(mlir_translate)}"
    entries, outcome = _run(graph, passes, mlir_opt, keep)
    if not entries:
        raise MlgoscopeError(f"{mlir} cannot read the model's TOSA: {outcome}")
    lowering = Lowering(name, mlir, _stages(passes, list(filter(None, entries))))
    if isinstance(outcome, MlgoscopeError):
        step = passes[min(len(entries), len(passes)) - 1]
        reason = _located(str(outcome), graph)
        failure = f"{step.name} (line {step.line} of the pipeline) failed: {reason}"
        return replace(lowering, failure=failure, failed_step=step)
    try:
        _refuse_unsafe_names(graph)
        _refuse_leftovers(outcome, graph)
        header = in_worker(
            "Printing C++", limits.LOWER_SECONDS, header_for, outcome, mlir_translate
        )
    except MlgoscopeError as error:
        return replace(lowering, failure=str(error))
    return with_traced_fields(lowering, header, graph)


def _run(
    graph: Graph, passes: Sequence[Pass], mlir_opt: str | None, keep: Keep
) -> tuple[list[Snapshot | None], str | MlgoscopeError]:
    """The journal's entries; and the last module, or what went wrong."""
    with reporting_os_errors("use a temporary folder"), tempfile.TemporaryDirectory() as scratch:
        journal = Path(scratch, "journal")
        arguments = (tosa_text(graph), passes, mlir_opt, journal, keep)
        outcome: str | MlgoscopeError
        try:
            outcome = in_worker("It", limits.LOWER_SECONDS, run_pipeline, *arguments)
        except MlgoscopeError as error:
            outcome = error
        return read_journal(journal), outcome


def _stages(passes: Sequence[Pass], snapshots: Sequence[Snapshot]) -> tuple[Stage, ...]:
    steps = [Pass("input"), *passes]
    return tuple(
        Stage(
            index,
            steps[index],
            snapshot.listing,
            snapshot.origins,
            snapshot.ops,
            snapshot.seconds,
            changed=index == 0 or snapshot.listing != snapshots[index - 1].listing,
            absent_anchor=snapshot.absent_anchor,
        )
        for index, snapshot in enumerate(snapshots)
    )


def _refuse_unsafe_names(graph: Graph) -> None:
    for name in (graph.result_name, *(op.name for op in graph.inputs)):
        if _UNSAFE_IN_CPP.search(name) or not name.isprintable():
            raise MlgoscopeError(
                f"The name {name!r} cannot go into C++: MLIR pastes it between quotes as it is. "
                "Rename it without quotes, backslashes, braces or control characters."
            )


def _refuse_leftovers(generic: str, graph: Graph) -> None:
    origins: dict[str, int] = {}
    for found in GENERIC_OP.finditer(generic):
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
